package retrieval

import (
	"context"
	"fmt"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// maxAncestors is the most items that an Ancestry has.
const maxAncestors = 40

// Ancestry is an item with what it was made from. If there is too much, it keeps what decided the label and
// then what is nearest.
type Ancestry struct {
	// Ancestors are oldest first, so the item itself is the last.
	Ancestors []Ancestor
	Omitted   int
}

// Ancestor is one item of an Ancestry.
type Ancestor struct {
	ID     uuid.UUID
	Kind   Kind
	Title  string
	Label  labels.Label
	Notice *labels.Notice
	// Closed is set if it, or something behind it, is withdrawn or erased.
	Closed bool
	// Unshared is set for a turn of another conversation that is not shared.
	Unshared bool
	// Sources are indexes of Ancestors.
	Sources []int
	// These say that it was the first to bring in the label's classification, a compartment, or a set of owners.
	SetsClassification, AddsCompartment, NarrowsOwners bool
}

// Ancestry tells a reader of an item what it was made from, and so why it has its label.
func (l *Library) Ancestry(ctx context.Context, c *compartments.Caller, id string) (a Ancestry, err error) {
	err = c.Attempt(ctx, "lineage.read", func() error {
		event := audit.Event{Outcome: audit.Disclosed}
		if a, err = l.ancestry(ctx, c, database.ParseID(id), c.Reads, &event); err != nil {
			return err
		}
		titled, err := query[source](ctx, l, l.pool, c, selectSources, event.Items)
		if err != nil {
			return err
		}
		for _, s := range titled {
			a.Ancestors[slices.Index(event.Items, s.ID)].Title = s.Title
		}
		return c.Record(ctx, event, database.Statement{})
	})
	if err != nil {
		return Ancestry{}, err
	}
	return a, nil
}

// ReviewAncestry is Ancestry for a reviewer, who need not be able to read the item and gets no titles.
func (l *Library) ReviewAncestry(ctx context.Context, c *compartments.Caller, id string) (a Ancestry, err error) {
	err = c.Attempt(ctx, "review.lineage", func() error {
		if err := c.Require(compartments.Reviewer); err != nil {
			return err
		}
		event := audit.Event{Outcome: audit.Reported}
		reviews := func(w labels.Wall) bool { return c.ActsAs(compartments.Reviewer, w.Compartments...) }
		if a, err = l.ancestry(ctx, c, database.ParseID(id), reviews, &event); err != nil {
			return err
		}
		return c.Record(ctx, event, database.Statement{})
	})
	if err != nil {
		return Ancestry{}, err
	}
	return a, nil
}

// ancestry gives no titles, and adds each ancestor to event in order. may must accept every wall.
func (l *Library) ancestry(ctx context.Context, c *compartments.Caller, id uuid.UUID, may func(labels.Wall) bool, event *audit.Event) (a Ancestry, err error) {
	item, err := l.find(ctx, l.pool, c, id)
	if err != nil {
		return a, err
	}
	if item.Seq == 0 || !may(l.walls.Get(item.Wall).Wall) {
		return a, absent("item", id)
	}
	seqs, err := database.Column[int64](ctx, l.pool, `with recursive found(seq) as (select $1::bigint
		union select s from found, lateral (select unnest(array_remove(sources || previous, null)) s from items where seq = found.seq) i)
		select seq from found`, item.Seq)
	if err != nil {
		return a, err
	}
	nodes, err := lineage.Nodes(ctx, l.pool, c.Tenant(), seqs)
	if err == nil {
		err = lineage.Of(ctx, l.walls, l.pool, c.Tenant(), nodes, func(n lineage.Node) uuid.UUID { return n.Wall })
	}
	if err != nil {
		return a, err
	}
	// A wall includes those of its sources, so one can refuse only if access has just changed.
	if slices.ContainsFunc(nodes, func(n lineage.Node) bool { return !may(l.walls.Get(n.Wall).Wall) }) {
		return a, compartments.ErrStale
	}
	all := l.contributions(c, item, nodes)
	kept := map[int64]bool{item.Seq: true}
	for i, n := range nodes {
		if decides := all[i].SetsClassification || all[i].AddsCompartment || all[i].NarrowsOwners; decides && len(kept) < maxAncestors {
			kept[n.Seq] = true
		}
	}
	for _, seq := range seqs[:min(len(seqs), maxAncestors)] { // the query finds the nearest first
		if len(kept) < maxAncestors {
			kept[seq] = true
		}
	}
	at := map[int64]int{}
	for i, n := range nodes {
		if !kept[n.Seq] {
			continue
		}
		for _, seq := range n.Sources {
			if source, ok := at[seq]; ok {
				all[i].Sources = append(all[i].Sources, source)
			}
		}
		at[n.Seq], a.Ancestors = len(a.Ancestors), append(a.Ancestors, all[i])
		event.Add(n.ID, n.Wall)
	}
	a.Omitted = len(nodes) - len(a.Ancestors)
	return a, nil
}

// contributions says what each node, oldest first, was the first to bring to the item's label.
func (l *Library) contributions(c *compartments.Caller, item record, nodes []lineage.Node) []Ancestor {
	walls := l.walls.Seen(item.Conversation, column(nodes, func(n lineage.Node) lineage.Source { return n.Source }))
	highest, all := l.walls.Get(item.Wall).Classification, make([]Ancestor, len(nodes))
	seen := map[any]bool{fmt.Sprint([]labels.Owner{labels.Everyone}): true}
	first := func(part any) bool {
		defer func() { seen[part] = true }()
		return !seen[part]
	}
	for i, n := range nodes {
		w := walls[i]
		all[i] = Ancestor{ID: n.ID, Kind: n.Kind, Label: c.Label(w), Notice: w.Notice(), Closed: w.Closed, Unshared: !n.Shared && n.Conversation != item.Conversation,
			SetsClassification: w.Classification == highest && first(highest), NarrowsOwners: first(fmt.Sprint(w.Owners))}
		for _, compartment := range w.Compartments {
			all[i].AddsCompartment = first(compartment) || all[i].AddsCompartment
		}
	}
	return all
}
