package index

import (
	"iter"
	"slices"
)

// What follows lets an index that is kept elsewhere rank as this one does.

// A Term is a hash of a word or of a citation. It has 48 bits.
type Term = term

// Impacts yields each term of a passage, from what Terms returned, with the passage's share of its BM25 score.
func Impacts(stored []byte) iter.Seq2[Term, uint8] {
	return func(yield func(Term, uint8) bool) {
		d := damping(stored)
		for mention := range slices.Chunk(stored, mentionBytes) {
			if m := storedMention(mention); !yield(m.term, impact(m.count, d)) {
				return
			}
		}
	}
}

// Keywords are the terms of a query.
type Keywords struct {
	terms []mention
	weighting
}

// ReadKeywords analyses a query. The result has no weights until Weigh is called.
func ReadKeywords(text string) *Keywords { return &Keywords{terms: queryMentions(text)} }

// Terms lists the terms.
func (k *Keywords) Terms() []Term {
	terms := make([]Term, len(k.terms))
	for i, m := range k.terms {
		terms[i] = m.term
	}
	return terms
}

// Weigh sets the weights for a scope of so many passages, given how many of them have each term.
func (k *Keywords) Weigh(passages int, matches map[Term]int) {
	k.weighting = weigh(k.terms, passages, func(i int) int { return matches[k.terms[i].term] })
}

// Weights yields the terms that the scope has. A passage's score is Unit times the sum of weight times impact.
func (k *Keywords) Weights() iter.Seq2[Term, int32] {
	return func(yield func(Term, int32) bool) {
		for i, weight := range k.weights {
			if weight > 0 && !yield(k.terms[i].term, weight) {
				return
			}
		}
	}
}

// Unit is the BM25 value of a sum of one.
func (k *Keywords) Unit() float64 { return k.unit }

// A Leader is a passage among the best by keywords or by vector.
type Leader struct {
	Item    int64
	Ordinal int
	Passage
}

// Fuse gives the hybrid ranking of the leaders of both rankings, each of which is listed once.
func (k *Keywords) Fuse(vector []float32, leaders []Leader, limit int) ([]Hit, error) {
	p, err := newProbe(vector)
	if err != nil {
		return nil, err
	}
	contenders := make([]contender, len(leaders))
	for i, l := range leaders {
		if _, err := l.check(len(vector)); err != nil {
			return nil, err
		}
		contenders[i] = contender{id: passageID{l.Item, l.Ordinal}, keyword: k.score(l.Terms)}
		if l.Vector != nil {
			contenders[i].row = l.Vector[packedHeader:]
		}
	}
	return k.fuse(contenders, p, limit), nil
}

// score relies on both lists of terms being in order.
func (k *Keywords) score(stored []byte) (sum int32) {
	d := damping(stored)
	for i := 0; i < len(k.terms) && len(stored) > 0; {
		m := storedMention(stored)
		if m.term == k.terms[i].term {
			sum += k.weights[i] * int32(impact(m.count, d))
		}
		if m.term <= k.terms[i].term {
			stored = stored[mentionBytes:]
		} else {
			i++
		}
	}
	return sum
}

// Rotate returns a query's vector in the space of what Unpack returns.
func Rotate(vector []float32) ([]float32, error) {
	turned, err := rotated(vector)
	narrowed := make([]float32, len(turned))
	for i, c := range turned {
		narrowed[i] = float32(c)
	}
	return narrowed, err
}

// Space gives the length of a rotated vector, and a bound on the size of each component that Unpack returns.
func Space(dimension int) (width int, bound float32) {
	width = paddedWidth(dimension)
	return width, float32(levels / 2 / levelsPerUnit(width))
}

// Unpack returns the rotated vector that Pack stored.
func Unpack(packed []byte, dimension int) ([]float32, error) {
	if _, err := checkPacked(packed, dimension); err != nil {
		return nil, err
	}
	width := paddedWidth(dimension)
	coarse, fine := packed[packedHeader:][:width/2], packed[packedHeader+width/2:]
	vector, unit := make([]float32, width), float32(1/levelsPerUnit(width))
	for i := range vector {
		level := int(coarse[i%len(coarse)]>>(i/len(coarse)*4)&15)<<8 | int(fine[i])
		vector[i] = (float32(level) - (levels-1)/2.0) * unit
	}
	return vector, nil
}
