package compartments

import (
	"context"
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

// involve brings the record of whether s has ever been cleared for c up to date with their ties.
// What has happened stands; only an involvement that lies in the future can move or go.
func (e *Editor) involve(s *Standing, c Compartment) {
	if was, ok := s.Involved[c.ID]; ok && !was.After(e.now) {
		return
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
	if s.screened(c) || s.opposed(e.chart, c, endOfTime) {
		since = nil
	}
	e.setInvolved(s, c.ID, since)
}

func (e *Editor) setInvolved(s *Standing, compartment string, since *time.Time) {
	was, had := s.Involved[compartment]
	switch {
	case since == nil && !had, since != nil && had && since.Equal(was):
		return
	case since == nil:
		delete(s.Involved, compartment)
		e.Queue(`delete from involvements where tenant = $1 and person = $2 and compartment = $3`, e.caller.tenant.id, s.Person.ID, compartment)
	default:
		s.Involved[compartment] = *since
		e.Queue(`insert into involvements values ($1, $2, $3, $4) on conflict (tenant, person, compartment) do update set since = $4`,
			e.caller.tenant.id, s.Person.ID, compartment, *since)
	}
	e.Record(audit.Event{Action: InvolvementPut, Compartment: compartment, Detail: Involvement{s.Person.ID, since}})
}

// involveAfter updates involvements for a compartment that was put. Closing an open one involves everyone
// whom it was open to, in case it later becomes a side.
func (e *Editor) involveAfter(ctx context.Context, old, next Compartment) error {
	closing := old.Open && !next.Open
	if !closing && old.Client == next.Client && old.Dispute == next.Dispute && old.Side == next.Side {
		return nil
	}
	// Any clearance in the dispute may have been held back by the side that has just changed.
	affected := []Compartment{next}
	targets := []string{next.ID, next.Client, old.Client}
	for _, c := range e.chart {
		if old.Dispute != "" && c.Dispute == old.Dispute && c.ID != next.ID {
			affected, targets = append(affected, c), append(targets, c.ID, c.Client)
		}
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
		if was, ok := s.Involved[next.ID]; closing && !s.screened(old) && (!ok || was.After(e.now)) {
			e.setInvolved(s, next.ID, &e.now)
		}
		for _, c := range affected {
			e.involve(s, c)
		}
	}
	return nil
}
