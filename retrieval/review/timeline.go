package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
)

// Access is where a person stands with a compartment.
type Access string

// Whoever is none of these has no clearance, or is not active.
const (
	Cleared      Access = "cleared"
	Screened            = Access(compartments.Screened)
	OpposingSide        = Access(compartments.OpposingSide)
)

// Values lists the standings.
func (Access) Values() []string {
	return []string{string(Cleared), string(Screened), string(OpposingSide)}
}

// Span is a time during which one person's access to a compartment did not change.
type Span struct {
	Person      string                `json:"person"`
	Compartment string                `json:"compartment"`
	Access      Access                `json:"access"`
	Ceiling     labels.Classification `json:"ceiling,omitzero" doc:"The highest classification that a cleared person could read."`
	From        time.Time             `json:"from"`
	Until       time.Time             `json:"until,omitzero" doc:"Left out if it still held when the report was made."`
	Began       Cause                 `json:"began"`
	Ended       Cause                 `json:"ended,omitzero"`
}

// Cause is why a span began or ended.
type Cause struct {
	Action string `json:"action" doc:"An audit action; date if a date of a clearance was reached; other if it lies in a compartment that the report does not name."`
	By     string `json:"by,omitzero"`
	Reason string `json:"reason,omitzero"`

	compartment string
}

const (
	byDate  = "date"
	byOther = "other"
)

// timeline replays the directory and notes each change in anyone's access to some compartments.
type timeline struct {
	*past
	sight
	watched []string
	// covering has the watched compartments and every client that they have had. rivals has the others of their disputes.
	covering, rivals map[string]bool

	spans     []*Span
	open      map[[2]string]*Span  // by person and compartment
	reached   map[string]time.Time // by person
	decisions []Change
	// pending has what the steps of the commit under way have changed so far.
	pending map[[2]string]Span
	// screened has those whom a screen covers, active or not, and lastScreened the epoch in which one last began to.
	screened     map[[2]string]bool
	lastScreened map[[2]string]int64
}

// newTimeline plays a past from its start up to now.
func newTimeline(p *past, s sight, watched map[string]bool, now time.Time) *timeline {
	t := &timeline{past: p, sight: s, watched: slices.Sorted(maps.Keys(watched)), open: map[[2]string]*Span{}, reached: map[string]time.Time{},
		pending: map[[2]string]Span{}, screened: map[[2]string]bool{}, lastScreened: map[[2]string]int64{}}
	p.wind(beforeAll)
	t.covering, t.rivals = p.relate(watched)
	everyone := slices.Sorted(maps.Keys(p.people))
	for p.applied < len(p.steps) {
		rest, n := p.steps[p.applied:], 1
		for n < len(rest) && rest[n].epoch == rest[0].epoch {
			n++
		}
		t.commit(rest[:n], everyone)
	}
	for _, person := range everyone {
		t.advance(person, now)
	}
	// That someone is on another side is a fact about that side.
	if slices.ContainsFunc(slices.Collect(maps.Keys(t.rivals)), func(id string) bool { return t.hidden[id] }) {
		t.spans = slices.DeleteFunc(t.spans, func(s *Span) bool { return s.Access == OpposingSide })
	}
	slices.SortStableFunc(t.spans, func(a, b *Span) int {
		return cmp.Or(strings.Compare(a.Compartment, b.Compartment), strings.Compare(a.Person, b.Person))
	})
	return t
}

