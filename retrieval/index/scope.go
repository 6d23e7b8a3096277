package index

import "sync"

// A Scope is the walls that a reader may search behind, at one bit a wall. It is safe for
// concurrent use, and stays valid as the index changes.
type Scope struct {
	index  *Index
	admits func(Wall) bool

	mu       sync.Mutex
	asked    wallID // the last wall that admits was asked about
	admitted bitmap // replaced, never changed
}

// Scope returns the scope of the walls that admits accepts. Searches call admits, at most once for
// each wall; it must be pure and must not use the index.
func (x *Index) Scope(admits func(Wall) bool) *Scope {
	return &Scope{index: x, admits: admits}
}

// among returns which of the index's walls are admitted.
func (s *Scope) among(walls []Wall) bitmap {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := wallID(len(walls) - 1); s.asked < last {
		admitted := make(bitmap, bitmapWords(len(walls)))
		copy(admitted, s.admitted)
		for id := s.asked + 1; id <= last; id++ {
			if s.admits(walls[id]) {
				admitted.add(int(id))
			}
		}
		s.asked, s.admitted = last, admitted
	}
	return s.admitted
}
