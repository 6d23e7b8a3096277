package labels

import "slices"

// Wall is the whole condition for reading an item. A derived item's wall includes its sources' walls, so
// a read never walks lineage. Slices are sorted and never modified, so equal conditions encode equally.
type Wall struct {
	Classification Classification `json:"classification"`
	// Compartments are all that the item drew on. A reader must be cleared for each.
	Compartments []Compartment `json:"compartments,omitempty"`
	// Owners are those of the label in force.
	Owners []Owner `json:"owners"`
	// Circles are sets of owners. A reader must be, or hold the key of, someone in each.
	Circles [][]Owner `json:"circles,omitempty"`
	// Unshared is the asker of a turn whose conversation is not shared.
	Unshared []Owner `json:"unshared,omitempty"`
	// Closed is set while the item or anything behind it is withdrawn or erased.
	Closed bool `json:"closed,omitempty"`
}

// Wall is the condition for reading a document that carries l.
func (l Label) Wall() Wall {
	w := Wall{Classification: l.Classification, Owners: set(l.Owners)}
	if l.Compartment != "" {
		w.Compartments = []Compartment{l.Compartment}
	}
	if !isEveryone(w.Owners) {
		w.Circles = [][]Owner{w.Owners}
	}
	return w
}

// Label is the label in force. It names the most sensitive compartment; a tie goes to the smaller id.
func (w Wall) Label(sensitivity func(Compartment) int) Label {
	l := Label{Classification: w.Classification, Owners: w.Owners}
	for _, c := range w.Compartments {
		if l.Compartment == "" || sensitivity(c) > sensitivity(l.Compartment) {
			l.Compartment = c
		}
	}
	return l
}

// Notice tells an asker why an answer is theirs alone. It gives a count, never the compartments.
type Notice struct {
	Kind  string `json:"kind" enum:"multiple_compartments"`
	Count int    `json:"count"`
}

// Notice is nil unless the item drew on more than one compartment.
func (w Wall) Notice() *Notice {
	if len(w.Compartments) < 2 {
		return nil
	}
	return &Notice{Kind: "multiple_compartments", Count: len(w.Compartments)}
}

// Within reports whether the item drew on no compartment but c. With an empty c, on none at all.
func (w Wall) Within(c Compartment) bool {
	return len(w.Compartments) == 0 || (len(w.Compartments) == 1 && w.Compartments[0] == c)
}

// Keeps reports whether an answer that draws on the item can still be owned by audience.
func (w Wall) Keeps(audience Owner) bool {
	owners := w.Elsewhere().Owners
	return isEveryone(owners) || slices.Contains(owners, audience)
}

// Elsewhere is how the item counts as a source outside its own conversation: an unshared turn is its asker's alone.
func (w Wall) Elsewhere() Wall {
	if w.Unshared != nil {
		w.Owners = w.Unshared
	}
	return w
}

// Reader is what one person holds at one moment.
type Reader struct {
	Active  bool
	Ceiling Classification
	// Holds has the person's own owner and those of their keys.
	Holds map[Owner]bool
	// Cleared reports a current clearance or an open compartment, and nothing that bars it.
	Cleared func(Compartment) bool
}

// Rule names a reason why a reader is refused.
type Rule string

// The rules, in the order in which they are tried.
const (
	Admitted     Rule = ""
	Inactive     Rule = "inactive"
	Withdrawn    Rule = "withdrawn"
	AboveCeiling Rule = "above_ceiling"
	NotCleared   Rule = "not_cleared"
	NotAnOwner   Rule = "not_an_owner"
)

// Refusal returns the first rule that keeps r out, or Admitted.
func (w Wall) Refusal(r Reader) Rule {
	switch {
	case !r.Active:
		return Inactive
	case w.Closed:
		return Withdrawn
	case w.Classification < Public || w.Classification > r.Ceiling:
		return AboveCeiling
	}
	for _, c := range w.Compartments {
		if r.Cleared == nil || !r.Cleared(c) {
			return NotCleared
		}
	}
	for _, circle := range w.Circles {
		if !slices.ContainsFunc(circle, func(o Owner) bool { return r.Holds[o] }) {
			return NotAnOwner
		}
	}
	return Admitted
}

// Admits reports whether r may read an item behind w.
func (w Wall) Admits(r Reader) bool { return w.Refusal(r) == Admitted }

// DrewOn reports whether c is among the item's compartments.
func (w Wall) DrewOn(c Compartment) bool { return slices.Contains(w.Compartments, c) }
