package index

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

const (
	openSlots   = 1 << 13
	sealedSlots = 1 << 16
)

// A segment holds passages in numbered slots. An open one is appended to. A sealed one is ordered
// by wall, so that a scope is a few runs of its slots. In both, only a slot's wall ever changes.
type segment struct {
	// Guarded by the index's lock.
	walls   []wallID
	first   map[int64]uint16 // of each live item's consecutive slots
	removed int
	runs    atomic.Pointer[[]run] // nil when walls has changed

	ids      []passageID
	embedded bitmap
	vectors  int    // how many slots are embedded
	rows     []byte // each slot's vector
	signs    signs

	open    map[term]*[]posting // nil in a sealed segment
	lexicon lexicon
	arena   *arena
}

type passageID struct {
	item    int64
	ordinal int
}

func (p passageID) compare(q passageID) int {
	return cmp.Or(cmp.Compare(p.item, q.item), cmp.Compare(p.ordinal, q.ordinal))
}

// A run is consecutive slots behind one wall.
type run struct {
	wall       wallID
	from, last uint16
}

func newOpenSegment() *segment {
	return &segment{first: map[int64]uint16{}, open: map[term]*[]posting{}, arena: new(arena)}
}

func (s *segment) live() int { return len(s.walls) - s.removed }

// add appends a checked passage to an open segment.
func (s *segment) add(id passageID, wall wallID, p Passage) {
	slot := len(s.ids)
	s.ids = append(s.ids, id)
	s.place(wall)
	s.embedded = extended(s.embedded, bitmapWords(slot+1))
	if p.Vector != nil {
		row := p.Vector[packedHeader:]
		s.rows = extended(s.rows, (slot+1)*len(row))
		s.signs = s.signs.grown(rowWidth(row), slot+1)
		s.setVector(slot, row)
	}
	d := damping(p.Terms)
	for stored := range slices.Chunk(p.Terms, mentionBytes) {
		m := storedMention(stored)
		list := s.open[m.term]
		if list == nil {
			list = new([]posting)
			s.open[m.term] = list
		}
		*list = append(*list, newPosting(slot, impact(m.count, d)))
	}
}

// place gives the next slot its wall.
func (s *segment) place(wall wallID) {
	slot := len(s.walls)
	item := s.ids[slot].item
	if wall == noWall {
		s.removed++
	} else if slot == 0 || s.ids[slot-1].item != item || s.walls[slot-1] == noWall {
		s.first[item] = uint16(slot)
	}
	s.walls = append(s.walls, wall)
	if runs := s.runs.Load(); runs != nil {
		*runs = appendRun(*runs, wall, slot)
	}
}

func (s *segment) setVector(slot int, row []byte) {
	s.embedded.add(slot)
	s.vectors++
	copy(s.rows[slot*len(row):], row)
	s.signs.set(slot, row)
}

// move puts an item behind another wall, or removes it if that is noWall. It reports whether
// the segment held the item.
func (s *segment) move(item int64, wall wallID) bool {
	first, ok := s.first[item]
	if !ok {
		return false
	}
	slot := int(first)
	for ; slot < len(s.ids) && s.ids[slot].item == item; slot++ {
		s.walls[slot] = wall
	}
	if wall == noWall {
		s.removed += slot - int(first)
		delete(s.first, item)
	}
	s.runs.Store(nil)
	return true
}

func appendRun(runs []run, wall wallID, slot int) []run {
	if n := len(runs); n > 0 && runs[n-1].wall == wall {
		runs[n-1].last = uint16(slot)
		return runs
	}
	return append(runs, run{wall, uint16(slot), uint16(slot)})
}

// admit adds to mask the slots behind the given walls, and counts them.
func (s *segment) admit(walls, mask bitmap) int {
	runs := s.runs.Load()
	if runs == nil {
		runs = new([]run)
		for slot, wall := range s.walls {
			*runs = appendRun(*runs, wall, slot)
		}
		s.runs.Store(runs)
	}
	n := 0
	for _, r := range *runs {
		if walls.has(int(r.wall)) {
			mask.addRange(uint(r.from), uint(r.last))
			n += int(r.last-r.from) + 1
		}
	}
	return n
}

func (s *segment) postings(t term) postings {
	if s.open == nil {
		return s.lexicon.find(t)
	}
	if list := s.open[t]; list != nil {
		return postings{list: *list, peak: fullImpact}
	}
	return postings{}
}

// terms returns the segment's terms in ascending order.
func (s *segment) terms() []term {
	if s.open != nil {
		return slices.Sorted(maps.Keys(s.open))
	}
	terms := make([]term, len(s.lexicon.entries))
	for i, e := range s.lexicon.entries {
		terms[i] = e.term
	}
	return terms
}
