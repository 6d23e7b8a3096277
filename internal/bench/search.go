package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/bench/peer"
	"github.com/ringfence/ringfence/internal/localpg"
)

// The search modes, and the sides.
const (
	vector  = "vector"
	keyword = "keyword"
	hybrid  = "hybrid"

	ours       = "ringfence"
	theirs     = "peer"
	onQdrant   = "ringfence-qdrant"
	qdrantPeer = "qdrant-peer"
	bareQdrant = "qdrant-bare"
)

// Search compares filtered search in Ringfence, on either index, with Postgres and pgvector and with Qdrant.
type Search struct {
	Setup
	Corpus   string
	Passages int
	Seed     uint64
	Modes    []string
	Systems  []string
	Clients  []int
	// Duration is how long each row is timed for.
	Duration time.Duration
	Rounds   int
	PeerBin  string
	Graph    peer.Graph
	// QdrantURL is a running Qdrant. Without it, QdrantBin or a qdrant on PATH is started.
	QdrantURL, QdrantBin string
	// Reload loads Ringfence's database afresh, and Reindex only its collection in Qdrant.
	// LoadOnly stops before timing.
	Reload, Reindex, LoadOnly bool

	firm    *corpus.Firm
	truths  map[string]corpus.Truth // for each ranking that is needed
	running []func() error          // each ends something that was started
}

// SearchRow is one system's speed for one kind of reader.
type SearchRow struct {
	Reader   string  `json:"reader"`
	Side     string  `json:"side"`
	System   string  `json:"system"`
	Mode     string  `json:"mode"`
	Passages int     `json:"passages"`
	Recall   float64 `json:"recall"`
	Timing
	// Ratio is Ringfence's rate over that of pgvector at its best, and QdrantRatio over that of the Qdrant peer.
	Ratio       float64 `json:"ratio,omitempty"`
	QdrantRatio float64 `json:"qdrant_ratio,omitempty"`
	*Costs

	aside bool // a lesser search, shown for interest and in no ratio
	load  Load
}

// Costs are what Ringfence pays for its speed.
type Costs struct {
	RestartSeconds  float64 `json:"restart_s"`
	BytesPerPassage int     `json:"rss_bytes_per_passage"`
	// IngestQPS is the row's rate while IngestRate passages a second are stored.
	IngestQPS  float64 `json:"qps_during_ingest,omitempty"`
	IngestRate float64 `json:"ingested_per_s,omitempty"`
}

// An entrant is one side's way of answering a kind of reader in one mode.
type entrant struct {
	side, system string
	recall       float64
	aside        bool
	connect      func() (Caller, error)
}

// A contender is a system that is loaded and running. It returns its entrants for each mode.
type contender func(context.Context, corpus.Reader) (map[string][]entrant, error)

// Run loads what is not yet cached, starts every system, and then times them in turn for each row,
// so that the figures of a ratio are taken seconds apart.
func (s Search) Run(ctx context.Context) (rows []SearchRow, err error) {
	if err := errors.Join(checkLoad(s.Clients, s.Duration), s.findQdrant()); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	if err := s.findTruths(ctx); err != nil {
		return nil, err
	}
	defer func() {
		for _, end := range slices.Backward(s.running) {
			err = errors.Join(err, end())
		}
	}()
	contenders, builtIn, err := s.openRingfence(ctx)
	if err != nil {
		return nil, err
	}
	for _, rival := range []struct {
		wanted bool
		open   func(context.Context) (contender, error)
	}{{s.wants(theirs), s.openPeer}, {s.wants(qdrantPeer, bareQdrant), s.openQdrantPeer}} {
		if !rival.wanted {
			continue
		}
		opened, err := rival.open(ctx)
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, opened)
	}
	if s.LoadOnly {
		return nil, nil
	}
	for _, reader := range s.firm.Readers {
		timed, err := s.race(ctx, reader, contenders)
		if err != nil {
			return nil, err
		}
		rows = append(rows, timed...)
	}
	if builtIn != nil {
		err = builtIn.addCosts(ctx, rows)
	}
	return rows, err
}

func (s *Search) wants(sides ...string) bool {
	return slices.ContainsFunc(sides, func(side string) bool { return slices.Contains(s.Systems, side) })
}

func (s *Search) atEnd(end func() error) { s.running = append(s.running, end) }

// race times every entrant for one kind of reader.
func (s *Search) race(ctx context.Context, reader corpus.Reader, contenders []contender) (rows []SearchRow, err error) {
	field := map[string][]entrant{}
	for _, enter := range contenders {
		entered, err := enter(ctx, reader)
		if err != nil {
			return nil, err
		}
		for mode, entrants := range entered {
			field[mode] = append(field[mode], entrants...)
		}
	}
	for _, mode := range s.Modes {
		for _, clients := range s.Clients {
			var heat []SearchRow
			for _, e := range field[mode] {
				heat = append(heat, SearchRow{Reader: reader.Name, Side: e.side, System: e.system, Mode: mode, Passages: s.Passages, Recall: e.recall,
					aside: e.aside, load: Load{clients, s.Duration, e.connect}})
			}
			if err := s.timeInTurn(ctx, heat); err != nil {
				return nil, err
			}
			rows = append(rows, compare(heat)...)
		}
	}
	return rows, nil
}

