package retrieval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// sampleSize is how many ids a preview gives with each count.
const sampleSize = 10

// Proposal is changes to try, in order.
type Proposal struct {
	Changes []Proposed `json:"changes"`
	At      time.Time  `json:"at,omitzero" doc:"The time at which to compare access, for dated clearances. Now by default."`
}

// Proposed is one change. Exactly one field is set.
type Proposed struct {
	compartments.Amendment
	RelabelItem  *LabelChange      `json:"relabel_item,omitzero"`
	WithdrawItem *WithdrawalChange `json:"withdraw_item,omitzero"`
	RestoreItem  *Restoration      `json:"restore_item,omitzero"`
}

// LabelChange is a document with its whole new label.
type LabelChange struct {
	ID string `json:"id"`
	labels.Label
}

// WithdrawalChange is an item to withdraw.
type WithdrawalChange struct {
	ID          string `json:"id"`
	KeepDerived bool   `json:"keep_derived,omitzero"`
}

// Restoration is an item to restore.
type Restoration struct {
	ID string `json:"id"`
}

// Preview is what a proposal would do. It omits whatever drew on a compartment that the caller is screened from.
type Preview struct {
	People []Effect `json:"people" doc:"Those whose access would change, by id."`
}

// Effect is what a proposal would do to one person.
type Effect struct {
	compartments.Shift
	Hides Tally `json:"hides" doc:"What they can read and no longer could."`
	Opens Tally `json:"opens" doc:"What they cannot read and then could."`
}

// Tally counts items.
type Tally struct {
	Total     int         `json:"total"`
	Documents int         `json:"documents"`
	Notes     int         `json:"notes"`
	Turns     int         `json:"turns"`
	Sample    []uuid.UUID `json:"sample" doc:"Up to ten of them."`
}

func (t *Tally) add(g *cohort) {
	t.Total += g.count
	switch g.from.Kind {
	case Document:
		t.Documents += g.count
	case Note:
		t.Notes += g.count
	case TurnKind:
		t.Turns += g.count
	}
	t.Sample = append(t.Sample, g.sample[:min(len(g.sample), sampleSize-len(t.Sample))]...)
}

// cohort is the items that are behind one wall, and would be behind the same or one other.
type cohort struct {
	from, to *lineage.Wall
	count    int
	sample   []uuid.UUID
}

// Preview makes the changes by the code that really makes them, rolls them back, and tells an admin what they
// would hide from or open to each person. A change that would be refused refuses the preview.
func (l *Library) Preview(ctx context.Context, c *compartments.Caller, p Proposal) (preview Preview, err error) {
	var moved map[int64]lineage.Change
	err = c.Rehearse(ctx, "change.preview", func(e *compartments.Editor) (err error) {
		if err := cmp.Or(c.Require(compartments.Admin), refusal.Count("changes", len(p.Changes), MaxIDs)); err != nil {
			return err
		}
		if len(p.Changes) == 0 {
			return refusal.Bad("changes", "is required")
		}
		moved, err = l.try(ctx, e, c, p.Changes)
		return err
	}, func(e *compartments.Editor) (err error) {
		preview, err = l.compare(ctx, c, e.Shifts(cmp.Or(p.At, time.Now())), moved)
		return err
	})
	return preview, err
}

// affectsAnyone is false for a change that can affect only the people whom it names, or takes off a team.
func (p Proposed) affectsAnyone() bool {
	return p.PutCompartment != nil || p.RelabelItem != nil || p.WithdrawItem != nil || p.RestoreItem != nil
}

