package retrieval

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/gate"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

// ranking is one search under way.
type ranking struct {
	*Library
	caller  *compartments.Caller
	shelf   *shelf
	filter  filter
	admits  func(*lineage.Wall) bool
	sitting *gate.Sitting
	// embedded is the write that gave the latest turns their vectors, or a later one.
	embedded int64
	// followed is how far the gate's book had got when the search began.
	followed int64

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
			l.log.WarnContext(ctx, "could not embed the latest turns for a search", "error", err)
		}
		r.embedded = r.shelf.applied.Load()
	}
	r.followed = r.shelf.applied.Load()
	if r.sitting, err = l.sit(ctx, c, r.shelf, *cmp.Or(q.Use, &use.Use{})); err != nil {
		return nil, err
	}
	for depth := *q.Limit; ; depth *= 8 {
		hits, err := r.propose(ctx, q, depth)
		if errors.Is(err, qdrant.ErrNoVectors) && q.Mode == Hybrid {
			q.Mode, q.Vector = Keyword, nil
			hits, err = r.propose(ctx, q, depth)
		}
		if err == nil {
			err = r.take(ctx, hits, *q.Limit)
		}
		if err != nil || len(r.results) == *q.Limit || len(hits) < depth {
			return r, err
		}
	}
}

// propose asks the index, whichever it is.
func (r *ranking) propose(ctx context.Context, q *Query, limit int) ([]index.Hit, error) {
	// A scope outlives the request, so it must hold nothing of it.
	c, s, admits, walls, text := r.caller, r.shelf, r.admits, r.walls, q.Query
	if q.Mode == Vector {
		text = ""
	}
	if s.index == nil {
		scope, _ := remember(c, r.filter, func() (*qdrant.Scope, error) { return qdrant.NewScope(admits), nil })
		return r.qdrant.Search(ctx, qdrant.Query{Tenant: s.tenant, Rev: max(needed(c, r.filter.turns), r.embedded), Scope: scope,
			Text: text, Vector: q.Vector, Model: s.model, Limit: limit, Load: c.Load})
	}
	type scopeKey struct {
		*shelf
		filter
	}
	scope, _ := remember(c, scopeKey{s, r.filter}, func() (*index.Scope, error) {
		return s.index.Scope(func(id index.Wall) bool { return admits(walls.Get(uuid.UUID(id))) }), nil
	})
	return s.index.Search(ctx, index.Query{Scope: scope, Text: text, Vector: q.Vector, Limit: limit})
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
	var lastGated int64
	c, loaded := r.caller, make([]Result, 0, len(proposed))
	err := c.Load(ctx, func(b *pgx.Batch) {
		b.Queue(`select h.n, i.id, i.wall, case when i.kind = 'turn' then left(c.title, 200) else c.title end, c.url, nullif(p.page, 0), p.paragraph, p.text,
			case when i.gated then i.rev else 0 end
			from unnest($2::bigint[], $3::integer[]) with ordinality h(item, ordinal, n),
			lateral (select id, wall, kind, gated, rev from items where seq = h.item and tenant = $1 limit 1) i,
			lateral (select title, url from contents where item = h.item limit 1) c,
			lateral (select page, paragraph, text from passages where item = h.item and ordinal = h.ordinal limit 1) p order by h.n`,
			c.Tenant(), column(proposed, func(p index.Hit) int64 { return p.Item }), column(proposed, func(p index.Hit) int32 { return int32(p.Ordinal) }),
		).Query(func(rows pgx.Rows) error {
			var n, gated int64
			var row Result
			_, err := pgx.ForEachRow(rows, []any{&n, &row.ItemID, &row.wall, &row.Title, &row.URL, &row.Page, &row.Paragraph, &row.Text, &gated}, func() error {
				p := proposed[n-1]
				lastGated = max(lastGated, gated)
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
	// Qdrant can be ahead of the book, and an item whose claim the gate has not read would pass for one with none.
	if r.qdrant != nil && lastGated > r.followed {
		return cmp.Or(r.follow(ctx, r.shelf, lastGated, lastGated), compartments.ErrStale)
	}
	kept := len(r.results)
	for _, row := range loaded {
		if w := r.walls.Get(row.wall); r.admits(w) {
			row.Kind, row.Label = w.Kind, c.Label(w.Wall)
			if row.Use, err = r.sitting.Decide(ctx, gate.Subject{Seq: row.seq, Derived: w.Kind != Document}); err != nil {
				return err
			}
			r.results = append(r.results, row)
		}
	}
	r.unconfirmed.Add(int64(len(proposed) - (len(r.results) - kept)))
	return nil
}

// Unconfirmed counts the hits that an index has proposed and Postgres has refused. Only a change that lands
// during a search should cause one.
func (l *Library) Unconfirmed() int64 { return l.unconfirmed.Load() }
