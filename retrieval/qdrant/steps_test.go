package qdrant_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/qdranttest"
)

// stall stops the feed in the step that delivers write, until the function that it returns has run its statements.
func stall(t *testing.T, f *apitest.Firm, write func()) (resume func(last ...string)) {
	tx, err := f.Pool.Begin(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(t.Context(), `lock table qdrant_items`)
	must(t, err)
	write()
	holds(t, f, `select `+stalledFeed)
	return func(last ...string) {
		for _, statement := range last {
			_, err := tx.Exec(t.Context(), statement)
			must(t, err)
		}
		must(t, tx.Commit(t.Context()))
	}
}

const stalledFeed = `from pg_stat_activity where datname = current_database() and wait_event = 'relation' and query like 'select e.* from unnest%'`

// holds waits until a query returns a row.
func holds(t *testing.T, f *apitest.Firm, query string) {
	t.Helper()
	eventually(t, query, func() bool {
		found, _ := database.Exists(t.Context(), f.Pool, query)
		return found
	})
}

func TestAVersionLeavesOnlyWithItsSuccessorInPlace(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	o := on(t, node)
	o.Qdrant.Patience, o.Embedder = 100*time.Millisecond, nil
	f, ann, _ := chambers(apitest.Start(t, o))
	ann.OK("POST /v1/items", JSON{"text": "laches", "external_id": "guide", "label": in("a")})
	finds(t, ann, "laches")
	// One step will end with the old version, and none may follow it.
	_, err := f.Pool.Exec(t.Context(), `alter table qdrant_feeds add check (last_seq <> 1 or mark = next_mark)`)
	must(t, err)
	resume := stall(t, f, func() { ann.Add("filler", in("a")) })
	const step = 10_000
	for some := range slices.Chunk(slices.Repeat([]JSON{{"text": "filler", "label": in("a")}}, step-1), 1000) {
		ann.OK("POST /v1/items/batch", JSON{"items": some})
	}
	ann.OK("POST /v1/items", JSON{"text": "laches, revised", "external_id": "guide"})
	resume()
	holds(t, f, `select from qdrant_feeds where last_seq = 1`)
	equal(t, "points", slices.Collect(maps.Values(points(t, node))), []int{step + 1})
}

func TestAFeederThatLostItsLockSendsEverythingSinceAgain(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	f, ann, _ := chambers(apitest.Start(t, on(t, node)))
	doomed := ann.Add("laches", in("a"))
	finds(t, ann, "laches")
	resume := stall(t, f, func() { f.Root.OK("POST /v1/erasures", JSON{"items": []string{doomed}}) })
	// This is how things stand if another instance has delivered the erasure, and a late write has undone it.
	overtake(t, f)
	resume()
	eventually(t, "the point is gone", func() bool { return slices.Max(slices.Collect(maps.Values(points(t, node)))) == 0 })
}

// overtake records every change as delivered, and takes the lock from the stalled feed.
func overtake(t *testing.T, f *apitest.Firm) {
	_, err := f.Pool.Exec(t.Context(), `update qdrant_feeds f set applied = rev, last_rev = rev + 1, last_seq = 0 from heads h where h.tenant = f.tenant;
		select pg_terminate_backend(pid) `+stalledFeed)
	must(t, err)
}

func TestAFeederThatLostItsLockSendsItsPointsWhole(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	o := on(t, node)
	o.Embedder = nil
	f, ann, _ := chambers(apitest.Start(t, o))
	ann.Add("filler", in("a"))
	finds(t, ann, "filler")
	resume := stall(t, f, func() { ann.Add("laches", in("a")) })
	overtake(t, f)
	// The other instance has recorded the item, and its point is not as that instance sent it.
	resume(`insert into qdrant_items (feed, item, wall, rev, unembedded, terms)
		select feed, seq, e.wall, content_rev, false, '' from qdrant_items e, items where seq > item`)
	eventually(t, "the item is found", func() bool { return len(finds(t, ann, "laches")) == 1 })
}
