package compartments

import (
	"context"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// TieKind is a way in which a person is tied to a key or a compartment.
type TieKind string

// The kinds of tie. A holder's target is a key; the others' is a compartment.
const (
	Holder    TieKind = "holder"
	Clearance TieKind = "clearance"
	Screen    TieKind = "screen"
	// Waiver lets a person be on this compartment's side as well as an opposing one.
	Waiver TieKind = "waiver"
)

// MaxTeam is the most people that one replacement of a team may name.
const MaxTeam = 5000

// Terms are what is decided about a tie. Only holders and clearances are dated.
type Terms struct {
	ValidFrom  *time.Time `json:"valid_from,omitzero"`
	ValidUntil *time.Time `json:"valid_until,omitzero" doc:"The first moment at which it no longer holds."`
	Reason     string     `json:"reason,omitzero"`
}

// Member is a person with the terms of their tie.
type Member struct {
	Person string `json:"person"`
	Terms
}

// Tie is a holder, clearance, screen or waiver, with who decided it.
type Tie struct {
	Target string `json:"target" doc:"The id of the key or compartment."`
	Member
	DecidedBy string    `json:"decided_by"`
	DecidedAt time.Time `json:"decided_at"`
}

const tieColumns = `target, person, valid_from, valid_until, reason, decided_by, decided_at`

func (t Terms) current(at time.Time) bool {
	return (t.ValidFrom == nil || !at.Before(*t.ValidFrom)) && (t.ValidUntil == nil || at.Before(*t.ValidUntil))
}

// check also brings the dates to the precision that is stored.
func (t *Terms) check(kind TieKind) error {
	for _, edge := range []**time.Time{&t.ValidFrom, &t.ValidUntil} {
		if *edge != nil {
			*edge = new((*edge).UTC().Truncate(time.Microsecond))
		}
	}
	switch field, err := labels.CheckWindow(t.ValidFrom, t.ValidUntil); {
	case err != nil:
		return refusal.Bad(field, "%s", err)
	case (kind == Screen || kind == Waiver) && (t.ValidFrom != nil || t.ValidUntil != nil):
		return refusal.Bad("valid_from", "a %s has no dates: it holds until it is deleted", kind)
	case kind == Waiver:
		return refusal.Required("reason", t.Reason, MaxReason)
	}
	return refusal.Text("reason", t.Reason, MaxReason)
}

// keeps admits a holder of one of the roles to the ties of a target, and a compartment's managers to its clearances.
func (c *Caller) keeps(ctx context.Context, q database.Querier, chart Chart, kind TieKind, target string, roles ...Role) error {
	if kind == Holder {
		if err := c.Require(roles...); err != nil {
			return err
		}
		exists, err := database.Exists(ctx, q, `select from keys where tenant = $1 and id = $2`, c.tenant.id, target)
		if err == nil && !exists {
			return refusal.Absent("key")
		}
		return err
	}
	compartment, exists := chart[target]
	if !c.Has(roles...) && (kind != Clearance || !c.manages(compartment)) {
		return refusal.Denied("this needs the admin role or, for clearances, being a manager of the compartment").In(target)
	}
	if !exists {
		return refusal.Absent("compartment")
	}
	if c.view.screened(compartment) {
		return errScreened(target)
	}
	return nil
}

func (e *Editor) known(ctx context.Context, field, person string) (*Standing, error) {
	if err := checkID(field, person); err != nil {
		return nil, err
	}
	s, err := e.standing(ctx, person)
	if err == nil && s.Person.ID == "" {
		return nil, refusal.New(refusal.NotFound, "not_found", "no such person as %q", person).At(field)
	}
	return s, err
}

func (e *Editor) tied(ctx context.Context, kind TieKind, target, person string) (*Standing, error) {
	if err := e.caller.keeps(ctx, e, e.chart, kind, target, Admin); err != nil {
		return nil, err
	}
	return e.known(ctx, "person", person)
}

// PutTie adds or replaces a holder, clearance, screen or waiver.
func (e *Editor) PutTie(ctx context.Context, kind TieKind, target string, m Member) (Tie, error) {
	s, err := e.tied(ctx, kind, target, m.Person)
	if err := refusal.First(err, m.check(kind)); err != nil {
		return Tie{}, err
	}
	tie := Tie{Target: target, Member: m, DecidedBy: e.caller.person, DecidedAt: e.now}
	if kind != Screen && m.Person == e.caller.person {
		return tie, refusal.Denied("nobody may give themselves a key, clearance or waiver; ask another admin").In(compartmentOf(kind, target))
	}
	if kind == Screen {
		for _, c := range e.covered(target) {
			e.involveIfOpen(s, c)
		}
	}
	s.Ties[Link{kind, target}] = tie
	e.storeTie(kind, tie)
	return tie, e.retied(s, kind, ".put", tie)
}

func (e *Editor) storeTie(kind TieKind, t Tie) {
	e.Queue(`insert into ties (tenant, kind, `+tieColumns+`) values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		on conflict (tenant, kind, target, person) do update set valid_from = $5, valid_until = $6, reason = $7, decided_by = $8, decided_at = $9`,
		e.caller.tenant.id, string(kind), t.Target, t.Person, t.ValidFrom, t.ValidUntil, t.Reason, t.DecidedBy, t.DecidedAt)
	e.Record(audit.Event{Action: string(kind) + ".put", Compartment: compartmentOf(kind, t.Target), Detail: t})
}

// DeleteTie removes a holder, clearance, screen or waiver. It is not an error if there is none.
func (e *Editor) DeleteTie(ctx context.Context, kind TieKind, target, person, reason string) error {
	s, err := e.tied(ctx, kind, target, person)
	if err := refusal.First(err, refusal.Text("reason", reason, MaxReason)); err != nil || !s.has(kind, target) {
		return err
	}
	delete(s.Ties, Link{kind, target})
	return e.retied(s, kind, ".delete", e.dropTie(kind, target, person, reason))
}

func (e *Editor) dropTie(kind TieKind, target, person, reason string) Tie {
	e.Queue(`delete from ties where tenant = $1 and kind = $2 and target = $3 and person = $4`, e.caller.tenant.id, string(kind), target, person)
	t := Tie{Target: target, Member: Member{person, Terms{Reason: reason}}, DecidedBy: e.caller.person, DecidedAt: e.now}
	e.Record(audit.Event{Action: string(kind) + ".delete", Compartment: compartmentOf(kind, target), Detail: t})
	return t
}

func (e *Editor) retied(s *Standing, kind TieKind, verb string, tie Tie) error {
	if kind == Holder {
		return nil
	}
	covered, clears := e.covered(tie.Target), kind == Clearance && verb == ".put"
	// Letting someone in to a client lets them in to its matters, so it is a use of the role on each.
	if (clears || kind == Screen && verb == ".delete") && slices.ContainsFunc(covered, e.caller.view.screened) {
		return errScreened(tie.Target)
	}
	for _, c := range covered {
		// A clearance on a client does not reach a matter that the person is screened from.
		reaches := c.ID == tie.Target || !s.screened(c)
		if clears && reaches && s.opposed(e.chart, c, endOfTime) {
			return refusal.New(refusal.Conflict, "opposing_side",
				"%q has been cleared for an opposing side; an admin must record a waiver first", tie.Person).In(c.ID)
		}
		if clears {
			e.involve(s, c)
		}
	}
	e.involveAll(s, e.around(covered...))
	return nil
}

func compartmentOf(kind TieKind, target string) string {
	if kind == Holder {
		return ""
	}
	return target
}

// ReplaceTeam makes these the compartment's only clearances. One whose dates are unchanged is left as it is,
// so the caller may keep, but not gain, a place on the team.
func (e *Editor) ReplaceTeam(ctx context.Context, compartment string, team []Member, reason string) ([]Tie, error) {
	err := refusal.First(e.caller.keeps(ctx, e, e.chart, Clearance, compartment, Admin), refusal.Count("members", len(team), MaxTeam))
	if err != nil {
		return nil, err
	}
	if team == nil {
		return nil, refusal.Bad("members", "is required; send an empty list to remove everyone")
	}
	old, err := database.All[Tie](ctx, e, `select `+tieColumns+` from ties where tenant = $1 and kind = 'clearance' and target = $2 order by person`,
		e.caller.tenant.id, compartment)
	if err != nil {
		return nil, err
	}
	ties, named := make([]Tie, len(team)), map[string]bool{}
	for i, m := range team {
		if named[m.Person] {
			return nil, refusal.Bad("members", "names %q twice", m.Person)
		}
		named[m.Person] = true
		if err := m.check(Clearance); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(old, func(t Tie) bool { return t.Person == m.Person }); at >= 0 && old[at].SameDates(m.Terms) {
			ties[i] = old[at]
			continue
		}
		if m.Reason == "" {
			m.Reason = reason
		}
		if ties[i], err = e.PutTie(ctx, Clearance, compartment, m); err != nil {
			return nil, err
		}
	}
	for _, tie := range old {
		if !named[tie.Person] {
			if err := e.DeleteTie(ctx, Clearance, compartment, tie.Person, reason); err != nil {
				return nil, err
			}
		}
	}
	return ties, nil
}

// SameDates reports whether two ties hold over the same period.
func (t Terms) SameDates(other Terms) bool {
	same := func(a, b *time.Time) bool { return a == b || (a != nil && b != nil && a.Equal(*b)) }
	return same(t.ValidFrom, other.ValidFrom) && same(t.ValidUntil, other.ValidUntil)
}

func (c *Caller) seesTies(ctx context.Context, kind TieKind, target string) func() error {
	return func() error { return c.keeps(ctx, c.directory.pool, c.view.chart, kind, target, Admin, Reviewer) }
}

// Tie returns one holder, clearance, screen or waiver.
func (c *Caller) Tie(ctx context.Context, kind TieKind, target, person string) (Tie, error) {
	return one[Tie](ctx, c, string(kind), c.seesTies(ctx, kind, target),
		`select `+tieColumns+` from ties where tenant = $1 and kind = $2 and target = $3 and person = $4`, string(kind), target, person)
}

// Ties lists a key's holders or a compartment's clearances, screens or waivers, by person.
func (c *Caller) Ties(ctx context.Context, kind TieKind, target string, paging database.Paging) (database.Page[Tie], error) {
	return list(ctx, c, string(kind), c.seesTies(ctx, kind, target), paging, func(t Tie) string { return t.Person },
		`select `+tieColumns+` from ties where tenant = $1 and kind = $4 and target = $5 and person > $2 order by person limit $3`, string(kind), target)
}
