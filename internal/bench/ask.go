package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// Ask times what Ringfence adds before a model's first token, with the corpus filed in 200 matters.
type Ask struct {
	Setup
	Corpus string
	// Embedder is passed to the server, which embeds the whole corpus with it first.
	Embedder string
	Duration time.Duration
}

const (
	askMatters = 200
	askTurns   = 8 // in a conversation, so that most questions have a history
)

// Run measures from sending a question until a stand-in model has received its whole prompt.
func (a Ask) Run(ctx context.Context) (rows []VerdictRow, err error) {
	text, err := corpus.Open(a.Corpus, a.Cache)
	if err != nil {
		return nil, err
	}
	arrived := make(chan time.Time, 1)
	model, stop, err := listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- time.Now()
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"See [1]."}}]}`+"\n\ndata: [DONE]\n\n")
	}))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	err = a.onEmptyServer(ctx, func(server *Server, admin Client) error {
		asker, err := a.load(ctx, server, admin, text)
		if err != nil {
			return err
		}
		var waits []time.Duration
		var turn struct {
			Conversation string `json:"conversation_id"`
		}
		for n, began := 0, time.Now(); time.Since(began) < a.Duration; n++ {
			question, sent := Object{"question": text.Queries[n%len(text.Queries)]}, time.Now()
			if n%askTurns > 0 {
				question["conversation_id"] = turn.Conversation
			}
			if err := asker.Do(ctx, http.MethodPost, "/v1/ask", question, &turn); err != nil {
				return err
			}
			waits = append(waits, (<-arrived).Sub(sent))
		}
		timing := summarise(waits, 1)
		a.say("%d questions; p99 %.1f ms.", len(waits), timing.P99)
		rows = []VerdictRow{{System: "from question to prompt", P50: timing.P50}}
		return nil
	}, "--model-url", "http://"+model+"/v1", "--embedder", a.Embedder)
	return rows, err
}

func (a Ask) load(ctx context.Context, server *Server, admin Client, text *corpus.Text) (Client, error) {
	asker, err := server.Enrol(ctx, admin, "asker")
	if err := errors.Join(err, openMatters(ctx, admin, askMatters)); err != nil {
		return asker, err
	}
	for m := range askMatters {
		var items []Object
		for n := m; n < len(text.Passages); n += askMatters {
			items = append(items, Object{"title": strings.Join(strings.Fields(text.Passages[n])[:5], " "), "text": text.Passages[n], "label": Object{"compartment": matterID(m)}})
		}
		if err := clearFor(ctx, admin, "asker", m); err != nil {
			return asker, err
		}
		if _, err := asker.AddItems(ctx, items); err != nil {
			return asker, err
		}
	}
	return asker, server.settle(ctx)
}
