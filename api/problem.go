package api

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Problem is an error as RFC 9457 has it. It never repeats the path, so two refusals can be compared whole.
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
	if refused := refusal.As(err); refused != nil {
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
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	a.sendJSON(w, r, p.Status, "application/problem+json", p)
}

// logFault names the route's pattern, since a path or query can hold a matter's name.
func (a *API) logFault(r *http.Request, err error) {
	if r.Context().Err() == nil {
		a.Log.Error("request failed", "method", r.Method, "route", chi.RouteContext(r.Context()).RoutePattern(), "error", database.Redact(err))
	}
}

func (a *API) recover(w http.ResponseWriter, r *http.Request) {
	cause := recover()
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	if cause != nil {
		a.fail(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}
