package qdrant_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	client "github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/internal/qdranttest"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal, eventually = apitest.Equal, apitest.Eventually

var modes = []string{"keyword", "vector", "hybrid"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func on(t *testing.T, nodes ...*qdranttest.Server) apitest.Options {
	config := &qdrant.Config{Patience: 30 * time.Second}
	for _, node := range nodes {
		config.URLs = append(config.URLs, node.URL)
	}
	return apitest.Options{Qdrant: config, Embedder: apitest.StartEmbeddings(t).Model("words")}
}

// chambers has Ann on matters "a" and "b", and Bob on "a".
func chambers(s *apitest.Server) (f *apitest.Firm, ann, bob apitest.Person) {
	f = s.Firm()
	ann, bob = f.Person("ann"), f.Person("bob")
	f.Matter("a", ann, bob)
	f.Matter("b", ann)
	return f, ann, bob
}

func in(compartment string) JSON { return JSON{"compartment": compartment} }

func words(r *rand.Rand, n int) string {
	text := make([]string, n)
	for i := range text {
		text[i] = fmt.Sprint("w", string(rune('a'+r.IntN(20))), string(rune('a'+r.IntN(1+r.IntN(20)))))
	}
	return strings.Join(text, " ")
}

func fill(p apitest.Person, r *rand.Rand, n int, label JSON) []string {
	items := make([]JSON, n)
	for i := range items {
		items[i] = JSON{"text": words(r, 3+r.IntN(30)), "label": label}
	}
	return p.OK("POST /v1/items/batch", JSON{"items": items}).Each("items", "id")
}

// finds waits until a search is answered, and returns the ids found.
func finds(t *testing.T, p apitest.Person, query string) (ids []string) {
	t.Helper()
	eventually(t, "a search is answered", func() bool {
		r := p.Call("POST /v1/retrieve", JSON{"query": query, "mode": "keyword"})
		ids = r.Each("results", "item_id")
		return r.Status != 503
	})
	return ids
}

// points gives the number of passages in each of a node's collections, straight from Qdrant.
func points(t *testing.T, node *qdranttest.Server) map[string]uint64 {
	t.Helper()
	address, _ := url.Parse(node.URL)
	port, _ := strconv.Atoi(address.Port())
	c, err := client.NewClient(&client.Config{Host: address.Hostname(), Port: port, SkipCompatibilityCheck: true, PoolSize: 1})
	must(t, err)
	defer c.Close()
	names, err := c.ListCollections(t.Context())
	must(t, err)
	counts := map[string]uint64{}
	for _, name := range names {
		counts[name], err = c.Count(t.Context(), &client.CountPoints{CollectionName: name, Exact: new(true),
			Filter: &client.Filter{MustNot: []*client.Condition{client.NewIsEmpty("item")}}})
		must(t, err)
	}
	return counts
}

// operator opens the index as a command does, beside the servers.
func operator(t *testing.T, o apitest.Options) *qdrant.Index {
	pool, err := database.Open(t.Context(), o.Database)
	must(t, err)
	t.Cleanup(pool.Close)
	index, err := qdrant.Open(t.Context(), pool, slog.Default(), *o.Qdrant)
	must(t, err)
	t.Cleanup(index.Close)
	return index
}
