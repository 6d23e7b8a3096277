package index

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// A Query asks for the best passages in a scope. With both Text and Vector it is hybrid.
type Query struct {
	Scope  *Scope    // nil finds nothing
	Text   string    // "" for vector only
	Vector []float32 // of unit length; nil for keyword only
	Limit  int
}

// A Hit is a passage and its score: BM25, cosine, or for a hybrid query a mix of the two.
type Hit struct {
	Item    int64
	Ordinal int
	Score   float64
}

// Search returns the best passages, best first. If the scope has Limit matches it returns Limit.
func (x *Index) Search(ctx context.Context, q Query) ([]Hit, error) {
	if err := ctx.Err(); err != nil || q.Scope == nil || q.Limit <= 0 {
		return nil, err
	}
	if q.Scope.index != x {
		return nil, errors.New("the scope belongs to another index")
	}
	var p *probe
	if q.Vector != nil {
		var err error
		if p, err = newProbe(q.Vector); err != nil {
			return nil, err
		}
	}
	terms := queryMentions(q.Text)

	x.searching.RLock()
	defer x.searching.RUnlock()
	v := x.view(q.Scope, terms)
	defer v.release()
	limit := min(q.Limit, v.passages)

	// Hidden vectors must not show, so a dimension is wrong only for a scope that has vectors.
	if p == nil || v.embedded == 0 {
		p = nil
	} else if len(q.Vector) != v.dimension {
		return nil, dimensionError(len(q.Vector), v.dimension)
	}
	switch {
	case q.Text != "" && q.Vector != nil:
		return x.hybrid(ctx, v, v.weigh(terms), p, limit)
	case p != nil:
		found, _ := v.best(x.nearest(v, p, limit), limit)
		return v.hits(found, p.unit), nil
	}
	k := v.weigh(terms)
	found, err := k.top(ctx, limit)
	return v.hits(found, k.unit), err
}

func (v *view) hits(found []candidate, unit float64) []Hit {
	hits := make([]Hit, len(found))
	for i, c := range found {
		id := v.id(c)
		hits[i] = Hit{id.item, id.ordinal, float64(c.score) * unit}
	}
	slices.SortFunc(hits, CompareHits)
	return hits
}

// CompareHits puts the better hit first.
func CompareHits(a, b Hit) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return passageID{a.Item, a.Ordinal}.compare(passageID{b.Item, b.Ordinal})
}
