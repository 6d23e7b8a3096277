package retrieval

import (
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
)

// Item is a document, note or turn. A turn's title is its question, and its text is its answer.
type Item struct {
	ID          uuid.UUID      `json:"id"`
	Kind        Kind           `json:"kind"`
	Title       string         `json:"title"`
	Text        string         `json:"text"`
	URL         string         `json:"url"`
	Label       labels.Label   `json:"label"`
	Notice      *labels.Notice `json:"notice"`
	Author      string         `json:"author"`
	CreatedAt   time.Time      `json:"created_at"`
	ExternalID  string         `json:"external_id,omitzero"`
	Superseded  bool           `json:"superseded,omitzero" doc:"A later version has taken its place in search."`
	DerivedFrom []uuid.UUID    `json:"derived_from,omitempty"`
	File        *File          `json:"file,omitzero" doc:"Present if it came as a file."`
	Parent      *uuid.UUID     `json:"parent,omitzero" nullable:"false" doc:"The message or file that it was attached to."`
	Claim       *use.Claim     `json:"claim,omitzero"`
	ConfirmedAt *time.Time     `json:"confirmed_at,omitzero" doc:"When its subject last confirmed the claim."`
	Quarantine
}

type itemRow struct {
	record
	Title, Text, URL, ExternalID string
	Sources                      []uuid.UUID
	Claim                        *use.Claim
	ConfirmedAt                  *time.Time
	File                         *File
	Parent                       *uuid.UUID
}

const selectItems = `select ` + recordColumns + `, c.title, c.text, c.url, c.external_id, c.source_ids, k.claim, k.confirmed_at,
		(select report from files where item = i.seq and piece = 0), (select id from items where seq = i.parent)
	from items i join contents c on c.item = i.seq left join claims k on k.item = i.seq where i.tenant = $1 and `

// disclose returns the rows that the caller may read, once that is on record.
func (l *Library) disclose(ctx context.Context, c *compartments.Caller, rows []itemRow) ([]Item, error) {
	ledger, err := ledgerFor(ctx, l.pool, c, column(rows, func(r itemRow) *use.Claim { return r.Claim })...)
	if err != nil {
		return nil, err
	}
	var items []Item
	event := audit.Event{Outcome: audit.Disclosed}
	for _, r := range rows {
		if w := l.walls.Get(r.Wall); c.Reads(w.Wall) {
			event.Add(r.ID, r.Wall)
			held := quarantine(r.Claim, ledger)
			if held.Quarantined {
				r.Claim.Hint = nil
			}
			items = append(items, Item{ID: r.ID, Kind: w.Kind, Title: r.Title, Text: r.Text, URL: r.URL, Label: c.Label(w.Wall), Notice: w.Notice(),
				Author: r.Author, CreatedAt: r.CreatedAt, ExternalID: r.ExternalID, Superseded: r.Superseded, DerivedFrom: r.Sources,
				File: r.File, Parent: r.Parent, Claim: r.Claim, ConfirmedAt: r.ConfirmedAt, Quarantine: held})
		}
	}
	if err := c.Record(ctx, event, database.Statement{}); err != nil {
		return nil, err
	}
	return items, nil
}

// Item returns one item.
func (l *Library) Item(ctx context.Context, c *compartments.Caller, id string) (item Item, err error) {
	err = c.Attempt(ctx, "item.read", func() error {
		rows, err := query[itemRow](ctx, l, l.pool, c, selectItems+`i.id = $2`, database.ParseID(id))
		if err != nil {
			return err
		}
		if len(rows) == 0 || !l.reads(c, rows[0].Wall) {
			return absent("item", database.ParseID(id))
		}
		items, err := l.disclose(ctx, c, rows)
		if err == nil {
			item = items[0]
		}
		return err
	})
	return item, err
}

// ItemFilter chooses a page of documents and notes.
type ItemFilter struct {
	database.Paging
	Compartment labels.Compartment `query:"compartment" doc:"Only items that drew on this compartment."`
}

// Items lists the documents and notes that the caller may read, newest first.
func (l *Library) Items(ctx context.Context, c *compartments.Caller, f ItemFilter) (page database.Page[Item], err error) {
	limit, before, err := f.Before()
	if err != nil {
		return page, err
	}
	err = c.Attempt(ctx, "item.list", func() error {
		walls, err := l.listedWalls(ctx, c, f.Compartment)
		if err != nil {
			return err
		}
		entries, err := database.All[listed](ctx, l.pool, `select created_at, id, seq, (select octet_length(text) from contents where item = seq)
			from items where tenant = $1 and kind <> 'turn' and (created_at, id) < ($2, $3) and wall = any($4)
			and not (unlisted or superseded or erased) order by created_at desc, id desc limit $5`, c.Tenant(), before.At, before.ID, walls, limit+1)
		if err != nil {
			return err
		}
		var seqs []int64
		for size := 0; len(seqs) < min(limit, len(entries)) && size < maxPageText; {
			size, seqs = size+entries[len(seqs)].Size, append(seqs, entries[len(seqs)].Seq)
		}
		rows, err := query[itemRow](ctx, l, l.pool, c, selectItems+`i.seq = any($2) order by i.created_at desc, i.id desc`, seqs)
		if err != nil {
			return err
		}
		page.NextCursor = database.Cut(entries, len(seqs), listed.Key).NextCursor
		page.Items, err = l.disclose(ctx, c, rows)
		return err
	})
	return page, err
}

type listed struct {
	database.Moment
	Seq  int64
	Size int
}

// listedWalls returns the walls of the documents and notes that the caller may read.
func (l *Library) listedWalls(ctx context.Context, c *compartments.Caller, in labels.Compartment) ([]uuid.UUID, error) {
	if err := c.MayName("", labels.Label{Compartment: in}); err != nil {
		return nil, err
	}
	s, err := l.shelfFor(ctx, c, false)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	walls := []uuid.UUID{}
	for id := range s.listed {
		if w := l.walls.Get(id); (in == "" || w.DrewOn(in)) && c.Reads(w.Wall) {
			walls = append(walls, id)
		}
	}
	return walls, nil
}
