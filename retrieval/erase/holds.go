package erase

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// The audit actions of holds. The detail is the Hold.
const (
	HoldPut    = "hold.put"
	HoldDelete = "hold.delete"
)

// HoldFields replaces everything about a hold.
type HoldFields struct {
	Items        []string             `json:"items,omitzero" doc:"Each is held with its versions and attachments."`
	Compartments []labels.Compartment `json:"compartments,omitzero" doc:"Everything that is in one or drew on it, now or later. A client includes its matters."`
	Reason       string               `json:"reason,omitzero"`
}

// Hold stops any erasure that would destroy something it covers. It changes nobody's access.
type Hold struct {
	ID           string               `json:"id"`
	Items        []uuid.UUID          `json:"items"`
	Compartments []labels.Compartment `json:"compartments"`
	Reason       string               `json:"reason"`
	DecidedBy    string               `json:"decided_by"`
	DecidedAt    time.Time            `json:"decided_at"`
}

// standingHold is a stored hold with what it reaches today.
type standingHold struct {
	Hold
	covers []labels.Compartment `db:"-"`
	// visible is false if the hold touches a compartment that the caller is screened from. Its id and reason
	// may speak of that compartment, so it is hidden whole.
	visible bool `db:"-"`
}

const holdColumns = `id, items, compartments, reason, decided_by, decided_at`

// holds returns the tenant's holds that meet a condition, whose arguments are numbered from $2, by id.
func (e *Eraser) holds(ctx context.Context, q database.Querier, c *compartments.Caller, condition string, args ...any) ([]standingHold, error) {
	holds, err := database.All[standingHold](ctx, q, `select `+holdColumns+` from holds where tenant = $1 and `+condition+` order by id`,
		append([]any{c.Tenant()}, args...)...)
	if err != nil {
		return nil, err
	}
	var ids []uuid.UUID
	for _, h := range holds {
		ids = append(ids, h.Items...)
	}
	items, err := e.find(ctx, q, c, ids)
	for i := range holds {
		h := &holds[i]
		h.covers = c.Covering(h.Compartments...)
		h.visible = c.Oversees(h.covers...) &&
			!slices.ContainsFunc(h.Items, func(id uuid.UUID) bool { return !c.Oversees(e.walls.Get(items[id].Wall).Compartments...) })
	}
	return holds, err
}

// blocking reports whether any hold covers one of the nodes, whose walls are loaded, and names those that the caller may know of.
func (e *Eraser) blocking(ctx context.Context, q database.Querier, c *compartments.Caller, nodes []lineage.Node) (blocked bool, visible []string, err error) {
	holds, err := e.holds(ctx, q, c, `true`)
	if err != nil || len(holds) == 0 {
		return false, nil, err
	}
	// A family goes together, so a hold on one version is met by that version itself.
	going, drawnOn := make(map[uuid.UUID]bool, len(nodes)), map[labels.Compartment]bool{}
	for _, n := range nodes {
		going[n.ID] = true
		for _, id := range e.walls.Get(n.Wall).Compartments {
			drawnOn[id] = true
		}
	}
	for _, h := range holds {
		if slices.ContainsFunc(h.Items, func(id uuid.UUID) bool { return going[id] }) ||
			slices.ContainsFunc(h.covers, func(id labels.Compartment) bool { return drawnOn[id] }) {
			if blocked = true; h.visible {
				visible = append(visible, h.ID)
			}
		}
	}
	return blocked, visible, nil
}

// PutHold places or replaces a hold.
func (e *Eraser) PutHold(ctx context.Context, c *compartments.Caller, id string, f HoldFields) (hold Hold, err error) {
	err = c.Write(ctx, HoldPut, func(tx *compartments.Tx) error {
		if err := cmp.Or(c.Require(compartments.Admin), f.check(c, id)); err != nil {
			return err
		}
		items, err := e.administered(ctx, tx, c, f.Items)
		if err != nil {
			return err
		}
		hold = Hold{ID: id, Items: []uuid.UUID{}, Compartments: append([]labels.Compartment{}, slices.Compact(slices.Sorted(slices.Values(f.Compartments)))...),
			Reason: f.Reason, DecidedBy: c.ID(), DecidedAt: database.Now()}
		for i, item := range items {
			if item.Erased {
				return refusal.New(refusal.Conflict, "erased", "has been erased, so there is nothing to hold").At("items[" + strconv.Itoa(i) + "]").About(item.ID)
			}
			if !slices.Contains(hold.Items, item.ID) {
				hold.Items = append(hold.Items, item.ID)
			}
		}
		old, err := e.holds(ctx, tx, c, `id = $2`, id)
		if err != nil {
			return err
		}
		if len(old) > 0 && !old[0].visible {
			return refusal.New(refusal.Forbidden, "screened", "belongs to a hold on something that you are screened from; choose another").At("id")
		}
		place(tx, c, hold)
		return nil
	})
	return hold, err
}

