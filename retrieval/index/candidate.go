package index

import (
	"math"
	"math/bits"
	"slices"
)

// A candidate is a slot of one part of a view, with a score.
type candidate struct {
	score      int32
	part, slot uint16
}

// best moves the n best candidates to the front, in no order, and returns them and their lowest
// score, or zero if there are fewer than n.
func (v *view) best(candidates []candidate, n int) ([]candidate, int32) {
	if len(candidates) < n {
		return candidates, 0
	}
	edge := nthScore(candidates, n)
	candidates = atLeast(candidates, edge)
	if len(candidates) == n {
		return candidates, edge
	}
	type tie struct {
		id passageID
		candidate
	}
	ties := make([]tie, 0, 2*(len(candidates)-n))
	above := candidates[:0]
	for _, c := range candidates {
		if c.score > edge {
			above = append(above, c)
		} else {
			ties = append(ties, tie{candidate: c})
		}
	}
	for i := range ties { // a loop of its own, so that the cache misses overlap
		ties[i].id = v.id(ties[i].candidate)
	}
	slices.SortFunc(ties, func(a, b tie) int { return a.id.compare(b.id) })
	for _, t := range ties[:n-len(above)] {
		above = append(above, t.candidate)
	}
	return above, edge
}

// reaches returns 1 if score is at least floor, and otherwise 0, without a branch to mispredict.
func reaches(score, floor int32) int { return 1 + int((int64(score)-int64(floor))>>63) }

// atLeast drops the candidates that score below floor.
func atLeast(candidates []candidate, floor int32) []candidate {
	n := 0
	for _, c := range candidates {
		candidates[n] = c
		n += reaches(c.score, floor)
	}
	return candidates[:n]
}

// nthScore returns the nth highest score, by narrowing a histogram.
func nthScore(candidates []candidate, n int) int32 {
	low, high := int64(math.MaxInt32), int64(math.MinInt32)
	for _, c := range candidates {
		low, high = min(low, int64(c.score)), max(high, int64(c.score))
	}
	for low < high {
		span := uint64(high - low)
		shift := uint(max(bits.Len64(span)-8, 0)) % 64
		var counts [256]int32
		for _, c := range candidates {
			if above := uint64(int64(c.score) - low); above <= span {
				counts[uint8(above>>shift)]++
			}
		}
		bucket := int64(span >> shift)
		for ; int(counts[bucket]) < n; bucket-- {
			n -= int(counts[bucket])
		}
		low, high = low+bucket<<shift, min(high, low+(bucket+1)<<shift-1)
	}
	return int32(low)
}
