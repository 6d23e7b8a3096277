package qdrant_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/internal/qdranttest"
)

func complete(f *apitest.Firm, erasure string) func() bool {
	return func() bool { return f.Root.OK("GET /v1/erasures/"+erasure, nil)["complete"] == true }
}

func TestWhileQdrantIsDownNothingLeaksOrIsLostAndAnErasureWaits(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	f, ann, bob := chambers(apitest.Start(t, on(t, node)))
	doomed, misfiled := ann.Add("zqdoomed laches", in("a")), ann.Add("zqmisfiled laches", in("a"))
	equal(t, "before", len(bob.Find("laches")), 2)

	must(t, node.Kill())
	equal(t, "a search", bob.Refused(503, "POST /v1/retrieve", JSON{"query": "laches"})["code"], "index_unavailable")
	added := ann.Add("zqadded laches", in("a"))
	f.Root.OK("PUT /v1/items/"+misfiled+"/label", JSON{"classification": "confidential", "compartment": "b", "owners": []string{"everyone"}})
	erasure := f.Root.OK("POST /v1/erasures", JSON{"items": []string{doomed}})
	for _, mode := range modes {
		equal(t, mode, bob.Refused(503, "POST /v1/retrieve", JSON{"query": "laches", "mode": mode})["code"], "index_unavailable")
	}
	equal(t, "a list", bob.OK("GET /v1/items", nil).Each("items", "id"), []string{added})
	equal(t, "the erasure is complete", []any{erasure["complete"], complete(f, erasure.Str("id"))()}, "[false false]")

	must(t, node.Start(t.Context()))
	eventually(t, "the erasure is complete, with no search to prompt it", complete(f, erasure.Str("id")))
	equal(t, "points", slices.Collect(maps.Values(points(t, node))), "[2]")
	equal(t, "after", finds(t, bob, "laches zqdoomed"), []string{added})
	equal(t, "hits that Postgres refused", f.Library.Unconfirmed(), 0)

	f.Root.OK("POST /v1/erasures", JSON{"items": []string{added, misfiled}})
	equal(t, "once all is erased", finds(t, ann, "laches"), "[]")
	var left int
	must(t, f.Pool.QueryRow(t.Context(), `select (select count(*) from qdrant_terms) + (select count(*) from qdrant_items)`).Scan(&left))
	equal(t, "counts of terms", left, 0)
}

func TestASearchIsRefusedWhileTheFeedIsBehind(t *testing.T) {
	t.Parallel()
	o := on(t, qdranttest.Nodes(t, 1)...)
	o.Qdrant.Patience = time.Second
	f, ann, _ := chambers(apitest.Start(t, o))
	first := ann.Add("laches", in("a"))
	equal(t, "before", finds(t, ann, "laches"), []string{first})
	// This stands where another instance would, in the middle of a slow step.
	stall, err := f.Pool.Begin(t.Context())
	must(t, err)
	defer stall.Rollback(context.Background())
	_, err = stall.Exec(t.Context(), `lock table qdrant_items`)
	must(t, err)
	ann.Add("laches again", in("a"))
	equal(t, "a search", ann.Refused(503, "POST /v1/retrieve", JSON{"query": "laches"})["code"], "index_behind")
	must(t, stall.Rollback(t.Context()))
	equal(t, "after", len(finds(t, ann, "laches")), 2)
}

