package retrieval

import (
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// record is an item's row, without content.
type record struct {
	lineage.Source
	ID         uuid.UUID
	Author     string
	Agent      string
	CreatedAt  time.Time
	Fixed      uuid.UUID
	Withdrawn  bool
	Unlisted   bool
	Superseded bool
	Erased     bool
	Family     int64
	Asked      uuid.UUID
	AdminLabel bool
}

const recordColumns = `i.seq, i.wall, i.conversation, i.id, i.author, i.agent, i.created_at, i.fixed, i.withdrawn, i.unlisted,
	i.superseded, i.erased, coalesce(i.family, i.seq), i.asked, i.admin_label`

func (r record) wallID() uuid.UUID { return r.Wall }

func (r record) isBy(c *compartments.Caller) bool {
	return c.Is(labels.Asker{Person: r.Author, Agent: r.Agent})
}

// query runs sql, whose first argument is the caller's tenant, and loads the walls of its rows.
func query[T interface{ wallID() uuid.UUID }](ctx context.Context, l *Library, q database.Querier, c *compartments.Caller, sql string, args ...any) ([]T, error) {
	rows, err := database.All[T](ctx, q, sql, append([]any{c.Tenant()}, args...)...)
	if err != nil {
		return nil, err
	}
	return rows, lineage.Of(ctx, l.walls, q, c.Tenant(), rows, T.wallID)
}

// find returns an item's record whether or not the caller may read it. A missing item has the zero record,
// whose wall admits nobody.
func (l *Library) find(ctx context.Context, q database.Querier, c *compartments.Caller, id uuid.UUID) (record, error) {
	found, err := query[record](ctx, l, q, c, `select `+recordColumns+` from items i where i.tenant = $1 and i.id = $2`, id)
	if len(found) == 0 {
		return record{}, err
	}
	return found[0], err
}

func (l *Library) reads(c *compartments.Caller, wall uuid.UUID) bool {
	return c.Reads(l.walls.Get(wall).Wall)
}

// loads reports whether the caller, as a loader, looks after a document that they need not be able to read.
func loads(c *compartments.Caller, author string, w *lineage.Wall) bool {
	return author == c.ID() && w.Kind == Document && c.ActsAs(compartments.Loader, w.Compartments...)
}

func absent(what string, id uuid.UUID) *refusal.Error { return refusal.Absent(what).About(id) }
