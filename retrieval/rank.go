package retrieval

import (
	"cmp"
	"context"
	"strconv"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/gate"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// ranking is one search under way.
type ranking struct {
	*Library
	caller  *compartments.Caller
	shelf   *shelf
	filter  filter
	admits  func(*lineage.Wall) bool
	sitting *gate.Sitting

	results []Result
	// denied counts the hits that the gate passed over, and leftOut has the first of them.
	denied  int
	leftOut []Decision
}

// rank finds the best passages that pass the filter. The index proposes; a hit that the gate denies or that
// Postgres does not confirm is dropped, and its place is filled.
func (l *Library) rank(ctx context.Context, c *compartments.Caller, q *Query, conversation conversationRow) (r *ranking, err error) {
	f, reads := q.filter(conversation), c.Admission()
	admits := func(w *lineage.Wall) bool { return f.admits(w) && reads(w.Wall) }
	r = &ranking{Library: l, caller: c, filter: f, admits: admits}
	if r.shelf, err = l.shelfFor(ctx, c, f.turns); err != nil {
		return nil, err
	}
	if err := l.vectorFor(ctx, c, r.shelf.search, q); err != nil {
		return nil, err
	}
	if f.turns && q.Vector != nil {
		if err := l.embedTurns(ctx, r.shelf, admits); err != nil {
			l.log.Warn("could not embed the latest turns for a search", "error", err)
		}
	}
	if r.sitting, err = l.sit(ctx, c, r.shelf, *cmp.Or(q.Use, &use.Use{})); err != nil {
		return nil, err
	}
	type scopeKey struct {
		*shelf
		filter
	}
	scope, _ := remember(c, scopeKey{r.shelf, f}, func() (*index.Scope, error) {
		return r.shelf.index.Scope(func(id index.Wall) bool { return admits(l.walls.Get(uuid.UUID(id))) }), nil
	})
	search := index.Query{Scope: scope, Vector: q.Vector}
	if q.Mode != Vector {
		search.Text = q.Query
	}
	for search.Limit = *q.Limit; ; search.Limit *= 8 {
		hits, err := r.shelf.index.Search(ctx, search)
		if err == nil {
			err = r.take(ctx, hits, *q.Limit)
		}
		if err != nil || len(r.results) == *q.Limit || len(hits) < search.Limit {
			return r, err
		}
	}
}

// take keeps the first limit hits that survive.
func (r *ranking) take(ctx context.Context, hits []index.Hit, limit int) error {
	r.results, r.leftOut, r.denied = nil, nil, 0
	prepared := 0
	for len(hits) > 0 && len(r.results) < limit {
		var proposed []index.Hit
		for len(hits) > 0 && len(r.results)+len(proposed) < limit {
			if prepared == 0 {
				prepared = min(len(hits), max(limit, min(r.denied, 1000)))
				if err := cmp.Or(ctx.Err(), r.sitting.Prepare(ctx, column(hits[:prepared], func(h index.Hit) int64 { return h.Item }))); err != nil {
					return err
				}
			}
			hit := hits[0]
			hits, prepared = hits[1:], prepared-1
			// Whether an item is denied does not depend on its kind, which the index does not say.
			d, err := r.sitting.Decide(ctx, gate.Subject{Seq: hit.Item})
			if err != nil {
				return err
			}
			if d.Mode != use.Deny {
				proposed = append(proposed, hit)
			} else if r.denied++; r.denied <= database.MaxPage {
				r.leftOut = append(r.leftOut, Decision{r.shelf.book.ID(hit.Item), d})
			}
		}
		if err := r.confirm(ctx, proposed); err != nil {
			return err
		}
	}
	return nil
}

// confirm loads the text of the hits whose wall in Postgres admits the caller.
func (r *ranking) confirm(ctx context.Context, proposed []index.Hit) error {
	if len(proposed) == 0 {
		return nil
	}
	c, loaded := r.caller, make([]Result, 0, len(proposed))
	err := c.Load(ctx, func(b *pgx.Batch) {
		b.Queue(`select h.n, i.id, i.wall, case when i.kind = 'turn' then left(c.title, 200) else c.title end, c.url, nullif(p.page, 0), p.paragraph, p.text
			from unnest($2::bigint[], $3::integer[]) with ordinality h(item, ordinal, n),
			lateral (select id, wall, kind from items where seq = h.item and tenant = $1 limit 1) i,
			lateral (select title, url from contents where item = h.item limit 1) c,
			lateral (select page, paragraph, text from passages where item = h.item and ordinal = h.ordinal limit 1) p order by h.n`,
			c.Tenant(), column(proposed, func(p index.Hit) int64 { return p.Item }), column(proposed, func(p index.Hit) int32 { return int32(p.Ordinal) }),
		).Query(func(rows pgx.Rows) error {
			var n int64
			var row Result
			_, err := pgx.ForEachRow(rows, []any{&n, &row.ItemID, &row.wall, &row.Title, &row.URL, &row.Page, &row.Paragraph, &row.Text}, func() error {
				p := proposed[n-1]
				row.seq, row.Score, row.PassageID = p.Item, p.Score, row.ItemID.String()+"."+strconv.Itoa(p.Ordinal)
				loaded = append(loaded, row)
				return nil
			})
			return err
		})
	})
	if err == nil {
		err = lineage.Of(ctx, r.walls, r.pool, c.Tenant(), loaded, Result.wallID)
	}
	if err != nil {
		return err
	}
	for _, row := range loaded {
		if w := r.walls.Get(row.wall); r.admits(w) {
			row.Kind, row.Label = w.Kind, c.Label(w.Wall)
			if row.Use, err = r.sitting.Decide(ctx, gate.Subject{Seq: row.seq, Derived: w.Kind != Document}); err != nil {
				return err
			}
			r.results = append(r.results, row)
		}
	}
	return nil
}
