package bench

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

const retrievePath = "/v1/retrieve"

// ourRun is Ringfence, loaded and serving.
type ourRun struct {
	*Search
	server *Server
	source *vectorSource
	people map[string]Client
	bodies map[string][][]byte // for each mode and query
	stored int                 // passages so far
}

func (s *Search) timeRingfence(ctx context.Context, scratch string) (rows []SearchRow, err error) {
	r := ourRun{Search: s, source: &vectorSource{firm: s.firm}, stored: s.Passages}
	addr, stop, err := listen(r.source)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	// The model's name keeps the stored vectors valid when the port changes.
	flags := []string{"--embedder", "http://" + addr + "/v1", "--embedder-model", "bench"}
	kept, postgres := filepath.Join(s.firm.Cache(), ours), postgresFor(s.PeerBin, s.Passages*passageBytes)
	err = s.keepLoaded(ctx, kept, s.Reload, postgres, flags, func(server *Server) error { return s.loadFirm(ctx, server, r.source) })
	if err != nil {
		return nil, err
	}
	truths, err := s.truths(ctx)
	if err != nil || s.LoadOnly {
		return nil, err
	}
	if r.server, err = s.serveCopy(ctx, kept, filepath.Join(scratch, ours), postgres, flags); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.server.Stop()) }()
	if err := r.prepareRequests(ctx); err != nil {
		return nil, err
	}
	return r.measure(ctx, truths)
}

// truths returns the exact answers of each ranking that is needed.
func (s *Search) truths(ctx context.Context) (truths map[string]corpus.Truth, err error) {
	s.say("Finding the exact answers.")
	truths = map[string]corpus.Truth{}
	for ranking, find := range map[string]func(context.Context) (corpus.Truth, error){vector: s.firm.VectorTruth, keyword: s.firm.KeywordTruth} {
		if s.needs(ranking) {
			if truths[ranking], err = find(ctx); err != nil {
				return nil, err
			}
		}
	}
	return truths, nil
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

func (r *ourRun) measure(ctx context.Context, truths map[string]corpus.Truth) ([]SearchRow, error) {
	var rows []SearchRow
	var loads []Load
	for _, reader := range r.firm.Readers {
		recalls := map[string]float64{}
		for ranking, truth := range truths {
			found, err := r.results(ctx, reader, ranking)
			if err != nil {
				return nil, err
			}
			recalls[ranking] = corpus.Recall(truth[reader.Name], found)
		}
		recalls[hybrid] = min(recalls[vector], recalls[keyword])
		for _, mode := range r.Modes {
			for _, clients := range r.Clients {
				load := Load{Clients: clients, Duration: r.Duration, Connect: OverHTTP(r.server.Addr, func(w *Wire, n int) error {
					person, query := r.firm.Ask(n)
					return w.Send(r.people[reader.People[person].ID], http.MethodPost, retrievePath, r.bodies[mode][query], nil)
				})}
				timing, err := load.Run(ctx)
				if err != nil {
					return nil, err
				}
				rows, loads = append(rows, r.row(reader, ours, mode, recalls[mode], timing)), append(loads, load)
			}
		}
	}
	memory, err := r.server.Memory(ctx)
	if err != nil {
		return nil, err
	}
	// Ingest comes last, because it changes the corpus.
	for i := range rows {
		rows[i].Costs = &Costs{RestartSeconds: r.server.Startup.Seconds(), BytesPerPassage: memory / r.Passages}
		if rows[i].Mode == r.Modes[0] && rows[i].Clients == slices.Max(r.Clients) {
			if err := r.duringIngest(ctx, loads[i], rows[i].Costs); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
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
