package labels_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	. "github.com/ringfence/ringfence/labels"
)

func label(c Classification, compartment Compartment, owners ...Owner) Label {
	return Label{Classification: c, Compartment: compartment, Owners: owners}
}

var asker = Asker{Person: "ann"}

func sensitivity(c Compartment) int { return map[Compartment]int{"hot": 9}[c] }

func TestWhatAnAnswerInherits(t *testing.T) {
	ann := Person("ann")
	for name, c := range map[string]struct {
		asked, sources []Label
		want           Label
		count          int
	}{
		"no source":                   {want: label(Public, "", ann)},
		"no source, a matter named":   {asked: []Label{{Compartment: "a"}}, want: label(Public, "a", ann)},
		"no source, owners asked for": {asked: []Label{{Owners: []Owner{"key:set"}}}, want: label(Public, "", "key:set")},
		"private note and know-how": {
			sources: []Label{label(Privileged, "", ann), label(Internal, "", "key:set")},
			want:    label(Privileged, "", ann)},
		"common owner": {
			sources: []Label{label(Internal, "", ann, "key:set"), label(Public, "a", "key:set", "key:tax"), label(Public, "", Everyone)},
			want:    label(Internal, "a", "key:set")},
		"a label cannot widen": {
			asked: []Label{label(Public, "", Everyone)}, sources: []Label{label(Privileged, "a", "key:set")},
			want: label(Privileged, "a", "key:set")},
		"two matters, a tie": {
			sources: []Label{label(Public, "b", Everyone), label(Public, "a", Everyone)},
			want:    label(Public, "a", ann), count: 2},
		"the scope is a third matter": {
			asked: []Label{{Compartment: "hot"}}, sources: []Label{label(Public, "b", Everyone), label(Public, "a", Everyone)},
			want: label(Public, "hot", ann), count: 3},
	} {
		var sources []Wall
		for _, l := range c.sources {
			sources = append(sources, l.Wall())
		}
		w := InForce(asker, true, Fix(asker, c.asked, sources), sources)
		if got := w.Label(sensitivity); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: label %v, want %v", name, got, c.want)
		}
		if n := w.Notice(); (n == nil) != (c.count == 0) || (n != nil && n.Count != c.count) {
			t.Errorf("%s: notice %v, want a count of %d", name, n, c.count)
		}
	}
}

func TestARefiledSourceCountsInBothMatters(t *testing.T) {
	fixed := Fix(asker, nil, []Wall{label(Privileged, "a", Everyone).Wall()})
	w := InForce(asker, true, fixed, []Wall{label(Public, "b", Everyone).Wall()})
	if got, want := w.Label(sensitivity), label(Privileged, "a", "person:ann"); !reflect.DeepEqual(got, want) || w.Notice().Count != 2 {
		t.Errorf("label %v with notice %v, want %v and two matters", got, w.Notice(), want)
	}
}

func TestWhoeverReadsAnAnswerReadsItsSources(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	owners := []Owner{"person:ann", "person:bob", "key:set", "key:tax"}
	anyLabel := func() Label {
		l := label(Classification(1+random.IntN(4)), []Compartment{"", "", "a", "b"}[random.IntN(4)], Everyone)
		if random.IntN(3) > 0 {
			l.Owners = []Owner{owners[random.IntN(4)], owners[random.IntN(4)]}
		}
		return l
	}
	admitted := 0
	for range 20000 {
		then := []Wall{anyLabel().Wall(), anyLabel().Wall()}
		now := []Wall{then[0], anyLabel().Wall()}
		now[1].Closed = random.IntN(10) == 0
		fixed := Fix(asker, nil, then)
		w := InForce(asker, random.IntN(2) == 0, fixed, now)
		cleared := map[Compartment]bool{"a": random.IntN(4) > 0, "b": random.IntN(4) > 0}
		r := Reader{Active: true, Ceiling: Classification(1 + random.IntN(4)), Cleared: func(c Compartment) bool { return cleared[c] },
			Holds: map[Owner]bool{owners[random.IntN(2)]: true, "key:set": random.IntN(2) == 0, "key:tax": random.IntN(2) == 0}}
		if !w.Admits(r) {
			continue
		}
		admitted++
		if !now[0].Admits(r) || !now[1].Admits(r) || !fixed.Admits(r) {
			t.Fatalf("%+v admits %+v, whom %+v or %+v refuses", w, r, now, fixed)
		}
	}
	if admitted < 500 {
		t.Errorf("only %d readers were admitted", admitted)
	}
}

