package index

import (
	"math"
	"slices"
)

// The average length is a constant because the real one would depend on hidden passages.
const (
	saturation    = 0.9 // BM25's k1
	lengthPenalty = 0.4 // BM25's b
	averageLength = 100 // in words other than stop words
)

// An impact is the part of a BM25 score that depends on the passage alone, from 1 to fullImpact.
const fullImpact = math.MaxUint8

// damping returns what a passage's length adds to the divisor of each of its impacts.
func damping(stored []byte) float32 {
	length := 0
	for ; len(stored) > 0; stored = stored[mentionBytes:] {
		if m := storedMention(stored); m.term.kind() == plainTerm {
			length += m.count
		}
	}
	return float32(saturation * (1 - lengthPenalty + lengthPenalty*float64(length)/averageLength))
}

func impact(count int, damping float32) uint8 {
	return uint8(1 + (fullImpact-1)*float32(count)/(float32(count)+damping))
}

// importance returns the part of a BM25 score that depends on the query and the scope: m is in
// the query, and in matches of the scope's passages.
func importance(m mention, matches, passages int) float64 {
	return float64(m.count) * math.Log(1+(float64(passages-matches)+0.5)/(float64(matches)+0.5))
}

// totalWeight is shared among a query's terms. With full impacts, a float32 still holds the score exactly.
const totalWeight = 1 << 16

// weighting is what each of a query's terms counts for in one scope.
type weighting struct {
	weights  []int32 // zero for a term that the scope lacks
	citation float64 // the share of the weight that is on citation terms
	unit     float64 // the BM25 value of a score of one
}

// weigh is for a scope of so many passages, of which matches(i) have the ith term.
func weigh(terms []mention, passages int, matches func(i int) int) weighting {
	importances, total := make([]float64, len(terms)), 0.0
	for i, m := range terms {
		if n := matches(i); n > 0 {
			importances[i] = importance(m, n, passages)
			total += importances[i]
		}
	}
	k := weighting{weights: make([]int32, len(terms)), unit: total * (saturation + 1) / (totalWeight * fullImpact)}
	for i, w := range importances {
		if w > 0 {
			k.weights[i] = max(1, int32(w/total*totalWeight))
			if terms[i].term.kind() == citationTerm {
				k.citation += w / total
			}
		}
	}
	return k
}

// queryMentions returns the terms that a query is ranked by.
func queryMentions(text string) []mention {
	found := mentions(text)
	stop := func(m mention) bool { return m.term.kind() == stopTerm }
	if slices.ContainsFunc(found, func(m mention) bool { return !stop(m) }) {
		return slices.DeleteFunc(found, stop)
	}
	return found
}
