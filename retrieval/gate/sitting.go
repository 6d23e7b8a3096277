package gate

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/labels/warrant"
)

// Sitting decides one use for one caller. It is not safe for concurrent use.
type Sitting struct {
	registry *Registry
	caller   *compartments.Caller
	book     *Book
	rules    *rules
	reads    func(wall uuid.UUID) bool
	gate     *use.Gate
	now      time.Time

	graph   *graph
	decided map[int64]use.Decision
	// plain has the decision for items that are not in the book, by whether they are derived.
	plain map[bool]use.Decision
	// unresolved has items whose grant is yet to be looked up.
	unresolved []*use.Item
}

// Subject is an item to decide on. The caller must be able to read it.
type Subject struct {
	Seq     int64
	Derived bool
}

// Sit begins deciding a use. reads says whether the caller can read what is behind a wall.
func (r *Registry) Sit(ctx context.Context, c *compartments.Caller, book *Book, u use.Use, reads func(wall uuid.UUID) bool) (*Sitting, error) {
	rules, err := r.rules(ctx, c)
	if err != nil {
		return nil, err
	}
	now := database.Now()
	return &Sitting{registry: r, caller: c, book: book, rules: rules, reads: reads, now: now, gate: use.New(u, rules.policy.Policy, rules.policy.Version, now),
		graph: newGraph(), decided: map[int64]use.Decision{}, plain: map[bool]use.Decision{}}, nil
}

// Claimed reports whether any decision so far has rested on a claim or a turn's modes.
func (s *Sitting) Claimed() bool { return len(s.decided) > 0 }

// Prepare looks up at once the grants that decisions on these items will need.
func (s *Sitting) Prepare(ctx context.Context, seqs []int64) error {
	for _, seq := range seqs {
		s.lookUp(seq)
	}
	return s.resolve(ctx)
}

// Decide says how an item may be relied on. Decisions may share their slices.
func (s *Sitting) Decide(ctx context.Context, subject Subject) (use.Decision, error) {
	if d, ok := s.decided[subject.Seq]; ok {
		return d, nil
	}
	item := s.lookUp(subject.Seq)
	if item == nil {
		if _, ok := s.plain[subject.Derived]; !ok {
			s.plain[subject.Derived] = s.gate.Decide(&use.Item{Derived: subject.Derived})
		}
		return s.plain[subject.Derived], nil
	}
	if err := s.resolve(ctx); err != nil {
		return use.Decision{Mode: use.Deny}, err
	}
	s.decided[subject.Seq] = s.gate.Decide(item)
	return s.decided[subject.Seq], nil
}

// graph is items as the gate is told of them.
type graph struct {
	items    map[int64]*use.Item
	expanded map[int64]bool
	// updates are notes whose supersessions do not count here.
	updates map[int64]bool
}

func newGraph() *graph { return &graph{items: map[int64]*use.Item{}, expanded: map[int64]bool{}} }

// lookUp returns an item with all that a decision on it needs, or nil if it is not in the book. A note that is
// made from a memory and supersedes it must not be denied for resting on something superseded, nor must what
// derives from that note, so such an item gets a graph of its own.
func (s *Sitting) lookUp(seq int64) *use.Item {
	s.book.mu.RLock()
	defer s.book.mu.RUnlock()
	g := s.graph
	if e := s.book.entries[seq]; e != nil && e.Derived {
		if updates := s.book.updatesBehind(seq); len(updates) > 0 {
			g = newGraph()
			g.updates = updates
		}
	}
	return s.expand(g, seq)
}

// item returns an entry as the caller may know it, without its sources or rivals. It is nil if there is none.
func (s *Sitting) item(g *graph, seq int64) *use.Item {
	e := s.book.entries[seq]
	if item, ok := g.items[seq]; ok || e == nil {
		return item
	}
	item := &use.Item{Author: e.Author, StoredAt: e.StoredAt, Derived: e.Derived, Bare: e.Claim == nil, Withheld: e.Withheld}
	g.items[seq] = item
	if e.Claim == nil {
		return item
	}
	item.Claim = *e.Claim
	if e.Claim.HasOrigin() {
		item.AuthoritativeFor = s.rules.origins[e.Claim.Origin]
	}
	if e.ConfirmedAt != nil {
		item.ConfirmedAt = *e.ConfirmedAt
	}
	if e.NextVersion != nil {
		item.SupersededAt = *e.NextVersion
	}
	// Nobody knows since when, so it counts from the start, except for a note that has been sent again in its place.
	if e.OutdatedAt != nil && !slices.ContainsFunc(s.book.successors[seq], func(later int64) bool {
		return g.updates[later] && s.book.entries[later].StoredAt.After(*e.OutdatedAt)
	}) {
		item.SupersededAt = e.StoredAt
	}
	for _, later := range s.book.successors[seq] {
		if next := s.book.entries[later]; !g.updates[later] && s.reads(next.Wall) {
			since := (&use.Item{Claim: *next.Claim, StoredAt: next.StoredAt}).Since()
			if item.SupersededAt.IsZero() || since.Before(item.SupersededAt) {
				item.SupersededAt = since
			}
		}
	}
	return item
}

// expand is item with everything that a decision on it needs.
func (s *Sitting) expand(g *graph, seq int64) *use.Item {
	// If the entry has just been erased, the epoch has moved and the attempt will start again.
	item, e := s.item(g, seq), s.book.entries[seq]
	if e == nil || g.expanded[seq] {
		return item
	}
	g.expanded[seq] = true
	unclaimed := false
	for _, from := range e.Sources {
		if source := s.expand(g, from); source != nil {
			item.Sources = append(item.Sources, source)
		} else {
			unclaimed = true
		}
	}
	if unclaimed {
		item.Sources = append(item.Sources, &use.Item{})
	}
	if topic, ok := item.Topic(); ok {
		for _, other := range s.book.topics[topic] {
			if e := s.book.entries[other]; e.Claim.Value != item.Value && s.reads(e.Wall) {
				item.Rivals = append(item.Rivals, s.item(g, other))
			}
		}
	}
	if item.GrantID != "" {
		s.unresolved = append(s.unresolved, item)
	}
	return item
}

func (s *Sitting) resolve(ctx context.Context) error {
	if s.unresolved == nil {
		return nil
	}
	var missing []string
	for _, item := range s.unresolved {
		if _, ok := s.rules.grants.Load(item.GrantID); !ok {
			missing = append(missing, item.GrantID)
		}
	}
	found, err := grants.Warrants(ctx, s.registry.pool, s.caller, missing)
	if err != nil {
		return err
	}
	for id, w := range found {
		if w.RevokedAt != nil && w.RevokedAt.After(s.now) { // an ending counts at once, whatever another instance's clock says
			w.RevokedAt = &s.now
		}
		s.rules.grants.Store(id, w)
	}
	for _, item := range s.unresolved {
		if w, ok := s.rules.grants.Load(item.GrantID); ok {
			item.Grant = w.(*warrant.Warrant)
		}
	}
	s.unresolved = nil
	return nil
}
