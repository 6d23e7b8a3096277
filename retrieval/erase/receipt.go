package erase

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Summary says who erased, when and why. A dry run has no id, time or person.
type Summary struct {
	ID          uuid.UUID          `json:"id,omitzero"`
	ErasedAt    time.Time          `json:"erased_at,omitzero"`
	ErasedBy    string             `json:"erased_by,omitzero"`
	Reason      string             `json:"reason,omitzero"`
	Compartment labels.Compartment `json:"compartment,omitzero"`
}

const summaryColumns = `id, erased_at, erased_by, reason, compartment`

// erasure is a row of the erasures table. Selected and Derived are in order.
type erasure struct {
	Summary
	Concerns          []labels.Compartment
	Selected, Derived []int64
}

// Receipt lists what an erasure destroyed, or would. It omits whatever drew on a compartment that its reader is screened from.
type Receipt struct {
	Summary
	Complete bool        `json:"complete" doc:"Nothing of the items is left in Qdrant either. Until then, read the receipt again."`
	DryRun   bool        `json:"dry_run"`
	Blocked  bool        `json:"blocked" doc:"In a dry run: a legal hold would stop the erasure."`
	Holds    []string    `json:"holds" doc:"The holds in the way that you may know of."`
	Counts   Counts      `json:"counts"`
	Items    []uuid.UUID `json:"items" doc:"The items named with their versions and attachments, or the compartment's documents."`
	Derived  []Derived   `json:"derived" doc:"The notes and turns that went with them, sources first."`
}

// Counts totals a receipt's two lists by kind.
type Counts struct {
	Documents int `json:"documents"`
	Notes     int `json:"notes"`
	Turns     int `json:"turns"`
}

// Derived is a note or turn that went because of what it was made from.
type Derived struct {
	ID             uuid.UUID    `json:"id"`
	Kind           lineage.Kind `json:"kind"`
	Author         string       `json:"author"`
	ConversationID uuid.UUID    `json:"conversation_id,omitzero"`
	Remaining      []uuid.UUID  `json:"remaining_sources,omitempty" doc:"Of a note: the sources that are not erased, from which it can be rebuilt."`
}

func (e *Eraser) receipt(ctx context.Context, q database.Querier, c *compartments.Caller, row erasure, nodes []lineage.Node) (Receipt, error) {
	r := Receipt{Summary: row.Summary}
	remaining, err := remainingSources(ctx, q, row, nodes)
	if err != nil {
		return r, err
	}
	if err := lineage.Of(ctx, &e.walls, q, c.Tenant(), nodes, func(n lineage.Node) uuid.UUID { return n.Wall }); err != nil {
		return r, err
	}
	count := map[lineage.Kind]*int{lineage.Document: &r.Counts.Documents, lineage.Note: &r.Counts.Notes, lineage.Turn: &r.Counts.Turns}
	for _, n := range nodes {
		// A document that was not selected only stands in for a turn that a restore lost.
		_, selected := slices.BinarySearch(row.Selected, n.Seq)
		if !c.Oversees(e.walls.Get(n.Wall).Compartments...) || (n.Kind == lineage.Document && !selected) {
			continue
		}
		if *count[n.Kind]++; selected {
			r.Items = append(r.Items, n.ID)
			continue
		}
		d := Derived{ID: n.ID, Kind: n.Kind, Author: n.Author, ConversationID: n.Conversation}
		for _, seq := range n.Sources {
			if id, ok := remaining[seq]; ok && n.Kind == lineage.Note {
				d.Remaining = append(d.Remaining, id)
			}
		}
		r.Derived = append(r.Derived, d)
	}
	return r, nil
}

// remainingSources returns the ids of the notes' sources that outlast the erasure.
func remainingSources(ctx context.Context, q database.Querier, row erasure, nodes []lineage.Node) (map[int64]uuid.UUID, error) {
	var seqs []int64
	for _, n := range nodes {
		for _, seq := range n.Sources {
			if n.Kind == lineage.Note && !row.includes(seq) {
				seqs = append(seqs, seq)
			}
		}
	}
	rows, err := database.All[struct {
		Seq int64
		ID  uuid.UUID
	}](ctx, q, `select seq, id from items where seq = any($1) and not erased`, seqs)
	ids := make(map[int64]uuid.UUID, len(rows))
	for _, source := range rows {
		ids[source.Seq] = source.ID
	}
	return ids, err
}

func (row erasure) includes(seq int64) bool {
	_, selected := slices.BinarySearch(row.Selected, seq)
	_, derived := slices.BinarySearch(row.Derived, seq)
	return selected || derived
}

func (e *Eraser) stored(ctx context.Context, q database.Querier, c *compartments.Caller, id uuid.UUID) (Receipt, error) {
	rows, err := database.All[erasure](ctx, q, `select `+summaryColumns+`, concerns, selected, derived from erasures where tenant = $1 and id = $2`, c.Tenant(), id)
	if err != nil {
		return Receipt{}, err
	}
	if len(rows) == 0 || !c.Oversees(rows[0].Concerns...) {
		return Receipt{}, refusal.Absent("erasure")
	}
	nodes, err := lineage.Nodes(ctx, q, c.Tenant(), slices.Concat(rows[0].Selected, rows[0].Derived))
	if err != nil {
		return Receipt{}, err
	}
	receipt, err := e.receipt(ctx, q, c, rows[0], nodes)
	if err == nil {
		receipt.Complete, err = complete(ctx, q, id)
	}
	return receipt, err
}

// complete reports whether every Qdrant collection that may have held an erasure's items has been rid of them.
func complete(ctx context.Context, q database.Querier, erasure uuid.UUID) (bool, error) {
	pending, err := database.Exists(ctx, q, `select from erasures e join qdrant_feeds f using (tenant)
		where e.id = $1 and f.since < e.rev and f.applied < e.rev`, erasure)
	return !pending && err == nil, err
}

// report runs a read for an admin or reviewer, and records it.
func report[T any](ctx context.Context, c *compartments.Caller, action string, read func() (T, error)) (found T, err error) {
	err = c.Attempt(ctx, action, func() error {
		if err := c.Require(compartments.Admin, compartments.Reviewer); err != nil {
			return err
		}
		if found, err = read(); err != nil {
			return err
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{})
	})
	return found, err
}

// Receipt returns the receipt of an earlier erasure.
func (e *Eraser) Receipt(ctx context.Context, c *compartments.Caller, id string) (Receipt, error) {
	return report(ctx, c, "erasure.read", func() (Receipt, error) { return e.stored(ctx, e.pool, c, database.ParseID(id)) })
}

// Erasures lists erasures, newest first.
func (e *Eraser) Erasures(ctx context.Context, c *compartments.Caller, paging database.Paging) (database.Page[Summary], error) {
	return report(ctx, c, "erasure.list", func() (page database.Page[Summary], err error) {
		limit, before, err := paging.Before()
		if err != nil {
			return page, err
		}
		rows, err := database.All[Summary](ctx, e.pool, `select `+summaryColumns+` from erasures where tenant = $1 and (erased_at, id) < ($2, $3)
			and not concerns && $4 order by erased_at desc, id desc limit $5`, c.Tenant(), before.At, before.ID, c.ScreenedFrom(), limit+1)
		return database.Cut(rows, limit, func(s Summary) string { return database.Moment{At: s.ErasedAt, ID: s.ID}.Key() }), err
	})
}