func place(tx *compartments.Tx, c *compartments.Caller, hold Hold) {
	tx.Queue(`insert into holds (tenant, `+holdColumns+`) values ($1, $2, $3, $4, $5, $6, $7)
		on conflict (tenant, id) do update set items = $3, compartments = $4, reason = $5, decided_by = $6, decided_at = $7`,
		c.Tenant(), hold.ID, hold.Items, hold.Compartments, hold.Reason, hold.DecidedBy, hold.DecidedAt)
	tx.Record(audit.Event{Action: HoldPut, Items: hold.Items, Detail: hold})
}

func (f HoldFields) check(c *compartments.Caller, id string) error {
	if err := labels.CheckID(id); err != nil {
		return refusal.Bad("id", "%s", err)
	}
	if len(f.Items)+len(f.Compartments) == 0 {
		return refusal.Bad("items", "must name at least one item, unless compartments are given")
	}
	if err := cmp.Or(refusal.Count("compartments", len(f.Compartments), MaxNamed), refusal.Text("reason", f.Reason, compartments.MaxReason)); err != nil {
		return err
	}
	for i, compartment := range f.Compartments {
		if err := administer(c, "compartments["+strconv.Itoa(i)+"]", compartment); err != nil {
			return err
		}
	}
	return nil
}

func (e *Eraser) hold(ctx context.Context, q database.Querier, c *compartments.Caller, id string) (Hold, error) {
	found, err := e.holds(ctx, q, c, `id = $2`, id)
	if err != nil {
		return Hold{}, err
	}
	if len(found) == 0 || !found[0].visible {
		return Hold{}, refusal.Absent("hold")
	}
	return found[0].Hold, nil
}

// DeleteHold releases a hold.
func (e *Eraser) DeleteHold(ctx context.Context, c *compartments.Caller, id, reason string) error {
	return c.Write(ctx, HoldDelete, func(tx *compartments.Tx) error {
		err := cmp.Or(c.Require(compartments.Admin), refusal.Text("reason", reason, compartments.MaxReason))
		if _, replay := tx.Earlier(); err != nil || replay {
			return err
		}
		hold, err := e.hold(ctx, tx, c, id)
		if err != nil {
			return err
		}
		release(tx, c, hold, reason)
		return nil
	})
}

func release(tx *compartments.Tx, c *compartments.Caller, hold Hold, reason string) {
	hold.Reason, hold.DecidedBy, hold.DecidedAt = reason, c.ID(), database.Now()
	tx.Queue(`delete from holds where tenant = $1 and id = $2`, c.Tenant(), hold.ID)
	tx.Record(audit.Event{Action: HoldDelete, Items: hold.Items, Detail: hold})
}

// Hold returns one hold.
func (e *Eraser) Hold(ctx context.Context, c *compartments.Caller, id string) (Hold, error) {
	return report(ctx, c, "hold.read", func() (Hold, error) { return e.hold(ctx, e.pool, c, id) })
}

// Holds lists the holds that stand, by id.
func (e *Eraser) Holds(ctx context.Context, c *compartments.Caller, paging database.Paging) (database.Page[Hold], error) {
	return report(ctx, c, "hold.list", func() (page database.Page[Hold], err error) {
		limit, after, err := paging.After()
		if err != nil {
			return page, err
		}
		all, err := e.holds(ctx, e.pool, c, `id > $2`, after)
		var seen []Hold
		for _, h := range all {
			if h.visible {
				seen = append(seen, h.Hold)
			}
		}
		return database.Cut(seen, limit, func(h Hold) string { return h.ID }), err
	})
}
