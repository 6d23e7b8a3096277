package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/refusal"
)

// lastWords is how long a request that is cut short has to tell its client so.
const lastWords = 2 * time.Second

var errStopping = refusal.New(refusal.Unavailable, "stopping", "the server is stopping; try again shortly")

// Service is what a server runs.
type Service struct {
	Handler http.Handler
	// Load runs first, while requests are already being taken. Its error stops the server.
	Load func(context.Context) error
	// Workers start after Load. Requests may depend on them, so they are stopped only when the last has ended.
	Workers []func(context.Context)
	// Then is called once the server is ready. Its error stops the server.
	Then func(context.Context) error
}

// Run serves until ctx ends, which is no error, or something fails.
func (s *Server) Run(ctx context.Context, service Service) error {
	var workers, connections sync.WaitGroup
	defer workers.Wait()
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	requests, cutShort := context.WithCancelCause(working)
	defer cutShort(nil)

	if s.metrics != nil {
		metrics := s.newHTTP(s.metricsHandler())
		metrics.WriteTimeout = time.Minute
		workers.Go(func() { _ = metrics.Serve(s.metrics) })
		defer metrics.Close()
	}
	main := s.newHTTP(s.monitor.Watch(strict(service.Handler)))
	main.BaseContext = func(net.Listener) context.Context { return requests }
	main.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			connections.Add(1)
		case http.StateClosed, http.StateHijacked:
			connections.Done()
		}
	}

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return main.Serve(s.main) })
	group.Go(func() error {
		if err := service.Load(running); err != nil {
			return err
		}
		for _, work := range service.Workers {
			workers.Go(func() { work(working) })
		}
		close(s.ready)
		s.monitor.Log.Info("ready", "url", s.URL)
		return service.Then(running)
	})
	<-running.Done()
	s.stop(main, cutShort)
	err := group.Wait()
	connections.Wait() // an answer that was cut short is still being stored
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *Server) stop(main *http.Server, cutShort context.CancelCauseFunc) {
	finishes := func(within time.Duration) bool {
		ctx, cancel := context.WithTimeout(context.Background(), within)
		defer cancel()
		return main.Shutdown(ctx) == nil
	}
	close(s.stopping)
	if closed(s.ready) { // otherwise requests are waiting for what will never be loaded
		s.monitor.Log.Info("stopping")
		main.SetKeepAlivesEnabled(false)
		time.Sleep(s.config.Delay)
		if finishes(s.config.Drain) {
			return
		}
		s.monitor.Log.Warn("cutting short the requests that have not finished")
	}
	if cutShort(errStopping); !finishes(lastWords) {
		_ = main.Close()
	}
}
