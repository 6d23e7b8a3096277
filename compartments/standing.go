package compartments

import (
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels"
)

// Chart is a tenant's compartments by id.
type Chart map[string]Compartment

// Sensitivity ranks a compartment for the label in force.
func (ch Chart) Sensitivity(id labels.Compartment) int { return int(ch[string(id)].Sensitivity) }

// Standing is everything on record about one person that bears on what they may read.
type Standing struct {
	Person Person
	Ties   map[Link]Tie
	// Involved gives the time from which the person has been cleared for each compartment, if they ever have.
	Involved map[string]time.Time
}

// Link names one of a person's ties.
type Link struct {
	Kind   TieKind
	Target string
}

// Bar is a reason why a person is not cleared for a compartment.
type Bar string

// The bars, strongest first.
const (
	NoBar        Bar = ""
	Screened     Bar = "screened"
	OpposingSide Bar = "opposing_side"
	NoClearance  Bar = "no_clearance"
)

// Bar says what keeps the person out of a compartment at a time. It is pure, so a review can ask it about the past.
func (s Standing) Bar(chart Chart, id string, at time.Time) Bar {
	c, exists := chart[id]
	switch {
	case !exists:
		return NoClearance
	case s.screened(c):
		return Screened
	case s.opposed(chart, c, at):
		return OpposingSide
	case c.Open || s.holds(Clearance, c.ID, at) || s.holds(Clearance, c.Client, at):
		return NoBar
	}
	return NoClearance
}

// Reader is what the person holds at a time.
func (s Standing) Reader(chart Chart, at time.Time) labels.Reader {
	holds := map[labels.Owner]bool{labels.Person(s.Person.ID): true}
	for link, tie := range s.Ties {
		if link.Kind == Holder && tie.current(at) {
			holds[labels.Key(link.Target)] = true
		}
	}
	return labels.Reader{Active: s.Person.Active, Ceiling: s.Person.Classification, Holds: holds,
		Cleared: func(id labels.Compartment) bool { return s.Bar(chart, string(id), at) == NoBar }}
}

// NextBoundary is the first time after at when a dated tie begins or ends. It is zero if there is none.
func (s Standing) NextBoundary(at time.Time) time.Time {
	var later []time.Time
	for _, tie := range s.Ties {
		for _, edge := range []*time.Time{tie.ValidFrom, tie.ValidUntil} {
			if edge != nil && edge.After(at) {
				later = append(later, *edge)
			}
		}
	}
	if len(later) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(later, time.Time.Compare)
}

func (s Standing) has(kind TieKind, target string) bool {
	_, ok := s.Ties[Link{kind, target}]
	return ok
}

func (s Standing) holds(kind TieKind, target string, at time.Time) bool {
	tie, ok := s.Ties[Link{kind, target}]
	return ok && tie.current(at)
}

func (s Standing) screened(c Compartment) bool { return s.has(Screen, c.ID) || s.has(Screen, c.Client) }

// opposed reports whether, by at, the person has been cleared for another side of c's dispute, with no waiver on either.
func (s Standing) opposed(chart Chart, c Compartment, at time.Time) bool {
	if c.Dispute == "" || s.has(Waiver, c.ID) {
		return false
	}
	for id, since := range s.Involved {
		if other := chart[id]; other.Dispute == c.Dispute && other.Side != c.Side && !since.After(at) && !s.has(Waiver, id) {
			return true
		}
	}
	return false
}
