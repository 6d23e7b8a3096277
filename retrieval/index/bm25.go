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

// queryMentions returns the terms that a query is ranked by.
func queryMentions(text string) []mention {
	found := mentions(text)
	stop := func(m mention) bool { return m.term.kind() == stopTerm }
	if slices.ContainsFunc(found, func(m mention) bool { return !stop(m) }) {
		return slices.DeleteFunc(found, stop)
	}
	return found
}
