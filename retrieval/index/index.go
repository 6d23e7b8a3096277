// Package index ranks passages by keywords, by vector or by both, among those a reader may see.
//
// Hidden looks like absent: the hits, their order and their scores are a function of the query and
// of the live passages in its scope, and of nothing else. Statistics are counted over the scope for
// each query, nothing is trained on the corpus, partial scores are integers so that the order of
// summing cannot matter, and ties go to the smaller item and ordinal.
//
// The index holds no text. It only proposes: its caller confirms each hit before disclosing it.
package index

import (
	"fmt"
	"sync"
	"time"
)

// A Wall names the condition for reading an item. The index only compares walls.
type Wall [16]byte

// A Passage is what Terms and Pack returned for it. Vector is nil until it has been embedded.
type Passage struct{ Terms, Vector []byte }

// check returns the dimension of the passage's vector, which must be dimension unless that is zero.
func (p Passage) check(dimension int) (int, error) {
	if err := checkTerms(p.Terms); err != nil || p.Vector == nil {
		return dimension, err
	}
	return checkPacked(p.Vector, dimension)
}

// A wallID is a wall's position in Index.walls.
type wallID uint32

// noWall marks a removed passage. No scope admits it.
const noWall wallID = 0

// An Index holds one tenant's passages, whose vectors all have one dimension. It is safe for
// concurrent use, and a search sees each Put, Move and Remove wholly or not at all.
type Index struct {
	// mu is held briefly: a search notes which slots it may see, and ranks them without it.
	// A read-write lock would let only one write through for each round of busy searches.
	mu        sync.Mutex
	segments  []*segment
	tail      *segment // the open segment that Put appends to, if any
	walls     []Wall   // only ever appended to
	wallIDs   map[Wall]wallID
	dimension int
	sweep     *time.Timer // pending while removed passages take up space

	tidying   sync.Mutex
	searching sync.RWMutex // read-held by each search, so that memory is not released under it
	passes    passes

	tailSlots int
}

// New returns an empty index.
func New() *Index {
	return &Index{walls: []Wall{noWall: {}}, wallIDs: map[Wall]wallID{}, tailSlots: openSlots,
		passes: passes{sharedFrom: largeScan}}
}

// Put adds an item's passages, or replaces them. A passage's ordinal is its position in the slice.
// After an error the index is unchanged.
func (x *Index) Put(item int64, wall Wall, passages []Passage) error {
	filled, err := x.put(item, wall, passages)
	if filled {
		// Waiting for the last tidying stops a bulk load from outrunning it.
		x.tidying.Lock()
		go func() {
			defer x.tidying.Unlock()
			x.tidy(false)
		}()
	}
	return err
}

func (x *Index) put(item int64, wall Wall, passages []Passage) (filled bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	dimension := x.dimension
	for ordinal, p := range passages {
		if dimension, err = p.check(dimension); err != nil {
			return false, fmt.Errorf("index passage %d: %w", ordinal, err)
		}
	}
	x.dimension = dimension
	x.remove(item)
	id := x.intern(wall)
	for ordinal, p := range passages {
		if x.tail == nil {
			x.tail = newOpenSegment()
			x.segments = append(x.segments, x.tail)
		}
		x.tail.add(passageID{item, ordinal}, id, p)
		if len(x.tail.ids) == x.tailSlots {
			x.tail, filled = x.tail.successor(), true
			x.segments = append(x.segments, x.tail)
		}
	}
	return filled, nil
}

// Move puts an item behind another wall. It does nothing if the item is absent.
func (x *Index) Move(item int64, wall Wall) {
	x.mu.Lock()
	defer x.mu.Unlock()
	id := x.intern(wall)
	for _, s := range x.segments {
		s.move(item, id)
	}
}

// Remove takes an item out of every later search. Its terms and vectors leave memory in a sweep
// that starts within half a minute.
func (x *Index) Remove(item int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(item)
}

func (x *Index) remove(item int64) {
	for _, s := range x.segments {
		if s.move(item, noWall) && x.sweep == nil {
			x.sweep = time.AfterFunc(sweepDelay, x.sweepRemoved)
		}
	}
}

func (x *Index) intern(wall Wall) wallID {
	id, ok := x.wallIDs[wall]
	if !ok {
		id = wallID(len(x.walls))
		x.wallIDs[wall] = id
		x.walls = append(x.walls, wall)
	}
	return id
}
