package retrieval

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/gate"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
	"github.com/ringfence/ringfence/retrieval/internal/stored"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

// shelf is what an instance holds of one tenant's items, with how far it has followed Postgres.
type shelf struct {
	*search
	tenant    int32
	index     *index.Index // nil when Qdrant holds it
	book      gate.Book
	applied   atomic.Int64
	following chan struct{} // a lock that can be given up on

	mu sync.Mutex
	// listed has the walls that documents and notes have been seen behind.
	listed map[uuid.UUID]struct{}
	// unembedded has the items with passages that lack a vector.
	unembedded map[int64]backlog
}

type backlog struct {
	wall     uuid.UUID
	author   string
	passages int
	// retry is set once embedding it has failed. It is then tried alone, and no sooner than this.
	retry time.Time
}

func (l *Library) shelf(s *search, tenant int32) *shelf {
	found, ok := s.shelves.Load(tenant)
	if !ok {
		made := &shelf{search: s, tenant: tenant, following: make(chan struct{}, 1), listed: map[uuid.UUID]struct{}{}, unembedded: map[int64]backlog{}}
		if l.qdrant == nil {
			made.index = index.New()
		}
		found, _ = s.shelves.LoadOrStore(tenant, made)
	}
	return found.(*shelf)
}

// needed is the last write that the caller's search must see.
func needed(c *compartments.Caller, withTurns bool) int64 {
	if withTurns {
		return c.Head().Rev
	}
	return c.Head().DocumentRev
}

// quicklyFed is the most passages that searches are left to wait for on their way to Qdrant.
const quicklyFed = 100

// announce makes later searches need the writes so far, once Qdrant has had time to get them. A search need not find a
// write that has yet to return, so the writer waits in its place, and a bulk load goes at Qdrant's pace.
func (l *Library) announce(ctx context.Context, tenant int32) error {
	// Instances on either index can share a database, so it is the database that says whether Qdrant is in use.
	behind, err := database.Column[int64](ctx, l.pool, `select rev from heads h
		where tenant = $1 and document_rev < rev and ($2 or exists (select from qdrant_feeds where tenant = h.tenant))`, tenant, l.qdrant != nil)
	if err != nil || len(behind) == 0 {
		return err
	}
	rev := behind[0]
	if l.qdrant != nil {
		l.qdrant.CatchUp(ctx, tenant, rev)
	}
	_, err = l.pool.Exec(ctx, `update heads set document_rev = $2 where tenant = $1 and document_rev < $2`, tenant, rev)
	return err
}

// shelfFor returns the caller's shelf, holding every write that returned before their request began.
func (l *Library) shelfFor(ctx context.Context, c *compartments.Caller, withTurns bool) (*shelf, error) {
	s := l.shelf(l.search.Load(), c.Tenant())
	return s, l.follow(ctx, s, needed(c, withTurns), c.Head().Rev)
}

// follow brings the shelf up to committed, a rev that has been read from the head, unless it already has needed.
// It may also apply later writes; applying them again is harmless.
func (l *Library) follow(ctx context.Context, s *shelf, needed, committed int64) error {
	if s.applied.Load() >= needed {
		return nil
	}
	select {
	case s.following <- struct{}{}:
		defer func() { <-s.following }()
	case <-ctx.Done():
		return ctx.Err()
	}
	applied := s.applied.Load()
	if applied >= needed {
		return nil
	}
	changed, err := l.changes(ctx, s, applied)
	if err == nil { // before its items reach the index, because a scope remembers its verdict on each wall
		err = lineage.Of(ctx, l.walls, l.pool, s.tenant, changed, func(c change) uuid.UUID { return c.Wall })
	}
	if err == nil {
		err = l.apply(ctx, s, changed)
	}
	if err != nil {
		return fmt.Errorf("follow the database: %w", err)
	}
	s.applied.Store(committed)
	return nil
}

type change struct {
	Seq        int64
	Wall       uuid.UUID
	Author     string
	Gone, Anew bool
	Gated      bool
}

func (l *Library) changes(ctx context.Context, s *shelf, applied int64) ([]change, error) {
	const gone = `(unlisted or superseded or erased)`
	const since = `select seq, wall, author, ` + gone + `, content_rev > $2, gated from items where tenant = $1 and rev > $2`
	if s.index != nil || applied > 0 {
		return database.All[change](ctx, l.pool, since+` order by seq`, s.tenant, applied)
	}
	// With no index to fill, a start reads only what the shelf keeps: claims, the backlog, and an item for each wall.
	return database.All[change](ctx, l.pool, since+` and seq in (select seq from items where tenant = $1 and gated union `+qdrant.Unsettled+`
		union select min(seq) from items where tenant = $1 and kind <> 'turn' and not `+gone+` group by wall) order by seq`, s.tenant, applied, s.model)
}

func (l *Library) apply(ctx context.Context, s *shelf, changed []change) error {
	const itemsATrip = 5000
	var gated []int64
	for _, c := range changed {
		if c.Gated {
			gated = append(gated, c.Seq)
		}
	}
	if err := s.book.Follow(ctx, l.pool, gated); err != nil {
		return err
	}
	var anew, gone []change
	for _, c := range changed {
		switch {
		case c.Gone:
			gone = append(gone, c)
		case c.Anew:
			anew = append(anew, c)
		default:
			if s.index != nil {
				s.index.Move(c.Seq, index.Wall(c.Wall))
			}
			s.note(c, l.walls.Get(c.Wall).Kind != TurnKind, keepBacklog)
		}
	}
	for some := range slices.Chunk(anew, itemsATrip) {
		if err := l.shelve(ctx, s, some); err != nil {
			return err
		}
	}
	// Last, so that a search under way finds one version of a document or the other.
	for _, c := range gone {
		if s.index != nil {
			s.index.Remove(c.Seq)
		}
		s.note(c, false, 0)
	}
	return nil
}

// shelve reads the passages of items into the index, if there is one here, and counts those that lack a vector.
func (l *Library) shelve(ctx context.Context, s *shelf, items []change) error {
	seqs := column(items, func(c change) int64 { return c.Seq })
	note := func(i, missing int) { s.note(items[i], l.walls.Get(items[i].Wall).Kind != TurnKind, missing) }
	if s.index == nil {
		counts, err := database.Column[int](ctx, l.pool, `select (select count(*) from passages where item = u.seq and $2 <> '' and model is distinct from $2)
			from unnest($1::bigint[]) with ordinality u(seq, n) order by n`, seqs, s.model)
		for i, missing := range counts {
			note(i, missing)
		}
		return err
	}
	return stored.Passages(ctx, l.pool, seqs, s.model, func(i int, passages []index.Passage) error {
		if err := s.index.Put(items[i].Seq, index.Wall(items[i].Wall), passages); err != nil {
			return err
		}
		note(i, len(slices.DeleteFunc(passages, func(p index.Passage) bool { return p.Vector != nil })))
		return nil
	})
}

const keepBacklog = -1

// note records the wall that an item is behind, and how many of its passages lack a vector.
func (s *shelf) note(c change, listed bool, missing int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if listed {
		s.listed[c.Wall] = struct{}{}
	}
	if missing == keepBacklog {
		missing = s.unembedded[c.Seq].passages
	}
	if missing > 0 && s.embedder != nil {
		s.unembedded[c.Seq] = backlog{wall: c.Wall, author: c.Author, passages: missing}
	} else {
		delete(s.unembedded, c.Seq)
	}
}
