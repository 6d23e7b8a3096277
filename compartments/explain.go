package compartments

import "github.com/ringfence/ringfence/labels"

// Covering returns the compartments with, for each that is a client, its matters. It checks nothing.
func (c *Caller) Covering(ids ...labels.Compartment) []labels.Compartment {
	var covered []labels.Compartment
	for _, id := range ids {
		covered = append(covered, id)
		for _, matter := range c.view.chart.matters(string(id)) {
			covered = append(covered, labels.Compartment(matter.ID))
		}
	}
	return sorted(covered)
}

// Oversees reports whether the caller may have reports on things in all of these compartments.
func (c *Caller) Oversees(in ...labels.Compartment) bool {
	return c.ActsAs(Admin, in...) || c.ActsAs(Reviewer, in...)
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
