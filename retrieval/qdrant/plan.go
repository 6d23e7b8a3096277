package qdrant

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/database"
)

// Qdrant chooses between a scan and its graph by guessing how many points pass a filter, and it guesses badly for locks.
// The counts in Postgres give the true number. They only choose how to search, so they can be a little old.

// A census is how many passages lie behind each wall, by slot.
type census struct {
	applied  int64
	taken    time.Time
	passages map[int32]int
}

const censusLasts = 5 * time.Second

func (f *feed) takeCensus(ctx context.Context) (*census, error) {
	applied := f.progress.Load().applied
	if c := f.census.Load(); c != nil && (c.applied == applied || time.Since(c.taken) < censusLasts) {
		return c, nil
	}
	rows, err := database.All[struct {
		Block  int32
		Counts []byte
	}](ctx, f.pool, `select block, counts from qdrant_terms where feed = $1 and term = $2`, f.id, int64(everyPassage))
	if err != nil {
		return nil, err
	}
	c := &census{applied, time.Now(), map[int32]int{}}
	for _, row := range rows {
		for slot, passages := range counted[int32](row.Counts) {
			c.passages[row.Block*blockSlots+slot] = passages
		}
	}
	f.census.Store(c)
	return c, nil
}

// A plan is how to search within one sight.
type plan struct {
	census *census
	// seen is the sight's own filter, which is replaced whenever a wall is admitted.
	seen *qdrant.Filter
	// Both filters pass the same points. The second is the faster for a scan, and is nil if it would be too long.
	filter, byWall *qdrant.Filter
	visible, total int
}

func (f *feed) plan(ctx context.Context, scope *Scope, s *sight) (*plan, error) {
	c, err := f.takeCensus(ctx)
	if err != nil {
		return nil, err
	}
	if p := scope.planned.Load(); p != nil && p.census == c && p.seen == s.filter {
		return p, nil
	}
	p, inCompartments, lastLocks := &plan{census: c, seen: s.filter, filter: s.filter}, 0, map[int64]bool{}
	var walls []*qdrant.Condition
	for _, w := range s.catalogue.all()[:s.walls] {
		passages := c.passages[w.slot]
		if p.total += passages; s.compartments[w.compartment] {
			inCompartments += passages
		}
		if s.admits(w.slot) {
			p.visible, lastLocks[w.locks[len(w.locks)-1]] = p.visible+passages, true
			if len(walls) <= listedWalls {
				walls = append(walls, qdrant.NewMatchInt(wallField, int64(w.number)))
			}
		}
	}
	// Given alternatives and nothing else, Qdrant reads each one's points and tests none of them.
	if len(walls) <= listedWalls {
		p.byWall = &qdrant.Filter{Should: walls}
	}
	if inCompartments > 2*p.visible { // locks do most of the filtering, so say so in a form that Qdrant can count and look up
		p.filter = &qdrant.Filter{MustNot: s.filter.MustNot,
			Must: append(slices.Clone(s.filter.Must), qdrant.NewMatchInts(locksField, slices.Sorted(maps.Keys(lastLocks))...))}
	}
	scope.planned.Store(p)
	return p, nil
}

const (
	// listedWalls is the most that a filter names one by one.
	listedWalls = 500
	// searchedExactly is the most visible passages for which a vector search is exact.
	searchedExactly = 1000
	// scannedTerms is the most visible points whose terms Qdrant scans, instead of reading postings.
	scannedTerms = 5000
	// breadth is how many points a walk of the graph keeps in hand, for a recall of 0.99.
	breadth = 350
	// thinShare is the share of points below which a walk must also look past hidden neighbours.
	thinShare = 0.4
)

// filterFor is for a kind of search that scans if up to so many points pass.
func (p *plan) filterFor(scanned int) *qdrant.Filter {
	if p.byWall != nil && p.visible < scanned*9/10 {
		return p.byWall
	}
	return p.filter
}

// approximately returns nil if the search should be exact.
func (p *plan) approximately(limit int) *qdrant.SearchParams {
	if p.visible <= searchedExactly {
		return nil
	}
	return &qdrant.SearchParams{HnswEf: new(uint64(max(breadth, 4*limit))), Quantization: &qdrant.QuantizationSearchParams{Rescore: new(true)},
		Acorn: &qdrant.AcornSearchParams{Enable: new(float64(p.visible) < thinShare*float64(p.total)), MaxSelectivity: new(1.0)}}
}
