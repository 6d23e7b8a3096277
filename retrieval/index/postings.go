package index

import (
	"math/bits"
	"slices"
)

// A posting says that a slot holds a term: the slot, then the impact in the lowest byte.
type posting uint32

func newPosting(slot int, impact uint8) posting { return posting(slot)<<8 | posting(impact) }
func (p posting) slot() int                     { return int(p >> 8) }
func (p posting) impact() uint8                 { return uint8(p) }

// postings are the slots of one segment that hold one term: a list if the term is rare there,
// and otherwise a bitmap.
type postings struct {
	list []posting // by slot

	slots   bitmap
	offsets []uint32 // for each word of slots, where its impacts start
	impacts []uint8

	peak uint8 // no impact is higher
}

// count returns how many of the slots in mask hold the term.
func (p *postings) count(mask bitmap) int {
	n := uint64(p.slots.overlap(mask))
	for _, e := range p.list {
		n += mask.bit(e.slot())
	}
	return int(n)
}

// within appends to out the postings of the slots in mask.
func (p *postings) within(mask bitmap, out []posting) []posting {
	n := len(out)
	out = append(out, p.list...)
	for _, e := range p.list {
		out[n] = e
		n += int(mask.bit(e.slot()))
	}
	out = out[:n]
	for i, word := range p.slots {
		for seen := word & mask[i]; seen != 0; seen &= seen - 1 {
			at := int(p.offsets[i]) + bits.OnesCount64(word&(seen&-seen-1))
			out = append(out, newPosting(i*64+bits.TrailingZeros64(seen), p.impacts[at]))
		}
	}
	return out
}

// credit adds the term's score to candidates, which are of its segment and in slot order.
func (p *postings) credit(candidates []candidate, weight int32) {
	if p.slots != nil {
		for i := range candidates {
			c := &candidates[i]
			// The slot's own bit goes to the top, with those of earlier slots below it.
			upTo := p.slots[c.slot/64] << (63 - c.slot%64)
			if int64(upTo) < 0 {
				c.score += weight * int32(p.impacts[int(p.offsets[c.slot/64])+bits.OnesCount64(upTo)-1])
			}
		}
		return
	}
	const stride = 16
	list, at := p.list, 0
	for i := range candidates {
		c := &candidates[i]
		first := newPosting(int(c.slot), 0)
		for at+stride < len(list) && list[at+stride] < first {
			at += stride
		}
		for at < len(list) && list[at] < first {
			at++
		}
		if at < len(list) && list[at].slot() == int(c.slot) {
			c.score += weight * int32(list[at].impact())
		}
	}
}

// A lexicon holds the postings of a sealed segment in a few flat arrays.
type lexicon struct {
	entries []entry  // by term
	buckets []uint32 // for each value of a term's top bits, its first entry
	shift   int      // leaves those bits
	words   int      // in each bitmap

	lists   []posting
	slots   bitmap
	offsets []uint32
	impacts []uint8
}

type entry struct {
	term   term
	start  uint32 // in lists, or in slots if length is zero
	length uint16
	peak   uint8
}

// With more postings than this for each word of a bitmap, the bitmap is smaller than a list.
const listDensity = 3

// add appends a term greater than all before it. It reorders list.
func (l *lexicon) add(t term, list []posting, scratch *slotSorter) {
	e := entry{term: t}
	for _, p := range list {
		e.peak = max(e.peak, p.impact())
	}
	scratch.sort(list)
	if len(list) <= listDensity*l.words {
		e.start, e.length = uint32(len(l.lists)), uint16(len(list))
		l.lists = append(l.lists, list...)
	} else {
		e.start = uint32(len(l.slots))
		l.slots = extended(l.slots, len(l.slots)+l.words)
		slots, at := l.slots[e.start:], len(l.impacts)
		for _, p := range list {
			slots.add(p.slot())
			l.impacts = append(l.impacts, p.impact())
		}
		for _, word := range slots {
			l.offsets = append(l.offsets, uint32(at))
			at += bits.OnesCount64(word)
		}
	}
	l.entries = append(l.entries, e)
}

// finish makes the lexicon searchable, and moves it into a.
func (l *lexicon) finish(a *arena) {
	width := bits.Len(uint(len(l.entries) / 8))
	l.shift = termBits - width
	l.buckets = make([]uint32, 1<<width+1)
	for _, e := range l.entries {
		l.buckets[e.term>>l.shift+1]++
	}
	for i := range 1 << width {
		l.buckets[i+1] += l.buckets[i]
	}
	l.entries, l.lists, l.slots = moved(a, l.entries), moved(a, l.lists), moved(a, l.slots)
	l.offsets, l.impacts = moved(a, l.offsets), moved(a, l.impacts)
}

func (l *lexicon) find(t term) postings {
	bucket := t >> l.shift
	for _, e := range l.entries[l.buckets[bucket]:l.buckets[bucket+1]] {
		if e.term != t {
			continue
		}
		start := int(e.start)
		if e.length > 0 {
			return postings{list: l.lists[start:][:e.length], peak: e.peak}
		}
		return postings{slots: l.slots[start:][:l.words], offsets: l.offsets[start:][:l.words], impacts: l.impacts, peak: e.peak}
	}
	return postings{}
}

// A slotSorter orders postings, in linear time when there are many.
type slotSorter struct {
	slots   [sealedSlots / 64]uint64
	impacts [sealedSlots]uint8
}

func (s *slotSorter) sort(list []posting) {
	if len(list) < 48 {
		slices.Sort(list)
		return
	}
	slots := bitmap(s.slots[:])
	for _, p := range list {
		slots.add(p.slot())
		s.impacts[p.slot()] = p.impact()
	}
	list = list[:0]
	for slot := range slots.all() {
		list = append(list, newPosting(slot, s.impacts[slot]))
	}
	clear(slots)
}
