package api

import (
	"context"
	"reflect"

	"github.com/ringfence/ringfence/api/chat"
)

const chatPath = "/v1/chat/completions"

func (a *API) chatRoutes() {
	handle(a, route{pattern: "GET /v1/models", id: "list_models", summary: "List models, as OpenAI's API does"},
		func(context.Context, caller, none, none) (chat.Models, error) { return chat.List(), nil })
	handle(a, route{pattern: "POST " + chatPath, id: "chat", summary: "Ask, as with OpenAI's chat API", reply: reflect.TypeFor[chat.Completion]()},
		func(ctx context.Context, asker caller, _ chat.Forwarded, body []byte) (any, error) {
			request, err := chat.Parse(body)
			if err != nil {
				return nil, err
			}
			if !request.Stream {
				return chat.Complete(ctx, a.Answerer(), asker, request, nil)
			}
			return events(func(send func(string, any) error) error {
				_, err := chat.Complete(ctx, a.Answerer(), asker, request, func(data any) error { return send("", data) })
				return err
			}), nil
		})
}
