package compartments

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// Named is a person, key or compartment. One with no name has its id for one, and namesakes have theirs added.
type Named struct{ ID, Name string }

// Names is a list in order of name.
type Names struct {
	All  []Named
	byID map[string]string
}

func newNames(all []Named) Names {
	n := Names{All: all, byID: make(map[string]string, len(all))}
	bearers := make(map[string]int, len(all))
	for i, one := range all {
		all[i].Name = cmp.Or(one.Name, one.ID)
		bearers[all[i].Name]++
	}
	for i, one := range all {
		if bearers[one.Name] > 1 { // or a clerk could screen the wrong one
			all[i].Name += " (" + one.ID + ")"
		}
		n.byID[one.ID] = all[i].Name
	}
	slices.SortFunc(all, func(a, b Named) int { return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID)) })
	return n
}

// Has reports whether an id is on the list.
func (n Names) Has(id string) bool { return n.byID[id] != "" }

// Of returns an id's name, or the id itself if it is not on the list.
func (n Names) Of(id string) string { return cmp.Or(n.byID[id], id) }

// Outline is the names that one caller may know. It is shared between their requests and must not be changed.
type Outline struct {
	// People is everyone for those who keep or review walls, and otherwise the caller alone.
	People Names
	// Records has the same people by id.
	Records map[string]Person
	// Keys is all of them for an admin or reviewer, and otherwise those that the caller holds.
	Keys Names
	// Compartments is those that the caller is cleared for, manages or oversees.
	Compartments Names
	Me           Me
	KeepsWalls   bool
}

// Outline returns the names that the caller may know.
func (c *Caller) Outline(ctx context.Context) (*Outline, error) {
	type memoKey struct{}
	if known, ok := c.Memo().Load(memoKey{}); ok {
		return known.(*Outline), nil
	}
	o := &Outline{Records: map[string]Person{}, Me: c.Me(), KeepsWalls: c.seesPeople() == nil}
	var records []Person
	var people, keys, seen []Named
	err := c.Load(ctx, func(b *pgx.Batch) {
		database.Into(b.Queue(`select `+personColumns+` from people where tenant = $1 and ($2 or id = $3)`, c.tenant.id, o.KeepsWalls, c.person), &records)
		database.Into(b.Queue(`select id, name from keys where tenant = $1 and ($2 or id = any($3))`, c.tenant.id, c.oversees() == nil, o.Me.Keys), &keys)
	})
	if err != nil {
		return nil, err
	}
	for _, p := range records {
		o.Records[p.ID], people = p, append(people, Named{p.ID, p.Name})
	}
	for id := range c.view.chart {
		if found, ok := c.sight(id); ok {
			seen = append(seen, Named{id, found.Name})
		}
	}
	o.People, o.Keys, o.Compartments = newNames(people), newNames(keys), newNames(seen)
	c.Memo().Store(memoKey{}, o)
	return o, nil
}

// Keeps reports whether the caller may look at a compartment's clearances.
func (c *Caller) Keeps(id labels.Compartment) bool {
	return c.Oversees(id) || (c.Unscreened(id) && c.manages(c.view.chart[string(id)]))
}
