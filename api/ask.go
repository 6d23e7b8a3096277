package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

// Ask is a question, and how its answer is to be sent.
type Ask struct {
	answer.Question
	Stream bool `json:"stream,omitzero" doc:"Reply with server-sent events: label, then any number of delta, then turn, then error if it was cut short."`
}

func (a *API) askRoutes() {
	handle(a, route{pattern: "POST /v1/ask", id: "ask", summary: "Retrieve, gate, answer and store the turn", status: http.StatusCreated, reply: reflect.TypeFor[retrieval.Turn]()},
		func(ctx context.Context, c caller, _ none, ask Ask) (any, error) {
			if !ask.Stream {
				return a.Answerer().Ask(ctx, c, ask.Question, nil)
			}
			return events(func(send func(name string, data any) error) error {
				turn, err := a.Answerer().Ask(ctx, c, ask.Question, &answer.Listener{
					Begin: func(o retrieval.Outlook) error { return send("label", o) },
					Text:  func(text string) error { return send("delta", map[string]string{"text": text}) },
				})
				if turn.Status != "" {
					_ = send("turn", turn) // a client that has gone can reload it
				}
				return err
			}), nil
		})
}

// Answerer answers from the library with the model, if there is one.
func (s Services) Answerer() answer.Answerer {
	return answer.Answerer{Library: s.Library, Model: s.Model}
}
