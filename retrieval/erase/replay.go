package erase

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Decisions is a tenant's erasures and standing holds, without their reasons.
type Decisions struct {
	Erasures []pastErasure `json:"erasures"`
	Holds    []decidedHold `json:"holds"`
}

// pastErasure names each item that went, so it reaches them wherever a backup has them filed.
type pastErasure struct {
	Summary
	Concerns []labels.Compartment `json:"concerns"`
	Items    []gone               `json:"items" db:"-"`
}

// gone is an erased item. It has an author and a label only if it has a hash that keeps it from being let back in.
type gone struct {
	Erasure     uuid.UUID    `json:"-"`
	Fixed       uuid.UUID    `json:"-"`
	ID          uuid.UUID    `json:"id"`
	Derived     bool         `json:"derived,omitzero"`
	Author      string       `json:"author,omitzero"`
	ExternalKey []byte       `json:"external_key,omitzero"`
	Echo        []byte       `json:"echo,omitzero"`
	Label       labels.Label `json:"label,omitzero" db:"-"`
}

type decidedHold struct {
	Hold
	// Firsts has the first version of each of the items, for a backup that lacks the version that was named.
	Firsts []uuid.UUID `json:"first_versions"`
}

// ReadDecisions reads them as q sees them.
func ReadDecisions(ctx context.Context, q database.Querier, tenant int32) (d Decisions, err error) {
	var errs [4]error
	var items []gone
	var walls lineage.Walls
	d.Holds, errs[0] = database.All[decidedHold](ctx, q, `select id, items, compartments, '', decided_by, decided_at,
		array(select coalesce((select f.id from items i join items f on f.seq = i.family where i.id = u.id), u.id) from unnest(h.items) with ordinality u(id, n) order by n)
		from holds h where tenant = $1 order by id`, tenant)
	d.Erasures, errs[1] = database.All[pastErasure](ctx, q, `select id, erased_at, erased_by, '', compartment, concerns from erasures where tenant = $1 order by erased_at, id`, tenant)
	items, errs[2] = database.All[gone](ctx, q, `select e.id, i.fixed, i.id, u.n > cardinality(e.selected), i.author, case when not i.superseded then i.external_key end, o.key
		from erasures e cross join unnest(e.selected || e.derived) with ordinality u(seq, n) join items i using (seq)
		left join echoes o on o.item = i.seq and not o.question where e.tenant = $1 order by i.seq`, tenant)
	errs[3] = lineage.Of(ctx, &walls, q, tenant, items, func(g gone) uuid.UUID { return g.Fixed })
	byErasure := map[uuid.UUID][]gone{}
	for _, g := range items {
		switch {
		case g.ExternalKey != nil:
			g.Label = walls.Get(g.Fixed).Label(compartments.Chart{}.Sensitivity)
		case g.Echo != nil:
			g.Label = labels.Label{Classification: labels.Privileged, Owners: []labels.Owner{labels.Person(g.Author)}}
		default:
			g.Author = ""
		}
		byErasure[g.Erasure] = append(byErasure[g.Erasure], g)
	}
	for i, past := range d.Erasures {
		d.Erasures[i].Items = byErasure[past.ID]
	}
	return d, cmp.Or(errs[:]...)
}

// Replay carries out the erasures that the database lacks, and makes its holds those of the decisions. No hold
// stops an erasure here, since none did when it was first carried out. It says what it could not restore.
func (e *Eraser) Replay(ctx context.Context, c *compartments.Caller, later Decisions) (shortfalls []string, err error) {
	err = c.Replay(ctx, func(tx *compartments.Tx) error {
		done, err := database.Column[uuid.UUID](ctx, tx, `select id from erasures where tenant = $1`, c.Tenant())
		if err != nil {
			return err
		}
		for _, past := range later.Erasures {
			if !slices.Contains(done, past.ID) {
				if err := e.replayErasure(ctx, tx, c, past); err != nil {
					return err
				}
			}
		}
		shortfalls, err = e.replayHolds(ctx, tx, c, later.Holds)
		return err
	})
	return shortfalls, err
}

func (e *Eraser) replayErasure(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, past pastErasure) error {
	ids, byID := make([]uuid.UUID, len(past.Items)), map[uuid.UUID]gone{}
	for i, g := range past.Items {
		ids[i], byID[g.ID] = g.ID, g
	}
	known, err := e.find(ctx, tx, c, ids)
	if err != nil {
		return err
	}
	for _, g := range past.Items {
		if _, ok := known[g.ID]; !ok && g.Author != "" {
			e.standIn(tx, c, g, past)
		}
	}
	roots, err := database.Column[int64](ctx, tx, `select seq from items where tenant = $1 and id = any($2)`, c.Tenant(), ids)
	if err != nil {
		return err
	}
	p := &plan{Summary: past.Summary, Concerns: past.Concerns}
	p.Reason = compartments.Replayed
	if p.nodes, err = unerased(ctx, tx, c, roots); err != nil {
		return err
	}
	for _, n := range p.nodes {
		g, listed := byID[n.ID]
		if forATurn := g.Echo != nil && n.Kind == lineage.Document; listed && !g.Derived && !forATurn {
			p.Selected = append(p.Selected, n.Seq)
		} else {
			p.Derived = append(p.Derived, n.Seq)
		}
	}
	return e.destroy(ctx, tx, c, p)
}

// standIn stores an empty document for an item that came and went after the backup. Once it is erased, it bars the
// item's external id or answer as the item did.
func (e *Eraser) standIn(tx *compartments.Tx, c *compartments.Caller, g gone, past pastErasure) {
	wall := e.walls.Intern(c.Tenant(), lineage.Document, g.Label.Wall())
	lineage.Store(tx, c.Tenant(), wall)
	tx.Queue(`with item as (insert into items (tenant, rev, content_rev, seq, kind, id, author, created_at, fixed, wall, external_key)
			select tenant, rev, rev, nextval('item_seq'), 'document', $2, $3, $4, $5, $5, $6 from heads where tenant = $1 returning seq)
		insert into echoes select $7, seq, false from item where $7::bytea is not null`,
		c.Tenant(), g.ID, g.Author, past.ErasedAt, wall.ID, g.ExternalKey, g.Echo)
}

func (e *Eraser) replayHolds(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, later []decidedHold) (shortfalls []string, err error) {
	now, err := e.holds(ctx, tx, c, `true`)
	if err != nil {
		return nil, err
	}
	for _, old := range now {
		if !slices.ContainsFunc(later, func(h decidedHold) bool { return h.ID == old.ID }) {
			release(tx, c, old.Hold, compartments.Replayed)
		}
	}
	for _, h := range later {
		if slices.ContainsFunc(now, func(old standingHold) bool { return old.ID == h.ID && old.DecidedAt.Equal(h.DecidedAt) }) {
			continue
		}
		known, err := e.find(ctx, tx, c, slices.Concat(h.Items, h.Firsts))
		if err != nil {
			return nil, err
		}
		held, lost := []uuid.UUID{}, 0
		for i, id := range h.Items {
			switch id = cmp.Or(known[id].ID, known[h.Firsts[i]].ID); {
			case id == uuid.Nil():
				lost++
			case !slices.Contains(held, id):
				held = append(held, id)
			}
		}
		if lost > 0 {
			shortfalls = append(shortfalls, fmt.Sprintf("the hold %q names %d items that are newer than the backup. If they are loaded again, hold them again", h.ID, lost))
		}
		h.Items, h.Reason = held, compartments.Replayed
		place(tx, c, h.Hold)
	}
	return shortfalls, nil
}
