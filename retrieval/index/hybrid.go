package index

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	hybridDepth   = 50   // candidates taken from each ranking, or the limit if that is more
	feedbackDepth = 10   // leaders that the rest are compared with
	keywordShare  = 0.45 // against either vector signal, for a query without a citation
)

// A contender is a passage in a hybrid ranking.
type contender struct {
	id      passageID
	keyword int32
	row     []byte // nil until it is embedded
	// Standard scores, by signal, and their mix.
	signals [3]float64
	mix     float64
}

const (
	byKeyword = iota
	byVector
	byFeedback // likeness to the passages that lead on the other two
)

// HybridDepth is how many leaders of each ranking a hybrid search pools.
func HybridDepth(limit int) int { return max(limit, hybridDepth) }

// hybrid pools the leaders of both rankings, scores each of them both ways, and mixes the scores.
// p is nil if the view has no vectors.
func (x *Index) hybrid(ctx context.Context, v *view, k keywords, p *probe, limit int) ([]Hit, error) {
	depth := HybridDepth(limit)
	found, err := k.top(ctx, depth)
	if err != nil {
		return nil, err
	}
	if p != nil {
		near, _ := v.best(x.nearest(v, p, limit), depth)
		found = append(found, near...)
	}
	byPlace := func(a, b candidate) int { return int(a.part)<<16 + int(a.slot) - int(b.part)<<16 - int(b.slot) }
	slices.SortFunc(found, byPlace)
	found = slices.CompactFunc(found, func(a, b candidate) bool { return byPlace(a, b) == 0 })
	k.score(found)

	contenders := make([]contender, len(found))
	for i, c := range found {
		contenders[i] = contender{id: v.id(c), keyword: c.score}
		if v.parts[c.part].embedded.has(int(c.slot)) {
			contenders[i].row = p.row(v, c)
		}
	}
	return k.fuse(contenders, p, limit), nil
}

// fuse ranks contenders, which have their keyword scores, by all three signals.
func (k weighting) fuse(contenders []contender, p *probe, limit int) []Hit {
	pool := make([]*contender, len(contenders))
	for i := range contenders {
		pool[i] = &contenders[i]
	}
	// Floating-point sums depend on their order, so it must not be the order of storage.
	slices.SortFunc(pool, func(a, b *contender) int { return a.id.compare(b.id) })
	standardise(pool, byKeyword, func(c, _ *contender) int32 { return c.keyword })

	// Vectors cannot tell one citation from the next, so the more of a query is citation, the less they count.
	share := min(keywordShare+2*k.citation*k.citation, 0.95)
	if embedded := slices.DeleteFunc(slices.Clone(pool), func(c *contender) bool { return c.row == nil }); len(embedded) > 0 {
		standardise(embedded, byVector, func(c, later *contender) int32 { return p.full(p.coarse(c.row, later.row), c.row, later.row) })
		rank(embedded, share)
		like := centroid(p.width, embedded[:min(len(embedded), feedbackDepth)])
		standardise(embedded, byFeedback, func(c, later *contender) int32 { return like.coarse(c.row, later.row) })
	}
	rank(pool, share)
	hits := make([]Hit, min(limit, len(pool)))
	for i := range hits {
		hits[i] = Hit{pool[i].id.item, pool[i].id.ordinal, pool[i].mix}
	}
	return hits
}

// standardise sets a signal to each contender's score, in standard deviations from the pool's mean.
// That makes signals comparable whatever the model and the length of the query.
// score may prefetch for a later contender.
func standardise(pool []*contender, signal int, score func(c, later *contender) int32) {
	var sum, squares float64
	for i, c := range pool {
		c.signals[signal] = float64(score(c, pool[min(i+lookAhead, len(pool)-1)]))
		sum += c.signals[signal]
	}
	mean := sum / float64(len(pool))
	for _, c := range pool {
		squares += (c.signals[signal] - mean) * (c.signals[signal] - mean)
	}
	deviation := max(math.Sqrt(squares/float64(len(pool))), 1)
	for _, c := range pool {
		c.signals[signal] = (c.signals[signal] - mean) / deviation
	}
}

// rank mixes the signals into a score between 0 and 1, and sorts by it. Until a passage is
// embedded, its keywords speak for it alone.
func rank(pool []*contender, share float64) {
	for _, c := range pool {
		z := c.signals[byKeyword]
		if c.row != nil {
			z = (share*z + (1-share)*(c.signals[byVector]+c.signals[byFeedback])) / (2 - share)
		}
		c.mix = (1 + z/(1+math.Abs(z))) / 2
	}
	slices.SortFunc(pool, func(a, b *contender) int {
		if a.mix != b.mix {
			return cmp.Compare(b.mix, a.mix)
		}
		return a.id.compare(b.id)
	})
}

// centroid returns a probe, for coarse scoring only, at the mean of the leaders' vectors weighted
// by the reciprocal of their rank.
func centroid(width int, leaders []*contender) *probe {
	p := &probe{width: width, components: make([]int16, width)}
	low, high := p.components[:width/2], p.components[width/2:]
	for i, c := range leaders {
		weight := int16(420 / (i + 1)) // large enough to divide well, and small enough not to overflow
		for j, pair := range c.row[:width/2] {
			low[j] += weight * (2*int16(pair&15) - 15)
			high[j] += weight * (2*int16(pair>>4) - 15)
		}
	}
	return p
}
