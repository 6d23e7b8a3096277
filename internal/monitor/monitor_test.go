package monitor

import (
	"context"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
)

func routes(m *Monitor) http.Handler {
	router := chi.NewRouter()
	router.Get("/matters/{id}", func(http.ResponseWriter, *http.Request) {})
	router.Post("/matters/{id}", func(w http.ResponseWriter, r *http.Request) {
		m.Log.With("part", "index").ErrorContext(r.Context(), "failed")
		w.WriteHeader(http.StatusBadGateway)
	})
	return router
}

func TestNothingThatACallerWroteIsKept(t *testing.T) {
	var log strings.Builder
	m := New(&log, false, slog.LevelDebug)
	m.Gauge("lag", "Behind.", func() float64 { return 7 })
	handler := m.Watch(routes(m))
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	for _, r := range []*http.Request{
		httptest.NewRequest(http.MethodGet, "/matters/ashdown?q=ashdown", nil),
		httptest.NewRequest(http.MethodGet, "/ashdown", nil),
		httptest.NewRequest("ASHDOWN", "/matters/ashdown", nil),
		httptest.NewRequest(http.MethodPost, "/matters/ashdown", nil),
		httptest.NewRequestWithContext(gone, http.MethodPost, "/matters/ashdown", nil),
	} {
		r.Header.Set(idHeader, "0123456789-ashdown-0123456789")
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
	scrape := httptest.NewRecorder()
	m.Metrics().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	seen := log.String() + scrape.Body.String()
	if strings.Contains(strings.ToLower(seen), "ashdown") {
		t.Errorf("a name in\n%s", seen)
	}
	for _, want := range []string{`level=DEBUG msg=request method=GET route=/matters/{id} status=200`, `level=WARN msg=request method=POST`,
		`{method="GET",route="/matters/{id}",status="200"} 1`, `{method="other",route="other",status="404"} 1`, `status="502"} 1`, `status="499"} 1`,
		"ringfence_requests_in_flight 0", `ringfence_log_lines_total{level="ERROR"} 2`, "ringfence_lag 7"} {
		if !strings.Contains(seen, want) {
			t.Errorf("no %s in\n%s", want, seen)
		}
	}
}

func TestEachLineOfARequestHasItsID(t *testing.T) {
	for offered, kept := range map[string]bool{"": false, "abc": false, strings.Repeat("a", 65): false, "3f0e9c1a-7b52-4d1e-9a60-5c2f8e7d4b13": true} {
		var log strings.Builder
		m := New(&log, true, slog.LevelInfo)
		r, w := httptest.NewRequest(http.MethodPost, "/matters/a", nil), httptest.NewRecorder()
		r.Header.Set(idHeader, offered)
		m.Watch(routes(m)).ServeHTTP(w, r)
		id := w.Header().Get(idHeader)
		if id == "" || (id == offered) != kept || strings.Count(log.String(), "\n") != 2 {
			t.Errorf("offered %q, got %q and\n%s", offered, id, &log)
		}
		for line := range strings.Lines(log.String()) {
			var fields map[string]any
			if err := json.Unmarshal([]byte(line), &fields); err != nil || fields["request_id"] != id {
				t.Errorf("want request %s in %s; %v", id, line, err)
			}
		}
	}
}

func BenchmarkWatch(b *testing.B) {
	m := New(io.Discard, false, slog.LevelInfo)
	for name, handler := range map[string]http.Handler{"without": routes(m), "with": m.Watch(routes(m))} {
		b.Run(name, func(b *testing.B) {
			r, w := httptest.NewRequest(http.MethodGet, "/matters/a", nil), httptest.NewRecorder()
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(w, r)
			}
		})
	}
}
