package apitest

import (
	"encoding/json/v2"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ringfence/ringfence/retrieval/embed"
)

// Embeddings stands in for an outside service that speaks OpenAI's embeddings API. A text's vector is the
// sum of one direction a word, and each model has directions of its own.
type Embeddings struct {
	URL string
	// Down makes the service refuse every request.
	Down atomic.Bool

	t    testing.TB
	mu   sync.Mutex
	sent strings.Builder
}

// Unembeddable is a word that makes the service refuse any request that holds it.
const Unembeddable = "zqunembeddable"

// StartEmbeddings runs the service until the test ends.
func StartEmbeddings(t testing.TB) *Embeddings {
	e := &Embeddings{t: t}
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	e.URL = server.URL
	return e
}

// Model opens one of the service's models, the way the server does.
func (e *Embeddings) Model(name string) embed.Embedder {
	e.t.Helper()
	embedder, err := embed.Open(e.t.Context(), embed.Config{Source: e.URL, Model: name})
	must(e.t, err)
	return embedder
}

// Saw reports whether a word has ever been sent to the service.
func (e *Embeddings) Saw(word string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Contains(e.sent.String(), word)
}

func (e *Embeddings) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}
	if json.UnmarshalRead(r.Body, &request) != nil || e.Down.Load() || strings.Contains(strings.Join(request.Input, " "), Unembeddable) {
		// It echoes the input, as real services do, and with a status that is not retried.
		http.Error(w, strings.Join(request.Input, "\n"), http.StatusBadRequest)
		return
	}
	e.mu.Lock()
	e.sent.WriteString(strings.Join(request.Input, "\n") + "\n")
	e.mu.Unlock()
	data := make([]JSON, len(request.Input))
	for i, text := range request.Input {
		data[i] = JSON{"index": i, "embedding": wordVector(request.Model, text)}
	}
	_ = json.MarshalWrite(w, JSON{"data": data})
}

func wordVector(model, text string) []float32 {
	vector := make([]float32, 64)
	vector[0] = 0.01 // so that a text with no words still has a direction
	for word := range strings.FieldsSeq(text) {
		seed := fnv.New64a()
		_, _ = seed.Write([]byte(model + " " + word))
		direction := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for i := range vector {
			vector[i] += float32(direction.NormFloat64())
		}
	}
	return vector
}
