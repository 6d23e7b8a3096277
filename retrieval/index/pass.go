package index

import (
	"runtime"
	"sync"
)

// passes lets large scans share their reading of memory, which is what limits them. Only some
// processors scan at a time, and the scans that arrive meanwhile go together in the next pass.
type passes struct {
	sharedFrom int // vectors

	mu      sync.Mutex
	running int
	waiting []*scan
}

const (
	largeScan = 150_000 // vectors; a smaller scan is over before waiting would pay
	passScans = 16
)

func (p *passes) run(s *scan) {
	together := []*scan{s}
	if s.view.embedded < p.sharedFrom {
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
	walks := make([]walk, 0, len(scans))
	for i, first := range scans {
		for j := range first.view.parts {
			walks = walks[:0]
			for _, s := range scans[i:] {
				for k := range s.view.parts {
					if p := &s.view.parts[k]; p.segment == first.view.parts[j].segment && p.floors == nil {
						walks = append(walks, s.walk(k))
					}
				}
			}
			for block := range blocks(sealedSlots) {
				for k := range walks {
					if walks[k].next == block {
						walks[k].step()
					}
				}
			}
		}
	}
}
