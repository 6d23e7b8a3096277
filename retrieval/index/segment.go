package index

import (
	"cmp"
	"slices"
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
	removed int
	runs    *runs // nil when walls has changed

	ids      []passageID
	firsts   []uint16 // the first of each item's consecutive slots, by item and then newest first
	embedded bitmap
	vectors  int    // how many slots are embedded
	rows     []byte // each slot's vector
	signs    signs

	journal *journal // nil in a sealed segment
	lexicon lexicon
	arena   *arena
}

type passageID struct {
	item    int64
	ordinal int
}

func (p passageID) compare(q passageID) int {
	if p.item != q.item {
		return cmp.Compare(p.item, q.item)
	}
	return cmp.Compare(p.ordinal, q.ordinal)
}

func newOpenSegment() *segment { return &segment{journal: new(journal), arena: new(arena)} }

// successor returns an open segment with room for about what s holds, to save growing it.
func (s *segment) successor() *segment {
	a := new(arena)
	next := &segment{journal: s.journal.successor(a), rows: allocated[byte](a, len(s.rows))[:0], arena: a}
	next.signs.bytes = allocated[byte](a, len(s.signs.bytes))[:0]
	return next
}

func (s *segment) live() int { return len(s.walls) - s.removed }

// add appends a checked passage to an open segment.
func (s *segment) add(id passageID, wall wallID, p Passage) {
	slot := len(s.ids)
	if slot == 0 || id.ordinal == 0 {
		at, _ := s.find(id.item)
		s.firsts = slices.Insert(s.firsts, at, uint16(slot))
	}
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
	for stored := p.Terms; len(stored) > 0; stored = stored[mentionBytes:] {
		m := storedMention(stored)
		s.journal.add(m.term, newPosting(slot, impact(m.count, d)))
	}
}

// find returns an item's place in firsts.
func (s *segment) find(item int64) (int, bool) {
	n := len(s.firsts)
	switch {
	case n == 0 || item < s.ids[s.firsts[0]].item:
		return 0, false
	case item > s.ids[s.firsts[n-1]].item:
		return n, false
	}
	return slices.BinarySearchFunc(s.firsts, item, func(slot uint16, item int64) int { return cmp.Compare(s.ids[slot].item, item) })
}

// place gives the next slot its wall.
func (s *segment) place(wall wallID) {
	slot := len(s.walls)
	if wall == noWall {
		s.removed++
	}
	s.walls = append(s.walls, wall)
	if s.runs != nil {
		s.runs.add(wall, slot)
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
	at, ok := s.find(item)
	if !ok || s.walls[s.firsts[at]] == noWall {
		return false
	}
	first := int(s.firsts[at])
	slot := first
	for ; slot < len(s.ids) && s.ids[slot].item == item; slot++ {
		s.walls[slot] = wall
	}
	if wall == noWall {
		s.removed += slot - first
	}
	s.runs = nil
	return true
}

func (s *segment) currentRuns() *runs {
	if s.runs == nil {
		s.runs = new(runs)
		for slot, wall := range s.walls {
			s.runs.add(wall, slot)
		}
	}
	return s.runs
}