// try makes the changes, and returns the items that they moved, each from its first wall to its last.
func (l *Library) try(ctx context.Context, e *compartments.Editor, c *compartments.Caller, changes []Proposed) (map[int64]lineage.Change, error) {
	if slices.ContainsFunc(changes, Proposed.affectsAnyone) {
		if _, err := e.Roster(ctx); err != nil {
			return nil, err
		}
	}
	moved := map[int64]lineage.Change{}
	keep := func(changes []lineage.Change, err error) error {
		for _, change := range changes {
			if first, ok := moved[change.Seq]; ok {
				change.Node = first.Node
			}
			moved[change.Seq] = change
		}
		return err
	}
	for i, change := range changes {
		var steps []func() error
		if r := change.RelabelItem; r != nil {
			steps = append(steps, func() error { return keep(l.relabelByID(ctx, e.Tx, c, r.ID, r.Label, "")) })
		}
		if w := change.WithdrawItem; w != nil {
			steps = append(steps, func() error { return keep(l.withdraw(ctx, e.Tx, c, w.ID, Withdrawal{KeepDerived: w.KeepDerived})) })
		}
		if r := change.RestoreItem; r != nil {
			steps = append(steps, func() error {
				_, changes, err := l.restore(ctx, e.Tx, c, r.ID)
				return keep(changes, err)
			})
		}
		if err := e.Amend(ctx, change.Amendment, steps...); err != nil {
			if r := refusal.As(err); r != nil {
				r.Field = strings.TrimSuffix(fmt.Sprintf("changes[%d].%s", i, r.Field), ".")
			}
			return nil, err
		}
	}
	return moved, nil
}

func (l *Library) compare(ctx context.Context, c *compartments.Caller, shifts []compartments.Shift, moved map[int64]lineage.Change) (Preview, error) {
	staying, err := l.staying(ctx, c, slices.DeleteFunc(slices.Clone(shifts), func(s compartments.Shift) bool { return !s.Moved() }), moved)
	if err != nil {
		return Preview{}, err
	}
	cohorts := slices.DeleteFunc(append(l.moving(moved), staying...), func(g *cohort) bool {
		return !c.Oversees(g.from.Compartments...) || !c.Oversees(g.to.Compartments...)
	})
	var preview Preview
	for _, s := range shifts {
		effect := Effect{Shift: s}
		for _, g := range cohorts {
			switch before, after := g.from.Admits(s.Before), g.to.Admits(s.After); {
			case before && !after:
				effect.Hides.add(g)
			case after && !before:
				effect.Opens.add(g)
			}
		}
		if effect.Hides.Total+effect.Opens.Total+len(s.Gains)+len(s.Loses) > 0 {
			preview.People = append(preview.People, effect)
		}
	}
	return preview, nil
}

// moving groups the items whose wall would change.
func (l *Library) moving(moved map[int64]lineage.Change) (cohorts []*cohort) {
	byWalls := map[[2]uuid.UUID]*cohort{}
	for _, seq := range slices.Sorted(maps.Keys(moved)) {
		change := moved[seq]
		key := [2]uuid.UUID{change.Wall, change.To.ID}
		g := byWalls[key]
		if g == nil {
			g = &cohort{from: l.walls.Get(change.Wall), to: change.To}
			byWalls[key], cohorts = g, append(cohorts, g)
		}
		if g.count++; g.count <= sampleSize {
			g.sample = append(g.sample, change.ID)
		}
	}
	return cohorts
}

// staying groups the other items behind each wall that would treat one of the people differently.
func (l *Library) staying(ctx context.Context, c *compartments.Caller, shifts []compartments.Shift, moved map[int64]lineage.Change) ([]*cohort, error) {
	if len(shifts) == 0 {
		return nil, nil
	}
	walls, err := database.Column[uuid.UUID](ctx, l.pool, `select id from walls where tenant = $1`, c.Tenant())
	if err == nil {
		err = l.walls.Load(ctx, l.pool, c.Tenant(), walls...)
	}
	if err != nil {
		return nil, err
	}
	walls = slices.DeleteFunc(walls, func(id uuid.UUID) bool {
		w := l.walls.Get(id)
		return !slices.ContainsFunc(shifts, func(s compartments.Shift) bool { return w.Admits(s.Before) != w.Admits(s.After) })
	})
	type behind struct {
		Wall   uuid.UUID
		Count  int
		Sample []uuid.UUID
	}
	rows, err := database.All[behind](ctx, l.pool, `select wall, count(*), (array_agg(id order by seq))[:$4] from items
		where tenant = $1 and wall in (select unnest($2::uuid[])) and seq not in (select unnest($3::bigint[])) group by wall order by min(seq)`,
		c.Tenant(), walls, slices.Collect(maps.Keys(moved)), sampleSize)
	return column(rows, func(b behind) *cohort { return &cohort{l.walls.Get(b.Wall), l.walls.Get(b.Wall), b.Count, b.Sample} }), err
}
