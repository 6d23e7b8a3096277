package index

import (
	"cmp"
	"slices"
	"time"
)

const (
	// sweepDelay lets one rewrite of a segment serve many removals.
	sweepDelay = 30 * time.Second
	// mergeWidth is how many small segments are merged at a time.
	mergeWidth = sealedSlots / openSlots
)

// sweepRemoved rewrites every segment that holds a removed passage.
func (x *Index) sweepRemoved() {
	x.tidying.Lock()
	defer x.tidying.Unlock()
	x.tidy(true)
}

// tidy seals full segments, merges small ones, and rewrites those that are a quarter removed or,
// in a sweep, at all. Searches and writes carry on meanwhile. The caller holds x.tidying.
func (x *Index) tidy(sweep bool) {
	x.mu.Lock()
	if sweep {
		x.sweep = nil
		if x.tail != nil && x.tail.removed > 0 {
			x.tail = nil
		}
	}
	var small []*segment
	var rewrites [][]*segment
	for _, s := range x.segments {
		if s != x.tail && s.live() <= sealedSlots/2 {
			small = append(small, s)
		}
	}
	slices.SortFunc(small, func(a, b *segment) int { return cmp.Compare(a.live(), b.live()) })
	var merged []*segment
	if len(small) >= mergeWidth {
		room := sealedSlots
		for _, s := range small {
			if room -= s.live(); room >= 0 {
				merged = append(merged, s)
			}
		}
		rewrites = append(rewrites, merged)
	}
	for _, s := range x.segments {
		untidy := s.open != nil || s.removed > len(s.walls)/4 || sweep && s.removed > 0
		if untidy && s != x.tail && !slices.Contains(merged, s) {
			rewrites = append(rewrites, []*segment{s})
		}
	}
	x.mu.Unlock()
	for _, sources := range rewrites {
		x.rewrite(sources)
	}
}

// An origin is where a passage of a new segment comes from.
type origin struct {
	wall         wallID
	source, slot uint16
}

// rewrite replaces segments with a sealed one that holds their live passages.
func (x *Index) rewrite(sources []*segment) {
	var origins []origin
	x.mu.RLock()
	width := paddedWidth(x.dimension)
	for i, s := range sources {
		for slot, wall := range s.walls {
			if wall != noWall {
				origins = append(origins, origin{wall, uint16(i), uint16(slot)})
			}
		}
	}
	x.mu.RUnlock()
	slices.SortFunc(origins, func(a, b origin) int {
		if a.wall != b.wall {
			return cmp.Compare(a.wall, b.wall)
		}
		return sources[a.source].ids[a.slot].compare(sources[b.source].ids[b.slot])
	})
	sealed := seal(sources, origins, width)

	x.mu.Lock()
	for _, o := range origins {
		sealed.place(sources[o.source].walls[o.slot]) // it may have been moved or removed since
	}
	x.segments = slices.DeleteFunc(x.segments, func(s *segment) bool { return slices.Contains(sources, s) })
	if len(origins) > 0 {
		x.segments = append(x.segments, sealed)
	}
	x.mu.Unlock()

	x.searching.Lock()
	x.searching.Unlock() //nolint:staticcheck // only waits for the searches that may still read the sources
	for _, s := range sources {
		s.arena.release()
	}
}

// seal copies passages into a new segment, all but their walls.
func seal(sources []*segment, origins []origin, width int) *segment {
	n, size := len(origins), rowBytes(width)
	s := &segment{
		walls:    make([]wallID, 0, n),
		first:    map[int64]uint16{},
		embedded: make(bitmap, bitmapWords(n)),
		lexicon:  lexicon{words: bitmapWords(n)},
		arena:    new(arena),
	}
	s.ids = allocated[passageID](s.arena, n)
	cursors := make([]cursor, len(sources))
	for i, from := range sources {
		cursors[i] = cursor{from, from.terms(), make(bitmap, bitmapWords(len(from.ids))), make([]uint16, len(from.ids))}
	}
	for slot, o := range origins {
		from, old := &cursors[o.source], int(o.slot)
		from.kept.add(old)
		from.slots[old] = uint16(slot)
		s.ids[slot] = from.segment.ids[old]
		if from.segment.embedded.has(old) {
			if s.rows == nil {
				s.rows = allocated[byte](s.arena, n*size)
				s.signs = sealedSigns(s.arena, width, n)
			}
			s.setVector(slot, from.segment.rows[old*size:][:size])
		}
	}
	s.lexicon.merge(cursors)
	s.lexicon.finish(s.arena)
	return s
}

// A cursor walks the terms of a segment that is being rewritten.
type cursor struct {
	segment *segment
	terms   []term // still to come
	kept    bitmap
	slots   []uint16 // the new slot of each one kept
}

func (l *lexicon) merge(cursors []cursor) {
	const end term = 1 << termBits
	var list []posting
	sorter := new(slotSorter)
	for {
		next := end
		for i := range cursors {
			if terms := cursors[i].terms; len(terms) > 0 {
				next = min(next, terms[0])
			}
		}
		if next == end {
			return
		}
		list = list[:0]
		for i := range cursors {
			c := &cursors[i]
			if len(c.terms) == 0 || c.terms[0] != next {
				continue
			}
			c.terms = c.terms[1:]
			p, start := c.segment.postings(next), len(list)
			list = p.within(c.kept, list)
			for j, e := range list[start:] {
				list[start+j] = newPosting(int(c.slots[e.slot()]), e.impact())
			}
		}
		if len(list) > 0 {
			l.add(next, list, sorter)
		}
	}
}
