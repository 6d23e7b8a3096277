package bench

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/bench/peer"
)

// The search modes, and the two sides.
const (
	vector  = "vector"
	keyword = "keyword"
	hybrid  = "hybrid"

	ours   = "ringfence"
	theirs = "peer"
)

// Search compares filtered search in Ringfence and in Postgres with pgvector.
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
	PeerBin  string
	Graph    peer.Graph
	// Reload loads Ringfence's database afresh; LoadOnly stops before timing.
	Reload, LoadOnly bool

	firm *corpus.Firm
}

// SearchRow is one system's speed for one kind of reader.
type SearchRow struct {
	Reader   string  `json:"reader"`
	System   string  `json:"system"`
	Mode     string  `json:"mode"`
	Passages int     `json:"passages"`
	Recall   float64 `json:"recall"`
	Timing
	// Ratio is Ringfence's rate over that of the peer at its best.
	Ratio float64 `json:"ratio,omitempty"`
	*Costs

	rival bool // the row that Ratio is taken against
}

// Costs are what Ringfence pays for its speed.
type Costs struct {
	RestartSeconds  float64 `json:"restart_s"`
	BytesPerPassage int     `json:"rss_bytes_per_passage"`
	// IngestQPS is the row's rate while IngestRate passages a second are stored.
	IngestQPS  float64 `json:"qps_during_ingest,omitempty"`
	IngestRate float64 `json:"ingested_per_s,omitempty"`
}

// Run loads what is not yet cached, then times one system after the other.
func (s Search) Run(ctx context.Context) ([]SearchRow, error) {
	if err := checkLoad(s.Clients, s.Duration); err != nil {
		return nil, err
	}
	err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	var rows []SearchRow
	if slices.Contains(s.Systems, theirs) {
		if rows, err = s.timePeer(ctx); err != nil {
			return nil, err
		}
	}
	if !slices.Contains(s.Systems, ours) {
		return rows, nil
	}
	scratch, err := s.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	ourRows, err := s.timeRingfence(ctx, scratch)
	if err != nil {
		return nil, err
	}
	return compare(ourRows, rows), nil
}

// prepare finds the peer and makes the workload.
func (s *Search) prepare(ctx context.Context) error {
	bin, err := peer.Find(ctx, s.PeerBin)
	if err != nil && (s.PeerBin != "" || slices.Contains(s.Systems, theirs)) {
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

// compare puts the peer's rows after the row of ours that they answer.
func compare(ourRows, peerRows []SearchRow) (rows []SearchRow) {
	for _, our := range ourRows {
		at := len(rows)
		rows = append(rows, our)
		for _, their := range peerRows {
			if their.Mode == our.Mode && their.Reader == our.Reader && their.Clients == our.Clients {
				if their.rival {
					rows[at].Ratio = our.QPS / their.QPS
				}
				rows = append(rows, their)
			}
		}
	}
	return rows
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

func (s *Search) row(reader corpus.Reader, system, mode string, recall float64, t Timing) SearchRow {
	s.say("  %s, %s, %d at once, %s: %.1f a second", mode, reader.Name, t.Clients, system, t.QPS)
	return SearchRow{Reader: reader.Name, System: system, Mode: mode, Passages: s.Passages, Recall: recall, Timing: t}
}
