package retrieval

import (
	"context"
	"strconv"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Results are the passages found, best first. They are now sources of the conversation's next turn.
type Results struct {
	ConversationID uuid.UUID `json:"conversation_id"`
	Mode           string    `json:"mode" enum:"hybrid,keyword,vector" doc:"How they were ranked. Hybrid becomes keyword when the query has no vector."`
	Results        []Result  `json:"results"`
}

// Result is one passage.
type Result struct {
	ItemID    uuid.UUID    `json:"item_id"`
	PassageID string       `json:"passage_id"`
	Kind      Kind         `json:"kind"`
	Page      *int32       `json:"page"`
	Paragraph string       `json:"paragraph,omitzero" doc:"The number of the paragraph in which the passage begins."`
	Title     string       `json:"title"`
	URL       string       `json:"url"`
	Text      string       `json:"text"`
	Score     float64      `json:"score"`
	Label     labels.Label `json:"label"`

	seq  int64
	wall uuid.UUID
}

func (r Result) wallID() uuid.UUID { return r.wall }

// Retrieve ranks the passages that the caller may read, and adds the results to a conversation's sources.
func (l *Library) Retrieve(ctx context.Context, c *compartments.Caller, q Query) (found Results, err error) {
	if err := q.check(); err != nil {
		return found, err
	}
	err = c.Attempt(ctx, "retrieve", func() (err error) {
		conversation := conversationRow{ID: uuid.New()}
		if q.ConversationID != "" {
			if conversation, err = l.unsealed(ctx, c, parseID(q.ConversationID)); err != nil {
				return err
			}
		}
		if err := c.MayName("", labels.Label{Compartment: q.Compartment}); err != nil {
			return err
		}
		f := q.filter(conversation)
		results, err := l.rank(ctx, c, &q, f, conversation)
		if err != nil {
			return err
		}
		event := audit.Event{Outcome: audit.Disclosed, Compartment: string(f.compartment), Detail: retrievalDetail{conversation.ID}}
		seqs := []int64{}
		for _, r := range results {
			if event.Add(r.ItemID, r.wall); len(event.Items) > len(seqs) {
				seqs = append(seqs, r.seq)
			}
		}
		also := database.Statement{SQL: addRetrieval, Args: []any{conversation.ID, string(q.Compartment), seqs}}
		if q.ConversationID == "" {
			also.SQL = addRetrieval + addConversation
		}
		found = Results{ConversationID: conversation.ID, Mode: q.Mode, Results: results}
		return c.Record(ctx, event, also)
	})
	return found, err
}

type retrievalDetail struct {
	Conversation uuid.UUID `json:"conversation"`
}

// These continue the statement that records the disclosure, whose $2 is the time and $3 the person.
const (
	addRetrieval    = `, retrieval as (insert into retrievals (conversation, compartment, items) select $11, $12, $13 from event)`
	addConversation = `, conversation as (insert into conversations (id, tenant, asker, created_at) select $11, tenant, $3, $2 from event)`
)

// rank returns the best passages that pass the filter. The index proposes; any hit that Postgres does not
// confirm is dropped and its place filled.
func (l *Library) rank(ctx context.Context, c *compartments.Caller, q *Query, f filter, conversation conversationRow) ([]Result, error) {
	s, err := l.shelfFor(ctx, c, f.turns)
	if err != nil {
		return nil, err
	}
	if err := l.vectorFor(ctx, s.search, q, conversation); err != nil {
		return nil, err
	}
	reads := c.Admission()
	admits := func(w *lineage.Wall) bool { return f.admits(w) && reads(w.Wall) }
	if f.turns && q.Vector != nil {
		if err := l.embedTurns(ctx, s, admits); err != nil {
			l.log.Warn("could not embed the latest turns for a search", "error", err)
		}
	}
	type scopeKey struct {
		*shelf
		filter
	}
	scope, _ := remember(c, scopeKey{s, f}, func() (*index.Scope, error) {
		return s.index.Scope(func(id index.Wall) bool { return admits(l.walls.Get(uuid.UUID(id))) }), nil
	})
	search := index.Query{Scope: scope, Vector: q.Vector}
	if q.Mode != Vector {
		search.Text = q.Query
	}
	for search.Limit = *q.Limit; ; search.Limit *= 4 {
		hits, err := s.index.Search(ctx, search)
		if err != nil {
			return nil, err
		}
		results, err := l.confirm(ctx, c, hits, admits)
		if err != nil || len(results) >= *q.Limit || len(hits) < search.Limit {
			return results[:min(len(results), *q.Limit)], err
		}
	}
}

// confirm loads the text of the hits whose wall in Postgres admits the caller.
func (l *Library) confirm(ctx context.Context, c *compartments.Caller, hits []index.Hit, admits func(*lineage.Wall) bool) ([]Result, error) {
	if len(hits) == 0 {
		return nil, nil
	}
	loaded := make([]Result, 0, len(hits))
	err := c.Load(ctx, func(b *pgx.Batch) {
		b.Queue(`select h.n, i.id, i.wall, case when i.kind = 'turn' then left(c.title, 200) else c.title end, c.url, nullif(p.page, 0), p.paragraph, p.text
			from unnest($2::bigint[], $3::integer[]) with ordinality h(item, ordinal, n),
			lateral (select id, wall, kind from items where seq = h.item and tenant = $1 limit 1) i,
			lateral (select title, url from contents where item = h.item limit 1) c,
			lateral (select page, paragraph, text from passages where item = h.item and ordinal = h.ordinal limit 1) p order by h.n`,
			c.Tenant(), column(hits, func(h index.Hit) int64 { return h.Item }), column(hits, func(h index.Hit) int32 { return int32(h.Ordinal) }),
		).Query(func(rows pgx.Rows) error {
			var n int64
			var r Result
			_, err := pgx.ForEachRow(rows, []any{&n, &r.ItemID, &r.wall, &r.Title, &r.URL, &r.Page, &r.Paragraph, &r.Text}, func() error {
				hit := hits[n-1]
				r.seq, r.Score, r.PassageID = hit.Item, hit.Score, r.ItemID.String()+"."+strconv.Itoa(hit.Ordinal)
				loaded = append(loaded, r)
				return nil
			})
			return err
		})
	})
	if err == nil {
		err = lineage.Of(ctx, l.walls, l.pool, c.Tenant(), loaded, Result.wallID)
	}
	if err != nil {
		return nil, err
	}
	confirmed := loaded[:0]
	for _, r := range loaded {
		if w := l.walls.Get(r.wall); admits(w) {
			r.Kind, r.Label = w.Kind, c.Label(w.Wall)
			confirmed = append(confirmed, r)
		}
	}
	return confirmed, nil
}
