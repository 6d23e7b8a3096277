package api

import (
	"cmp"
	"context"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/erase"
)

func (a *API) erasureRoutes() {
	type release struct {
		byID
		because
	}
	eraser := erase.New(a.Pool)
	handle(a, route{pattern: "POST /v1/erasures", id: "erase", summary: "Destroy items, or a compartment's, with all that derives from them"},
		func(ctx context.Context, c caller, _ none, r erase.Request) (erase.Receipt, error) {
			return eraser.Erase(ctx, c, r)
		})
	handle(a, route{pattern: "GET /v1/erasures/{id}", id: "get_erasure", summary: "Read an erasure's receipt"},
		func(ctx context.Context, c caller, p byID, _ none) (erase.Receipt, error) {
			return eraser.Receipt(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/erasures", id: "list_erasures", summary: "List erasures, newest first"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[erase.Summary], error) {
			return eraser.Erasures(ctx, c, p)
		})

	handle(a, route{pattern: "PUT /v1/holds/{id}", id: "put_hold", summary: "Place or replace a legal hold"},
		func(ctx context.Context, c caller, p byID, f erase.HoldFields) (erase.Hold, error) {
			return eraser.PutHold(ctx, c, p.ID, f)
		})
	handle(a, route{pattern: "DELETE /v1/holds/{id}", id: "delete_hold", summary: "Release a legal hold"},
		func(ctx context.Context, c caller, p release, body because) (none, error) {
			return none{}, eraser.DeleteHold(ctx, c, p.ID, cmp.Or(p.Reason, body.Reason))
		})
	handle(a, route{pattern: "GET /v1/holds/{id}", id: "get_hold", summary: "Read a legal hold"},
		func(ctx context.Context, c caller, p byID, _ none) (erase.Hold, error) {
			return eraser.Hold(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/holds", id: "list_holds", summary: "List legal holds"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[erase.Hold], error) {
			return eraser.Holds(ctx, c, p)
		})
}
