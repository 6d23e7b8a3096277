package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringfence/ringfence/retrieval"
)

// The measures of a lineage drawing, in pixels.
const (
	boxWidth, boxHeight = 290, 54
	columnGap, rowGap   = 90, 18
	margin              = 2
	// loop is how far an arrow between two boxes of one column swings out.
	loop = 44
)

// A lineage is an ancestry, drawn with a column for each kind of item.
type lineage struct {
	Boxes         []box
	Arrows        []string
	Width, Height int
	Omitted       int
}

type box struct {
	retrieval.Ancestor
	X, Y          int
	Name, Address string
	Facts         string
	// Effects says what it brought to the label of the item in question, which is the Last.
	Effects []string
	Last    bool
}

// drawLineage links each box to its item or, for a reviewer, to its own lineage.
func (v *visit) drawLineage(a retrieval.Ancestry, forReview bool) lineage {
	kinds := slices.DeleteFunc([]retrieval.Kind{retrieval.Document, retrieval.Note, retrieval.TurnKind}, func(k retrieval.Kind) bool {
		return !slices.ContainsFunc(a.Ancestors, func(one retrieval.Ancestor) bool { return one.Kind == k })
	})
	d := lineage{Omitted: a.Omitted, Width: len(kinds)*(boxWidth+columnGap) - columnGap + loop}
	free := make([]int, len(kinds)) // the first place in each column that is not taken
	for i, one := range a.Ancestors {
		column := slices.Index(kinds, one.Kind)
		b := box{Ancestor: one, X: margin + column*(boxWidth+columnGap), Y: max(free[column], margin), Last: i == len(a.Ancestors)-1,
			Name: cmp.Or(one.Title, capital(plain(one.Kind))+" "+short(one.ID)), Address: "/items/" + one.ID.String(), Facts: v.facts(one), Effects: v.effects(one)}
		if forReview {
			b.Address = "/review/lineage?item=" + one.ID.String()
		}
		if len(one.Sources) > 0 { // level with the middle of its sources, if there is room
			sum := 0
			for _, source := range one.Sources {
				sum += d.Boxes[source].Y
			}
			b.Y = max(b.Y, sum/len(one.Sources))
		}
		for _, source := range one.Sources {
			d.Arrows = append(d.Arrows, arrow(d.Boxes[source], b, free[column]))
		}
		free[column] = b.Y + boxHeight + rowGap
		d.Boxes, d.Height = append(d.Boxes, b), max(d.Height, b.Y+boxHeight+margin)
	}
	return d
}

// arrow is an SVG path between two boxes. free is where the room began in the column of the second.
func arrow(from, to box, free int) string {
	x1, y1, x2, y2 := from.X+boxWidth, from.Y+boxHeight/2, to.X, to.Y+boxHeight/2
	pull1, pull2 := columnGap/2, -columnGap/2
	switch {
	case from.X == to.X && from.Y+boxHeight+rowGap == free:
		return fmt.Sprintf("M%d %dV%d", from.X+boxWidth/2, from.Y+boxHeight, to.Y)
	case from.X == to.X:
		x2, pull1, pull2 = x1, loop, loop
	case from.X > to.X:
		x1, x2, pull1, pull2 = from.X, to.X+boxWidth, pull2, pull1
	}
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1+pull1, y1, x2+pull2, y2, x2, y2)
}

func (v *visit) facts(a retrieval.Ancestor) string {
	facts := capital(a.Label.Classification) + " " + plain(a.Kind)
	switch {
	case a.Closed:
		return facts + " · withdrawn or erased"
	case a.Notice != nil:
		return fmt.Sprintf("%s · %d matters", facts, a.Notice.Count)
	case a.Label.Compartment != "":
		return facts + " · " + v.Matter(a.Label.Compartment)
	}
	return facts
}

func (v *visit) effects(a retrieval.Ancestor) (effects []string) {
	if a.SetsClassification {
		effects = append(effects, "Makes it "+a.Label.Classification.String()+".")
	}
	switch {
	case a.AddsCompartment && a.Notice != nil:
		effects = append(effects, "Drew on a further matter when it was stored.")
	case a.AddsCompartment:
		effects = append(effects, "Brings in "+v.Matter(a.Label.Compartment)+".")
	}
	switch {
	case a.NarrowsOwners && a.Unshared:
		effects = append(effects, "Is in a conversation that is not shared, so keeps it to "+v.Owners(a.Label)+".")
	case a.NarrowsOwners && a.Notice != nil:
		effects = append(effects, fmt.Sprintf("Joins %d matters, so keeps it to %s.", a.Notice.Count, v.Owners(a.Label)))
	case a.NarrowsOwners:
		effects = append(effects, "Keeps it to "+v.Owners(a.Label)+".")
	}
	return effects
}
