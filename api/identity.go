package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

func (a *API) identityRoutes() {
	handle(a, route{pattern: "POST /v1/tokens", id: "broker_token", summary: "As a broker, get a short-lived token for a person", status: http.StatusCreated},
		func(ctx context.Context, c caller, _ none, r compartments.TokenRequest) (compartments.BrokeredToken, error) {
			return c.BrokerToken(ctx, r)
		})
	handle(a, route{pattern: "POST /v1/credentials", id: "issue_credential", summary: "Give yourself a service credential", status: http.StatusCreated},
		func(ctx context.Context, c caller, _ none, n compartments.NewCredential) (compartments.IssuedCredential, error) {
			return c.IssueCredential(ctx, n)
		})
	handle(a, route{pattern: "GET /v1/credentials", id: "list_credentials", summary: "List service credentials and sessions, newest first"},
		func(ctx context.Context, c caller, f compartments.CredentialFilter, _ none) (database.Page[compartments.Credential], error) {
			return c.Credentials(ctx, f)
		})
	handle(a, route{pattern: "DELETE /v1/credentials/{id}", id: "revoke_credential", summary: "Revoke a service credential or end a session"},
		func(ctx context.Context, c caller, p byID, _ none) (none, error) {
			return none{}, c.RevokeCredential(ctx, p.ID)
		})
}
