package labels

import (
	"cmp"
	"slices"
)

// Asker is whom a note or turn belongs to: a person, or a person and the agent that acted for them.
type Asker struct{ Person, Agent string }

// alone is the owners of what is the asker's alone.
func (a Asker) alone() []Owner {
	if a.Agent == "" {
		return []Owner{Person(a.Person)}
	}
	return set([]Owner{Person(a.Person), Person(a.Agent)})
}

// Fix computes the label of a new turn or note: its classification, its owners and every compartment that
// it drew on. The labels that were asked for count as further sources, so they can only narrow.
func Fix(asker Asker, asked []Label, sources []Wall) Wall {
	all := slices.Clone(sources)
	owned := len(sources) > 0
	for _, l := range asked {
		if l.Owners == nil {
			l.Owners = []Owner{Everyone}
		} else {
			owned = true
		}
		all = append(all, l.Wall())
	}
	fixed := inherit(asker, all)
	if !owned {
		fixed.Owners = asker.alone()
	}
	return fixed
}

// InForce computes the wall of a turn or note from its fixed label and its sources' walls as they are now.
// It admits nobody whom a source refuses, and is never wider than fixed. A note counts as shared.
func InForce(asker Asker, shared bool, fixed Wall, sources []Wall) Wall {
	w := inherit(asker, append(slices.Clone(sources), fixed))
	var circles [][]Owner
	switch {
	case !shared:
		w.Unshared = asker.alone()
		circles = append(circles, w.Unshared)
	case !isEveryone(w.Owners):
		circles = append(circles, set(slices.Concat(w.Owners, asker.alone())))
	}
	for _, s := range sources {
		circles = append(circles, s.Circles...)
		w.Closed = w.Closed || s.Closed
	}
	w.Circles = tightest(circles)
	return w
}

// inherit applies the four rules: the highest classification, every compartment, the owners common to all,
// and the asker alone where there are none or where more than one compartment is involved.
func inherit(asker Asker, sources []Wall) Wall {
	w := Wall{Classification: Public, Owners: []Owner{Everyone}}
	for _, s := range sources {
		w.Classification = max(w.Classification, s.Classification)
		w.Compartments = append(w.Compartments, s.Compartments...)
		w.Owners = intersect(w.Owners, s.Owners)
	}
	w.Compartments = set(w.Compartments)
	if len(w.Owners) == 0 || len(w.Compartments) > 1 {
		w.Owners = asker.alone()
	}
	return w
}

func intersect(a, b []Owner) []Owner {
	switch {
	case isEveryone(a):
		return b
	case isEveryone(b):
		return a
	}
	return slices.DeleteFunc(slices.Clone(a), func(o Owner) bool { return !slices.Contains(b, o) })
}

// tightest drops each circle that a smaller one implies, which keeps a long conversation's wall short.
func tightest(circles [][]Owner) [][]Owner {
	slices.SortFunc(circles, func(a, b []Owner) int { return cmp.Or(len(a)-len(b), slices.Compare(a, b)) })
	var kept [][]Owner
	for _, circle := range circles {
		if !slices.ContainsFunc(kept, func(k []Owner) bool { return subset(k, circle) }) {
			kept = append(kept, circle)
		}
	}
	return kept
}