// commit plays the steps of one epoch. They took effect together, so no state between them was ever in force.
func (t *timeline) commit(steps []step, everyone []string) {
	last, touched := steps[len(steps)-1], map[string]bool{}
	changes := make([]Change, len(steps))
	for i, next := range steps {
		var affected []string
		changes[i] = next.Change
		switch related := t.covering[next.Compartment] || t.rivals[next.Compartment]; {
		case related && next.put != nil:
			affected, changes[i].Widened = everyone, next.put.Open && !t.past.chart[next.Compartment].Open
		case related, next.Action == compartments.PersonPut:
			affected = []string{next.Person}
		}
		for _, person := range affected {
			if !touched[person] {
				touched[person] = true
				t.advance(person, last.At)
			}
		}
		t.forward()
		for _, person := range affected {
			t.note(person, last.At, Cause{next.Action, next.By, next.Reason, next.Compartment})
		}
	}
	for person := range touched {
		t.settle(person)
		for _, id := range t.watched {
			key, is := [2]string{person, id}, t.standing(person).Bar(t.past.chart, id, last.At) == compartments.Screened
			if is && !t.screened[key] {
				t.lastScreened[key] = last.epoch
			}
			t.screened[key] = is
		}
	}
	for _, c := range changes {
		t.decide(c)
	}
}

// covers reports whether a compartment is watched or, as the directory is wound, the client of one that is.
func (t *timeline) covers(id string) bool {
	return t.covering[id] && slices.ContainsFunc(t.watched, func(w string) bool { return w == id || t.past.chart[w].Client == id })
}

// decide keeps a step that a reader of the report should see. A waiver on either side of a dispute opens both.
func (t *timeline) decide(c Change) {
	waiver := t.rivals[c.Compartment] && isWaiver(c)
	if (waiver || t.covers(c.Compartment)) && !t.hidden[c.Compartment] && c.Action != compartments.InvolvementPut {
		t.decisions = append(t.decisions, c)
	}
}

// advance takes a person through the dates of their ties, up to a time.
func (t *timeline) advance(person string, to time.Time) {
	s := t.standing(person)
	for at := s.NextBoundary(t.reached[person]); !at.IsZero() && !at.After(to); at = s.NextBoundary(at) {
		cause := Cause{Action: byDate}
		for _, id := range slices.Sorted(maps.Keys(t.covering)) {
			tie := s.Ties[compartments.Link{Kind: compartments.Clearance, Target: id}]
			if t.covers(id) && slices.ContainsFunc([]*time.Time{tie.ValidFrom, tie.ValidUntil}, func(edge *time.Time) bool { return edge != nil && edge.Equal(at) }) {
				cause = Cause{Action: byDate, By: tie.DecidedBy, Reason: tie.Reason, compartment: id}
			}
		}
		t.note(person, at, cause)
		t.settle(person)
	}
	t.reached[person] = to
}

// note works out the person's access from the directory as it is wound, and keeps the cause of each change in it.
func (t *timeline) note(person string, at time.Time, cause Cause) {
	if t.hidden[cause.compartment] {
		cause = Cause{Action: byOther}
	}
	s := t.standing(person)
	for _, id := range t.watched {
		next := Span{Person: person, Compartment: id, From: at, Began: cause}
		switch bar := s.Bar(t.past.chart, id, at); {
		case !s.Person.Active, bar == compartments.NoClearance:
		case bar == compartments.NoBar:
			next.Access, next.Ceiling = Cleared, s.Person.Classification
		default:
			next.Access = Access(bar)
		}
		key := [2]string{person, id}
		was, changed := t.pending[key]
		if open := t.open[key]; !changed && open != nil {
			was = *open
		}
		if !next.same(was) {
			t.pending[key] = next
		}
	}
}

func (s Span) same(other Span) bool { return s.Access == other.Access && s.Ceiling == other.Ceiling }

// settle ends and begins the person's spans to agree with what has been noted.
func (t *timeline) settle(person string) {
	for _, id := range t.watched {
		key := [2]string{person, id}
		next, changed := t.pending[key]
		delete(t.pending, key)
		open := t.open[key]
		if !changed || (open != nil && open.same(next)) {
			continue
		}
		if open != nil {
			open.Until, open.Ended = next.From, next.Began
			delete(t.open, key)
		}
		if next.Access != "" {
			t.open[key], t.spans = &next, append(t.spans, &next)
		}
	}
}
