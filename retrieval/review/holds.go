package review

import (
	"encoding/json/v2"
	"slices"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/erase"
)

// enterHold lists a legal hold for each compartment under review, or client of one, that it names. A hold that is
// replaced by one without the compartment is, for that compartment, released.
func (l *ledger) enterHold(e *audit.Entry) error {
	var hold erase.Hold
	if err := json.Unmarshal(e.Detail, &hold); err != nil {
		return err
	}
	before := l.held[hold.ID]
	if delete(l.held, hold.ID); e.Action == erase.HoldPut {
		l.held[hold.ID] = hold.Compartments
	}
	hidden := func(id labels.Compartment) bool { return l.reaches(id, l.hidden) }
	if l.traced != nil || !l.during(e.At) || l.withholds(e) || slices.ContainsFunc(hold.Compartments, hidden) {
		return nil
	}
	list := func(action string, id labels.Compartment) {
		if l.reaches(id, l.matters) && !hidden(id) {
			c := Change{At: e.At, By: e.Person, Action: action, Compartment: string(id),
				Reason: hold.Reason}
			l.changes = append(l.changes, c)
		}
	}
	for _, id := range l.held[hold.ID] {
		list(erase.HoldPut, id)
	}
	for _, id := range before {
		if !slices.Contains(l.held[hold.ID], id) {
			list(erase.HoldDelete, id)
		}
	}
	return nil
}

// reaches reports whether a compartment is one of matters or, at this point in the log, the client of one.
func (l *ledger) reaches(id labels.Compartment, matters map[string]bool) bool {
	for matter := range matters {
		if matter == string(id) || l.past.clients[matter] == string(id) {
			return true
		}
	}
	return false
}
