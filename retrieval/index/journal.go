package index

import (
	"math/bits"
	"slices"
)

// A journal holds an open segment's postings in order of arrival, on a page for each value of a
// term's top byte. Writing needs no look-up, and finding a term reads one short page.
type journal [256]page

// A page's records are the rest of a term and then a posting.
type page []uint64

const (
	postingBits = 24
	pageShift   = termBits - 8
)

func (j *journal) add(t term, p posting) {
	page := &j[uint8(t>>pageShift)]
	*page = append(*page, uint64(t)<<postingBits|uint64(p))
}

func (j *journal) page(t term) page { return j[uint8(t>>pageShift)] }

// find appends a term's postings to list.
func (p page) find(t term, list []posting) []posting {
	want := uint64(t) << postingBits
	for _, record := range p {
		if rest := record ^ want; rest < 1<<postingBits {
			list = append(list, posting(rest))
		}
	}
	return list
}

func (j *journal) records() (n int) {
	for _, p := range j {
		n += len(p)
	}
	return n
}

// successor returns an empty journal, kept in a, with a little more room than j has used.
func (j *journal) successor(a *arena) *journal {
	next, room := new(journal), allocated[uint64](a, j.records()*9/8)
	for i, p := range j {
		n := len(p) * 9 / 8
		next[i], room = room[:0:n], room[n:]
	}
	return next
}

// lexicon groups the journal's postings by term, all as lists, kept in a.
func (j *journal) lexicon(a *arena) *lexicon {
	l := &lexicon{lists: allocated[posting](a, j.records())}
	var (
		table  termTable
		cells  []uint32 // of each record
		starts uint32
	)
	for top, p := range j {
		table.reset(len(p))
		cells = cells[:0]
		for _, record := range p {
			cell := table.cell(record >> postingBits)
			table.counts[cell]++
			cells = append(cells, cell)
		}
		slices.Sort(table.distinct)
		for _, rest := range table.distinct {
			count := &table.counts[table.cell(rest)]
			l.entries = append(l.entries, entry{term: term(top)<<pageShift | term(rest), start: starts, length: uint16(*count)})
			*count, starts = starts, starts+*count // it now says where the next posting goes
		}
		for i, cell := range cells {
			l.lists[table.counts[cell]] = posting(p[i] & (1<<postingBits - 1))
			table.counts[cell]++
		}
	}
	return l
}

// A termTable counts one page's terms. They are hashes already, which makes it several times
// faster than a map.
type termTable struct {
	keys     []uint64 // one more than the term; zero if free
	counts   []uint32
	distinct []uint64
}

func (t *termTable) reset(records int) {
	size := 1 << bits.Len(uint(records+records/4))
	t.keys, t.counts, t.distinct = extended(t.keys[:0], size), extended(t.counts[:0], size), t.distinct[:0]
	clear(t.keys)
	clear(t.counts)
}

func (t *termTable) cell(key uint64) uint32 {
	mask := uint32(len(t.keys) - 1)
	cell := uint32(key>>2) & mask
	for t.keys[cell] != key+1 {
		if t.keys[cell] == 0 {
			t.keys[cell], t.distinct = key+1, append(t.distinct, key)
			break
		}
		cell = (cell + 1) & mask
	}
	return cell
}
