package review

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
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
	// readers holds what people held since the directory was last wound.
	readers map[string]datedReader
}

// step is one change to the directory.
type step struct {
	Change
	epoch int64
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
	return &past{chart: compartments.Chart{}, clients: map[string]string{}, people: map[string]*compartments.Standing{}, readers: map[string]datedReader{}}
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

// learn adds the entry as the next step, if it is a change to the directory.
func (p *past) learn(e *audit.Entry) (learnt bool, err error) {
	s := step{Change: Change{At: e.At, By: e.Person, Action: e.Action, Compartment: e.Compartment}, epoch: e.Epoch}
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
	} else if last := p.steps[len(p.steps)-1].At; s.At.Before(last) {
		s.At = last // instances' clocks differ, but the order of the log is that of the commits
	}
	p.steps = append(p.steps, s)
	return true, err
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
