package bench

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

const retrievePath = "/v1/retrieve"

// ourRun is Ringfence, loaded and serving from one of its indexes.
type ourRun struct {
	*Search
	side   string
	server *Server
	source *vectorSource
	people map[string]Client
	bodies map[string][][]byte // for each mode and query
	stored int                 // passages so far
}

// openRingfence loads Ringfence's database, and serves it on each index that is wanted.
func (s *Search) openRingfence(ctx context.Context) (contenders []contender, builtIn *ourRun, err error) {
	if !s.wants(ours, onQdrant) {
		return nil, nil, nil
	}
	scratch, err := s.Scratch(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.atEnd(func() error { return os.RemoveAll(scratch) })
	source := &vectorSource{firm: s.firm}
	addr, stop, err := listen(source)
	if err != nil {
		return nil, nil, err
	}
	s.atEnd(stop)
	// The model's name keeps the stored vectors valid when the port changes.
	flags := []string{"--embedder", "http://" + addr + "/v1", "--embedder-model", "bench"}
	kept := filepath.Join(s.firm.Cache(), ours)
	err = s.keepLoaded(ctx, kept, s.Reload, s.postgres(), flags, func(server *Server) error {
		return errors.Join(os.RemoveAll(s.keptOnQdrant()), s.loadFirm(ctx, server, source))
	})
	if err != nil {
		return nil, nil, err
	}
	enter := func(side string, server *Server) (*ourRun, error) {
		s.atEnd(server.Stop)
		r := &ourRun{Search: s, side: side, server: server, source: source, stored: s.Passages}
		contenders = append(contenders, r.entrants)
		return r, r.prepareRequests(ctx)
	}
	if s.wants(ours) && !s.LoadOnly {
		server, err := s.serveCopy(ctx, kept, filepath.Join(scratch, ours), s.postgres(), flags)
		if err != nil {
			return nil, nil, err
		}
		if builtIn, err = enter(ours, server); err != nil {
			return nil, nil, err
		}
	}
	if s.wants(onQdrant) {
		server, err := s.serveOnQdrant(ctx, kept, flags)
		if err != nil {
			return nil, nil, err
		}
		if _, err := enter(onQdrant, server); err != nil {
			return nil, nil, err
		}
	}
	return contenders, builtIn, nil
}

func (r *ourRun) prepareRequests(ctx context.Context) (err error) {
	r.people, r.bodies = map[string]Client{}, map[string][][]byte{}
	ids := []string{loader}
	for _, reader := range r.firm.Readers {
		for _, p := range reader.People {
			ids = append(ids, p.ID)
		}
	}
	for _, id := range ids {
		if r.people[id], err = r.server.As(ctx, id); err != nil {
			return err
		}
	}
	for _, mode := range []string{vector, keyword, hybrid} {
		for q := range r.firm.Queries() {
			words, near := r.firm.Query(q)
			body := Object{"query": words, "mode": mode, "limit": corpus.TopK}
			if mode != keyword {
				body["vector"] = near
			}
			r.bodies[mode] = append(r.bodies[mode], Encode(body))
		}
	}
	return nil
}

func (r *ourRun) entrants(ctx context.Context, reader corpus.Reader) (map[string][]entrant, error) {
	recalls := map[string]float64{}
	for ranking, truth := range r.truths {
		found, err := r.results(ctx, reader, ranking)
		if err != nil {
			return nil, err
		}
		recalls[ranking] = corpus.Recall(truth[reader.Name], found)
	}
	recalls[hybrid] = min(recalls[vector], recalls[keyword])
	entrants := map[string][]entrant{}
	for _, mode := range r.Modes {
		entrants[mode] = []entrant{{side: r.side, system: r.side, recall: recalls[mode], connect: OverHTTP(r.server.Addr, func(w *Wire, n int) error {
			person, query := r.firm.Ask(n)
			return w.Send(r.people[reader.People[person].ID], http.MethodPost, retrievePath, r.bodies[mode][query], nil)
		})}}
	}
	return entrants, nil
}

// addCosts completes this side's rows. It comes last, because it changes the corpus.
func (r *ourRun) addCosts(ctx context.Context, rows []SearchRow) error {
	memory, err := r.server.Memory(ctx)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if row.Side != r.side {
			continue
		}
		rows[i].Costs = &Costs{RestartSeconds: r.server.Startup.Seconds(), BytesPerPassage: memory / r.Passages}
		if row.Mode == r.Modes[0] && row.Clients == slices.Max(r.Clients) {
			if err := r.duringIngest(ctx, row.load, rows[i].Costs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *ourRun) results(ctx context.Context, reader corpus.Reader, mode string) ([][]int, error) {
	w, err := Dial(r.server.Addr)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return r.answers(ctx, reader, unhurried, func(person, query int) (texts []string, err error) {
		var reply Results
		err = w.Send(r.people[reader.People[person].ID], http.MethodPost, retrievePath, r.bodies[mode][query], &reply)
		for _, result := range reply.Results {
			texts = append(texts, result.Text)
		}
		return texts, err
	})
}

// duringIngest repeats a load while one loader stores new passages in the
// readers' matters, batch after batch, as fast as the server takes them.
func (r *ourRun) duringIngest(ctx context.Context, load Load, costs *Costs) error {
	var searched atomic.Bool
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		before, began := r.stored, time.Now()
		for ; !searched.Load(); r.stored += batchSize {
			if err := r.source.store(ctx, r.people[loader], r.stored, r.stored+batchSize); err != nil {
				return err
			}
		}
		costs.IngestRate = float64(r.stored-before) / time.Since(began).Seconds()
		return nil
	})
	both.Go(func() error {
		defer searched.Store(true)
		timing, err := load.Run(ctx)
		costs.IngestQPS = timing.QPS
		return err
	})
	return both.Wait()
}
