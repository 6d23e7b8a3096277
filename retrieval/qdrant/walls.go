package qdrant

import (
	"context"
	"fmt"
	"sync"
	"uuid"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// A wall is a read condition as Qdrant holds it: a first compartment, and a lock for each other part. Every
// rule of reading and of searching looks at one part alone, so a wall admits whoever gets past all its parts.
type wall struct {
	*lineage.Wall
	number int32
	// slot is its place among the counts of terms. Turns have slots apart, which other searches need not read.
	slot        int32
	compartment int64
	// The last lock is the one that the fewest people are likely to open.
	locks []int64
}

const (
	firstTurnSlot = 1 << 30
	// cohort is how many compartments share the locks of their grades. See sight.newFilter.
	cohort = 64
)

func (w *wall) payload() map[string]*qdrant.Value {
	locks := make([]*qdrant.Value, len(w.locks))
	for i, lock := range w.locks {
		locks[i] = qdrant.NewValueInt(lock)
	}
	return map[string]*qdrant.Value{wallField: qdrant.NewValueInt(int64(w.number)),
		compartmentField: qdrant.NewValueInt(w.compartment), locksField: qdrant.NewValueFromList(locks...)}
}

// A catalogue is the walls of one collection. It numbers their parts in order of first appearance, so
// every instance gives them the same numbers.
type catalogue struct {
	mu                  sync.RWMutex
	walls               []*wall // only ever appended to
	byID                map[uuid.UUID]*wall
	compartments, locks numbering
	turns               int32
}

type numbering map[string]int64

func (n numbering) of(name string) int64 {
	number, ok := n[name]
	if !ok {
		number = int64(len(n))
		n[name] = number
	}
	return number
}

func newCatalogue() *catalogue {
	return &catalogue{byID: map[uuid.UUID]*wall{}, compartments: numbering{}, locks: numbering{}}
}

func (c *catalogue) all() []*wall {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.walls
}

func (c *catalogue) find(id uuid.UUID) *wall {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

func (c *catalogue) add(id uuid.UUID, definition *lineage.Wall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &wall{Wall: definition, number: int32(len(c.walls))}
	if w.slot = w.number - c.turns; w.Kind == lineage.Turn {
		w.slot = firstTurnSlot + c.turns
		c.turns++
	}
	lock := func(format string, parts ...any) {
		w.locks = append(w.locks, c.locks.of(fmt.Sprintf(format, parts...)))
	}
	var first labels.Compartment
	for i, compartment := range w.Compartments {
		if i == 0 {
			first = compartment
		} else {
			lock("compartment %q", compartment)
		}
	}
	w.compartment = c.compartments.of(string(first))
	if !w.Keeps("") {
		lock("audience %q", w.Elsewhere().Owners)
	}
	lock("grade %q %d %t %t, in cohort %d", w.Kind, w.Classification, w.Closed, len(w.Circles) > 0, w.compartment/cohort)
	for _, circle := range w.Circles {
		lock("circle %q", circle)
	}
	c.walls, c.byID[id] = append(c.walls, w), w
}

// loadWalls reads the walls that have been numbered since the last time.
func (f *feed) loadWalls(ctx context.Context, q database.Querier) error {
	ids, err := database.Column[uuid.UUID](ctx, q, `select wall from qdrant_walls where feed = $1 and number >= $2 order by number`, f.id, len(f.catalogue.all()))
	if err == nil {
		err = f.walls.Load(ctx, q, f.tenant, ids...)
	}
	if err != nil {
		return err
	}
	for _, id := range ids {
		f.catalogue.add(id, f.walls.Get(id))
	}
	return nil
}

// numberWalls commits numbers for the walls that lack them. The caller holds the feed's lock.
func (f *feed) numberWalls(ctx context.Context, changes []change) error {
	var ids []uuid.UUID
	seen := map[uuid.UUID]bool{}
	for _, c := range changes {
		if !c.Gone && !seen[c.Wall] && f.catalogue.find(c.Wall) == nil {
			seen[c.Wall], ids = true, append(ids, c.Wall)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if _, err := f.pool.Exec(ctx, `insert into qdrant_walls select $1, $2 + n - 1, id from unnest($3::uuid[]) with ordinality u(id, n)`,
		f.id, len(f.catalogue.all()), ids); err != nil {
		return err
	}
	return f.loadWalls(ctx, f.pool)
}
