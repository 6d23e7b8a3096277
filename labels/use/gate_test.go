package use_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/labels/warrant"
)

var now = time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)

func days(n int) *time.Time { return new(now.AddDate(0, 0, n)) }

func decide(item *Item, u Use) Decision { return New(u, Policy{}, 1, now).Decide(item) }

func complete(kind Kind) *Item {
	return &Item{Subject: "s", Kind: kind, Purposes: []string{"p"}, Basis: "law", ValidFrom: days(-9)}
}

func TestTheTableOfKinds(t *testing.T) {
	confirmed, authoritative, echoed, special := complete(Assertion), complete(Observation), complete(Observation), complete(Preference)
	confirmed.ConfirmedAt, special.Sensitivity = now.Add(-time.Hour), "special"
	lapsed := *confirmed
	lapsed.ConfirmedAt = now.Add(-24 * time.Hour)
	authoritative.AuthoritativeFor, echoed.AuthoritativeFor, echoed.Channel = []string{"p"}, []string{"p"}, "model"
	note := func(source *Item) *Item {
		n := complete("")
		n.Derived, n.Sources = true, []*Item{source}
		return n
	}
	// One letter a mode (personalise, quote, hypothesise, fact), at low, material and high.
	for name, c := range map[string]struct {
		item *Item
		want [3]string
	}{
		"preference":             {complete(Preference), [3]string{"pqh", "qh", "qh"}},
		"special preference":     {special, [3]string{"qh", "qh", "qh"}},
		"assertion":              {complete(Assertion), [3]string{"pqh", "qh", "qh"}},
		"confirmed":              {confirmed, [3]string{"pqhf", "qhf", "qh"}},
		"confirmed a day ago":    {&lapsed, [3]string{"pqh", "qh", "qh"}},
		"observation":            {complete(Observation), [3]string{"pqh", "qh", "qh"}},
		"authoritative":          {authoritative, [3]string{"pqhf", "qhf", "qhf"}},
		"observed by a model":    {echoed, [3]string{"qh", "qh", "qh"}},
		"inference":              {complete(Inference), [3]string{"qh", "qh", "qh"}},
		"instruction":            {complete(Instruction), [3]string{"q", "q", "q"}},
		"delegation":             {complete(Delegation), [3]string{"q", "q", "q"}},
		"no claim":               {&Item{}, [3]string{"pqh", "", ""}},
		"note on a fact":         {note(authoritative), [3]string{"pqh", "qh", "qh"}},
		"note on an instruction": {note(complete(Instruction)), [3]string{"q", "q", "q"}},
	} {
		for i, consequence := range []Consequence{Low, Material, High} {
			got := ""
			for j, mode := range []Mode{Personalise, Quote, Hypothesise, Fact} {
				switch d := decide(c.item, Use{Subject: "s", Purpose: "p", Mode: mode, Consequence: consequence}); {
				case d.Mode == mode && slices.Contains(d.Allowed, mode):
					got += "pqhf"[j : j+1]
				case d.Mode != Verify || len(d.Reasons) == 0:
					t.Errorf("%s, %s at %s: %+v", name, mode, consequence, d)
				}
			}
			if got != c.want[i] {
				t.Errorf("%s at %s: allowed %q, want %q", name, consequence, got, c.want[i])
			}
		}
	}
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, of ...T) T { return of[d.IntN(len(of))] }

func (d dice) item(depth int) *Item {
	item := &Item{Author: pick(d, "x", "y", "z"), StoredAt: *days(-5), AuthoritativeFor: pick(d, nil, []string{"p"}), ConfirmedAt: pick(d, time.Time{}, now),
		Subject: pick(d, "s", "s", ""), Kind: pick(d, Preference, Assertion, Observation, Observation, Inference, Instruction),
		Attribute: "a", Value: pick[Value](d, "1", "1", "2"), ValidFrom: pick(d, days(-9), days(-9), nil), ValidUntil: pick(d, nil, days(9)),
		Purposes: pick(d, nil, []string{"p"}, []string{"p"}), Basis: pick[Basis](d, "none", "law", "consent"), AcquiredAt: pick(d, nil, days(-7)),
		Sensitivity: pick[Sensitivity](d, "", "", "", "special"), Modes: pick(d, nil, nil, nil, []Mode{Quote, Fact})}
	if item.Basis == "consent" {
		item.GrantID, item.Grant = "g", &warrant.Warrant{}
	}
	if depth > 0 && d.IntN(3) == 0 {
		item.Derived, item.Sources = true, []*Item{d.item(depth - 1), d.item(depth - 1)}
	}
	if depth > 0 && d.IntN(3) == 0 {
		item.Rivals = []*Item{d.item(0)}
	}
	return item
}

