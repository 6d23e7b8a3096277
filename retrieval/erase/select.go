package erase

import (
	"context"
	"slices"
	"strconv"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// MaxNamed is the most items, or compartments, that one erasure or hold may name.
const MaxNamed = 1000

// named is an item that an erasure or a hold names.
type named struct {
	ID, Wall uuid.UUID
	Family   int64
	Erased   bool
}

// find returns those of the items that exist, with their walls loaded.
func (e *Eraser) find(ctx context.Context, q database.Querier, c *compartments.Caller, ids []uuid.UUID) (map[uuid.UUID]named, error) {
	rows, err := database.All[named](ctx, q, `select id, wall, coalesce(family, seq), erased from items where tenant = $1 and id = any($2)`, c.Tenant(), ids)
	if err != nil {
		return nil, err
	}
	found := make(map[uuid.UUID]named, len(rows))
	for _, n := range rows {
		found[n.ID] = n
	}
	return found, lineage.Of(ctx, &e.walls, q, c.Tenant(), rows, func(n named) uuid.UUID { return n.Wall })
}

// administered returns the items, provided that the caller may act on every one as an admin.
func (e *Eraser) administered(ctx context.Context, q database.Querier, c *compartments.Caller, ids []string) ([]named, error) {
	if err := refusal.Count("items", len(ids), MaxNamed); err != nil {
		return nil, err
	}
	parsed := database.ParseIDs(ids)
	found, err := e.find(ctx, q, c, parsed)
	if err != nil {
		return nil, err
	}
	items := make([]named, len(ids))
	for i, id := range parsed {
		var exists bool
		if items[i], exists = found[id]; !exists || !c.ActsAs(compartments.Admin, e.walls.Get(items[i].Wall).Compartments...) {
			return nil, refusal.Absent("item").At("items[" + strconv.Itoa(i) + "]").About(id)
		}
	}
	return items, nil
}

// families returns the items with their versions and attachments, in order of seq, and the compartments that they drew on.
func (e *Eraser) families(ctx context.Context, q database.Querier, c *compartments.Caller, ids []string) (seqs []int64, in []labels.Compartment, err error) {
	items, err := e.administered(ctx, q, c, ids)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range items {
		seqs, in = append(seqs, item.Family), append(in, e.walls.Get(item.Wall).Compartments...)
	}
	slices.Sort(in)
	seqs, err = database.Column[int64](ctx, q, `select unnest($1::bigint[]) union select seq from items where family = any($1) order by 1`, seqs)
	return seqs, slices.Compact(in), err
}

// administer refuses a compartment that the caller may not act on. Leaving out a screened matter would
// make an erasure of its client look complete when it is not, so that is refused too.
func administer(c *compartments.Caller, field string, id labels.Compartment) error {
	switch {
	case !c.ActsAs(compartments.Admin, id):
		return refusal.Absent("compartment").At(field).In(string(id))
	case !c.ActsAs(compartments.Admin, c.Covering(id)...):
		return refusal.New(refusal.Forbidden, "screened", "you are screened from one of this client's matters; ask another admin").At(field).In(string(id))
	}
	return nil
}

// inCompartment returns, in order of seq, the items that are in a compartment or its matters or drew on them.
func inCompartment(ctx context.Context, q database.Querier, c *compartments.Caller, id labels.Compartment) (seqs []int64, in []labels.Compartment, err error) {
	if err := administer(c, "compartment", id); err != nil {
		return nil, nil, err
	}
	in = c.Covering(id)
	seqs, err = database.Column[int64](ctx, q, `select seq from items where tenant = $1 and not erased and wall in
		(select id from walls where tenant = $1 and definition::jsonb->'compartments' ?| $2) order by seq`, c.Tenant(), in)
	return seqs, in, err
}
