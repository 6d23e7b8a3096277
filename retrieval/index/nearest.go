package index

import (
	"math"
	"slices"
)

// A probe is a query vector, ready to be compared with signs and rows.
type probe struct {
	width      int
	components []int16
	offset     int32   // what the rows' bias adds to every dot product
	unit       float64 // the cosine of a score of one
	ballot     ballot  // for a plane stride of one
}

func newProbe(vector []float32) (*probe, error) {
	turned, err := rotated(vector)
	if err != nil {
		return nil, err
	}
	width := len(turned)
	p := &probe{width: width, components: make([]int16, width), unit: 1 / (math.MaxInt16 * levelsPerUnit(width))}
	order := make([]int32, width) // the value, then the position
	var sum int64
	for i, c := range turned {
		p.components[i] = int16(math.Round(c * math.MaxInt16))
		order[i] = int32(p.components[i])<<16 | int32(i)
		sum += int64(p.components[i])
	}
	p.offset = int32(sum * (levels - 1) / 2) // may wrap, as the dot product does; their difference fits
	sortByValue(order)
	const votes = heavyVotes + lightVotes
	for i, o := range slices.Concat(order[width-heavyVotes:], order[:votes], order[width-votes:width-heavyVotes]) {
		p.ballot[i] = uint32(uint16(o))
	}
	return p, nil
}

// sortByValue sorts by the high sixteen bits, and keeps the order of ties. Counting is faster here than comparing.
func sortByValue(order []int32) {
	from, to := order, make([]int32, len(order))
	for shift := 16; shift < 32; shift, from, to = shift+8, to, from {
		digit := func(o int32) uint8 { return uint8((o ^ math.MinInt32) >> shift) }
		var starts [257]int32
		for _, o := range from {
			starts[int(digit(o))+1]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, o := range from {
			to[starts[digit(o)]] = o
			starts[digit(o)]++
		}
	}
}

// funnel returns how many of a scope's vectors are shortlisted by their signs, and how many of
// those are finalists by their top four bits. It must depend on nothing hidden.
func funnel(vectors, limit int) (shortlist, finalists int) {
	const scoredExactly = 1000
	if vectors <= scoredExactly {
		return vectors, vectors
	}
	finalists = 50 + 2*limit
	shortlist = 4*limit + int((400+1.3*math.Sqrt(float64(vectors)))*math.Sqrt(float64(max(limit, 10))/10))
	return min(shortlist, vectors), finalists
}

// nearest returns the finalists for a search with the given limit, scored in full and in no order.
func (x *Index) nearest(v *view, p *probe, limit int) []candidate {
	shortlist, finalists := funnel(v.embedded, limit)
	found := v.shortlist[:0]
	if shortlist < v.embedded {
		s := &scan{view: v, probe: p, size: shortlist, found: found}
		x.passes.run(s)
		found = s.finish()
	} else {
		for i := range v.parts {
			for slot := range v.parts[i].embedded.all() {
				found = append(found, candidate{0, uint16(i), uint16(slot)})
			}
		}
	}
	v.shortlist = found
	for i := range found {
		found[i].score = p.coarse(p.rows(v, found, i))
	}
	found, _ = v.best(found, finalists)
	for i, c := range found {
		row, later := p.rows(v, found, i)
		found[i].score = p.full(c.score, row, later)
	}
	return found
}

// lookAhead is how many candidates early a row is prefetched.
const lookAhead = 8

func (p *probe) row(v *view, c candidate) []byte {
	size := rowBytes(p.width)
	return v.parts[c.part].rows[int(c.slot)*size:][:size]
}

// rows returns the row of the ith candidate, and a later one's to prefetch.
func (p *probe) rows(v *view, candidates []candidate, i int) (row, later []byte) {
	return p.row(v, candidates[i]), p.row(v, candidates[min(i+lookAhead, len(candidates)-1)])
}

// coarse scores a row by the top four bits of its components.
func (p *probe) coarse(row, later []byte) int32 {
	return dotNibbles(row[:p.width/2], later, p.components)
}

// full turns a row's coarse score into its full one.
func (p *probe) full(coarse int32, row, later []byte) int32 {
	return coarse<<8 + dotBytes(row[p.width/2:], later[p.width/2:], p.components) - p.offset
}