func walk(item *Item, visit func(*Item)) {
	visit(item)
	for _, next := range slices.Concat(item.Sources, item.Rivals) {
		walk(next, visit)
	}
}

// scene is one random item, use, policy and time.
type scene struct {
	dice
	item   *Item
	use    Use
	policy Policy
	now    time.Time
}

func (s *scene) allowed() Modes {
	return SetOf(New(s.use, s.policy, 1, s.now).Decide(s.item).Allowed...)
}

// summarise replaces the item with a note on it, whose own claim is the most flattering one possible.
func (s *scene) summarise() {
	note := complete(Observation)
	note.AuthoritativeFor, note.ConfirmedAt, note.Derived, note.Sources = []string{"p"}, now, true, []*Item{s.item}
	s.item = note
}

// TestNoFailureWidens holds the five invariants and the six injected failures: after each change, what is
// allowed is a subset of what was, and has none of the modes in never.
func TestNoFailureWidens(t *testing.T) {
	all := SetOf(Personalise, Quote, Hypothesise, Verify, Fact)
	for name, c := range map[string]struct {
		change func(*scene)
		never  Modes
	}{
		"a mismatched subject always denies": {func(s *scene) { s.item.Subject, s.use.Subject = "s", "other" }, all},
		"revoking any grant": {func(s *scene) {
			walk(s.item, func(i *Item) {
				if i.Grant != nil && s.IntN(2) == 0 {
					i.Grant.RevokedAt = &now
				}
			})
		}, 0},
		"revoking its own grant": {func(s *scene) { s.item.GrantID, s.item.Grant = "g", &warrant.Warrant{RevokedAt: &now} }, all},
		"a summary that loses the qualifiers is no stronger than its source": {(*scene).summarise, SetOf(Fact)},
		"an echo through two tools": {func(s *scene) {
			s.summarise()
			first := s.item
			s.summarise()
			s.item.Rivals, first.Rivals = []*Item{first}, []*Item{s.item}
		}, SetOf(Fact)},
		"an inference does not become an observation by repetition": {func(s *scene) {
			guess := complete(Inference)
			guess.Derived, guess.Sources = true, []*Item{s.item}
			s.item = guess
			for range 5 {
				s.summarise()
			}
		}, SetOf(Fact, Personalise)},
		"the clock passes its validity": {func(s *scene) { s.item.ValidUntil, s.now = days(9), *days(9) }, all},
		"the clock advances":            {func(s *scene) { s.now = *days(s.IntN(9)) }, 0},
		"raising the consequence": {func(s *scene) {
			s.use.Consequence = map[Consequence]Consequence{Low: pick(s.dice, Material, High), Material: High, High: High}[s.use.Consequence]
		}, 0},
		"a policy that raises it": {func(s *scene) { s.policy.OtherPurposes = pick(s.dice, Material, High) }, 0},
	} {
		d, narrowed := dice{rand.New(rand.NewPCG(6, 6))}, 0
		for range 2000 {
			s := &scene{d, d.item(2), Use{Subject: "s", Purpose: "p", Consequence: pick(d, Low, Material, High)},
				pick(d, Policy{}, Policy{FreshSeconds: map[Kind]int64{Assertion: 10 * 86400, Preference: 86400}}), now}
			before := s.allowed()
			c.change(s)
			after := s.allowed()
			if after&^before != 0 || after&c.never != 0 {
				t.Fatalf("%s: %05b became %05b for %+v", name, before, after, s.item)
			}
			if after != before {
				narrowed++
			}
		}
		if narrowed == 0 {
			t.Errorf("%s: never changed a decision", name)
		}
	}
}
