package peer

import (
	"errors"
	"slices"
	"testing"

	"github.com/qdrant/go-client/qdrant"
)

func TestAMissingPeerSaysHowToInstallIt(t *testing.T) {
	if _, err := Find(t.Context(), t.TempDir()); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v", err)
	}
}

func TestHalfvec(t *testing.T) {
	if got, want := string(halfvec([]float32{1, -0.5})), "\x00\x02\x00\x00\x3c\x00\xb8\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAViewTakesTheShorterList(t *testing.T) {
	listed := func(conditions []*qdrant.Condition) (matters []int64) {
		for _, c := range conditions {
			matters = append(matters, c.GetField().GetMatch().GetIntegers().GetIntegers()...)
		}
		return matters
	}
	for _, c := range []struct {
		cleared     []int32
		allow, deny []int64
	}{
		{[]int32{4, 1}, []int64{1, 4}, nil},
		{[]int32{0, 1, 3, 4}, nil, []int64{2, 5}},
		{[]int32{0, 1, 2, 3, 4, 5}, nil, nil},
	} {
		view := newView(c.cleared, 5, topClassification)
		if view.blind || len(view.apart().Should) != len(c.allow) || !slices.Equal(listed(view.whole().Must), c.allow) || !slices.Equal(listed(view.whole().MustNot), c.deny) {
			t.Errorf("cleared for %v: got %v", c.cleared, view.whole())
		}
	}
	if view := newView([]int32{1}, 5, 1); view.whole().Must[1].GetField().GetRange().GetLte() != 1 {
		t.Errorf("the ceiling is missing from %v", view.whole())
	}
	if !newView(nil, 5, topClassification).blind {
		t.Error("someone with no clearance may search")
	}
}

func TestAQueryMeetsAPassageOnItsStems(t *testing.T) {
	asked, _ := queryWords("the leases of a lease")
	if held, _ := passageWords("A lease was forfeited."); len(asked) != 1 || !slices.Contains(held, asked[0]) {
		t.Errorf("asked for %v in %v", asked, held)
	}
}
