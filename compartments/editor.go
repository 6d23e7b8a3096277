package compartments

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/database"
)

// The audit actions of changes to people and walls. A tie's are its kind with ".put" or ".delete". Replaying
// their details in order rebuilds the directory as it stood at any time.
const (
	PersonPut      = "person.put"
	KeyPut         = "key.put"
	CompartmentPut = "compartment.put"
	// InvolvementPut records an Involvement.
	InvolvementPut = "involvement.put"
)

// Limits on the directory's fields, in bytes.
const (
	MaxName   = 500
	MaxReason = 2000
)

// Editor makes changes to people and walls that apply together or not at all. Each method checks the
// caller's authority, as it stood before the first of them.
type Editor struct {
	*Tx
	caller    *Caller
	now       time.Time
	chart     Chart
	charted   bool // chart is this editor's own copy
	standings map[string]*Standing
	before    map[string]Standing  // those whom a change may have touched, as they were
	kin       map[kinship][]string // made on first use; it may list a compartment that has since moved
	unsettled map[involving]draft  // nil outside Together
}

// Edit runs fn as one Change.
func (c *Caller) Edit(ctx context.Context, action string, fn func(*Editor) error) error {
	var e *Editor
	err := c.Change(ctx, action, func(tx *Tx) error {
		e = &Editor{Tx: tx, caller: c, now: database.Now(), chart: c.view.chart, standings: map[string]*Standing{}, before: map[string]Standing{}}
		if err := fn(e); err != nil {
			return err
		}
		tx.Queue(`update heads set epoch = epoch + 1, roster = roster + 1, chart = chart + $2::boolean::integer where tenant = $1`,
			c.tenant.id, e.charted)
		return nil
	})
	if err == nil && e.charted && !e.replay && !e.discard {
		c.tenant.keepChart(e.chart, c.head.chart+1)
	}
	return err
}

// standing is a person's record with this editor's changes so far. An unknown person has no id.
func (e *Editor) standing(ctx context.Context, person string) (*Standing, error) {
	s, loaded := e.standings[person]
	if !loaded {
		s = new(Standing)
		queueStanding(e.Tx, e.caller.tenant.id, person, s)
		if err := e.Flush(ctx); err != nil {
			return nil, err
		}
		e.standings[person] = s
	}
	if _, kept := e.before[person]; !kept {
		e.before[person] = Standing{s.Person, maps.Clone(s.Ties), maps.Clone(s.Involved)}
	}
	return s, nil
}

func (e *Editor) setCompartment(c Compartment) {
	if !e.charted {
		e.chart, e.charted = maps.Clone(e.chart), true
	}
	if e.chart[c.ID] = c; e.kin != nil {
		e.noteKin(c)
	}
}

// kinship is having one client, or being in one dispute.
type kinship struct{ client, dispute string }

func (c Compartment) kinships() [2]kinship {
	return [2]kinship{{client: c.Client}, {dispute: c.Dispute}}
}

func (e *Editor) noteKin(c Compartment) {
	for _, k := range c.kinships() {
		if k != (kinship{}) {
			e.kin[k] = append(e.kin[k], c.ID)
		}
	}
}

// related returns, by id, the compartments that have a kinship. An import asks for each row, so it does not search the chart.
func (e *Editor) related(k kinship) (found []Compartment) {
	if e.kin == nil {
		e.kin = map[kinship][]string{}
		for _, c := range e.chart {
			e.noteKin(c)
		}
	}
	for _, id := range sorted(e.kin[k]) {
		if has := e.chart[id].kinships(); slices.Contains(has[:], k) {
			found = append(found, e.chart[id])
		}
	}
	return found
}

// matters returns the compartments under a client, by id.
func (e *Editor) matters(client string) []Compartment { return e.related(kinship{client: client}) }

// covered returns a compartment and the matters under it.
func (e *Editor) covered(id string) []Compartment { return append(e.matters(id), e.chart[id]) }
