package compartments

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
)

// endOfTime makes a question about opposing sides count clearances that have yet to begin.
var endOfTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// Involvement is the audit detail for a change in when a person was first cleared for a compartment.
type Involvement struct {
	Person string `json:"person"`
	// Since is nil when a clearance was removed before it began.
	Since *time.Time `json:"since"`
}

type involving struct{ person, compartment string }

// draft is an involvement that has moved during Together, and has yet to be written.
type draft struct {
	stored time.Time // zero for none
	// firm is set if it rests on access that the person had before the edit, which no later change can undo.
	firm bool
}

// Together runs changes that are one decision, after Roster. Nobody had access in a state between two of them, so only
// the state that they end in gives anyone a new involvement.
func (e *Editor) Together(changes func() error) error {
	e.unsettled = map[involving]draft{}
	defer func() { e.unsettled = nil }()
	if err := changes(); err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(e.unsettled), func(a, b involving) int {
		return cmp.Or(strings.Compare(a.person, b.person), strings.Compare(a.compartment, b.compartment))
	}) {
		if s := e.standings[key.person]; !s.Involved[key.compartment].Equal(e.unsettled[key].stored) {
			e.storeInvolved(s, key.compartment)
		}
	}
	return nil
}

// around returns, by id, the compartments with every other in their disputes. A change to one side can
// release or hold back a clearance on any other.
func (e *Editor) around(changed ...Compartment) []Compartment {
	found := map[string]Compartment{}
	for _, c := range changed {
		found[c.ID] = e.chart[c.ID]
		for _, other := range e.related(kinship{dispute: c.Dispute}) {
			found[other.ID] = other
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Compartment) int { return strings.Compare(a.ID, b.ID) })
}

// involveAll settles s's involvements in compartments that may oppose each other. It ends because an
// involvement gives way only to one that begins no later.
func (e *Editor) involveAll(s *Standing, affected []Compartment) {
	for moved := true; moved; {
		moved = false
		for _, c := range affected {
			moved = e.involve(s, c) || moved
		}
	}
}

// involved reports whether s has an involvement that can no longer move.
func (e *Editor) involved(s *Standing, compartment string) bool {
	since, ok := s.Involved[compartment]
	d, unsettled := e.unsettled[involving{s.Person.ID, compartment}]
	return ok && !since.After(e.now) && (!unsettled || d.firm)
}

// involveIfOpen records that s is in an open compartment, before a change that may take them out of it,
// in case it later becomes a side.
func (e *Editor) involveIfOpen(s *Standing, c Compartment) {
	was, key := *s, involving{s.Person.ID, c.ID}
	if e.unsettled != nil {
		was, c = e.before[s.Person.ID], e.caller.view.chart[c.ID]
	}
	if !c.Open || was.Person.ID == "" || was.screened(c) || e.involved(s, c.ID) {
		return
	}
	e.setInvolved(s, c.ID, &e.now)
	if d, ok := e.unsettled[key]; ok {
		e.unsettled[key] = draft{d.stored, true}
	}
}

// involve brings the record of whether s has ever been cleared for c up to date with their ties, and reports
// whether it moved. What has happened stands; only an involvement that is unsettled, or lies in the future, can move or go.
func (e *Editor) involve(s *Standing, c Compartment) bool {
	if e.involved(s, c.ID) {
		return false
	}
	var since *time.Time
	for _, target := range []string{c.ID, c.Client} {
		tie, ok := s.Ties[Link{Clearance, target}]
		begins := e.now
		if ok && tie.ValidFrom != nil && tie.ValidFrom.After(begins) {
			begins = *tie.ValidFrom
		}
		// A past clearance on the matter itself is history worth keeping; one on its client never covered it.
		if ok && (target == c.ID || tie.current(begins)) && (since == nil || begins.Before(*since)) {
			since = &begins
		}
	}
	if since != nil && (s.screened(c) || s.opposed(e.chart, c, *since)) {
		since = nil
	}
	return e.setInvolved(s, c.ID, since)
}

func (e *Editor) setInvolved(s *Standing, compartment string, since *time.Time) (moved bool) {
	was, had := s.Involved[compartment]
	switch {
	case since == nil && !had, since != nil && had && since.Equal(was):
		return false
	case since == nil:
		delete(s.Involved, compartment)
	default:
		s.Involved[compartment] = *since
	}
	key := involving{s.Person.ID, compartment}
	if e.unsettled == nil {
		e.storeInvolved(s, compartment)
	} else if _, drafted := e.unsettled[key]; !drafted {
		e.unsettled[key] = draft{stored: was}
	}
	return true
}

func (e *Editor) storeInvolved(s *Standing, compartment string) {
	detail := Involvement{Person: s.Person.ID}
	if since, ok := s.Involved[compartment]; ok {
		detail.Since = &since
		e.Queue(`insert into involvements values ($1, $2, $3, $4) on conflict (tenant, person, compartment) do update set since = $4`,
			e.caller.tenant.id, s.Person.ID, compartment, since)
	} else {
		e.Queue(`delete from involvements where tenant = $1 and person = $2 and compartment = $3`, e.caller.tenant.id, s.Person.ID, compartment)
	}
	e.Record(audit.Event{Action: InvolvementPut, Compartment: compartment, Detail: detail})
}

// involveAfter updates involvements for a compartment that was put. An open one can shut people out by
// closing, or by moving under a client that they are screened from.
func (e *Editor) involveAfter(ctx context.Context, old, next Compartment) error {
	closing := old.Open && (!next.Open || old.Client != next.Client)
	if !closing && old.Client == next.Client && old.Dispute == next.Dispute && old.Side == next.Side {
		return nil
	}
	old.ID = next.ID // a new compartment has no old self
	affected, targets := e.around(old, next), []string{old.Client}
	for _, c := range affected {
		targets = append(targets, c.ID, c.Client)
	}
	people, err := database.Column[string](ctx, e, `select id from people where tenant = $1 and
		($2 or id in (select person from ties where tenant = $1 and kind = 'clearance' and target = any($3))) order by id`,
		e.caller.tenant.id, closing, targets)
	if err != nil {
		return err
	}
	for _, id := range people {
		s, err := e.standing(ctx, id)
		if err != nil {
			return err
		}
		if closing {
			e.involveIfOpen(s, old)
		}
		e.involveAll(s, affected)
	}
	return nil
}
