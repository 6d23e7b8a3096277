package index

import (
	"cmp"
	"slices"
	"sync"
)

// A view is the passages of one scope at one moment. Ranking reaches slots only through a view's
// masks, so hidden and removed passages cannot affect it.
type view struct {
	parts              []part // the segments with something to see, smallest first
	passages, embedded int
	dimension          int

	// Working memory, kept from one search to the next.
	masks     bitmap
	tailSigns []byte
	shortlist []candidate
	keywordMemory
}

// A part is one segment as a view sees it. Later writes to the segment do not touch what it holds.
type part struct {
	segment           *segment
	visible, embedded bitmap // whole blocks
	ids               []passageID
	rows              []byte
	signs             signs
	tailSigns         []byte     // a copy of the block after signs, which Put is still filling
	floors            []uint8    // for each block, the fewest votes that the scan took from it
	pages             []page     // for each of the query's terms, if the segment is open
	postings          []postings // for each of the query's terms
}

var views = sync.Pool{New: func() any { return new(view) }}

// view notes what a scope can see now, for a query with the given terms.
func (x *Index) view(scope *Scope, terms []mention) *view {
	// A new scope has many walls to ask about, and writes need not wait for that.
	x.mu.Lock()
	walls := x.walls
	x.mu.Unlock()
	scope.among(walls)

	v := views.Get().(*view)
	x.mu.Lock()
	defer x.mu.Unlock()
	admitted := scope.among(x.walls)
	v.dimension = x.dimension
	words := 0
	for _, s := range x.segments {
		words += 2 * blocks(len(s.ids)) * blockWords
	}
	v.masks = extended(v.masks, words)
	free := v.masks
	mask := func(s *segment) (m bitmap) {
		n := blocks(len(s.ids)) * blockWords
		m, free = free[:n], free[n:]
		clear(m)
		return m
	}
	for _, s := range x.segments {
		p := part{segment: s, visible: mask(s), ids: s.ids, rows: s.rows, signs: s.signs}
		n := s.currentRuns().admit(admitted, p.visible)
		if n == 0 {
			continue
		}
		v.passages += n
		if p.embedded = p.visible; s.vectors < len(s.ids) {
			p.embedded = mask(s)
			for i, word := range s.embedded {
				p.embedded[i] = word & p.visible[i]
			}
			n = p.embedded.count()
		}
		v.embedded += n
		if s == x.tail && n > 0 {
			full := len(s.signs.bytes) - s.signs.blockStride
			v.tailSigns = append(v.tailSigns[:0], s.signs.bytes[full:]...)
			p.signs.bytes, p.tailSigns = s.signs.bytes[:full], v.tailSigns
		}
		if s.journal != nil {
			for _, m := range terms {
				p.pages = append(p.pages, s.journal.page(m.term))
			}
		}
		v.parts = append(v.parts, p)
	}
	slices.SortFunc(v.parts, func(a, b part) int { return cmp.Compare(len(a.ids), len(b.ids)) })
	return v
}

func (v *view) release() {
	clear(v.parts)
	clear(v.postings)
	v.parts, v.passages, v.embedded = v.parts[:0], 0, 0
	views.Put(v)
}

func (v *view) id(c candidate) passageID { return v.parts[c.part].ids[c.slot] }
