package qdrant

import (
	"maps"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// A Scope is the walls that a reader may search behind. It is safe for concurrent use, and stays valid as
// walls are added and collections replaced.
type Scope struct {
	admits func(*lineage.Wall) bool

	mu      sync.Mutex
	last    *sight
	planned atomic.Pointer[plan]
}

// NewScope returns the scope of the walls that admits accepts. It must be pure, and must judge a wall's kind
// and classification, each compartment, each circle and its owners apart from one another.
func NewScope(admits func(*lineage.Wall) bool) *Scope { return &Scope{admits: admits} }

// A sight is a scope's verdict on the walls that a catalogue has had so far. It never changes.
type sight struct {
	catalogue *catalogue
	walls     int
	// slots has a bit for each admitted wall: those of documents and notes, then those of turns.
	slots [2]*big.Int
	// What admitted walls are made of is open, and the rest is closed.
	compartments, locks map[int64]bool
	// allCompartments is how many the catalogue had.
	allCompartments int64
	// filter is nil if nothing is admitted.
	filter *qdrant.Filter
}

func (s *sight) admits(slot int32) bool {
	return s.slots[slot/firstTurnSlot].Bit(int(slot%firstTurnSlot)) == 1
}

func (s *Scope) look(c *catalogue) *sight {
	s.mu.Lock()
	defer s.mu.Unlock()
	walls := c.all()
	if s.last == nil || s.last.catalogue != c {
		s.last = &sight{catalogue: c, slots: [2]*big.Int{{}, {}}, compartments: map[int64]bool{}, locks: map[int64]bool{}}
	}
	if s.last.walls == len(walls) {
		return s.last
	}
	next, shared := *s.last, true
	for _, w := range walls[next.walls:] {
		if next.allCompartments = max(next.allCompartments, w.compartment+1); !s.admits(w.Wall) {
			continue
		}
		if shared {
			next.slots = [2]*big.Int{new(big.Int).Set(next.slots[0]), new(big.Int).Set(next.slots[1])}
			next.compartments, next.locks, shared = maps.Clone(next.compartments), maps.Clone(next.locks), false
		}
		slots := next.slots[w.slot/firstTurnSlot]
		slots.SetBit(slots, int(w.slot%firstTurnSlot), 1)
		next.compartments[w.compartment] = true
		for _, lock := range w.locks {
			next.locks[lock] = true
		}
	}
	if next.walls = len(walls); !shared { // otherwise the filter, which shuts out what it does not know, still holds
		next.filter = next.newFilter()
	}
	s.last = &next
	return s.last
}

// newFilter lets through the points whose compartment and locks are all open. It names the open compartments
// or the closed ones, whichever are fewer. Either way it shuts out any that are numbered later: the closed
// run to the end of the last cohort, and a later cohort's locks are not open.
func (s *sight) newFilter() *qdrant.Filter {
	filter := &qdrant.Filter{MustNot: []*qdrant.Condition{qdrant.NewMatchExceptInts(locksField, slices.Sorted(maps.Keys(s.locks))...)}}
	var open, closed []int64
	for compartment := range (s.allCompartments + cohort - 1) / cohort * cohort {
		if s.compartments[compartment] {
			open = append(open, compartment)
		} else {
			closed = append(closed, compartment)
		}
	}
	if len(open) <= len(closed) {
		filter.Must = append(filter.Must, qdrant.NewMatchInts(compartmentField, open...))
	} else if len(closed) > 0 {
		filter.MustNot = append(filter.MustNot, qdrant.NewMatchInts(compartmentField, closed...))
	}
	return filter
}
