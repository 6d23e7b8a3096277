package qdrant

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

func TestTheFilterStaysSmallWithManyMattersAndManyTurns(t *testing.T) {
	const matters, people = 5000, 600
	c, r := newCatalogue(), rand.New(rand.NewPCG(1, 1))
	matter := func(n int) labels.Compartment { return labels.Compartment(fmt.Sprintf("m%04d", n)) }
	for n := range matters {
		c.add(uuid.New(), &lineage.Wall{Kind: lineage.Document,
			Wall: labels.Label{Classification: labels.Confidential, Compartment: matter(n), Owners: []labels.Owner{labels.Everyone}}.Wall()})
	}
	scope := func(cleared int) *Scope {
		reader := labels.Reader{Active: true, Ceiling: labels.Privileged, Holds: map[labels.Owner]bool{"person:0": true},
			Cleared: func(c labels.Compartment) bool { return c < matter(cleared) }}
		return NewScope(func(w *lineage.Wall) bool { return w.Admits(reader) })
	}
	scopes := map[int]*Scope{20: scope(20), 2000: scope(2000), matters - 1: scope(matters - 1)}
	for _, s := range scopes {
		s.look(c)
	}
	// Turns share walls, so this many walls of their own is far more than a million turns have.
	for range 200_000 {
		asker, drewOn := []labels.Owner{labels.Person(fmt.Sprint(r.IntN(people)))}, []labels.Compartment{matter(r.IntN(matters)), matter(r.IntN(matters)), matter(r.IntN(matters))}
		slices.Sort(drewOn)
		c.add(uuid.New(), &lineage.Wall{Kind: lineage.Turn,
			Classification: labels.Privileged, Compartments: drewOn, Owners: asker, Circles: [][]labels.Owner{asker}})
	}
	for cleared, s := range scopes {
		sight := s.look(c)
		if size := proto.Size(sight.filter); size > 5000 {
			t.Errorf("cleared for %d matters, the filter has %d bytes", cleared, size)
		} else {
			t.Logf("cleared for %d matters, the filter has %d bytes", cleared, size)
		}
		for _, w := range c.all() {
			open := sight.compartments[w.compartment] && !slices.ContainsFunc(w.locks, func(lock int64) bool { return !sight.locks[lock] })
			if want := s.admits(w.Wall); open != want || sight.admits(w.slot) != want {
				t.Fatalf("cleared for %d matters, %v is open: %t, and counted: %t; want %t", cleared, w.Wall, open, sight.admits(w.slot), want)
			}
		}
	}
}
