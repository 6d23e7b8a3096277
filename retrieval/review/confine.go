package review

import (
	"slices"

	"github.com/ringfence/ringfence/labels"
)

// confine makes the report fit to send to the former client. Whatever someone was free to type could name
// another client, so reasons and owners go, and so does every compartment that is not one of matters.
// covering has those and their clients.
//
// Causes, changes and labels are built afresh, so that a field added to one later stays out until it is listed here.
func (r *Report) confine(matters, covering map[string]bool) {
	own := func(id string) string {
		if matters[id] {
			return id
		}
		return ""
	}
	label := func(l labels.Label) labels.Label {
		return labels.Label{Classification: l.Classification, Compartment: labels.Compartment(own(string(l.Compartment)))}
	}
	cause := func(c Cause) Cause {
		if c.compartment != "" && !covering[c.compartment] {
			return Cause{Action: byOther}
		}
		return Cause{Action: c.Action, By: c.By}
	}
	// Who acts for the other side is the other side's to tell.
	r.Access = slices.DeleteFunc(r.Access, func(s Span) bool { return s.Access == OpposingSide })
	for i, s := range r.Access {
		r.Access[i].Began, r.Access[i].Ended = cause(s.Began), cause(s.Ended)
	}
	for i, c := range r.Changes {
		r.Changes[i] = Change{At: c.At, By: c.By, Action: c.Action, Compartment: own(c.Compartment), Person: c.Person, Items: c.Items,
			ValidFrom: c.ValidFrom, ValidUntil: c.ValidUntil, From: label(c.From), To: label(c.To), Widened: c.Widened}
	}
	for i, s := range r.Shown {
		// An answer that drew on two matters is labelled with one, which need not be the client's.
		if at := slices.IndexFunc(s.wall.Compartments, func(id labels.Compartment) bool { return matters[string(id)] }); at >= 0 {
			s.Label.Compartment = s.wall.Compartments[at]
		}
		r.Shown[i].Label = label(s.Label)
	}
	for i, d := range r.Labels.Disagreements {
		r.Labels.Disagreements[i] = Disagreement{d.ItemID, d.Faults, label(d.Stored), label(d.Expected)}
	}
}
