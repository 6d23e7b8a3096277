package retrieval

import (
	"context"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Explanation says why a person can or cannot read an item. It holds ids and labels, and no content.
type Explanation struct {
	ItemID   uuid.UUID `json:"item_id"`
	Kind     Kind      `json:"kind"`
	Person   string    `json:"person"`
	Readable bool      `json:"readable"`
	Rule     string    `json:"rule" enum:"admitted,inactive,erased,withdrawn,above_ceiling,screened,opposing_side,no_clearance,not_shared,not_an_owner" doc:"The first rule that keeps them out."`
	// CausedBy is the last of Path.
	CausedBy uuid.UUID   `json:"caused_by,omitzero" doc:"The item at which the rule first applies: this one, or something that it was made from."`
	Path     []uuid.UUID `json:"path,omitempty" doc:"From this item to the cause, each a source of the one before."`

	Label        labels.Label           `json:"label"`
	Ceiling      labels.Classification  `json:"ceiling"`
	Compartments []compartments.Footing `json:"compartments" doc:"Each that the item drew on. They must be cleared for all."`
	Owners       []Circle               `json:"owners" doc:"They must be, or hold the key of, someone in each of these."`
}

// Circle is a set of owners, and those of them that a person is or holds.
type Circle struct {
	AnyOf []labels.Owner `json:"any_of"`
	Held  []labels.Owner `json:"held"`
}

// Explain tells an admin why a person can or cannot read an item.
func (l *Library) Explain(ctx context.Context, c *compartments.Caller, id, person string) (e Explanation, err error) {
	err = c.Attempt(ctx, "access.explain", func() error {
		who, err := c.Examine(ctx, person)
		if err != nil {
			return err
		}
		r, err := l.find(ctx, l.pool, c, database.ParseID(id))
		if err != nil {
			return err
		}
		if r.Seq == 0 || !l.administers(c, r) {
			return absent("item", database.ParseID(id))
		}
		w := l.walls.Get(r.Wall)
		e = Explanation{ItemID: r.ID, Kind: w.Kind, Person: person, Readable: w.Admits(who.Reader), Rule: "admitted",
			Label: c.Label(w.Wall), Ceiling: who.Ceiling, Compartments: column(w.Compartments, who.Footing),
			Owners: column(w.Circles, func(circle []labels.Owner) Circle {
				return Circle{circle, slices.DeleteFunc(slices.Clone(circle), func(o labels.Owner) bool { return !who.Holds[o] })}
			})}
		if rule := w.Refusal(who.Reader); rule == labels.Inactive {
			e.Rule = string(rule)
		} else if rule != labels.Admitted {
			path, err := l.trace(ctx, c, r.Seq, func(w *lineage.Wall) bool { return w.Refusal(who.Reader) == rule })
			if err != nil {
				return err
			}
			cause := path[len(path)-1]
			e.Rule, e.CausedBy, e.Path = l.sharpen(rule, cause, who), cause.ID, column(path, func(n lineage.Node) uuid.UUID { return n.ID })
			if r.Erased {
				e.Rule = "erased"
			}
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported, Items: []uuid.UUID{r.ID}, Walls: []uuid.UUID{r.Wall},
			Detail: map[string]string{"person": person}}, database.Statement{})
	})
	return e, err
}

// trace follows an item back through sources whose walls refuse, the oldest at each step, as far as it can.
func (l *Library) trace(ctx context.Context, c *compartments.Caller, seq int64, refuses func(*lineage.Wall) bool) (path []lineage.Node, err error) {
	for next := []int64{seq}; ; {
		nodes, err := lineage.Nodes(ctx, l.pool, c.Tenant(), next)
		if err == nil {
			err = lineage.Of(ctx, l.walls, l.pool, c.Tenant(), nodes, func(n lineage.Node) uuid.UUID { return n.Wall })
		}
		at := slices.IndexFunc(nodes, func(n lineage.Node) bool { return refuses(l.walls.Get(n.Wall)) })
		switch {
		case err != nil:
			return nil, err
		case at >= 0:
			path, next = append(path, nodes[at]), nodes[at].Sources
		case path == nil: // its wall has changed since the caller read it
			return nil, compartments.ErrStale
		default:
			return path, nil
		}
	}
}

// sharpen names a refusal more exactly than a wall alone can.
func (l *Library) sharpen(rule labels.Rule, cause lineage.Node, who *compartments.Examination) string {
	if rule == labels.NotAnOwner && !cause.Shared {
		return "not_shared"
	}
	for _, id := range l.walls.Get(cause.Wall).Compartments {
		if rule == labels.NotCleared && !who.Cleared(id) {
			return string(who.Footing(id).Bar)
		}
	}
	return string(rule)
}