func TestACollectionThatIsLostOrTakenBackInTimeIsRebuilt(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	o := on(t, node)
	o.Qdrant.Patience = time.Second
	f, ann, _ := chambers(apitest.Start(t, o))
	storage, snapshot := filepath.Join(node.Dir(), "storage"), filepath.Join(t.TempDir(), "storage")
	restart := func(meanwhile func() error) {
		must(t, node.Stop())
		must(t, meanwhile())
		must(t, node.Start(t.Context()))
	}
	doomed := ann.Add("laches", in("a"))
	finds(t, ann, "laches")
	restart(exec.Command("cp", "-R", storage, snapshot).Run)
	kept := ann.Add("laches again", in("a"))
	eventually(t, "the erasure is complete", complete(f, f.Root.OK("POST /v1/erasures", JSON{"items": []string{doomed}}).Str("id")))

	for _, mishap := range []func() error{
		func() error { _ = os.RemoveAll(storage); return os.Rename(snapshot, storage) },
		func() error { return os.RemoveAll(storage) },
	} {
		before := strings.Count(f.Logs(), "building another")
		restart(mishap)
		eventually(t, "it is noticed", func() bool { return strings.Count(f.Logs(), "building another") > before })
		equal(t, "found", finds(t, ann, "laches"), []string{kept})
		eventually(t, "only the new collection is left", func() bool {
			var feeds int
			must(t, f.Pool.QueryRow(t.Context(), `select count(*) from qdrant_feeds where owner <> ''`).Scan(&feeds))
			return feeds == 1
		})
		equal(t, "points", slices.Collect(maps.Values(points(t, node))), "[1]")
	}

	// The collection that vanished may be in a Qdrant that the URL no longer names.
	erasure := f.Root.OK("POST /v1/erasures", JSON{"items": []string{kept}}).Str("id")
	finds(t, ann, "laches")
	_, err := f.Qdrant.SettleStrays(t.Context(), true)
	equal(t, "dropping it fails, and the erasure waits", []bool{err != nil, complete(f, erasure)()}, "[true false]")
	_, err = f.Qdrant.SettleStrays(t.Context(), false)
	equal(t, "once it is forgotten", []any{err, complete(f, erasure)()}, "[<nil> true]")
}

func TestACopyOfTheDatabaseLeavesTheCollectionAlone(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	o := on(t, node)
	o.Database = pgtest.Database(t)
	var root, ann apitest.Person
	var paper string
	t.Run("before the copy", func(first *testing.T) {
		f, her, _ := chambers(apitest.Start(first, o))
		paper = her.Add("laches", in("a"))
		finds(first, her, "laches")
		root, ann = f.Root, her
	})
	address, _ := url.Parse(o.Database)
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	must(t, err)
	defer conn.Close(context.Background())
	_, err = conn.Exec(t.Context(), fmt.Sprintf(`create database %[1]s_copy template %[1]s`, address.Path[1:]))
	must(t, err)
	original := apitest.Start(t, o)
	address.Path += "_copy"
	o.Database = address.String()
	copied := apitest.Start(t, o)

	f := &apitest.Firm{Server: copied, Root: copied.Bearer(root.Token)}
	equal(t, "on the copy", finds(t, copied.Bearer(ann.Token), "laches"), []string{paper})
	erasure := f.Root.OK("POST /v1/erasures", JSON{"items": []string{paper}}).Str("id")
	equal(t, "erased on the copy", finds(t, copied.Bearer(ann.Token), "laches"), "[]")
	equal(t, "on the original", finds(t, original.Bearer(ann.Token), "laches"), []string{paper})
	equal(t, "complete while the first collection may hold it", complete(f, erasure)(), false)
	settled, err := copied.Qdrant.SettleStrays(t.Context(), false)
	must(t, err)
	equal(t, "once that is settled", []any{settled, complete(f, erasure)(), len(points(t, node))}, "[1 true 2]")
}

