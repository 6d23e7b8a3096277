package index

import (
	"cmp"
	"context"
	"slices"
)

const (
	hybridDepth  = 50 // candidates taken from each ranking, at least
	keywordShare = 0.4
)

// hybrid scores the leaders of both rankings both ways, and mixes the scores. p is nil if the view
// has no vectors.
func (x *Index) hybrid(ctx context.Context, v *view, k keywords, p *probe, limit int) ([]Hit, error) {
	depth := max(limit, hybridDepth)
	pool, err := k.top(ctx, depth)
	if err != nil {
		return nil, err
	}
	if p != nil {
		near, _ := v.best(x.nearest(v, p, limit), depth)
		pool = slices.Concat(pool, near)
	}
	byPlace := func(a, b candidate) int { return cmp.Or(cmp.Compare(a.part, b.part), cmp.Compare(a.slot, b.slot)) }
	slices.SortFunc(pool, byPlace)
	pool = slices.CompactFunc(pool, func(a, b candidate) bool { return byPlace(a, b) == 0 })
	k.score(pool)

	var embedded, waiting []candidate
	var topKeyword int32 = 1
	for _, c := range pool {
		topKeyword = max(topKeyword, c.score)
		if v.parts[c.part].embedded.has(int(c.slot)) {
			embedded = append(embedded, c)
		} else {
			waiting = append(waiting, c)
		}
	}
	near := slices.Clone(embedded)
	if p != nil {
		p.scoreCoarsely(v, near)
		p.refine(v, near)
	}
	var topNear int32 = 1
	for _, c := range near {
		topNear = max(topNear, c.score)
	}
	var hits []Hit
	for i, c := range embedded {
		hits = append(hits, v.hit(c, keywordShare*float64(c.score)/float64(topKeyword)+(1-keywordShare)*float64(near[i].score)/float64(topNear)))
	}
	for _, c := range waiting {
		hits = append(hits, v.hit(c, float64(c.score)/float64(topKeyword)))
	}
	slices.SortFunc(hits, compareHits)
	return hits[:min(limit, len(hits))], nil
}
