package peer

import (
	"slices"

	"github.com/ringfence/ringfence/retrieval/index"
)

// sparse is a vector of words. It takes Ringfence's terms and its share of BM25 for a passage, so that both
// sides read the same postings. Qdrant supplies each term's rarity.
type sparse struct {
	terms   []uint32
	weights []float32
}

// add keeps the first of two terms that have the same short hash, since Qdrant refuses a repeat.
func (w *sparse) add(term index.Term, weight float32) {
	if short := uint32(term); !slices.Contains(w.terms, short) {
		w.terms, w.weights = append(w.terms, short), append(w.weights, weight)
	}
}

func queryWords(text string) ([]uint32, []float32) {
	var w sparse
	for _, term := range index.ReadKeywords(text).Terms() {
		w.add(term, 1)
	}
	return w.terms, w.weights
}

func passageWords(text string) ([]uint32, []float32) {
	var w sparse
	for term, impact := range index.Impacts(index.Terms("", text)) {
		w.add(term, float32(impact))
	}
	return w.terms, w.weights
}
