package index

import (
	"math/bits"
	"runtime"
	"sync"
)

// A scan shortlists a view's vectors by their signs.
type scan struct {
	view    *view
	probe   *probe
	leaders *leaders
	turn    chan []*scan // receives the pass that this scan is to lead, or nil once another has done it
}

// passes lets large scans share their reading of memory, which is what limits them. Only some
// processors scan at a time, and the scans that arrive meanwhile go together in the next pass.
type passes struct {
	mu      sync.Mutex
	running int
	waiting []*scan
}

var (
	sharedFrom = 150_000 // vectors; a smaller scan is over before waiting would pay
	passScans  = 16
)

func (p *passes) run(s *scan) {
	together := []*scan{s}
	if s.view.embedded < sharedFrom {
		pass(together)
		return
	}
	p.mu.Lock()
	if p.running < max(1, runtime.GOMAXPROCS(0)/2) {
		p.running++
		p.mu.Unlock()
	} else {
		s.turn = make(chan []*scan, 1)
		p.waiting = append(p.waiting, s)
		p.mu.Unlock()
		if together = <-s.turn; together == nil {
			return
		}
	}
	defer p.handOver(together[1:])
	pass(together)
}

// handOver wakes the scans that followed a pass, and starts the next one.
func (p *passes) handOver(followers []*scan) {
	for _, s := range followers {
		s.turn <- nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(len(p.waiting), passScans)
	if n == 0 {
		p.running--
		p.waiting = nil
		return
	}
	p.waiting[0].turn <- p.waiting[:n]
	p.waiting = p.waiting[n:]
}

// pass runs scans a block at a time, so that all but the first find the block in cache.
func pass(scans []*scan) {
	var order []*segment
	walks := map[*segment][]walk{}
	for _, s := range scans {
		for i := range s.view.parts {
			p := &s.view.parts[i]
			if walks[p.segment] == nil {
				order = append(order, p.segment)
			}
			walks[p.segment] = append(walks[p.segment], walk{scan: s, part: p, index: uint16(i), next: p.nextBlock(0)})
		}
	}
	var t tally
	ballots := make([]ballot, len(scans))
	for _, segment := range order {
		together := walks[segment]
		for i, w := range together {
			for j, plane := range w.probe.ballot {
				ballots[i][j] = plane * uint32(w.part.signs.planeStride)
			}
		}
		for block := range blocks(sealedSlots) {
			for i := range together {
				if together[i].next == block {
					together[i].step(&ballots[i], &t)
				}
			}
		}
	}
}

// A walk is one scan's progress through one part.
type walk struct {
	*scan
	part  *part
	index uint16
	next  int // block, or -1 at the end
}

// step offers the slots of the walk's next block to its leaders.
func (w *walk) step(b *ballot, t *tally) {
	block, l := w.next, w.leaders
	w.next = w.part.nextBlock(block + 1)
	countVotes(w.part.block(block), w.part.block(max(block, w.next)), b, l.floor, t)
	for word, mask := range w.part.embedded[block*blockWords:][:blockWords] {
		for reached := mask & t.reached[word]; reached != 0; reached &= reached - 1 {
			bit := bits.TrailingZeros64(reached)
			l.found = append(l.found, candidate{t.votes(uint(word), uint(bit)), w.index, uint16(block*blockSlots + word*64 + bit)})
		}
	}
	l.raiseFloor()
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
