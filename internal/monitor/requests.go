package monitor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
)

const (
	idHeader = "X-Request-Id"
	// statusGone is nginx's mark for a request whose client hung up. It is never sent.
	statusGone = 499
)

// exchange is one request and its reply. As the request's context it lends chi its routing state, and so learns
// which pattern matched in whichever router took the request.
type exchange struct {
	context.Context
	http.ResponseWriter
	id     string
	status int
	route  chi.Context
}

type exchangeKey struct{}

func (e *exchange) Value(key any) any {
	switch key {
	case exchangeKey{}:
		return e
	case chi.RouteCtxKey:
		return &e.route
	}
	return e.Context.Value(key)
}

func (e *exchange) WriteHeader(status int) {
	e.status = cmp.Or(e.status, status)
	e.ResponseWriter.WriteHeader(status)
}

// Unwrap lets handlers flush and set deadlines.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// Watch gives each request an id, and counts and logs it.
func (m *Monitor) Watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{Context: r.Context(), ResponseWriter: w, id: requestID(r.Header.Get(idHeader))}
		w.Header().Set(idHeader, e.id)
		m.underWay.Inc()
		defer m.record(e, r.Method, time.Now())
		next.ServeHTTP(e, r.WithContext(e))
	})
}

// requestID keeps a proxy's id only if it is hexadecimal, as a UUID is, so that a header cannot put a name in the
// log. Its own are random, since a counter would show how busy others are.
func requestID(offered string) string {
	if len(offered) >= 16 && len(offered) <= 64 && strings.Trim(offered, "0123456789abcdefABCDEF-") == "" {
		return offered
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

func (m *Monitor) record(e *exchange, method string, began time.Time) {
	took, route, status := time.Since(began), e.route.RoutePattern(), cmp.Or(e.status, http.StatusOK)
	if route == "" {
		method, route = "other", "other" // a method is the caller's own word until a route has matched it
	}
	if status >= http.StatusInternalServerError && context.Cause(e) == context.Canceled { //nolint:errorlint // any other cause is the server's
		status = statusGone
	}
	m.underWay.Dec()
	m.replies.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(method, route).Observe(took.Seconds())
	level := slog.LevelDebug
	if status >= http.StatusInternalServerError && route != "/readyz" {
		level = slog.LevelWarn
	}
	m.Log.LogAttrs(e, level, "request", slog.String("method", method), slog.String("route", route), slog.Int("status", status),
		slog.Float64("ms", float64(took.Microseconds())/1000))
}
