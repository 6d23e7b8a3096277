package index

import (
	"bytes"
	"encoding/hex"
	"testing"
)

// ranking indexes each text as an item, and returns the texts that a query finds, best first.
func ranking(t *testing.T, query string, texts ...string) (found []string, hits []Hit) {
	t.Helper()
	x := New()
	for i, text := range texts {
		put(t, x, int64(i), Wall{}, written(text))
	}
	hits = search(t, x, Query{Scope: x.Scope(everything), Text: query, Limit: len(texts)})
	for _, hit := range hits {
		found = append(found, texts[hit.Item])
	}
	return found, hits
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	for _, c := range [][2]string{
		{"terminated agreements", "Terminating AGREEMENT"},
		{"Société Générale", "societe generale"},
		{"Straße Ørsted", "STRASSE orsted"},
		{"ﬁduciary ＡＣＴ", "fiduciary act"},
		{"the tenant’s “O’Brien”", "the tenant OBrien"},
		{"indem\u00adnity", "indemnity"},
		{"42 U.S.C. § 1983", "42 USC section 1983"},
		{"s.\u00a021 (1) (b)", "section 21(1)(b)"},
		{"Art. 8", "article 8"},
		{"ｶﾞｽ", "ガス"},
	} {
		if !bytes.Equal(Terms("", c[0]), Terms("", c[1])) {
			t.Errorf("%q and %q have different terms", c[0], c[1])
		}
	}
}

func TestTheRightPassageBeatsNearMisses(t *testing.T) {
	const filler = " The court considered whether the defendant had acted in breach of trust, and held that time did not run."
	for _, c := range []struct {
		queries []string
		right   string
		misses  []string
	}{
		{[]string{"[1998] UKHL 52", "1998 ukhl 52"}, "See [1998] UKHL 52." + filler,
			[]string{"See [1998] UKHL 25.", "See [1998] UKHL 25 and [2001] UKHL 52.", "In 1998 the UKHL heard 52 appeals."}},
		{[]string{"[2020] EWCA Civ 12"}, "See [2020] EWCA Civ 12." + filler,
			[]string{"See [2020] EWCA Crim 12.", "See [2020] EWCA Civ 21 and [2019] EWCA Civ 12."}},
		{[]string{"s. 21(1)(b)", "s 21(1)(b)", "s.21(1)(b)", "s21(1)(b)", "section 21(1)(b)", "§21(1)(b)"}, "Under s. 21(1)(b)." + filler,
			[]string{"Under s. 21(2)(b).", "Under s. 21(1)(a) and s. 4(1)(b).", "Section 1 has 21 parts; see annex b."}},
		{[]string{"s. 21(1)(a)"}, "Under section 21(1)(a)." + filler, []string{"Under s. 21(1)(b).", "Under s. 21(1)."}},
		{[]string{"損害賠償"}, "被告は損害賠償の責任を負う。", []string{"害損償賠", "契約"}},
		{[]string{"契"}, "本契約は無効", []string{"無効"}},
		{[]string{"to be or not to be"}, "To be, or not to be", []string{"A letter to counsel", "Nothing alike"}},
		{[]string{"what is the rent"}, "Rent falls due monthly", []string{"What is the what is the"}},
	} {
		for _, query := range c.queries {
			found, hits := ranking(t, query, append(c.misses, c.right)...)
			if len(found) == 0 || found[0] != c.right {
				t.Errorf("%q found %q, scored %v", query, found, hits)
			}
		}
	}
}

func TestTitlesAreSearched(t *testing.T) {
	if !bytes.Equal(Terms("Lease", "rent"), Terms("", "rent lease")) {
		t.Error("the title's words are not among the terms")
	}
}

// Terms and vectors are stored, so changing either form needs a migration.
func TestStoredFormsAreStable(t *testing.T) {
	if got, want := hex.EncodeToString(Terms("Leases", "the lease, s. 2")), "a4811c94b90902f6e641797b5e0194ea441795c201309f28ce8ff101456c553d7fff01"; got != want {
		t.Errorf("Terms gave %s, want %s", got, want)
	}
	if got, want := hex.EncodeToString(Pack([]float32{0.6, 0, -0.8})[:16]), "030089588797b788897899a77787a9a7"; got != want {
		t.Errorf("Pack gave %s, want %s", got, want)
	}
}

func FuzzAnyTextCanBeIndexed(f *testing.F) {
	for _, text := range []string{"", "'", "a.b.", "s1", "1(", "x'", "\xff\xfe é\u0301 法.1", "1.(a)\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range Split(text, 8) {
			passage := text[s.Start:s.End]
			if found, _ := ranking(t, passage, passage); len(found) == 0 && len(Terms("", passage)) > 0 {
				t.Errorf("%q does not find itself", passage)
			}
		}
	})
}
