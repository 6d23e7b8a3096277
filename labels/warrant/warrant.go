// Package warrant holds the pure rules for grants: what one permits, when one narrows another, and what two
// have in common. Actions narrow by shrinking and restrictions by growing, so shorter is not narrower.
package warrant

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels"
)

// Warrant is the content of a grant, or of a memory's hint about one.
type Warrant struct {
	Holder        string           `json:"holder"`
	Actions       []string         `json:"actions"`
	Scope         map[string]Bound `json:"scope,omitempty" doc:"An act must give exactly these fields. The field items bounds the roots of the items that it names."`
	ValidFrom     *time.Time       `json:"valid_from,omitzero"`
	ValidUntil    *time.Time       `json:"valid_until,omitzero" doc:"The first moment at which it no longer holds."`
	ConfirmBefore []string         `json:"confirm_before,omitempty" doc:"Actions that need a confirmation each time."`
	Confirmers    []string         `json:"confirmers,omitempty"`
	RevokedAt     *time.Time       `json:"revoked_at,omitzero" doc:"When it was revoked or superseded. Not accepted on a new grant."`
}

// Items is the scope field that bounds the items of an act.
const Items = "items"

// MaxEntries bounds each list of a warrant, and its scope.
const MaxEntries = 1000

// Check returns the name of a field that is malformed, and why.
func (w Warrant) Check() (field string, err error) {
	if err := labels.CheckID(w.Holder); err != nil {
		return "holder", err
	}
	if w.Actions == nil {
		return "actions", errors.New("is required")
	}
	for _, list := range []struct {
		field string
		names []string
	}{{"actions", w.Actions}, {"confirm_before", w.ConfirmBefore}, {"confirmers", w.Confirmers}, {"scope", w.fields()}} {
		if err := labels.CheckIDs(list.names, MaxEntries); err != nil {
			return list.field, err
		}
	}
	for _, name := range w.fields() {
		if err := w.Scope[name].check(name); err != nil {
			return "scope." + name, err
		}
	}
	return labels.CheckWindow(w.ValidFrom, w.ValidUntil)
}

func (w Warrant) fields() []string { return slices.Sorted(maps.Keys(w.Scope)) }

// Act is something that a holder is about to do.
type Act struct {
	Holder, Action string
	Fields         map[string]Value
	// Roots are those of the lineage of the items that the act names.
	Roots       []string
	At          time.Time
	ConfirmedBy string
}

// Decision is the answer about an act.
type Decision string

// The decisions.
const (
	Allow   Decision = "allow"
	Confirm Decision = "confirm"
	Deny    Decision = "deny"
)

// Values lists the decisions.
func (Decision) Values() []string { return []string{string(Allow), string(Confirm), string(Deny)} }

func reason(code, format string, args ...any) labels.Reason {
	return labels.Reason{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Lapse says why the warrant does not hold at a time, or returns nil.
func (w Warrant) Lapse(at time.Time) *labels.Reason {
	switch {
	case w.RevokedAt != nil && !at.Before(*w.RevokedAt):
		return new(reason("revoked", "The grant has been revoked or superseded. Ask a grantor for a new one."))
	case w.ValidFrom != nil && at.Before(*w.ValidFrom):
		return new(reason("not_yet_valid", "The grant has not begun. Wait, or ask a grantor to amend it."))
	case w.ValidUntil != nil && !at.Before(*w.ValidUntil):
		return new(reason("expired", "The grant has expired. Ask a grantor for a new one."))
	}
	return nil
}

// Permits judges the whole of an act against one warrant.
func (w Warrant) Permits(a Act) (Decision, []labels.Reason) {
	if a.Holder != w.Holder || !slices.Contains(w.Actions, a.Action) {
		return Deny, []labels.Reason{NoGrant}
	}
	var against []labels.Reason
	if lapse := w.Lapse(a.At); lapse != nil {
		against = append(against, *lapse)
	}
	given := map[string][]Value{}
	for name, value := range a.Fields {
		given[name] = []Value{value}
	}
	for _, root := range a.Roots {
		given[Items] = append(given[Items], Text(root))
	}
	for _, name := range w.fields() {
		if values, ok := given[name]; !ok {
			against = append(against, reason("field_missing", "The grant bounds %q, so the act must give it.", name))
		} else if name == Items && !w.Scope[name].Covers(values...) {
			against = append(against, reason("items_out_of_scope", "An item, or something that it was made from, is outside the grant. Leave it out."))
		} else if !w.Scope[name].Covers(values...) {
			against = append(against, reason("out_of_scope", "The value of %q is outside the grant.", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, ok := w.Scope[name]; !ok {
			against = append(against, reason("field_not_granted", "The grant says nothing of %q. Leave it out, or ask a grantor to amend the grant.", name))
		}
	}
	switch {
	case against != nil:
		return Deny, against
	case slices.Contains(w.ConfirmBefore, a.Action) && !w.Accepts(a.ConfirmedBy):
		return Confirm, []labels.Reason{reason("confirmation_required", "One of the grant's confirmers must confirm this act first.")}
	}
	return Allow, nil
}

// NoGrant is the reason when nothing gives the holder the action.
var NoGrant = reason("no_grant", "No current grant gives you this action. Ask a grantor for one.")

// Accepts reports whether a person's confirmation counts. The holder's never does.
func (w Warrant) Accepts(confirmer string) bool {
	return confirmer != w.Holder && slices.Contains(w.Confirmers, confirmer)
}
