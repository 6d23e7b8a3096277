package compartments

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Inactive is a grid's word for someone who would be cleared, were they active.
const Inactive = Bar(labels.Inactive)

// Grid says what keeps each of some people out of each of some compartments: a row for each person, in the
// order given. It is for an admin or reviewer, and takes one trip however many there are.
func (c *Caller) Grid(ctx context.Context, people, compartments []string) (grid [][]Bar, err error) {
	err = c.Attempt(ctx, "walls.grid", func() error {
		if err := refusal.First(c.oversees(), refusal.Count("people", len(people), MaxTeam)); err != nil {
			return err
		}
		for _, id := range compartments {
			if !c.Oversees(labels.Compartment(id)) {
				return refusal.Absent("compartment").In(id)
			}
		}
		standings := make([]Standing, len(people))
		err := c.Load(ctx, func(b *pgx.Batch) {
			for i, person := range people {
				queueStanding(b, c.tenant.id, person, &standings[i])
			}
		})
		if err != nil {
			return err
		}
		// That someone is on another side is a fact about that side.
		var hiddenDisputes []string
		for _, id := range c.ScreenedFrom() {
			hiddenDisputes = append(hiddenDisputes, c.view.chart[string(id)].Dispute)
		}
		now := time.Now()
		grid = make([][]Bar, len(people))
		for i, s := range standings {
			for _, id := range compartments {
				bar := s.Bar(c.view.chart, id, now)
				if bar == OpposingSide && slices.Contains(hiddenDisputes, c.view.chart[id].Dispute) {
					bar = NoClearance
				} else if bar == NoBar && !s.Person.Active {
					bar = Inactive
				}
				grid[i] = append(grid[i], bar)
			}
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{})
	})
	return grid, err
}
