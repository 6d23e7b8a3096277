package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/monitor"
	"github.com/ringfence/ringfence/internal/tlstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARenewalIsTakenOnlyWhenWhole(t *testing.T) {
	var log strings.Builder
	now, folder := time.Now().Truncate(time.Second), t.TempDir()
	certFile, keyFile := tlstest.Write(t, folder, now.Add(time.Hour))
	c, err := loadCertificate(certFile, keyFile, slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	clock := now
	expect := func(when string, life time.Duration) {
		t.Helper()
		clock = clock.Add(time.Minute)
		if got := c.current(clock).Leaf.NotAfter.Sub(now); got != life {
			t.Errorf("%s: the certificate lasts %v, want %v", when, got, life)
		}
	}
	oldKey, err := os.ReadFile(keyFile)
	must(t, err)
	tlstest.Write(t, folder, now.Add(2*time.Hour))
	newKey, err := os.ReadFile(keyFile)
	must(t, err)
	must(t, os.WriteFile(keyFile, oldKey, 0o600))
	expect("with the old key", time.Hour)
	expect("still with the old key", time.Hour)
	if n := strings.Count(log.String(), "level=WARN"); n != 1 {
		t.Errorf("%d warnings, want one", n)
	}
	must(t, os.WriteFile(keyFile, newKey, 0o600))
	expect("with both", 2*time.Hour)
	tlstest.Write(t, folder, now.Add(-time.Hour))
	expect("with one that has expired", 2*time.Hour)
	must(t, os.Remove(certFile))
	expect("with none", 2*time.Hour)
}

// run serves handler until stop is called. What Run returns arrives on done.
func run(t *testing.T, c Config, service Service) (s *Server, stop func(), done <-chan error) {
	c.Listen = ":0"
	s, err := Listen(c, monitor.New(io.Discard, false, slog.LevelInfo))
	must(t, err)
	t.Cleanup(s.Close)
	service.Then = func(context.Context) error { return nil }
	if service.Load == nil {
		service.Load = service.Then
	}
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- s.Run(ctx, service) }()
	return s, stop, result
}

// begin returns once the reply has started, with a function that reads the rest.
func begin(t *testing.T, url string) func() string {
	response, err := http.Get(url)
	must(t, err)
	return func() string {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
}

func TestRequestsFinishBeforeWorkersStop(t *testing.T) {
	finish := make(chan struct{})
	var ended, outlasted atomic.Bool
	s, stop, done := run(t, Config{Drain: time.Hour}, Service{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			if <-finish; r.Context().Err() == nil {
				_, _ = io.WriteString(w, "whole")
			}
			ended.Store(true)
		}),
		Workers: []func(context.Context){func(ctx context.Context) { <-ctx.Done(); outlasted.Store(ended.Load()) }},
	})
	<-s.Ready()
	rest := begin(t, s.URL)
	stop()
	<-s.Stopping()
	close(finish)
	if got, err := rest(), <-done; got != "whole" || err != nil || !outlasted.Load() {
		t.Errorf("got %q and %v; the worker outlasted the request: %v", got, err, outlasted.Load())
	}
}

func TestAServerThatNeverLoadedDoesNotDrain(t *testing.T) {
	s, stop, done := run(t, Config{Delay: time.Hour, Drain: time.Hour}, Service{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			_, _ = io.WriteString(w, context.Cause(r.Context()).Error())
		}),
		Load: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	})
	rest := begin(t, s.URL)
	stop()
	if got, err := rest(), <-done; got != errStopping.Error() || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAFailedHandshakeIsNoWarning(t *testing.T) {
	var log strings.Builder
	cert, key := tlstest.Write(t, t.TempDir(), time.Now().Add(time.Hour))
	s, err := Listen(Config{Listen: ":0", CertFile: cert, KeyFile: key, Drain: time.Hour}, monitor.New(&log, false, slog.LevelDebug))
	must(t, err)
	defer s.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must(t, s.Run(ctx, Service{Handler: http.NotFoundHandler(), Load: func(context.Context) error { return nil },
		Then: func(context.Context) error {
			defer stop()
			if _, err := http.Get(s.URL); err == nil {
				t.Error("a certificate from no known authority was trusted")
			}
			return nil
		}}))
	if got := log.String(); !strings.Contains(got, `level=DEBUG msg="http: TLS handshake error`) || strings.Contains(got, "level=WARN") {
		t.Errorf("logged\n%s", got)
	}
}

func TestMetricsNeedTheirOwnPortAndToken(t *testing.T) {
	s, stop, done := run(t, Config{MetricsListen: ":0", MetricsToken: "secret"}, Service{Handler: http.NotFoundHandler()})
	<-s.Ready()
	metrics := "http://" + s.metrics.Addr().String()
	for _, try := range []struct {
		url, token string
		shown      bool
	}{{metrics, "secret", true}, {metrics, "guess", false}, {metrics, "", false}, {s.URL, "secret", false}} {
		request, err := http.NewRequest(http.MethodGet, try.url+"/metrics", nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+try.token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if body, _ := io.ReadAll(response.Body); strings.Contains(string(body), "ringfence_ready 1") != try.shown {
			t.Errorf("%+v: %s", try, response.Status)
		}
	}
	stop()
	must(t, <-done)
}

// check reads the flags and opens nothing.
func TestMetricsOffLoopbackNeedAToken(t *testing.T) {
	for address, allowed := range map[string]bool{"": true, ":9420": true, "localhost:9420": true, "[::1]:9420": true,
		"0.0.0.0:9420": false, "[::]:9420": false, "metrics.invalid:9420": false} {
		if err := (Config{MetricsListen: address}).check(); (err == nil) != allowed {
			t.Errorf("%q: %v", address, err)
		}
		must(t, Config{MetricsListen: address, MetricsToken: "secret"}.check())
	}
}