// busy has four clients write and search on the instances until the returned function is called. Each must find
// what it has just written unless it gets a 503, and Bob must never find what is in "b".
func busy(t *testing.T, ann, bob apitest.Person, instances ...*apitest.Server) (answered, refused *atomic.Int64, stop func()) {
	answered, refused = new(atomic.Int64), new(atomic.Int64)
	var stopping atomic.Bool
	var clients sync.WaitGroup
	var written sync.Map
	for client := range 4 {
		clients.Go(func() {
			r := rand.New(rand.NewPCG(uint64(client), 0))
			either := func(p apitest.Person) apitest.Person { return p.On(instances[r.IntN(len(instances))]) }
			for n := 0; !stopping.Load() && !t.Failed(); n++ {
				word, matter := fmt.Sprintf("zq%dx%d", client, n), []string{"a", "b"}[n%2]
				added := either(ann).Call("POST /v1/items", JSON{"text": word, "label": in(matter)})
				equal(t, "a write", added.Status, 201)
				written.Store(word, added.Str("id"))
				found := either(bob).Call("POST /v1/retrieve", JSON{"query": word, "mode": modes[r.IntN(3)], "limit": 1})
				if found.Status == 503 {
					refused.Add(1)
					continue
				}
				answered.Add(1)
				equal(t, "Bob finds "+word, []bool{found.Status == 200, strings.Contains(found.Body, added.Str("id"))}, []bool{true, matter == "a"})
			}
		})
	}
	return answered, refused, func() {
		stopping.Store(true)
		clients.Wait()
		for word, id := range written.Range {
			equal(t, "afterwards", finds(t, ann, word.(string)), []any{id})
		}
		t.Logf("%d searches answered, and %d refused", answered.Load(), refused.Load())
	}
}

func another(t *testing.T, n int64, answered *atomic.Int64) {
	t.Helper()
	want := answered.Load() + n
	eventually(t, "more searches are answered", func() bool { return answered.Load() >= want || t.Failed() })
}

func TestReindexingUnderLoadRefusesNoSearchAndMovesBetweenIndexes(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	o := on(t, node)
	builtIn := apitest.Start(t, apitest.Options{Embedder: o.Embedder})
	f, ann, bob := chambers(builtIn)
	papers := fill(ann, rand.New(rand.NewPCG(1, 1)), 500, in("a"))
	o.Database = f.Database
	t.Run("on Qdrant", func(t *testing.T) {
		one, two := apitest.Start(t, o), apitest.Start(t, o)
		answered, refused, stop := busy(t, ann, bob, one, two, builtIn)
		another(t, 30, answered)
		before := points(t, node)
		must(t, operator(t, o).Rebuild(t.Context(), func(int64) {}))
		another(t, 30, answered)
		stop()
		equal(t, "searches refused", refused.Load(), 0)
		for name := range points(t, node) {
			equal(t, "the old collection is left", before[name] > 0, false)
		}
		equal(t, "leaving too soon", strings.Contains(fmt.Sprint(operator(t, o).Leave(t.Context())), "still running"), true)
		finds(t, ann.On(one), "laches")
	})
	erasure := f.Root.OK("POST /v1/erasures", JSON{"items": papers[:1]}).Str("id")
	equal(t, "complete while nobody feeds Qdrant", complete(f, erasure)(), false)
	elsewhere := on(t, qdranttest.Nodes(t, 1)...)
	elsewhere.Database = o.Database
	for _, err := range []error{operator(t, elsewhere).Leave(t.Context()), operator(t, elsewhere).Rebuild(t.Context(), func(int64) {})} {
		equal(t, "with the wrong URL", strings.Contains(fmt.Sprint(err), "check the URL"), true)
	}
	must(t, operator(t, o).Leave(t.Context()))
	equal(t, "after leaving", []any{complete(f, erasure)(), len(points(t, node))}, "[true 0]")
}

func TestAClusterOfThreeCarriesOnWithoutOneNode(t *testing.T) {
	nodes := qdranttest.Nodes(t, 3)
	o := on(t, nodes...)
	one := apitest.Start(t, o)
	o.Database = one.Database
	_, ann, bob := chambers(one)
	finds(t, ann, "nothing")
	answered, _, stop := busy(t, ann, bob, one, apitest.Start(t, o))
	another(t, 50, answered)
	must(t, nodes[0].Kill()) // the first to start, and so the leader
	another(t, 100, answered)
	must(t, nodes[0].Start(t.Context()))
	another(t, 100, answered)
	stop()
	equal(t, "the collection was rebuilt", strings.Contains(one.Logs(), "building another"), false)
}
