package index

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func pieces(text string, size int) []string {
	var out []string
	for _, s := range Split(text, size) {
		out = append(out, text[s.Start:s.End])
	}
	return out
}

func TestSplitCutsAtTheBestPause(t *testing.T) {
	for _, c := range []struct {
		text string
		size int
		want []string
	}{
		{" \n\t", 10, nil},
		{" One.\n\nTwo. ", 10, []string{"One.\n\nTwo."}},
		{"The first paragraph.\r\n\r\nA second. It runs on for a while.", 40,
			[]string{"The first paragraph.", "A second. It runs on for a while."}},
		{"The claim was late. See Cave v. Robinson, No. 4 and s. 32 of the Act.", 56,
			[]string{"The claim was late.", "See Cave v. Robinson, No. 4 and s. 32 of the Act."}},
		{"alpha beta gamma delta epsilon", 18, []string{"alpha beta gamma", "delta epsilon"}},
		{"契約は無効。損害を賠償する", 27, []string{"契約は無効。", "損害を賠償する"}},
	} {
		if got := pieces(c.text, c.size); !slices.Equal(got, c.want) {
			t.Errorf("Split(%q, %d) = %q, want %q", c.text, c.size, got, c.want)
		}
	}
}

func TestSplitLosesOnlyWhiteSpace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	parts := []string{"a", "Word", " ", "\u00a0", "\n", "\n\n", ". ", "s.", "é", "法", "。", "😀", ")"}
	for range 3000 {
		var b strings.Builder
		for range r.IntN(80) {
			b.WriteString(parts[r.IntN(len(parts))])
		}
		size := 4 + r.IntN(40)
		got := pieces(b.String(), size)
		for _, p := range got {
			if p == "" || len(p) > size || p != strings.TrimSpace(p) || !utf8.ValidString(p) {
				t.Fatalf("Split(%q, %d) gave %q", b.String(), size, p)
			}
		}
		squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
		if squeeze(strings.Join(got, "")) != squeeze(b.String()) {
			t.Fatalf("Split(%q, %d) = %q", b.String(), size, got)
		}
	}
}
