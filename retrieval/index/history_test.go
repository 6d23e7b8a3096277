package index

import (
	"maps"
	"math"
	"slices"
	"testing"
)

// A history is an index after random writes, and a plain record of what it should hold.
type history struct {
	*corpus
	index *Index
	items map[int64]recorded
	last  int64
}

type recorded struct {
	wall    Wall
	samples []*sample
}

func newHistory(seed uint64, dimension int) *history {
	h := &history{corpus: newCorpus(seed, dimension), index: New(), items: map[int64]recorded{}}
	h.index.tailSlots = 100 + h.IntN(900)
	return h
}

func (h *history) write(t *testing.T, steps int) {
	for range steps {
		item, w := h.Int64N(h.last+1), wall(h.skewed(300))
		switch n := h.IntN(1000); {
		case n == 0:
			h.index.sweepRemoved()
		case n < 120:
			h.index.Remove(item)
			delete(h.items, item)
		case n < 300:
			h.index.Move(item, w)
			if r, ok := h.items[item]; ok {
				h.items[item] = recorded{w, r.samples}
			}
		default:
			if n >= 400 {
				h.last++
				item = h.last
			}
			samples := make([]*sample, h.skewed(8))
			if n == 999 {
				samples = make([]*sample, 1200)
			}
			for i := range samples {
				samples[i] = h.sample()
			}
			put(t, h.index, item, w, samples...)
			h.items[item] = recorded{w, samples}
		}
	}
}

func (h *history) visible(admits func(Wall) bool) map[passageID]*sample {
	seen := map[passageID]*sample{}
	for item, r := range h.items {
		for ordinal, s := range r.samples {
			if admits(r.wall) {
				seen[passageID{item, ordinal}] = s
			}
		}
	}
	return seen
}

var readers = []func(Wall) bool{
	everything,
	func(w Wall) bool { return w[0]%2 == 0 },
	func(w Wall) bool { return w[0]%16 == 5 },
	func(w Wall) bool { return w == wall(250) },
}

func TestHiddenLooksLikeAbsent(t *testing.T) {
	for seed, dimension := range []int{384, 5, 600} {
		h := newHistory(uint64(seed), dimension)
		var scopes []*Scope
		for _, admits := range readers {
			scopes = append(scopes, h.index.Scope(admits))
		}
		for range 3 {
			h.write(t, 1200)
			for i, admits := range readers {
				// The twin never held anything else, and has other walls, item numbers and order.
				renumber := func(item int64) int64 { return item*item*7 - 1000 }
				twin, items := New(), slices.Sorted(maps.Keys(h.items))
				h.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
				for _, item := range items {
					if r := h.items[item]; admits(r.wall) {
						put(t, twin, renumber(item), wall(h.IntN(3)), r.samples...)
					}
				}
				for range 12 {
					text, vector := h.text(1+h.IntN(6)), h.vector()
					if popular := h.made[h.IntN(3)]; h.IntN(3) == 0 && popular.vector != nil {
						text, vector = popular.text, popular.vector
					}
					for _, q := range []Query{{Text: text}, {Vector: vector}, {Text: text, Vector: vector}} {
						q.Scope, q.Limit = scopes[i], 1+h.skewed(400)
						got := search(t, h.index, q)
						for j := range got {
							got[j].Item = renumber(got[j].Item)
						}
						q.Scope = twin.Scope(everything)
						if want := search(t, twin, q); !slices.Equal(got, want) {
							t.Fatalf("seed %d, reader %d, text %q:\n got %v\nwant %v", seed, i, q.Text, got, want)
						}
					}
				}
			}
		}
	}
}

// plainBM25 scores passages by the textbook formula.
func plainBM25(seen map[passageID]*sample, query string) map[passageID]float64 {
	counts, lengths := map[term]map[passageID]float64{}, map[passageID]float64{}
	asked := mentions(query)
	for _, m := range asked {
		counts[m.term] = map[passageID]float64{}
	}
	for id, s := range seen {
		for _, m := range mentions(s.text) {
			lengths[id] += float64(m.count)
			if counts[m.term] != nil {
				counts[m.term][id] = float64(m.count)
			}
		}
	}
	scores := map[passageID]float64{}
	for _, m := range asked {
		df := float64(len(counts[m.term]))
		idf := math.Log(1 + (float64(len(seen))-df+0.5)/(df+0.5))
		for id, tf := range counts[m.term] {
			scores[id] += float64(m.count) * idf * tf * (saturation + 1) /
				(tf + saturation*(1-lengthPenalty+lengthPenalty*lengths[id]/averageLength))
		}
	}
	return scores
}

func cosines(seen map[passageID]*sample, query []float32) map[passageID]float64 {
	scores := map[passageID]float64{}
	for id, s := range seen {
		if s.vector != nil {
			sum := 0.0
			for i, c := range s.vector {
				sum += float64(c) * float64(query[i])
			}
			scores[id] = sum
		}
	}
	return scores
}

// checkScores holds hits to true scores, and returns how many belong among the best.
func checkScores(t *testing.T, hits []Hit, truth map[passageID]float64, limit int, tolerance float64) (right int) {
	t.Helper()
	if len(hits) != min(limit, len(truth)) || !slices.IsSortedFunc(hits, CompareHits) {
		t.Fatalf("%d hits, or out of order, for %d matches and a limit of %d", len(hits), len(truth), limit)
	}
	ranked := slices.Sorted(maps.Values(truth))
	for _, hit := range hits {
		want, ok := truth[passageID{hit.Item, hit.Ordinal}]
		if !ok || math.Abs(hit.Score-want) > tolerance {
			t.Fatalf("got %v, want score %v (a match: %v)", hit, want, ok)
		}
		if want >= ranked[len(ranked)-len(hits)]-tolerance {
			right++
		}
	}
	return right
}

func TestRankingsAgreeWithBruteForce(t *testing.T) {
	h := newHistory(7, 384)
	right, asked := 0, 0
	for range 3 {
		h.write(t, 1500)
		for _, admits := range readers {
			seen, scope := h.visible(admits), h.index.Scope(admits)
			for range 8 {
				text, vector, limit := h.text(1+h.IntN(8)), h.vector(), 1+h.skewed(100)
				truth := plainBM25(seen, text)
				all := search(t, h.index, Query{Scope: scope, Text: text, Limit: math.MaxInt})
				if len(all) > 0 {
					checkScores(t, all, truth, math.MaxInt, all[0].Score/50)
				}
				if got := search(t, h.index, Query{Scope: scope, Text: text, Limit: limit}); !slices.Equal(got, all[:min(limit, len(truth))]) {
					t.Fatalf("skipping changed the best %d for %q", limit, text)
				}

				near := cosines(seen, vector)
				hits := search(t, h.index, Query{Scope: scope, Vector: vector, Limit: limit})
				right, asked = right+checkScores(t, hits, near, limit, 1e-3), asked+len(hits)

				maps.Copy(truth, near)
				hits = search(t, h.index, Query{Scope: scope, Text: text, Vector: vector, Limit: limit})
				checkScores(t, hits, truth, limit, math.Inf(1))
			}
		}
	}
	if right*100 < asked*99 {
		t.Errorf("vector search found %d of the %d nearest", right, asked)
	}
}
