package index

import (
	"math/bits"
	"slices"
)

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

func (l *lexicon) find(t term) postings {
	bucket := t >> l.shift
	for _, e := range l.entries[l.buckets[bucket]:l.buckets[bucket+1]] {
		if e.term == t {
			return l.postings(e)
		}
	}
	return postings{}
}

func (l *lexicon) postings(e entry) postings {
	if e.length > 0 {
		return postings{list: l.lists[e.start:][:e.length], peak: e.peak}
	}
	return postings{slots: l.slots[e.start:][:l.words], offsets: l.offsets[e.start:][:l.words], impacts: l.impacts, peak: e.peak}
}

// A source is a lexicon that is being merged into a new one.
type source struct {
	*lexicon
	next  int      // entry
	kept  bitmap   // its slots that are live
	slots []uint16 // the new slot of each of those
}

// A merger builds a lexicon.
type merger struct {
	lexicon
	list    []posting
	present [sealedSlots / 64]uint64
	bySlot  [sealedSlots]uint8
}

// merge returns the lexicon, kept in a, of a new segment with the given number of slots.
func merge(a, scratch *arena, sources []source, slots int) lexicon {
	terms, postings := 0, 0
	for _, s := range sources {
		terms, postings = terms+len(s.entries), postings+len(s.lists)+len(s.impacts)
	}
	// Room for the worst case costs nothing until it is written to.
	m := &merger{
		words:   bitmapWords(slots),
		entries: allocated[entry](scratch, terms)[:0],
		lists:   allocated[posting](scratch, postings)[:0],
		slots:   allocated[uint64](scratch, postings/listDensity)[:0],
		offsets: allocated[uint32](scratch, postings/listDensity)[:0],
		impacts: allocated[uint8](scratch, postings)[:0]}
	for {
		const end term = 1 << termBits
		next := end
		for i := range sources {
			if s := &sources[i]; s.next < len(s.entries) {
				next = min(next, s.entries[s.next].term)
			}
		}
		if next == end {
			return m.finish(a)
		}
		m.list = m.list[:0]
		for i := range sources {
			if s := &sources[i]; s.next < len(s.entries) && s.entries[s.next].term == next {
				m.list = s.take(m.list)
			}
		}
		if len(m.list) > 0 {
			m.add(next, m.list)
		}
	}
}

// take appends the live postings of the next term to list, under their new slots.
func (s *source) take(list []posting) []posting {
	p, start := s.postings(s.entries[s.next]), len(list)
	s.next++
	list = p.within(s.kept, list)
	taken, slots := list[start:], s.slots
	for i, e := range taken {
		taken[i] = newPosting(int(slots[e.slot()]), e.impact())
	}
	return list
}

// With more postings than this for each word of a bitmap, the bitmap is smaller than a list.
const listDensity = 3

// add appends a term greater than all before it, with its postings in any order.
func (m *merger) add(t term, list []posting) {
	e := entry{term: t, start: uint32(len(m.lists)), length: uint16(len(list))}
	for _, p := range list {
		e.peak = max(e.peak, p.impact())
	}
	if len(list) <= m.words/32+1 {
		slices.Sort(list)
		m.entries, m.lists = append(m.entries, e), append(m.lists, list...)
		return
	}
	// Longer lists are sorted faster by marking their slots and reading the marks back.
	present := bitmap(m.present[:m.words])
	for _, p := range list {
		present.add(p.slot())
		m.bySlot[uint16(p.slot())] = p.impact()
	}
	if len(list) <= listDensity*m.words {
		lists := m.lists
		for slot := range present.all() {
			lists = append(lists, newPosting(slot, m.bySlot[uint16(slot)]))
		}
		m.lists = lists
	} else {
		e.start, e.length = uint32(len(m.slots)), 0
		m.slots = append(m.slots, present...)
		impacts := m.impacts
		for i, word := range present {
			m.offsets = append(m.offsets, uint32(len(impacts)))
			for ; word != 0; word &= word - 1 {
				impacts = append(impacts, m.bySlot[uint16(i*64+bits.TrailingZeros64(word))])
			}
		}
		m.impacts = impacts
	}
	clear(present)
	m.entries = append(m.entries, e)
}

func (m *merger) finish(a *arena) lexicon {
	width := bits.Len(uint(len(m.entries) / 8))
	l := lexicon{entries: copied(a, m.entries), buckets: allocated[uint32](a, 1<<width+1), shift: termBits - width,
		words: m.words, lists: copied(a, m.lists), slots: copied(a, m.slots), offsets: copied(a, m.offsets),
		impacts: copied(a, m.impacts)}
	for _, e := range l.entries {
		l.buckets[e.term>>l.shift+1]++
	}
	for i := range 1 << width {
		l.buckets[i+1] += l.buckets[i]
	}
	return l
}
