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
		untidy := s.journal != nil || s.removed > len(s.walls)/4 || sweep && s.removed > 0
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
	x.mu.Lock()
	width := paddedWidth(x.dimension)
	for i, s := range sources {
		for slot, wall := range s.walls {
			if wall != noWall {
				origins = append(origins, origin{wall, uint16(i), uint16(slot)})
			}
		}
	}
	x.mu.Unlock()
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
func seal(segments []*segment, origins []origin, width int) *segment {
	n, size := len(origins), rowBytes(width)
	s := &segment{embedded: make(bitmap, bitmapWords(n)), arena: new(arena)}
	s.ids, s.walls = allocated[passageID](s.arena, n), make([]wallID, 0, n)
	scratch := new(arena)
	defer scratch.release()
	sources := make([]source, len(segments))
	for i, from := range segments {
		sources[i] = source{lexicon: &from.lexicon, kept: make(bitmap, bitmapWords(len(from.ids))), slots: make([]uint16, len(from.ids))}
		if from.journal != nil {
			sources[i].lexicon = from.journal.lexicon(scratch)
		}
	}
	for slot, o := range origins {
		from, old := segments[o.source], int(o.slot)
		sources[o.source].kept.add(old)
		sources[o.source].slots[old] = uint16(slot)
		s.ids[slot] = from.ids[old]
		if slot == 0 || s.ids[slot-1].item != s.ids[slot].item {
			s.firsts = append(s.firsts, uint16(slot))
		}
		if from.embedded.has(old) {
			if s.rows == nil {
				s.rows, s.signs = allocated[byte](s.arena, n*size), sealedSigns(s.arena, width, n)
			}
			s.setVector(slot, from.rows[old*size:][:size])
		}
	}
	slices.SortFunc(s.firsts, func(a, b uint16) int { return cmp.Compare(s.ids[a].item, s.ids[b].item) })
	s.lexicon = merge(s.arena, scratch, sources, n)
	return s
}
