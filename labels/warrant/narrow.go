package warrant

import (
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels"
)

// Narrows reports whether w permits nothing that grant refuses, and keeps all of its restrictions.
func (w Warrant) Narrows(grant Warrant) bool { return len(w.Widenings(grant)) == 0 }

// Widenings lists the ways in which w fails to narrow grant. A warrant with no actions narrows any.
func (w Warrant) Widenings(grant Warrant) (found []labels.Reason) {
	if len(w.Actions) == 0 {
		return nil
	}
	inside := slices.Equal(w.fields(), grant.fields()) // an act must give exactly a scope's fields
	for name, bound := range w.Scope {
		inside = inside && bound.inside(grant.Scope[name])
	}
	for _, rule := range []struct {
		kept bool
		code string
		lost string
	}{
		{w.Holder == grant.Holder, "holder_differs", "names another holder"},
		{subset(w.Actions, grant.Actions), "action_added", "has an action that the grant lacks"},
		{inside, "scope_widened", "has a scope that is not inside the grant's"},
		{same(later(w.ValidFrom, grant.ValidFrom), w.ValidFrom) && same(earlier(w.ValidUntil, grant.ValidUntil), w.ValidUntil),
			"window_widened", "has a window that is not inside the grant's"},
		{same(earlier(w.RevokedAt, grant.RevokedAt), w.RevokedAt), "revocation_lost", "does not record that the grant has ended"},
		{subset(grant.ConfirmBefore, w.ConfirmBefore), "restriction_dropped", "drops a confirmation that the grant needs"},
		{len(grant.ConfirmBefore) == 0 || subset(w.Confirmers, grant.Confirmers), "confirmer_added", "has a confirmer whom the grant lacks"},
	} {
		if !rule.kept {
			found = append(found, reason(rule.code, "The hint %s. Write the memory again from the ledger.", rule.lost))
		}
	}
	return found
}

// Meet returns a warrant that narrows both a and b, and permits what both do. Where each needs confirmations,
// only the confirmers whom they share remain.
func Meet(a, b Warrant) Warrant {
	nothing := Warrant{Holder: a.Holder, Actions: []string{}}
	if a.Holder != b.Holder || !slices.Equal(a.fields(), b.fields()) {
		return nothing
	}
	m := Warrant{
		Holder: a.Holder, Actions: common(a.Actions, b.Actions), Scope: map[string]Bound{},
		ValidFrom: later(a.ValidFrom, b.ValidFrom), ValidUntil: earlier(a.ValidUntil, b.ValidUntil), RevokedAt: earlier(a.RevokedAt, b.RevokedAt),
		ConfirmBefore: slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.ConfirmBefore, b.ConfirmBefore)))),
	}
	switch {
	case len(a.ConfirmBefore) == 0:
		m.Confirmers = b.Confirmers
	case len(b.ConfirmBefore) == 0:
		m.Confirmers = a.Confirmers
	default:
		m.Confirmers = common(a.Confirmers, b.Confirmers)
	}
	for name, bound := range a.Scope {
		m.Scope[name] = bound.meet(b.Scope[name])
	}
	if _, err := m.Check(); err != nil { // a bound or the window has come out empty
		return nothing
	}
	return m
}

func subset[T comparable](part, whole []T) bool { return len(common(part, whole)) == len(part) }

// common is never nil.
func common[T comparable](a, b []T) []T {
	return slices.DeleteFunc(append([]T{}, a...), func(v T) bool { return !slices.Contains(b, v) })
}

// tighter returns the limit that wins, where nil is no limit.
func tighter[T any](a, b *T, wins func(a, b T) bool) *T {
	if a == nil || (b != nil && wins(*b, *a)) {
		return b
	}
	return a
}

func later(a, b *time.Time) *time.Time   { return tighter(a, b, time.Time.After) }
func earlier(a, b *time.Time) *time.Time { return tighter(a, b, time.Time.Before) }

// same reports whether tighter kept a limit, which it does on a tie.
func same[T any](tightest, limit *T) bool { return tightest == limit }
