package compartments

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Roster is a tenant's people and walls at one moment. Each list is in order of its ids.
type Roster struct {
	People       []Person
	Keys         []Key
	Compartments []Compartment
	Ties         map[TieKind][]Tie
}

// Roster returns everything that the caller oversees, as it stood before this editor's changes. It must be
// the editor's first call. It loads everyone at once, so that thousands of changes need no lookup each.
func (e *Editor) Roster(ctx context.Context) (Roster, error) {
	c := e.caller
	if err := c.oversees(); err != nil {
		return Roster{}, err
	}
	r := Roster{Ties: map[TieKind][]Tie{}}
	var ties []struct {
		Kind TieKind
		Tie
	}
	var involvements []struct {
		Person, Compartment string
		Since               time.Time
	}
	database.Into(e.Queue(`select `+personColumns+` from people where tenant = $1 order by id`, c.tenant.id), &r.People)
	database.Into(e.Queue(`select id, name from keys where tenant = $1 order by id`, c.tenant.id), &r.Keys)
	database.Into(e.Queue(`select kind, `+tieColumns+` from ties where tenant = $1 order by kind, target, person`, c.tenant.id), &ties)
	database.Into(e.Queue(`select person, compartment, since from involvements where tenant = $1`, c.tenant.id), &involvements)
	if err := e.Flush(ctx); err != nil {
		return r, err
	}
	for _, p := range r.People {
		e.standings[p.ID] = &Standing{Person: p, Ties: map[Link]Tie{}, Involved: map[string]time.Time{}}
	}
	for _, t := range ties {
		e.standings[t.Person].Ties[Link{t.Kind, t.Target}] = t.Tie
		if t.Kind == Holder || c.Oversees(labels.Compartment(t.Target)) {
			r.Ties[t.Kind] = append(r.Ties[t.Kind], t.Tie)
		}
	}
	for _, i := range involvements {
		e.standings[i.Person].Involved[i.Compartment] = i.Since
	}
	for _, id := range slices.Sorted(maps.Keys(e.chart)) {
		if found, ok := c.sight(id); ok {
			r.Compartments = append(r.Compartments, found)
		}
	}
	return r, nil
}

// Rehearse runs try as an Edit that is rolled back, and then report, once the lock is free again. It records
// that the caller was given a report.
func (c *Caller) Rehearse(ctx context.Context, action string, try, report func(*Editor) error) error {
	return c.Attempt(ctx, action, func() error {
		var editor *Editor
		err := c.Edit(ctx, action, func(e *Editor) error {
			editor = e
			e.Discard()
			return try(e)
		})
		if err != nil {
			return err
		}
		if err := report(editor); err != nil {
			return err
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{})
	})
}

// Shift is one person's access before and after an editor's changes.
type Shift struct {
	Person string               `json:"person"`
	Gains  []labels.Compartment `json:"gains" doc:"Compartments that they become cleared for."`
	Loses  []labels.Compartment `json:"loses" doc:"Compartments that they cease to be cleared for."`

	Before, After labels.Reader `json:"-"`
}

// Moved reports whether there could be any wall that admits the person only before, or only after.
func (s Shift) Moved() bool {
	return len(s.Gains)+len(s.Loses) > 0 || s.Before.Active != s.After.Active || s.Before.Ceiling != s.After.Ceiling || !maps.Equal(s.Before.Holds, s.After.Holds)
}

// Shifts compares access at a time with and without the editor's changes: everyone's after Roster, and otherwise that
// of the people whom they named. It omits the compartments that the caller is screened from, and reads nothing, so it
// may be called after the edit has ended.
func (e *Editor) Shifts(at time.Time) []Shift {
	was := e.caller.view.chart
	var moved, open []string
	for id, c := range e.chart {
		if old, existed := was[id]; c.Open != old.Open || (existed && c.Client != old.Client) {
			moved = append(moved, id)
		} else if c.Open {
			open = append(open, id)
		}
	}
	var shifts []Shift
	for _, person := range slices.Sorted(maps.Keys(e.standings)) {
		after := *e.standings[person]
		before, touched := e.before[person]
		if !touched {
			before = after
		}
		s := Shift{Person: person, Before: before.Reader(was, at), After: after.Reader(e.chart, at)}
		var suspects []string // trying each person on each compartment would take their product
		if touched || e.charted {
			suspects = slices.Concat(moved, e.reached(before), e.reached(after))
		}
		if s.Before.Active != s.After.Active {
			suspects = append(suspects, open...)
		}
		for _, id := range sorted(suspects) {
			c := labels.Compartment(id)
			switch had, has := s.Before.Active && s.Before.Cleared(c), s.After.Active && s.After.Cleared(c); {
			case had == has || e.caller.view.screened(e.chart[id]):
			case has:
				s.Gains = append(s.Gains, c)
			default:
				s.Loses = append(s.Loses, c)
			}
		}
		shifts = append(shifts, s)
	}
	return shifts
}

