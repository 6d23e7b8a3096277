//go:build linux

package faulttest

import (
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/client"
)

// manyAtOnce is more requests than the server has connections to Postgres.
const manyAtOnce = 50

func TestAnEmbedderThatHangs(t *testing.T) {
	t.Parallel()
	embeddings := apitest.StartEmbeddings(t)
	var hang sync.RWMutex
	var arrived atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Add(1)
		hang.RLock()
		defer hang.RUnlock()
		embeddings.ServeHTTP(w, r)
	}))
	t.Cleanup(service.Close)
	f := newFirm(t, t.TempDir(), "RINGFENCE_EMBEDDER="+service.URL)
	ann, dan := f.as(t, "ann"), f.as(t, "dan")

	hang.Lock()
	release := sync.OnceFunc(hang.Unlock)
	defer release()
	before, w := arrived.Load(), f.write(0, "")
	var waiting sync.WaitGroup
	waiting.Go(func() {
		added := ann.Call(w.request, w.body)
		equal(t, "a write, and the vectors that it lacks", []any{added.Status, added.JSON["vectors_pending"]}, "[201 1]")
		f.acknowledged(w, added.JSON)
	})
	waiting.Go(func() {
		equal(t, "a vector search", dan.Refused(503, "POST /v1/retrieve", JSON{"query": "advice", "mode": "vector"})["code"], "embedder_unavailable")
	})
	for range manyAtOnce {
		waiting.Go(func() {
			found := dan.Call("POST /v1/retrieve", JSON{"query": "advice"})
			equal(t, "a hybrid search", []any{found.Str("mode"), len(found.List("results")) > 0}, "[keyword true]")
			f.shown(found.Each("results", "item_id")...)
		})
	}
	eventually(t, "the embedder is called", func() bool { return arrived.Load() > before })
	f.as(t, "root").OK("PUT /v1/compartments/a/screens/cat", nil)
	f.as(t, "cat").Refused(404, "GET /v1/items/"+f.advice, nil)
	waiting.Wait()
	equal(t, "found by keyword meanwhile", f.holding(t, w.word), []string{f.stored[w.word]})

	before = arrived.Load()
	for range manyAtOnce {
		ann.Refused(503, "POST /v1/retrieve", JSON{"query": "advice", "mode": "vector"})
	}
	equal(t, "later searches wait for it too", arrived.Load()-before >= manyAtOnce, false)

	release()
	eventually(t, "it is used again, and the vectors are filled in", func() bool {
		return ann.OK("GET /v1/index", nil).Str("vectors_pending") == "0" && ann.Call("POST /v1/retrieve", JSON{"query": "zq", "mode": "vector", "kinds": []string{"note"}}).Status == 200
	})
	nearest := ann.OK("POST /v1/retrieve", JSON{"query": w.word, "mode": "vector", "limit": 1})
	equal(t, "found by vector", nearest.Each("results", "item_id"), []string{f.stored[w.word]})
	f.audit(t)
}

func TestAModelThatHangs(t *testing.T) {
	t.Parallel()
	model := apitest.NewModel(t)
	var firstWords atomic.Pointer[string] // after which it hangs; nil to answer whole
	var hung atomic.Int64
	model.Reply = func(_ http.ResponseWriter, r *http.Request, say func(string)) {
		words := firstWords.Load()
		if words == nil {
			say("Whole.")
			return
		}
		if *words != "" {
			say(*words)
		}
		hung.Add(1)
		defer hung.Add(-1)
		<-r.Context().Done()
	}
	f := newFirm(t, t.TempDir(), "RINGFENCE_MODEL_URL="+model.URL, "RINGFENCE_MODEL_TIMEOUT=4s")
	ann := f.as(t, "ann")

	firstWords.Store(new(""))
	unanswered := f.write(ask, "")
	var waiting sync.WaitGroup
	waiting.Go(func() {
		equal(t, "a question", ann.Once(unanswered.word).Refused(504, unanswered.request, unanswered.body)["code"], "model_timeout")
	})
	for range manyAtOnce {
		waiting.Go(func() {
			ann.Refused(504, "POST /v1/chat/completions", JSON{"model": "ringfence", "messages": []JSON{{"role": "user", "content": "advice"}}})
		})
	}
	waiting.Wait()
	equal(t, "turns stored for it", f.holding(t, unanswered.word), "[]")

	firstWords.Store(new("A beginning"))
	cutShort := f.write(ask, "")
	cutShort.body.(JSON)["stream"] = true
	var turn JSON
	err := ann.Events(t.Context(), "/v1/ask", cutShort.body, func(name string, data []byte) error {
		if name != "turn" {
			return nil
		}
		return json.Unmarshal(data, &turn)
	})
	problem, _ := errors.AsType[*client.Problem](err)
	equal(t, "the stream ends in model_timeout", problem != nil && problem.Code == "model_timeout", true)
	equal(t, "what there was is stored", []any{turn["answer"], strings.Contains(ann.Call("GET /v1/turns/"+turn.Str("id"), nil).Body, `"interrupted":true`)}, "[A beginning true]")
	f.acknowledged(cutShort, turn)
	eventually(t, "the model is let go", func() bool { return hung.Load() == 0 })

	firstWords.Store(nil)
	again := ann.Once(unanswered.word).OK(unanswered.request, unanswered.body)
	equal(t, "the first question, sent again", again["answer"], "Whole.")
	f.acknowledged(unanswered, again)
	f.audit(t)
}
