package retrieval

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/gate"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// shelf is one tenant's index, with how far it has followed Postgres.
type shelf struct {
	*search
	tenant    int32
	index     *index.Index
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

func (s *search) shelf(tenant int32) *shelf {
	found, ok := s.shelves.Load(tenant)
	if !ok {
		found, _ = s.shelves.LoadOrStore(tenant, &shelf{search: s, tenant: tenant, index: index.New(),
			following: make(chan struct{}, 1), listed: map[uuid.UUID]struct{}{}, unembedded: map[int64]backlog{}})
	}
	return found.(*shelf)
}

// shelfFor returns the caller's index, holding every write that returned before their request began.
func (l *Library) shelfFor(ctx context.Context, c *compartments.Caller, withTurns bool) (*shelf, error) {
	s, head := l.search.Load().shelf(c.Tenant()), c.Head()
	if withTurns {
		return s, l.follow(ctx, s, head.Rev, head.Rev)
	}
	return s, l.follow(ctx, s, head.DocumentRev, head.Rev)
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
	// A wall is loaded before its items reach the index, because a scope remembers its verdict on each wall.
	changed, err := database.All[change](ctx, l.pool, `select seq, wall, author, unlisted or superseded or erased, content_rev > $2, gated
		from items where tenant = $1 and rev > $2 order by seq`, s.tenant, applied)
	if err == nil {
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
			s.index.Move(c.Seq, index.Wall(c.Wall))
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
		s.index.Remove(c.Seq)
		s.note(c, false, 0)
	}
	return nil
}

// shelve reads the passages of items, which are in order of seq, into the index.
func (l *Library) shelve(ctx context.Context, s *shelf, items []change) error {
	seqs := make([]int64, len(items))
	for i, c := range items {
		seqs[i] = c.Seq
	}
	rows, err := l.pool.Query(ctx, `select p.item, p.terms, case when p.model = $2 then p.vector end
		from unnest($1::bigint[]) u(seq), lateral (select * from passages where item = u.seq order by ordinal) p`, seqs, s.model)
	if err != nil {
		return err
	}
	defer rows.Close()
	var passages []index.Passage
	var item int64
	var next index.Passage
	more := func() bool { return rows.Next() && rows.Scan(&item, &next.Terms, &next.Vector) == nil }
	ahead := more()
	for _, c := range items {
		missing := 0
		for passages = passages[:0]; ahead && item == c.Seq; ahead = more() {
			if passages = append(passages, next); next.Vector == nil {
				missing++
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
		if err := s.index.Put(c.Seq, index.Wall(c.Wall), passages); err != nil {
			return err
		}
		s.note(c, l.walls.Get(c.Wall).Kind != TurnKind, missing)
	}
	return nil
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