// timeInTurn gives each row the median of its rounds. Rows take turns, so that a slow spell of the machine falls on all alike.
func (s *Search) timeInTurn(ctx context.Context, heat []SearchRow) error {
	timings := make([][]Timing, len(heat))
	for range max(s.Rounds, 1) {
		for i, row := range heat {
			timing, err := row.load.Run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", row.System, err)
			}
			s.say("  %s, %s, %d at once, %s: %.1f a second", row.Mode, row.Reader, timing.Clients, row.System, timing.QPS)
			timings[i] = append(timings[i], timing)
		}
	}
	for i, rounds := range timings {
		slices.SortFunc(rounds, func(a, b Timing) int { return cmp.Compare(a.QPS, b.QPS) })
		heat[i].Timing = rounds[len(rounds)/2]
	}
	return nil
}

// prepare finds the peer and makes the workload.
func (s *Search) prepare(ctx context.Context) error {
	bin, err := peer.Find(ctx, s.PeerBin)
	if err != nil && (s.PeerBin != "" || s.wants(theirs)) {
		return err
	}
	s.PeerBin = bin
	text, err := corpus.Open(s.Corpus, s.Cache)
	if err != nil {
		return err
	}
	vectors, err := text.Embed(ctx, max(s.Passages, 0), s.Progress)
	if err != nil {
		return err
	}
	if s.firm, err = corpus.NewFirm(text, vectors, s.Passages, s.Seed); err != nil {
		return err
	}
	s.say("%d passages in %d matters: %d real, each embedded from its first %d words, and %d recombined from pairs of those.\nKept in %s.",
		s.Passages, corpus.Matters, s.firm.Real(), corpus.EmbeddedWords, s.Passages-s.firm.Real(), s.firm.Cache())
	return nil
}

// findTruths finds the exact answers of each ranking that is needed.
func (s *Search) findTruths(ctx context.Context) (err error) {
	s.say("Finding the exact answers.")
	s.truths = map[string]corpus.Truth{}
	for ranking, find := range map[string]func(context.Context) (corpus.Truth, error){vector: s.firm.VectorTruth, keyword: s.firm.KeywordTruth} {
		if s.needs(ranking) {
			if s.truths[ranking], err = find(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare gives their ratios to Ringfence's rows, among rows of one reader, mode and number of clients.
func compare(heat []SearchRow) []SearchRow {
	over := func(row SearchRow, side string) float64 {
		if rival := rowOf(heat, side); rival.QPS > 0 {
			return row.QPS / rival.QPS
		}
		return 0
	}
	for i, row := range heat {
		if row.Side == ours {
			heat[i].Ratio = over(row, theirs)
		}
		if row.Side == ours || row.Side == onQdrant {
			heat[i].QdrantRatio = over(row, qdrantPeer)
		}
	}
	return heat
}

// rowOf returns a side's row, or the zero row if it was not timed.
func rowOf(heat []SearchRow, side string) SearchRow {
	for _, row := range heat {
		if row.Side == side && !row.aside {
			return row
		}
	}
	return SearchRow{}
}

// needs says whether a ranking takes part in any mode asked for.
func (s *Search) needs(ranking string) bool {
	return slices.Contains(s.Modes, ranking) || slices.Contains(s.Modes, hybrid)
}

// passageBytes is roughly what a passage takes in the larger of the databases.
const passageBytes = 4 << 10

// answers makes a reader's first searches, as many as have an exact answer or
// as patience allows, and returns the passages found.
func (s *Search) answers(ctx context.Context, reader corpus.Reader, patience time.Duration, search func(person, query int) ([]string, error)) (found [][]int, err error) {
	for n, began := 0, time.Now(); n < corpus.Judged && time.Since(began) < patience && ctx.Err() == nil; n++ {
		person, query := s.firm.Ask(n)
		texts, err := search(person, query)
		if err != nil {
			return nil, err
		}
		passages, err := s.firm.Identify(reader.People[person], texts)
		if err != nil {
			return nil, err
		}
		found = append(found, passages)
	}
	return found, ctx.Err()
}

const unhurried = time.Hour

// trial gives a plan's rate over a short time, with the most clients.
func (s *Search) trial(ctx context.Context, plan string, connect func() (Caller, error)) (float64, error) {
	timing, err := Load{slices.Max(s.Clients), s.Duration / 3, connect}.Run(ctx)
	if err != nil {
		return 0, err
	}
	s.say("  trial of %s: %.1f a second", plan, timing.QPS)
	return timing.QPS, nil
}

// startPostgres runs a peer's database, which is kept in the cache.
func (s *Search) startPostgres(ctx context.Context, folder string, load func(url string) error) (url string, err error) {
	server, err := localpg.Start(ctx, filepath.Join(s.firm.Cache(), folder), s.postgres())
	if err != nil {
		return "", err
	}
	s.atEnd(server.Stop)
	if err := load(server.URL()); err != nil {
		return "", err
	}
	return server.URL(), settle(ctx, server.URL())
}

func (s *Search) postgres() localpg.Options { return postgresFor(s.PeerBin, s.Passages*passageBytes) }
