package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Problem is an error as RFC 9457 has it. It holds neither the path nor the request's id, so two refusals can be compared whole.
type Problem struct {
	Type   string     `json:"type"`
	Title  string     `json:"title"`
	Status int        `json:"status"`
	Code   string     `json:"code" doc:"Stable, for programs."`
	Detail string     `json:"detail"`
	Field  string     `json:"field,omitzero" doc:"The part of the request that is at fault."`
	Error  *ChatError `json:"error,omitzero" doc:"The same again, on the chat route, where OpenAI's clients look for it."`
}

// ChatError is a problem in OpenAI's form.
type ChatError struct {
	Message string `json:"message"`
	Code    string `json:"code"`
}

var statusOf = map[refusal.Kind]int{
	refusal.Malformed:       http.StatusBadRequest,
	refusal.Invalid:         http.StatusUnprocessableEntity,
	refusal.TooLarge:        http.StatusRequestEntityTooLarge,
	refusal.Unsupported:     http.StatusUnsupportedMediaType,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.Conflict:        http.StatusConflict,
	refusal.Unavailable:     http.StatusServiceUnavailable,
	refusal.RateLimited:     http.StatusTooManyRequests,
	refusal.Upstream:        http.StatusBadGateway,
	refusal.UpstreamTimeout: http.StatusGatewayTimeout,
}

var errDatabase = refusal.New(refusal.Unavailable, "database_unavailable", "the database cannot be reached or is out of space; try again shortly")

func newProblem(status int, code, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func problemOf(r *refusal.Error) *Problem {
	p := newProblem(statusOf[r.Kind], r.Code, r.Error())
	p.Field = r.Field
	return p
}

// problemFor is the one place where errors become replies. Only a refusal's words are sent.
func (a *API) problemFor(r *http.Request, err error) *Problem {
	p := newProblem(http.StatusInternalServerError, "internal", "the server failed; nothing was disclosed")
	// A server that cuts a request short gives its reason as the context's cause.
	if refused := cmp.Or(refusal.As(context.Cause(r.Context())), refusal.As(err)); refused != nil {
		p = problemOf(refused)
	} else if a.logFault(r, err); database.Unavailable(err) {
		p = problemOf(errDatabase)
	}
	if r.URL.Path == chatPath {
		p.Error = &ChatError{p.Detail, p.Code}
	}
	return p
}

func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	a.sendProblem(w, r, a.problemFor(r, err))
}

func (a *API) sendProblem(w http.ResponseWriter, r *http.Request, p *Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	p.SetRetryAfter(w.Header())
	a.sendJSON(w, r, p.Status, "application/problem+json", p)
}

// SetRetryAfter says when to try again, if that could help. A caller's allowance is whole again after a second.
func (p *Problem) SetRetryAfter(h http.Header) {
	if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
		h.Set("Retry-After", "1")
	}
}

// logFault names the route's pattern, since a path or query can hold a matter's name.
func (a *API) logFault(r *http.Request, err error) {
	if r.Context().Err() == nil {
		a.Log.ErrorContext(r.Context(), "request failed", "method", r.Method, "route", chi.RouteContext(r.Context()).RoutePattern(), "error", database.Redact(err))
	}
}

func (a *API) recover(w http.ResponseWriter, r *http.Request) {
	if cause := recover(); cause != nil {
		a.fail(w, r, PanicError(cause))
	}
}

// PanicError makes a fault of what a handler recovered. A panic that is meant to break the connection goes on.
func PanicError(cause any) error {
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	return fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
}
