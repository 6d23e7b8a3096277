package compartments

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Covering returns the compartments with, for each that is a client, its matters. It checks nothing.
func (c *Caller) Covering(ids ...labels.Compartment) []labels.Compartment {
	covered := slices.Clone(ids)
	for id, matter := range c.view.chart {
		if matter.Client != "" && slices.Contains(ids, labels.Compartment(matter.Client)) {
			covered = append(covered, labels.Compartment(id))
		}
	}
	return sorted(covered)
}

// Oversees reports whether the caller may have reports on things in all of these compartments.
func (c *Caller) Oversees(in ...labels.Compartment) bool {
	return c.ActsAs(Admin, in...) || c.ActsAs(Reviewer, in...)
}

// Chart gives a reviewer every compartment, to judge walls by. What they are told must omit those of ScreenedFrom.
// It is shared between requests and must not be changed.
func (c *Caller) Chart() (Chart, error) {
	if err := c.Require(Reviewer); err != nil {
		return nil, err
	}
	return c.view.chart, nil
}

// ScreenedFrom lists the compartments that the caller's reports must omit. It is never nil.
func (c *Caller) ScreenedFrom() []labels.Compartment {
	var screens []labels.Compartment
	for link := range c.view.Ties {
		if link.Kind == Screen {
			screens = append(screens, labels.Compartment(link.Target))
		}
	}
	return c.Covering(screens...)
}

// Examination is someone's access as an admin may look into it.
type Examination struct {
	labels.Reader
	caller   *Caller
	standing Standing
	at       time.Time
}

// Examine returns a person's access as it stands now. Only an admin may ask.
func (c *Caller) Examine(ctx context.Context, person string) (*Examination, error) {
	if err := c.Require(Admin); err != nil {
		return nil, err
	}
	x := &Examination{caller: c, at: time.Now()}
	if err := c.Load(ctx, func(b *pgx.Batch) { queueStanding(b, c.tenant.id, person, &x.standing) }); err != nil {
		return nil, err
	}
	if x.standing.Person.ID == "" {
		return nil, refusal.Absent("person")
	}
	x.Reader = x.standing.Reader(c.view.chart, x.at)
	return x, nil
}

// Footing is how a person stands with one compartment.
type Footing struct {
	ID      labels.Compartment `json:"id"`
	Cleared bool               `json:"cleared"`
	Bar     Bar                `json:"bar,omitzero" enum:"screened,opposing_side,no_clearance"`
	Open    bool               `json:"open,omitzero"`
	Ties    []Ground           `json:"ties" doc:"Their clearances, screens and waivers on it or its client, in date or not."`
	Opposes []string           `json:"opposes,omitempty" doc:"The matters on another side that they have been cleared for."`
}

// Ground is a tie that bears on a Footing.
type Ground struct {
	Kind TieKind `json:"kind"`
	On   string  `json:"on"`
	Terms
	Current bool `json:"current"`
}

// Footing says why the person is or is not cleared for a compartment, which the caller must oversee.
func (x *Examination) Footing(id labels.Compartment) Footing {
	s, chart := x.standing, x.caller.view.chart
	c := chart[string(id)]
	f := Footing{ID: id, Cleared: x.Cleared(id), Bar: s.Bar(chart, c.ID, x.at), Open: c.Open}
	for _, link := range []Link{{Screen, c.ID}, {Screen, c.Client}, {Clearance, c.ID}, {Clearance, c.Client}, {Waiver, c.ID}} {
		if tie, ok := s.Ties[link]; ok {
			f.Ties = append(f.Ties, Ground{link.Kind, link.Target, tie.Terms, tie.current(x.at)})
		}
	}
	for _, other := range slices.Sorted(maps.Keys(s.Involved)) {
		alone := Standing{Ties: s.Ties, Involved: map[string]time.Time{other: s.Involved[other]}}
		if alone.opposed(chart, c, x.at) && x.caller.Oversees(labels.Compartment(other)) {
			f.Opposes = append(f.Opposes, other)
		}
	}
	return f
}
