package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval"
)

func (a *API) conversationRoutes() {
	handle(a, route{pattern: "POST /v1/retrieve", id: "retrieve", summary: "Find passages that you may read, as sources of the next turn"},
		func(ctx context.Context, c caller, _ none, q retrieval.Query) (retrieval.Results, error) {
			return a.Library.Retrieve(ctx, c, q)
		})
	handle(a, route{pattern: "POST /v1/conversations", id: "open_conversation", summary: "Open or fork a conversation", status: http.StatusCreated},
		func(ctx context.Context, c caller, _ none, n retrieval.NewConversation) (retrieval.Conversation, error) {
			return a.Library.OpenConversation(ctx, c, n)
		})
	handle(a, route{pattern: "PATCH /v1/conversations/{id}", id: "share_conversation", summary: "Turn sharing on or off"},
		func(ctx context.Context, c caller, p byID, s retrieval.Sharing) (retrieval.Conversation, error) {
			return a.Library.Share(ctx, c, p.ID, s)
		})
	handle(a, route{pattern: "GET /v1/conversations", id: "list_conversations", summary: "List your conversations and those shared with you"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[retrieval.Conversation], error) {
			return a.Library.Conversations(ctx, c, p)
		})
	handle(a, route{pattern: "GET /v1/conversations/{id}", id: "reload_conversation", summary: "Reload a conversation under today's permissions"},
		func(ctx context.Context, c caller, p pageOf, _ none) (retrieval.Transcript, error) {
			return a.Library.Reload(ctx, c, p.ID, p.Paging)
		})
	handle(a, route{pattern: "POST /v1/conversations/{id}/turns", id: "add_turn", summary: "Store a question and its answer", status: http.StatusCreated},
		func(ctx context.Context, c caller, p byID, n retrieval.NewTurn) (retrieval.Turn, error) {
			return a.Library.AddTurn(ctx, c, p.ID, n)
		})
	handle(a, route{pattern: "GET /v1/turns/{id}", id: "get_turn", summary: "Read a turn"},
		func(ctx context.Context, c caller, p byID, _ none) (retrieval.Turn, error) {
			return a.Library.Turn(ctx, c, p.ID)
		})
	handle(a, route{pattern: "POST /v1/turns/check", id: "check_turns", summary: "Say which cached turns are still readable"},
		func(ctx context.Context, c caller, _ none, ids retrieval.TurnIDs) (retrieval.TurnIDs, error) {
			return a.Library.CheckTurns(ctx, c, ids)
		})
}
