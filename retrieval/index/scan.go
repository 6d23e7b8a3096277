package index

import (
	"math/bits"
	"slices"
)

// A scan shortlists the vectors of a view that get the most votes from a probe.
//
// Taking a slot out of a tally costs far more than counting its votes, so the scan guesses from
// what it has seen so far how many votes the shortlist will need, and takes only those. At the end
// it returns to the blocks where it guessed too high. So the guesses never change the result.
type scan struct {
	view  *view
	probe *probe
	size  int
	turn  chan []*scan // receives the pass that it is to lead, or nil once another has done its work

	found     []candidate
	histogram [256]int // of the votes in found
	seen      int      // visible vectors so far
	floor     int32
	above     int // how many of found reach the floor
	tally     tally
}

// caution is how many times richer than the rest the vectors seen so far may be, without a return.
const caution = 3

// aim sets the floor to the highest that n of the candidates found reach.
func (s *scan) aim(n int) {
	for s.floor > 0 && s.above < n {
		s.floor--
		s.above += s.histogram[s.floor]
	}
	for s.above-s.histogram[s.floor] >= n {
		s.above -= s.histogram[s.floor]
		s.floor++
	}
}

// A walk is a scan's progress through one part.
type walk struct {
	*scan
	part   *part
	index  uint16
	next   int // block, or -1 at the end
	ballot ballot
}

func (s *scan) walk(part int) walk {
	p := &s.view.parts[part]
	if p.floors == nil {
		p.floors = make([]uint8, len(p.embedded)/blockWords)
	}
	w := walk{scan: s, part: p, index: uint16(part), next: p.nextBlock(0)}
	for i, plane := range &s.probe.ballot {
		w.ballot[i] = plane * uint32(p.signs.planeStride)
	}
	return w
}

func (w *walk) step() {
	block := w.next
	w.next = w.part.nextBlock(block + 1)
	w.part.floors[block] = uint8(w.floor)
	w.take(block, max(block, w.next), int32(len(w.histogram)))
	w.seen += w.part.embedded[block*blockWords:][:blockWords].count()
	w.aim(min(w.size, 32+caution*w.size*w.seen/w.view.embedded))
}

// take finds the visible slots of a block that have at least the floor's votes and fewer than ceiling.
func (w *walk) take(block, next int, ceiling int32) {
	s := w.scan
	countVotes(w.part.block(block), w.part.block(next), &w.ballot, s.floor, &s.tally)
	for word, mask := range w.part.embedded[block*blockWords:][:blockWords] {
		for reached := mask & s.tally.reached[word]; reached != 0; reached &= reached - 1 {
			bit := bits.TrailingZeros64(reached)
			if votes := s.tally.votes(uint(word), uint(bit)); votes < ceiling {
				s.found = append(s.found, candidate{votes, w.index, uint16(block*blockSlots + word*64 + bit)})
				s.histogram[uint8(votes)]++
				s.above++
			}
		}
	}
}

// finish returns the shortlist, once every part has been walked.
func (s *scan) finish() []candidate {
	s.aim(s.size)
	for i := range s.view.parts {
		floors := s.view.parts[i].floors
		if int32(slices.Max(floors)) <= s.floor {
			continue
		}
		w := s.walk(i)
		for block, floor := range floors {
			if int32(floor) > s.floor {
				w.take(block, max(block, w.part.nextBlock(block+1)), int32(floor))
				s.aim(s.size)
			}
		}
	}
	found, _ := s.view.best(atLeast(s.found, s.floor), s.size)
	return found
}

// nextBlock returns the first block at or after from that has a visible vector, or -1.
func (p *part) nextBlock(from int) int {
	for word := from * blockWords; word < len(p.embedded); word++ {
		if p.embedded[word] != 0 {
			return word / blockWords
		}
	}
	return -1
}

func (p *part) block(i int) []byte {
	if block := p.signs.block(i); len(block) > 0 {
		return block
	}
	return p.tailSigns
}
