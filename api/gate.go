package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/gate"
)

func (a *API) gateRoutes() {
	type policyVersion struct {
		Version *int `query:"version" doc:"The current one by default."`
	}
	registry := a.Library.Registry()
	handle(a, route{pattern: "POST /v1/uses", id: "decide_use", summary: "Ask how items may be relied on"},
		func(ctx context.Context, c caller, _ none, u retrieval.Uses) (retrieval.Decisions, error) {
			return a.Library.Decide(ctx, c, u)
		})
	handle(a, route{pattern: "GET /v1/receipts/{id}", id: "get_receipt", summary: "Read a use receipt back"},
		func(ctx context.Context, c caller, p byID, _ none) (retrieval.SignedReceipt, error) {
			return a.Library.Receipt(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/receipt-keys", id: "get_receipt_keys", summary: "Get the public keys that verify use and act receipts"},
		func(_ context.Context, c caller, _, _ none) (token.Keys, error) { return c.Notary().Keys(), nil })
	handle(a, route{pattern: "POST /v1/items/{id}/confirmations", id: "confirm_claim", summary: "Confirm a claim about yourself", status: http.StatusCreated},
		func(ctx context.Context, c caller, p byID, _ none) (retrieval.Confirmation, error) {
			return a.Library.Confirm(ctx, c, p.ID)
		})

	handle(a, route{pattern: "PUT /v1/origins/{id}", id: "put_origin", summary: "Add or replace an origin"},
		func(ctx context.Context, c caller, p byID, f gate.OriginFields) (gate.Origin, error) {
			return registry.PutOrigin(ctx, c, gate.Origin{ID: p.ID, OriginFields: f})
		})
	handle(a, route{pattern: "GET /v1/origins/{id}", id: "get_origin", summary: "Read an origin"},
		func(ctx context.Context, c caller, p byID, _ none) (gate.Origin, error) {
			return registry.Origin(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/origins", id: "list_origins", summary: "List origins"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[gate.Origin], error) {
			return registry.Origins(ctx, c, p)
		})

	handle(a, route{pattern: "PUT /v1/policy", id: "put_policy", summary: "Replace the gate's policy with a new version"},
		func(ctx context.Context, c caller, _ none, p use.Policy) (gate.Version, error) {
			return registry.PutPolicy(ctx, c, p)
		})
	handle(a, route{pattern: "GET /v1/policy", id: "get_policy", summary: "Read a version of the gate's policy"},
		func(ctx context.Context, c caller, p policyVersion, _ none) (gate.Version, error) {
			return registry.Policy(ctx, c, p.Version)
		})
}
