package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/database"
)

func (a *API) grantRoutes() {
	type grantAsOf struct {
		byID
		grants.When
	}
	ledger := grants.New(a.Pool)
	handle(a, route{pattern: "POST /v1/grants", id: "issue_grant", summary: "Issue or amend a grant", status: http.StatusCreated},
		func(ctx context.Context, c caller, _ none, n grants.NewGrant) (grants.Grant, error) {
			return ledger.Issue(ctx, c, n)
		})
	handle(a, route{pattern: "DELETE /v1/grants/{id}", id: "revoke_grant", summary: "Revoke a grant"},
		func(ctx context.Context, c caller, p byID, _ none) (none, error) {
			return none{}, ledger.Revoke(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/grants/{id}", id: "get_grant", summary: "Read a grant"},
		func(ctx context.Context, c caller, p grantAsOf, _ none) (grants.Grant, error) {
			return ledger.Grant(ctx, c, p.ID, p.When)
		})
	handle(a, route{pattern: "GET /v1/grants", id: "list_grants", summary: "List the ledger, newest first"},
		func(ctx context.Context, c caller, f grants.Filter, _ none) (database.Page[grants.Grant], error) {
			return ledger.Grants(ctx, c, f)
		})

	handle(a, route{pattern: "POST /v1/acts", id: "act", summary: "Ask the ledger whether you may do something now"},
		func(ctx context.Context, c caller, _ none, r grants.Request) (grants.Act, error) {
			return a.Library.Act(ctx, c, r)
		})
	handle(a, route{pattern: "GET /v1/acts/{id}", id: "get_act", summary: "Follow an act from its sources to its effect"},
		func(ctx context.Context, c caller, p byID, _ none) (grants.Act, error) {
			return ledger.Act(ctx, c, p.ID)
		})
	handle(a, route{pattern: "GET /v1/acts", id: "list_acts", summary: "List acts, newest first"},
		func(ctx context.Context, c caller, f grants.ActFilter, _ none) (database.Page[grants.Act], error) {
			return ledger.Acts(ctx, c, f)
		})
	handle(a, route{pattern: "POST /v1/acts/{id}/confirmation", id: "confirm_act", summary: "Confirm one act, once"},
		func(ctx context.Context, c caller, p byID, _ none) (grants.Act, error) {
			return ledger.Confirm(ctx, c, p.ID)
		})
	handle(a, route{pattern: "POST /v1/acts/{id}/outcome", id: "record_outcome", summary: "Record what came of an allowed act"},
		func(ctx context.Context, c caller, p byID, o grants.Outcome) (grants.Act, error) {
			return ledger.RecordOutcome(ctx, c, p.ID, o)
		})
	handle(a, route{pattern: "POST /v1/acts/{id}/readback", id: "record_readback", summary: "Record an act's fields as the other system reports them"},
		func(ctx context.Context, c caller, p byID, r grants.Readback) (grants.Act, error) {
			return ledger.RecordReadback(ctx, c, p.ID, r)
		})
}
