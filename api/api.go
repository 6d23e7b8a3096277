// Package api serves Ringfence over REST. It decodes, authenticates and encodes, and decides nothing: each
// route hands the caller to one method of the packages below. The OpenAPI document is built from the same
// declarations as the router.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/quota"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
	"github.com/ringfence/ringfence/retrieval/review"
)

// Services is what the routes call.
type Services struct {
	Pool      *pgxpool.Pool
	Directory *compartments.Directory
	Library   *retrieval.Library
	Reviews   *review.Desk
	// Model is nil to answer with quotations.
	Model *answer.Model
	Log   *slog.Logger
	// OpenWebUISecret, if set, must sign the identities that Open WebUI forwards.
	OpenWebUISecret string
	// Ready is closed once the indexes are loaded. Until then, requests wait and /readyz says no.
	Ready <-chan struct{}
	// Stopping is closed once the server has been told to stop. /readyz then says no, and requests are still answered.
	Stopping <-chan struct{}
	// Limits hold for each caller, across every interface.
	Limits quota.Limits
}

// API is the REST interface.
type API struct {
	Services
	*chi.Mux
	spec  *huma.OpenAPI
	quota *quota.Quota
}

// New builds the router.
func New(s Services) *API {
	a := &API{Services: s, Mux: chi.NewRouter(), spec: newSpec(), quota: quota.New(s.Limits, maxUploadingEach)}
	a.Use(a.guard)
	a.NotFound(func(w http.ResponseWriter, r *http.Request) {
		a.fail(w, r, refusal.New(refusal.NotFound, "no_route", "no such route; /openapi.json lists them"))
	})
	a.MethodNotAllowed(a.wrongMethod)
	a.Get("/healthz", func(w http.ResponseWriter, r *http.Request) { a.reply(w, r, http.StatusOK, status{"ok"}) })
	a.Get("/readyz", a.readyz)
	document := sync.OnceValues(a.spec.MarshalJSON)
	a.Get("/openapi.json", func(w http.ResponseWriter, r *http.Request) {
		body, err := document()
		if err != nil {
			a.fail(w, r, err)
			return
		}
		send(w, http.StatusOK, "application/json", body)
	})

	a.directoryRoutes()
	a.identityRoutes()
	a.mcpRoutes()
	a.itemRoutes()
	a.conversationRoutes()
	a.askRoutes()
	a.chatRoutes()
	a.gateRoutes()
	a.grantRoutes()
	a.wallListRoutes()
	a.reviewRoutes()
	a.adminRoutes()
	a.erasureRoutes()
	a.fileRoutes()
	return a
}

type status struct {
	Status string `json:"status"`
}

func (a *API) readyz(w http.ResponseWriter, r *http.Request) {
	select {
	case <-a.Stopping:
		a.fail(w, r, refusal.New(refusal.Unavailable, "stopping", "the server is finishing its requests, and will then stop"))
		return
	default:
	}
	select {
	case <-a.Ready:
	default:
		a.fail(w, r, refusal.New(refusal.Unavailable, "starting", "the model and indexes are still loading"))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if a.Pool.Ping(ctx) != nil {
		a.fail(w, r, errDatabase)
		return
	}
	a.reply(w, r, http.StatusOK, status{"ready"})
}

// guard keeps replies out of caches, and turns a panic into a 500.
func (a *API) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		defer a.recover(w, r)
		// chi matches on RawPath only where net/url set it, so set it always and unescape each parameter once.
		r.URL.RawPath = r.URL.EscapedPath()
		next.ServeHTTP(w, r)
	})
}

func (a *API) wrongMethod(w http.ResponseWriter, r *http.Request) {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if a.Match(chi.NewRouteContext(), method, r.URL.RawPath) {
			w.Header().Add("Allow", method)
		}
	}
	a.sendProblem(w, r, newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "this route does not take that method"))
}
