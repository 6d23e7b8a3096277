package retrieval

import (
	"context"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// FeedEntry is the current version of a document that the caller sent with an external id.
type FeedEntry struct {
	ExternalID string       `json:"external_id"`
	ID         uuid.UUID    `json:"id"`
	SHA256     string       `json:"sha256" doc:"In hex: of the bytes of a file, or of the text of an item as UTF-8."`
	Label      labels.Label `json:"label"`
}

// FeedFilter chooses a page of the feed.
type FeedFilter struct {
	database.Paging
	ExternalIDs []string `query:"external_id" doc:"Only these; may be repeated, up to 200 times."`
}

// Feed lists the caller's own external ids, newest first, so that another system can tell what to send.
// It leaves out what they can neither read nor load.
func (l *Library) Feed(ctx context.Context, c *compartments.Caller, f FeedFilter) (page database.Page[FeedEntry], err error) {
	limit, before, err := f.Before()
	if err := refusal.First(err, refusal.Count("external_id", len(f.ExternalIDs), database.MaxPage)); err != nil {
		return page, err
	}
	type row struct {
		record
		ExternalID, SHA256 string
	}
	err = c.Attempt(ctx, "feed.list", func() error {
		fed, err := l.fed(ctx, c, f.ExternalIDs, before, limit+1)
		if err != nil {
			return err
		}
		cut := database.Cut(fed, limit, func(r record) string { return database.Moment{At: r.CreatedAt, ID: r.ID}.Key() })
		rows, err := query[row](ctx, l, l.pool, c, `select `+recordColumns+`, c.external_id,
				coalesce((select report->>'sha256' from files where item = i.seq and piece = 0), encode(sha256(convert_to(c.text, 'UTF8')), 'hex'))
			from items i join contents c on c.item = i.seq where i.tenant = $1 and i.seq = any($2) order by i.created_at desc, i.id desc`,
			column(cut.Items, func(r record) int64 { return r.Seq }))
		if err != nil {
			return err
		}
		event := audit.Event{Outcome: audit.Reported}
		if isAgent(c) {
			event.Outcome = audit.Disclosed // an id can be a telling file name, so what the agent writes must inherit
		}
		entries := column(rows, func(r row) FeedEntry {
			event.Add(r.ID, r.Wall)
			return FeedEntry{r.ExternalID, r.ID, r.SHA256, c.Label(l.walls.Get(r.Wall).Wall)}
		})
		if err := c.Record(ctx, event, database.Statement{}); err != nil {
			return err
		}
		page = database.Page[FeedEntry]{Items: entries, NextCursor: cut.NextCursor}
		return nil
	})
	return page, err
}

func isAgent(c *compartments.Caller) bool { return c.Asker().Agent != "" }

// fed returns at least want of the caller's current documents, if there are that many.
func (l *Library) fed(ctx context.Context, c *compartments.Caller, only []string, before database.Moment, want int) (fed []record, err error) {
	const batch = database.MaxPage + 1
	from, keys := `items i`, []any{}
	if len(only) > 0 {
		from = `(select distinct unnest($6::bytea[]) key) u, lateral (select * from items where external_key = u.key and not superseded offset 0) i`
		keys = append(keys, column(only, func(id string) []byte { return externalKey(c, id) }))
	}
	for {
		found, err := query[record](ctx, l, l.pool, c, `select `+recordColumns+` from `+from+`
			where i.tenant = $1 and i.kind <> 'turn' and (i.created_at, i.id) < ($2, $3) and i.author = $4 and i.external_key is not null
			and not (i.superseded or i.unlisted or i.withdrawn or i.erased) order by i.created_at desc, i.id desc limit $5`,
			append([]any{before.At, before.ID, c.ID(), batch}, keys...)...)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			if w := l.walls.Get(r.Wall); c.Reads(w.Wall) || (loads(c, r.Author, w) && !isAgent(c)) {
				fed = append(fed, r)
			}
			before = database.Moment{At: r.CreatedAt, ID: r.ID}
		}
		if len(fed) >= want || len(found) < batch {
			return fed, nil
		}
	}
}