// reached lists the compartments that a person's clearances and screens bear on. Any other admits them if it is open.
func (e *Editor) reached(s Standing) (ids []string) {
	for link := range s.Ties {
		if link.Kind == Clearance || link.Kind == Screen {
			ids = append(ids, link.Target)
			for _, c := range e.matters(link.Target) {
				ids = append(ids, c.ID)
			}
		}
	}
	return ids
}

// Amendment is a change to people and walls, named as its route's operation is. Each has that route's path
// parameters and body in one object.
type Amendment struct {
	PutPerson       *PersonChange `json:"put_person,omitzero"`
	PutKey          *KeyChange    `json:"put_key,omitzero"`
	PutCompartment  *Compartment  `json:"put_compartment,omitzero"`
	ReplaceTeam     *TeamChange   `json:"replace_team,omitzero"`
	PutHolder       *TieChange    `json:"put_holder,omitzero"`
	DeleteHolder    *TieChange    `json:"delete_holder,omitzero"`
	PutClearance    *TieChange    `json:"put_clearance,omitzero"`
	DeleteClearance *TieChange    `json:"delete_clearance,omitzero"`
	PutScreen       *TieChange    `json:"put_screen,omitzero"`
	DeleteScreen    *TieChange    `json:"delete_screen,omitzero"`
	PutWaiver       *TieChange    `json:"put_waiver,omitzero"`
	DeleteWaiver    *TieChange    `json:"delete_waiver,omitzero"`
}

// PersonChange is a person to put.
type PersonChange struct {
	ID string `json:"id"`
	PersonFields
}

// KeyChange is a key to put.
type KeyChange struct {
	ID string `json:"id"`
	KeyFields
}

// TeamChange is a compartment's whole team.
type TeamChange struct {
	ID      string   `json:"id"`
	Members []Member `json:"members"`
	Reason  string   `json:"reason,omitzero"`
}

// TieChange is a tie to put or delete.
type TieChange struct {
	ID string `json:"id" doc:"The key or compartment."`
	Member
}

// Amend makes the change that a holds, or the one among others. It refuses unless there is exactly one in all.
func (e *Editor) Amend(ctx context.Context, a Amendment, others ...func() error) error {
	steps := others
	if p := a.PutPerson; p != nil {
		steps = append(steps, func() error { return errorOf(e.PutPerson(ctx, p.ID, p.PersonFields)) })
	}
	if k := a.PutKey; k != nil {
		steps = append(steps, func() error { return errorOf(e.PutKey(k.ID, k.KeyFields)) })
	}
	if c := a.PutCompartment; c != nil {
		steps = append(steps, func() error { return errorOf(e.PutCompartment(ctx, c.ID, c.CompartmentFields)) })
	}
	if t := a.ReplaceTeam; t != nil {
		steps = append(steps, func() error { return errorOf(e.ReplaceTeam(ctx, t.ID, t.Members, t.Reason)) })
	}
	for kind, ties := range map[TieKind][2]*TieChange{Holder: {a.PutHolder, a.DeleteHolder}, Clearance: {a.PutClearance, a.DeleteClearance},
		Screen: {a.PutScreen, a.DeleteScreen}, Waiver: {a.PutWaiver, a.DeleteWaiver}} {
		if t := ties[0]; t != nil {
			steps = append(steps, func() error { return errorOf(e.PutTie(ctx, kind, t.ID, t.Member)) })
		}
		if t := ties[1]; t != nil {
			steps = append(steps, func() error { return e.DeleteTie(ctx, kind, t.ID, t.Person, t.Reason) })
		}
	}
	if len(steps) != 1 {
		return refusal.Bad("", "must hold exactly one change")
	}
	return steps[0]()
}

func errorOf[T any](_ T, err error) error { return err }
