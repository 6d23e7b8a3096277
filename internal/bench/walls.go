package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	fewTurns    = 1000
	searchPause = 20 * time.Millisecond
)

// Walls times a screen and a revocation in a small store and in a large one,
// and then relabels and erases a source of many of the large one's turns.
type Walls struct {
	Setup
	Turns, Descendants int
	// Repeats is how many screens, and revocations, are timed in each store.
	Repeats int
}

// WallsRow is the time that one kind of change took.
type WallsRow struct {
	Operation string `json:"operation"`
	Turns     int    `json:"turns"`
	// Milliseconds is the median, where the change was repeated.
	Milliseconds float64 `json:"ms"`
	// Cost is Milliseconds over the small store's.
	Cost float64 `json:"cost,omitempty"`
	// Searches were answered during the change. The slowest may be the first one after it.
	Searches      int     `json:"searches,omitempty"`
	SlowestSearch float64 `json:"slowest_search_ms,omitempty"`
}

// Cells returns the row's columns.
func (r WallsRow) Cells() []Cell {
	return []Cell{{"operation", r.Operation}, {"turns", fmt.Sprint(r.Turns)}, {"ms", figure("%.2f", r.Milliseconds)}, {"cost", figure("%.2fx", r.Cost)},
		{"searches", figure("%.0f", float64(r.Searches))}, {"slowest search ms", figure("%.0f", r.SlowestSearch)}}
}

// Run makes both stores afresh, since it erases part of one.
func (w Walls) Run(ctx context.Context) (rows []WallsRow, err error) {
	if w.Descendants < threadTurns || w.Turns < max(fewTurns, w.Descendants) || w.Turns%threadTurns != 0 || w.Descendants%threadTurns != 0 {
		return nil, fmt.Errorf("--turns and --descendants must be multiples of %d, and --turns at least %d and at least --descendants", threadTurns, fewTurns)
	}
	scratch, err := w.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	stores := [2]*store{{turns: fewTurns, descendants: threadTurns}, {turns: w.Turns, descendants: w.Descendants}}
	for i, s := range stores {
		server, failed := w.Serve(ctx, filepath.Join(scratch, fmt.Sprint("store-", i)), postgresFor("", s.turns<<10), "--embedder", "none")
		if failed != nil {
			return nil, failed
		}
		defer func() { err = errors.Join(err, server.Stop()) }()
		w.say("Storing %d turns", s.turns)
		if err := s.fill(ctx, server); err != nil {
			return nil, err
		}
	}
	for _, change := range []shutting{{"screen", "screens", http.MethodPut, http.MethodDelete}, {"revoke a clearance", "clearances", http.MethodDelete, http.MethodPut}} {
		w.say("Timing: %s", change.name)
		pair, err := change.time(ctx, stores, max(1, w.Repeats))
		if err != nil {
			return nil, err
		}
		rows = append(rows, pair...)
	}
	reaching, err := w.relabelAndErase(ctx, stores[1])
	w.say("Stopping")
	return append(rows, reaching...), err
}

// shutting is a way to shut someone out of their matter, and to let them back.
type shutting struct{ name, ties, shut, reopen string }

// time alternates between the stores, so that both meet the same conditions.
// It includes the person's next read, so that no cost can hide behind the reply.
func (s shutting) time(ctx context.Context, stores [2]*store, repeats int) ([]WallsRow, error) {
	var latencies [2][]time.Duration
	for n := range repeats {
		i := n % askers
		path := "/v1/compartments/" + matterID(i) + "/" + s.ties + "/" + asker(i)
		for side, in := range stores {
			began := time.Now()
			if err := in.admin.Do(ctx, s.shut, path, nil, nil); err != nil {
				return nil, err
			}
			turn, err := in.turn(ctx, i, in.patterns[i])
			latencies[side] = append(latencies[side], time.Since(began))
			if err == nil && turn.Status != "withheld" {
				err = errors.New("a turn stayed readable after its asker was shut out")
			}
			if err := errors.Join(err, in.admin.Do(ctx, s.reopen, path, nil, nil)); err != nil {
				return nil, err
			}
		}
	}
	few, many := summarise(latencies[0], 1).P50, summarise(latencies[1], 1).P50
	return []WallsRow{{Operation: s.name, Turns: stores[0].turns, Milliseconds: few},
		{Operation: s.name, Turns: stores[1].turns, Milliseconds: many, Cost: many / few}}, nil
}

type turnState struct {
	Status string
	Label  struct{ Classification string }
}

func (s *store) turn(ctx context.Context, person int, id string) (turn turnState, err error) {
	err = s.people[person].Do(ctx, http.MethodGet, "/v1/turns/"+id, nil, &turn)
	return turn, err
}

func (w *Walls) relabelAndErase(ctx context.Context, s *store) (rows []WallsRow, err error) {
	var receipt struct{ Counts struct{ Turns int } }
	for _, step := range []struct {
		name, method, path string
		body, reply        any
		want               turnState
	}{
		{"relabel", http.MethodPut, "/v1/items/" + s.source + "/label", Object{"classification": "privileged", "owners": []string{"everyone"}}, nil,
			turnState{"stored", struct{ Classification string }{"privileged"}}},
		{"erase", http.MethodPost, "/v1/erasures", Object{"items": []string{s.source}}, &receipt, turnState{Status: "withheld"}},
	} {
		w.say("Timing: %s", step.name)
		row, err := s.whileSearching(ctx, func() error { return s.admin.Do(ctx, step.method, step.path, step.body, step.reply) })
		if err != nil {
			return nil, err
		}
		if turn, err := s.turn(ctx, 0, s.descendant); err != nil || turn != step.want {
			return nil, errors.Join(err, fmt.Errorf("%s did not reach a descendant", step.name))
		}
		row.Operation = fmt.Sprintf("%s a source of %d", step.name, s.descendants)
		rows = append(rows, row)
	}
	if receipt.Counts.Turns != s.descendants {
		return nil, fmt.Errorf("the erasure took %d turns, not %d", receipt.Counts.Turns, s.descendants)
	}
	return rows, nil
}

// whileSearching times a change while someone searches. The last search
// begins after the change, so it waits for the index to catch up.
func (s *store) whileSearching(ctx context.Context, change func() error) (WallsRow, error) {
	row := WallsRow{Turns: s.turns}
	var done atomic.Bool
	var searcher errgroup.Group
	searcher.Go(func() error {
		for last := false; !last; time.Sleep(searchPause) {
			last = done.Load()
			var found Results
			began := time.Now()
			if err := s.people[1].Do(ctx, http.MethodPost, "/v1/retrieve", Object{"query": "forfeiture of the lease"}, &found); err != nil {
				return err
			}
			if len(found.Results) == 0 {
				return errors.New("a search found nothing during the change")
			}
			if row.SlowestSearch = max(row.SlowestSearch, time.Since(began).Seconds()*1000); !done.Load() {
				row.Searches++
			}
		}
		return nil
	})
	began := time.Now()
	err := change()
	row.Milliseconds = time.Since(began).Seconds() * 1000
	done.Store(true)
	err = errors.Join(err, searcher.Wait())
	return row, err
}
