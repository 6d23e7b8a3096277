package warrant_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/ringfence/ringfence/labels/warrant"
)

func tick(n int) time.Time { return time.Unix(int64(n), 0) }

type dice struct{ *rand.Rand }

func (d dice) some(of ...string) (picked []string) {
	picked = []string{}
	for _, name := range of {
		if d.IntN(3) > 0 {
			picked = append(picked, name)
		}
	}
	return picked
}

func (d dice) moment(from, n int) *time.Time {
	if d.IntN(2) == 0 {
		return nil
	}
	return new(tick(from + d.IntN(n)))
}

func (d dice) warrant() Warrant {
	w := Warrant{Holder: []string{"a", "a", "a", "a", "p"}[d.IntN(5)], Actions: d.some("read", "send"), ValidFrom: d.moment(1, 2), ValidUntil: d.moment(3, 2),
		RevokedAt: d.moment(2, 2), ConfirmBefore: d.some("read", "send"), Confirmers: d.some("p", "q")}
	low, high := new(int64(1+d.IntN(2))), new(int64(2+d.IntN(2)))
	if kind := d.IntN(6); kind < 5 {
		w.Scope = map[string]Bound{"n": []Bound{{Min: low}, {Max: high}, {Min: low, Max: high}, {OneOf: []Value{Integer(*low), Integer(*high)}}, {OneOf: []Value{Integer(*low), Text("2")}}}[kind]}
	}
	return w
}

// everyAct reaches one step past every bound that the dice can give.
var everyAct = func() (acts []Act) {
	fields := []map[string]Value{nil, {"n": Text("2")}, {"m": Integer(2)}}
	for n := range int64(5) {
		fields = append(fields, map[string]Value{"n": Integer(n)})
	}
	for _, holder := range []string{"a", "p"} {
		for _, action := range []string{"read", "send"} {
			for at := range 6 {
				for _, confirmer := range []string{"", "a", "p", "q"} {
					for _, f := range fields {
						acts = append(acts, Act{Holder: holder, Action: action, Fields: f, At: tick(at), ConfirmedBy: confirmer})
					}
				}
			}
		}
	}
	return acts
}()

// allows is the rule written out again, plainly.
func allows(w Warrant, a Act) bool {
	has := func(list []string, name string) (found bool) {
		for _, entry := range list {
			found = found || entry == name
		}
		return found
	}
	ok := w.Holder == a.Holder && has(w.Actions, a.Action) && len(w.Scope) == len(a.Fields) &&
		(w.ValidFrom == nil || a.At.Unix() >= w.ValidFrom.Unix()) && (w.ValidUntil == nil || a.At.Unix() < w.ValidUntil.Unix()) &&
		(w.RevokedAt == nil || a.At.Unix() < w.RevokedAt.Unix()) &&
		(!has(w.ConfirmBefore, a.Action) || (has(w.Confirmers, a.ConfirmedBy) && a.ConfirmedBy != a.Holder))
	for name, b := range w.Scope {
		values := b.OneOf
		for n := int64(0); b.OneOf == nil && n < 5; n++ {
			if (b.Min == nil || n >= *b.Min) && (b.Max == nil || n <= *b.Max) {
				values = append(values, Integer(n))
			}
		}
		value, given := a.Fields[name]
		listed := false
		for _, v := range values {
			listed = listed || v == value
		}
		ok = ok && given && listed
	}
	return ok
}

func TestPermitsAgreesWithBruteForce(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	for range 200 {
		w := d.warrant()
		for _, a := range everyAct {
			if got, _ := w.Permits(a); (got == Allow) != allows(w, a) {
				t.Fatalf("%+v on %+v: %s", w, a, got)
			}
		}
	}
}

func TestWhatNarrowsPermitsNothingMore(t *testing.T) {
	d, narrowing := dice{rand.New(rand.NewPCG(2, 2))}, 0
	for range 40000 {
		hint, grant := d.warrant(), d.warrant()
		if !grant.Narrows(grant) {
			t.Fatalf("%+v does not narrow itself", grant)
		}
		if len(hint.Actions) == 0 || !hint.Narrows(grant) {
			continue
		}
		narrowing++
		for _, a := range everyAct {
			if allows(hint, a) && !allows(grant, a) {
				t.Fatalf("%+v narrows %+v, yet allows %+v", hint, grant, a)
			}
		}
	}
	if narrowing < 200 {
		t.Errorf("only %d pairs narrowed", narrowing)
	}
}

func TestMeetIsWhatBothPermit(t *testing.T) {
	d, allowed := dice{rand.New(rand.NewPCG(3, 3))}, 0
	for range 2000 {
		a, b := d.warrant(), d.warrant()
		m := Meet(a, b)
		if _, err := m.Check(); err != nil || !m.Narrows(a) || !m.Narrows(b) {
			t.Fatalf("the meet of %+v and %+v is %+v (%v)", a, b, m, err)
		}
		for _, act := range everyAct {
			got, both := allows(m, act), allows(a, act) && allows(b, act)
			sharedConfirmer := len(a.ConfirmBefore) == 0 || len(b.ConfirmBefore) == 0 || m.Accepts(act.ConfirmedBy)
			if got != both && (got || sharedConfirmer) {
				t.Fatalf("the meet of %+v and %+v on %+v: %v", a, b, act, got)
			}
			if got {
				allowed++
			}
		}
	}
	if allowed < 1000 {
		t.Errorf("only %d acts were allowed", allowed)
	}
}

func TestTheEdges(t *testing.T) {
	from, until := tick(10), tick(20)
	w := Warrant{Holder: "a", Actions: []string{"pay"}, ValidFrom: &from, ValidUntil: &until,
		Scope: map[string]Bound{"n": {Min: new(int64(math.MinInt64)), Max: new(int64(math.MaxInt64 - 1))}}}
	for _, c := range []struct {
		at   time.Time
		n    int64
		want Decision
	}{
		{from.Add(-1), 0, Deny}, {from, math.MinInt64, Allow}, {until.Add(-1), math.MaxInt64 - 1, Allow}, {until, 0, Deny}, {from, math.MaxInt64, Deny},
	} {
		if got, _ := w.Permits(Act{Holder: "a", Action: "pay", At: c.at, Fields: map[string]Value{"n": Integer(c.n)}}); got != c.want {
			t.Errorf("%d at %v: %s", c.n, c.at, got)
		}
	}
	longer, wider := w, w
	longer.ValidUntil = new(until.Add(1))
	wider.Scope = map[string]Bound{"n": {Min: new(int64(math.MinInt64)), Max: new(int64(math.MaxInt64))}}
	if longer.Narrows(w) || wider.Narrows(w) || !w.Narrows(longer) || !w.Narrows(wider) {
		t.Error("one nanosecond, or one unit, is the difference between narrower and wider")
	}
}