func TestRefusalNamesTheRule(t *testing.T) {
	w := label(Confidential, "a", "key:set").Wall()
	closed := w
	closed.Closed = true
	all := func(Compartment) bool { return true }
	set := map[Owner]bool{"key:set": true}
	for _, c := range []struct {
		wall   Wall
		reader Reader
		want   Rule
	}{
		{w, Reader{}, Inactive},
		{closed, Reader{true, Privileged, set, all}, Withdrawn},
		{w, Reader{true, Internal, set, all}, AboveCeiling},
		{Wall{}, Reader{true, Privileged, set, all}, AboveCeiling},
		{w, Reader{true, Confidential, set, nil}, NotCleared},
		{w, Reader{true, Confidential, nil, all}, NotAnOwner},
		{label(Public, "").Wall(), Reader{true, Confidential, set, all}, NotAnOwner},
		{w, Reader{true, Confidential, set, all}, Admitted},
	} {
		if got := c.wall.Refusal(c.reader); got != c.want {
			t.Errorf("%+v: %q, want %q", c.wall, got, c.want)
		}
	}
}

func TestBrakes(t *testing.T) {
	source := []Wall{label(Public, "a", "key:set").Wall()}
	unshared := InForce(asker, false, Fix(asker, nil, source), source)
	if !source[0].Keeps("key:set") || source[0].Keeps("key:tax") || unshared.Keeps("key:set") || !unshared.Keeps("person:ann") {
		t.Error("an audience is kept by its own items, and an unshared turn is its asker's")
	}
	if !unshared.Within("a") || unshared.Within("b") || unshared.Within("") || !label(Public, "", Everyone).Wall().Within("b") {
		t.Error("a scope takes its own matter and know-how")
	}
}

func TestNarrows(t *testing.T) {
	old := label(Confidential, "a", "key:set", "key:tax")
	for _, c := range []struct {
		l    Label
		want bool
	}{
		{old, true},
		{label(Privileged, "a", "key:tax"), true},
		{label(Internal, "a", "key:tax"), false},
		{label(Confidential, "", "key:tax"), false},
		{label(Confidential, "b", "key:tax"), false},
		{label(Confidential, "a", Everyone), false},
	} {
		if c.l.Narrows(old) != c.want {
			t.Errorf("%v narrows %v: want %v", c.l, old, c.want)
		}
	}
}

func TestLabelsAsJSON(t *testing.T) {
	for given, want := range map[string]string{
		`{}`:                  `{"classification":"confidential","compartment":null,"owners":["person:ann"]}`,
		`{"compartment":"a"}`: `{"classification":"confidential","compartment":"a","owners":["everyone"]}`,
		`{"owners":["key:b","key:a","key:b"],"classification":"public"}`: `{"classification":"public","compartment":null,"owners":["key:a","key:b"]}`,
		`{"owners":[]}`:                   "must not be empty",
		`{"owners":["everyone","key:a"]}`: "must stand alone",
		`{"owners":["ann"]}`:              "person:ID",
		`{"compartment":""}`:              "bytes long",
		`{"compartment":"a "}`:            "space",
		`{"compartment":"a\u200b"}`:       "printable",
		`{"classification":"secret"}`:     "one of",
	} {
		var l Label
		err := json.Unmarshal([]byte(given), &l)
		if err == nil {
			_, err = l.Check()
		}
		got, _ := json.Marshal(l.WithDefaults(asker))
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s gave %s, want %s", given, got, want)
		}
	}
}
