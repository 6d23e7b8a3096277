package qdrant_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/qdranttest"
	"github.com/ringfence/ringfence/retrieval/embed"
)

func TestALargeWriteWaitsForQdrantSoThatSearchesNeedNot(t *testing.T) {
	t.Parallel()
	f, ann, bob := chambers(apitest.Start(t, on(t, qdranttest.Nodes(t, 1)...)))
	first := ann.Add("laches", in("a"))
	finds(t, bob, "laches")
	stall, err := f.Pool.Begin(t.Context())
	must(t, err)
	defer stall.Rollback(context.Background())
	_, err = stall.Exec(t.Context(), `lock table qdrant_items`)
	must(t, err)
	var loading sync.WaitGroup
	loading.Go(func() { fill(ann, rand.New(rand.NewPCG(1, 1)), 150, in("a")) })
	eventually(t, "it is committed", func() bool {
		committed, _ := database.Exists(t.Context(), f.Pool, `select from items offset 150`)
		return committed
	})
	equal(t, "meanwhile", bob.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": "keyword"}).Each("results", "item_id"), []string{first})
	must(t, stall.Rollback(t.Context()))
	loading.Wait()
	equal(t, "once it has returned", len(bob.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": "vector", "limit": 200}).List("results")), 151)
}

// slowModel runs meanwhile in the middle of a search, after the search has read the head.
type slowModel struct {
	embed.Embedder
	meanwhile *func()
}

func (m slowModel) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	(*m.meanwhile)()
	return m.Embedder.EmbedQuery(ctx, text)
}

func TestAClaimThatReachesQdrantDuringASearchIsStillJudged(t *testing.T) {
	t.Parallel()
	o := on(t, qdranttest.Nodes(t, 1)...)
	f, ann, _ := chambers(apitest.Start(t, o))
	meanwhile := func() {}
	o.Database, o.Embedder = f.Database, slowModel{o.Embedder, &meanwhile}
	there := ann.On(apitest.Start(t, o))
	guide := ann.Add("vegetarian dining", in("a"))
	for range 5 { // the instance also catches up by itself, once a second
		meanwhile = sync.OnceFunc(func() {
			ann.OK("POST /v1/items", JSON{"text": "vegetarian", "label": in("a"), "claim": JSON{"subject": "kabir", "kind": "preference"}})
			ann.Find("vegetarian")
		})
		use := JSON{"subject": "mira", "purpose": "dining", "mode": "personalise", "consequence": "low"}
		equal(t, "for Mira's dinner", there.OK("POST /v1/retrieve", JSON{"query": "vegetarian", "use": use}).Each("results", "item_id"), []string{guide})
	}
}
