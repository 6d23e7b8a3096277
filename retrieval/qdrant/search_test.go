package qdrant_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/qdranttest"
)

func TestBothIndexesRankAlike(t *testing.T) {
	t.Parallel()
	o := on(t, qdranttest.Nodes(t, 1)...)
	f, ann, bob := chambers(apitest.Start(t, o))
	builtIn := apitest.Start(t, apitest.Options{Database: f.Database, Embedder: o.Embedder})
	r := rand.New(rand.NewPCG(1, 1))
	compare := func() {
		for i := range 12 {
			query := JSON{"query": words(r, 1+r.IntN(4)), "mode": modes[i%3], "kinds": []string{"document", "turn"}, "limit": 1 + r.IntN(20)}
			got, want := bob.OK("POST /v1/retrieve", query), bob.On(builtIn).OK("POST /v1/retrieve", query)
			if query["mode"] == "keyword" {
				equal(t, fmt.Sprint(query), got["results"], want["results"])
				continue
			}
			// Half precision can swap two near neighbours, at the edge of a hybrid search's pool as well.
			equal(t, "how many", len(got.List("results")), query["limit"])
			for rank, result := range got.List("results") {
				if a, b := result["score"].(float64), want.List("results")[rank]["score"].(float64); math.Abs(a-b) > 0.01 {
					t.Errorf("%v: result %d scores %v, and %v on the built-in index", query, rank, a, b)
				}
			}
		}
	}
	var open []string
	for i := range 80 { // past one cohort of compartments
		matter := fmt.Sprint("m", i)
		f.Matter(matter, ann, bob)
		open = append(open, fill(ann, r, 5, in(matter))...)
	}
	hidden := fill(ann, r, 300, in("b"))
	for range 5 {
		bob.Ask("", words(r, 2))
	}
	compare()
	for i := range 10 {
		f.Root.OK("PUT /v1/items/"+open[i*7]+"/label", JSON{"classification": "confidential", "compartment": "b", "owners": []string{"everyone"}})
		f.Root.OK("PUT /v1/items/"+hidden[i]+"/label", JSON{"classification": "internal", "compartment": "a", "owners": []string{"everyone"}})
		ann.OK("POST /v1/items", JSON{"text": words(r, 900), "external_id": "draft", "label": in("a")})
	}
	f.Root.OK("POST /v1/erasures", JSON{"items": open[300:]})
	compare()
	for i := range 50 { // until fewer are open to him than closed
		f.Root.OK(fmt.Sprintf("PUT /v1/compartments/m%d/screens/bob", i), nil)
	}
	compare()
	equal(t, "hits that Postgres refused", f.Library.Unconfirmed(), 0)
}

func TestQdrantIsToldNoTextAndNoNames(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	f := apitest.Start(t, on(t, node)).Firm()
	ann := f.Person("zqperson")
	f.Matter("zqmatter", ann)
	f.Key("zqcircle", ann)
	id := ann.Add("zqadvice", JSON{"compartment": "zqmatter", "owners": []string{"key:zqcircle"}})
	ann.Ask("", "zqadvice")
	equal(t, "found", ann.OK("POST /v1/retrieve", JSON{"query": "zqadvice", "kinds": []string{"document", "turn"}}).Each("results", "kind"), "[document turn]")
	must(t, node.Stop())
	fields := false
	must(t, filepath.WalkDir(node.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		stored, err := os.ReadFile(path)
		fields = fields || bytes.Contains(stored, []byte("locks"))
		for _, secret := range []string{"zqperson", "zqmatter", "zqcircle", "zqadvice", f.Name, id} {
			equal(t, path+" holds "+secret, bytes.Contains(stored, []byte(secret)), false)
		}
		return err
	}))
	equal(t, "what Qdrant stores can be read this way", fields, true)
}

func TestTenantsAndDeploymentsOnOneQdrantDoNotMeet(t *testing.T) {
	t.Parallel()
	node := qdranttest.Nodes(t, 1)[0]
	one, other := apitest.Start(t, on(t, node)), apitest.Start(t, on(t, node))
	var people []apitest.Person
	var papers []string
	for _, s := range []*apitest.Server{one, one, other} {
		_, ann, _ := chambers(s)
		people, papers = append(people, ann), append(papers, ann.Add("laches", in("a")))
	}
	for i, ann := range people {
		equal(t, "found", ann.Find("laches"), papers[i:i+1])
	}
	equal(t, "points by collection", slices.Collect(maps.Values(points(t, node))), "[1 1 1]")
	equal(t, "hits that Postgres refused", one.Library.Unconfirmed()+other.Library.Unconfirmed(), 0)
}

// Qdrant's own estimate of such a filter is that nearly everything passes.
func TestAReaderWhomOwnersAloneConfineFindsTheirNearest(t *testing.T) {
	t.Parallel()
	o := on(t, qdranttest.Nodes(t, 1, "QDRANT__STORAGE__OPTIMIZERS__DEFAULT_SEGMENT_NUMBER=1")...)
	builtIn := apitest.Start(t, apitest.Options{Embedder: o.Embedder})
	f, ann, bob := chambers(builtIn)
	r := rand.New(rand.NewPCG(1, 1))
	for range 22 { // enough for a graph
		fill(ann, r, 1000, nil)
		fill(bob, r, 10, nil)
	}
	o.Database = f.Database
	must(t, operator(t, o).Rebuild(t.Context(), func(int64) {}))
	there := apitest.Start(t, o)
	for _, reader := range []apitest.Person{bob, ann} {
		found := 0
		for range 20 {
			query := JSON{"query": words(r, 3), "mode": "vector"}
			want := reader.OK("POST /v1/retrieve", query).Each("results", "item_id")
			for _, id := range reader.On(there).OK("POST /v1/retrieve", query).Each("results", "item_id") {
				if slices.Contains(want, id) {
					found++
				}
			}
		}
		if found < 190 {
			t.Errorf("%s finds %d of the 200 that the built-in index does", reader.ID, found)
		}
	}
	equal(t, "hits that Postgres refused", there.Library.Unconfirmed(), 0)
}
