// Package monitor is what an operator sees of a running server: its log and its metrics. Of a request it keeps the
// route's pattern, the status, the time taken and an id. It never looks at a path, query, body or caller.
package monitor

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const prefix = "ringfence_"

// Monitor holds one server's log and metrics.
type Monitor struct {
	// Log adds a request's id to each line that is written with its context.
	Log *slog.Logger

	registry *prometheus.Registry
	replies  *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	underWay prometheus.Gauge
}

// New returns a monitor that logs to out, as text or as JSON.
func New(out io.Writer, json bool, level slog.Level) *Monitor {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	log := logHandler{Handler: slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}),
		lines: add.NewCounterVec(prometheus.CounterOpts{Name: prefix + "log_lines_total", Help: "Lines logged."}, []string{"level"})}
	if json {
		log.Handler = slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})
	}
	for _, level := range []slog.Level{slog.LevelWarn, slog.LevelError} {
		log.lines.WithLabelValues(level.String()) // from zero, so that the first one shows as an increase
	}
	return &Monitor{Log: slog.New(log), registry: registry,
		replies: add.NewCounterVec(prometheus.CounterOpts{Name: prefix + "requests_total", Help: "Requests that have ended."}, []string{"method", "route", "status"}),
		seconds: add.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + "request_duration_seconds", Help: "Time to the end of the reply.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60}}, []string{"method", "route"}),
		underWay: add.NewGauge(prometheus.GaugeOpts{Name: prefix + "requests_in_flight", Help: "Requests under way."}),
	}
}

// Gauge adds the metric ringfence_NAME. read is called at each scrape, from any goroutine. It takes no labels, so
// it cannot name a tenant, a person or a matter.
func (m *Monitor) Gauge(name, help string, read func() float64) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, read)
}

// WatchPool adds the metrics of the connections to Postgres.
func (m *Monitor) WatchPool(pool *pgxpool.Pool) {
	m.Gauge("database_connections_in_use", "Connections to Postgres that are in use.", func() float64 { return float64(pool.Stat().AcquiredConns()) })
	m.Gauge("database_connections_max", "The most connections to Postgres that will be opened.", func() float64 { return float64(pool.Stat().MaxConns()) })
	promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{Name: prefix + "database_wait_seconds_total", Help: "Time spent waiting for a connection."},
		func() float64 { return pool.Stat().EmptyAcquireWaitTime().Seconds() })
}

// Metrics answers a scrape. Counts show activity behind walls, so it must be out of ordinary callers' reach.
func (m *Monitor) Metrics() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

type logHandler struct {
	slog.Handler
	lines *prometheus.CounterVec
}

func (h logHandler) Handle(ctx context.Context, line slog.Record) error {
	if e, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		line = line.Clone()
		line.AddAttrs(slog.String("request_id", e.id))
	}
	h.lines.WithLabelValues(line.Level.String()).Inc()
	return h.Handler.Handle(ctx, line)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.lines}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.lines}
}
