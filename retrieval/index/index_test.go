package index

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
)

func embedded(text string, vector []float32) *sample {
	s := written(text)
	s.vector, s.Vector = vector, Pack(vector)
	return s
}

func TestBadPassagesChangeNothing(t *testing.T) {
	x, good := New(), embedded("rent", []float32{1, 0})
	put(t, x, 1, Wall{}, good)
	for name, bad := range map[string]Passage{
		"cut terms":       {Terms: good.Terms[1:]},
		"repeated terms":  {Terms: slices.Concat(good.Terms, good.Terms)},
		"cut vector":      {Vector: good.Vector[:9]},
		"other dimension": {Vector: Pack([]float32{1, 0, 0})},
		"no dimension":    {Vector: Pack(nil)},
		"too wide":        {Vector: Pack(make([]float32, maxDimension+1))},
		"not a number":    {Vector: Pack([]float32{1, float32(math.NaN())})},
	} {
		if x.Put(1, Wall{}, []Passage{{}, bad}) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	if hits := search(t, x, Query{Scope: x.Scope(everything), Text: "rent", Limit: 5}); len(hits) != 1 {
		t.Errorf("the item now gives %v", hits)
	}
}

func TestBadQueries(t *testing.T) {
	x := New()
	put(t, x, 1, wall(1), embedded("rent", []float32{1, 0}))
	all, none := x.Scope(everything), x.Scope(func(Wall) bool { return false })
	for name, q := range map[string]Query{
		"no scope":                {Text: "rent", Limit: 1},
		"no limit":                {Scope: all, Text: "rent"},
		"no words":                {Scope: all, Text: "?", Limit: 1},
		"only hidden vectors":     {Scope: none, Vector: []float32{1, 0, 0}, Limit: 1},
		"only hidden, and hybrid": {Scope: none, Text: "rent", Vector: []float32{1, 0, 0}, Limit: 1},
	} {
		if hits := search(t, x, q); len(hits) > 0 {
			t.Errorf("%s: found %v", name, hits)
		}
	}
	for _, vector := range [][]float32{{}, {1, 0, 0}, {float32(math.Inf(1)), 0}} {
		if _, err := x.Search(t.Context(), Query{Scope: all, Vector: vector, Limit: 1}); !errors.Is(err, ErrVector) {
			t.Errorf("%v gave %v", vector, err)
		}
	}
	if _, err := New().Search(t.Context(), Query{Scope: all, Text: "rent", Limit: 1}); err == nil {
		t.Error("another index's scope was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := x.Search(ctx, Query{Scope: all, Text: "rent", Limit: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gave %v", err)
	}
}

func TestEveryDimensionFindsItself(t *testing.T) {
	for _, dimension := range []int{1, 3, 257, 384, 1536, maxDimension} {
		x, axis := New(), make([]float32, dimension)
		axis[dimension-1] = -1
		put(t, x, 1, Wall{}, embedded("", axis))
		axis[dimension-1] = 1
		put(t, x, 2, Wall{}, embedded("", axis))
		hits := search(t, x, Query{Scope: x.Scope(everything), Vector: axis, Limit: 2})
		checkScores(t, hits, map[passageID]float64{{1, 0}: -1, {2, 0}: 1}, 2, 1e-3)
	}
}

func TestScopeAsksOnceAboutEachWall(t *testing.T) {
	x, asked := New(), map[Wall]int{}
	scope := x.Scope(func(w Wall) bool { asked[w]++; return w != wall(3) })
	for n := range 100 {
		put(t, x, int64(n), wall(n), written("rent"))
		search(t, x, Query{Scope: scope, Text: "rent", Limit: 1})
	}
	if hits := search(t, x, Query{Scope: scope, Text: "rent", Limit: 200}); len(hits) != 99 {
		t.Errorf("found %d of 99", len(hits))
	}
	for w, times := range asked {
		if times != 1 {
			t.Errorf("asked %d times about %v", times, w)
		}
	}
}

func TestHybridPrefersAgreementAndNeedsNoVectors(t *testing.T) {
	x := New()
	q := Query{Scope: x.Scope(everything), Text: "rent", Vector: []float32{1, 0}, Limit: 9}
	put(t, x, 1, Wall{}, written("rent review"), written("rent rent"), written("repairs"))
	if hits := search(t, x, q); len(hits) != 2 || hits[0].Ordinal != 1 {
		t.Errorf("with no vectors, got %v", hits)
	}
	put(t, x, 1, Wall{}, embedded("rent", []float32{0, 1}), embedded("hire", q.Vector), embedded("rent", q.Vector),
		embedded("repairs", []float32{0, 1}))
	if hits := search(t, x, q); len(hits) != 4 || hits[0].Ordinal != 2 || hits[3].Ordinal != 3 {
		t.Errorf("with vectors, got %v", hits)
	}
}

func TestHybridTrustsACitationOverVectors(t *testing.T) {
	c, x := newCorpus(9, 384), New()
	query := c.topics[0]
	for item := range int64(300) {
		put(t, x, item, Wall{}, embedded(c.text(20), c.vector()))
	}
	put(t, x, 300, Wall{}, embedded("[1998] UKHL 25", query), embedded("[2001] UKHL 52", query))
	put(t, x, 301, Wall{}, embedded(c.text(150)+"[1998] UKHL 52", c.topics[1]))
	hits := search(t, x, Query{Scope: x.Scope(everything), Text: "[1998] UKHL 52", Vector: query, Limit: 3})
	if hits[0].Item != 301 {
		t.Errorf("got %v", hits)
	}
}

func TestSweepDropsRemovedTermsAndVectors(t *testing.T) {
	c, x := newCorpus(4, 384), New()
	x.tailSlots = 50
	secret := embedded("zanzibar", c.vector())
	for item := range int64(120) {
		put(t, x, item, Wall{}, c.sample())
		if item == 10 || item == 110 {
			put(t, x, item, Wall{}, secret)
		}
	}
	held := func() (n int) {
		x.tidying.Lock()
		defer x.tidying.Unlock()
		term := mentions(secret.text)[0].term
		for _, s := range x.segments {
			n += bytes.Count(s.rows, secret.Vector[packedHeader:])
			if s.journal != nil {
				n += len(s.journal.page(term).find(term, nil))
			} else {
				n += len(s.lexicon.find(term).list)
			}
		}
		return n
	}
	if n := held(); n != 4 {
		t.Fatalf("found %d of the two terms and two vectors", n)
	}
	x.Remove(10)
	x.Remove(110)
	if x.sweep == nil {
		t.Fatal("no sweep is due")
	}
	x.sweepRemoved()
	if n := held(); n != 0 {
		t.Errorf("%d terms and vectors remain", n)
	}
	for item := range int64(120) {
		x.Remove(item)
	}
	if x.sweepRemoved(); len(x.segments) > 0 {
		t.Errorf("%d segments remain with nothing in them", len(x.segments))
	}
}

func TestAScanThatMeetsItsBestFirstStillFindsTheRest(t *testing.T) {
	c, sorted, mixed := newCorpus(5, 384), New(), New()
	query := c.topics[0]
	samples := make([]*sample, 12_000)
	for i := range samples {
		if samples[i] = embedded("", c.around(c.topics[1+i%19])); i < 150 {
			samples[i] = embedded("", c.around(query))
		}
	}
	sorted.tailSlots = len(samples) + 1
	put(t, sorted, 1, Wall{}, samples...)
	for _, i := range c.Perm(len(samples)) {
		put(t, mixed, int64(i), Wall{}, samples[i])
	}
	shortlist := func(x *Index) (ids []int) {
		x.searching.RLock()
		defer x.searching.RUnlock()
		v := x.view(x.Scope(everything), nil)
		p, _ := newProbe(query)
		s := &scan{view: v, probe: p, size: 300}
		pass([]*scan{s})
		for _, c := range s.finish() {
			if id := v.id(c); x == sorted {
				ids = append(ids, id.ordinal)
			} else {
				ids = append(ids, int(id.item))
			}
		}
		return slices.Sorted(slices.Values(ids))
	}
	if got, want := shortlist(sorted), shortlist(mixed); len(got) != 300 || !slices.Equal(got, want) {
		t.Errorf("the order of passages changed the shortlist:\n got %v\nwant %v", got, want)
	}
}

func TestConcurrentSearchesAndHiddenWritesChangeNothing(t *testing.T) {
	h := newHistory(6, 384)
	h.write(t, 2500)
	x := h.index
	x.passes.sharedFrom = 0
	hidden := wall(1000)
	scopes := []*Scope{x.Scope(func(w Wall) bool { return w != hidden }), x.Scope(func(w Wall) bool { return w[0] < 99 })}
	var running sync.WaitGroup
	for i := range 8 {
		q := Query{Scope: scopes[i%2], Text: h.text(i % 3), Vector: h.vector(), Limit: 10}
		want := search(t, x, q)
		running.Go(func() {
			for range 150 {
				if got, err := x.Search(t.Context(), q); err != nil || !slices.Equal(got, want) {
					t.Errorf("got %v, %v; want %v", got, err, want)
					return
				}
			}
		})
	}
	running.Go(func() {
		for i := range 5000 {
			if err := x.Put(-1-h.Int64N(2000), hidden, []Passage{h.sample().Passage}); err != nil {
				t.Error(err)
			}
			if i%1000 == 0 {
				x.sweepRemoved()
			}
		}
	})
	running.Wait()
}

func TestScansInOnePassGetWhatTheyGetAlone(t *testing.T) {
	h := newHistory(8, 384)
	h.write(t, 2000)
	h.index.tidying.Lock()
	defer h.index.tidying.Unlock()
	var together, alone []*scan
	for _, admits := range slices.Concat(readers[:2], readers[:2]) {
		p, _ := newProbe(h.vector())
		scope := h.index.Scope(admits)
		together = append(together, &scan{view: h.index.view(scope, nil), probe: p, size: 50})
		alone = append(alone, &scan{view: h.index.view(scope, nil), probe: p, size: 50})
	}
	pass(together)
	for i, s := range alone {
		pass(alone[i : i+1])
		if got, want := together[i].view.hits(together[i].finish(), 1), s.view.hits(s.finish(), 1); len(got) != 50 || !slices.Equal(got, want) {
			t.Errorf("scan %d:\n got %v\nwant %v", i, got, want)
		}
	}
}
