package review

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// past is the directory of people and walls, rebuilt from the log, which can be wound to any point in it.
// Who could read what is then decided by the same code that decided it at the time.
type past struct {
	steps   []step
	applied int
	chart   compartments.Chart
	people  map[string]*compartments.Standing
	// clients gives each compartment's client as of the last step that was learnt, however the rest is wound.
	clients map[string]string
	// read has the compartments whose ties are among the steps: a review needs few, and a firm has many. known has those
	// for which that is enough to say who was cleared.
	read, known map[string]bool
	// readers holds what people held since the directory was last wound.
	readers map[string]datedReader
}

// step is one change to the directory.
type step struct {
	Change
	id, epoch int64
	// put is the compartment that the step puts, if any.
	put *compartments.Compartment
	// broker is set if the step leaves its person an active broker.
	broker bool
	// swap makes the change, and undoes it when it is called again.
	swap func()
}

// beforeAll is the epoch of the first step. Winding to it undoes them all.
const beforeAll = -1

type datedReader struct {
	labels.Reader
	until time.Time
}

func newPast() *past {
	return &past{read: map[string]bool{}, known: map[string]bool{},
		chart: compartments.Chart{}, clients: map[string]string{}, people: map[string]*compartments.Standing{}, readers: map[string]datedReader{}}
}

func (p *past) standing(person string) *compartments.Standing {
	if p.people[person] == nil {
		p.people[person] = &compartments.Standing{Ties: map[compartments.Link]compartments.Tie{}, Involved: map[string]time.Time{}}
	}
	return p.people[person]
}

// swapping exchanges a map's entry with value. A nil value is no entry.
func swapping[K comparable, V any](m map[K]V, key K, value *V) func() {
	return func() {
		old, had := m[key]
		if delete(m, key); value != nil {
			m[key] = *value
		}
		if value = nil; had {
			value = &old
		}
	}
}

// learn adds the entry as a step, if it is a change to the directory.
func (p *past) learn(e *audit.Entry) (learnt bool, err error) {
	s := step{At: e.At, By: e.Person, Action: e.Action, Compartment: e.Compartment, id: e.ID, epoch: e.Epoch}
	noun, verb, _ := strings.Cut(e.Action, ".")
	switch kind := compartments.TieKind(noun); {
	case e.Action == compartments.PersonPut:
		var person compartments.Person
		err = json.Unmarshal(e.Detail, &person)
		standing := p.standing(person.ID)
		s.broker = person.Active && slices.Contains(person.Roles, compartments.Broker)
		s.Person, s.swap = person.ID, func() { standing.Person, person = person, standing.Person }
	case e.Action == compartments.CompartmentPut:
		s.put = new(compartments.Compartment)
		err = json.Unmarshal(e.Detail, s.put)
		s.swap, p.clients[s.put.ID] = swapping(p.chart, s.put.ID, s.put), s.put.Client
	case e.Action == compartments.InvolvementPut:
		var involvement compartments.Involvement
		err = json.Unmarshal(e.Detail, &involvement)
		s.Person, s.swap = involvement.Person, swapping(p.standing(involvement.Person).Involved, e.Compartment, involvement.Since)
	case kind == compartments.Holder, kind == compartments.Clearance, kind == compartments.Screen, kind == compartments.Waiver:
		tie := new(compartments.Tie)
		err = json.Unmarshal(e.Detail, tie)
		s.Person, s.Terms = tie.Person, tie.Terms
		link := compartments.Link{Kind: kind, Target: tie.Target}
		if verb == "delete" {
			tie = nil
		}
		s.swap = swapping(p.standing(s.Person).Ties, link, tie)
	default:
		return false, nil
	}
	if len(p.steps) == 0 {
		s.epoch = beforeAll // the first admin comes with the tenant, before its first epoch
	}
	p.steps = append(p.steps, s)
	return true, err
}

// isTie picks out the entries that tie one person to one compartment.
const isTie = `split_part(action, '.', 1) in ('clearance', 'screen', 'waiver', 'involvement')`

// readTies adds the steps that it takes to say who was cleared for some compartments: the ties to each, to any client
// that it has had, and to the others of any dispute that it has been in. It then puts all the steps in order.
func (p *past) readTies(ctx context.Context, q database.Querier, tenant int32, compartments map[string]bool) error {
	covering, rivals := p.relate(compartments)
	maps.Copy(p.known, compartments)
	var unread []string
	for _, id := range slices.Concat(slices.Collect(maps.Keys(covering)), slices.Collect(maps.Keys(rivals))) {
		if !p.read[id] {
			p.read[id], unread = true, append(unread, id)
		}
	}
	p.wind(beforeAll)
	if unread != nil {
		err := audit.Each(ctx, q, `where tenant = $1 and outcome = 'changed' and compartment = any($2) and `+isTie, []any{tenant, unread}, func(e *audit.Entry) error {
			if _, err := p.learn(e); err != nil {
				return errDamaged()
			}
			return nil
		})
		if err != nil {
			return err
		}
		slices.SortFunc(p.steps, func(a, b step) int { return cmp.Compare(a.id, b.id) })
	}
	for i := 1; i < len(p.steps); i++ {
		if last := p.steps[i-1].At; p.steps[i].At.Before(last) {
			p.steps[i].At = last // instances' clocks differ, but the order of the log is that of the commits
		}
	}
	return nil
}

// relate finds the compartments whose changes have ever had a bearing on some: covering has those themselves and every
// client that they have had, and rivals the others of their disputes.
func (p *past) relate(some map[string]bool) (covering, rivals map[string]bool) {
	covering, rivals = map[string]bool{}, map[string]bool{}
	disputes := map[string]bool{}
	for _, s := range p.steps {
		if s.put != nil && some[s.put.ID] {
			covering[s.put.ID], covering[s.put.Client], disputes[s.put.Dispute] = true, true, true
		}
	}
	delete(covering, "")
	for _, s := range p.steps {
		if s.put != nil && s.put.Dispute != "" && disputes[s.put.Dispute] && !covering[s.put.ID] {
			rivals[s.put.ID] = true
		}
	}
	return covering, rivals
}

// brokers lists those who were active brokers at any time in a period.
func (p *past) brokers(from, until time.Time) []string {
	were := map[string]bool{}
	for _, s := range p.steps {
		switch {
		case s.Action != compartments.PersonPut || !s.At.Before(until):
		case s.broker:
			were[s.Person] = true
		case !s.At.After(from):
			delete(were, s.Person)
		}
	}
	return slices.Sorted(maps.Keys(were))
}

func (p *past) forward() { p.steps[p.applied].swap(); p.applied++ }

// wind brings the directory to how it stood during an epoch.
func (p *past) wind(epoch int64) {
	was := p.applied
	for p.applied < len(p.steps) && p.steps[p.applied].epoch < epoch {
		p.forward()
	}
	for p.applied > 0 && p.steps[p.applied-1].epoch >= epoch {
		p.applied--
		p.steps[p.applied].swap()
	}
	if p.applied != was {
		clear(p.readers)
	}
}

// reader is what the entry's person held when it was written. Entries must come in order of time.
func (p *past) reader(e *audit.Entry) labels.Reader {
	p.wind(e.Epoch)
	r, ok := p.readers[e.Person]
	if !ok || (!r.until.IsZero() && !e.At.Before(r.until)) {
		s := p.standing(e.Person)
		r = datedReader{s.Reader(p.chart, e.At), s.NextBoundary(e.At)}
		p.readers[e.Person] = r
	}
	return r.Reader
}
