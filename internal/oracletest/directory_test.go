package oracletest_test

import (
	"maps"
	"slices"
	"time"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

func (h *history) putPerson() {
	id := mostly(h, people, func(id string) bool { return !h.People[id].Active })
	p := h.People[id]
	p.Ceiling, p.Active = pick(h, []int{1, 2, 2, 3, 3, 3}), h.chance(85)
	h.write("root", "PUT /v1/people/"+id, JSON{"classification": oracle.Classifications[p.Ceiling], "active": p.Active, "roles": p.Roles}, 200)
	h.People[id] = p
}

func (h *history) putCompartment() {
	id, c := pick(h, walled), oracle.Compartment{Sensitivity: h.rand.IntN(3)}
	body := JSON{"sensitivity": c.Sensitivity}
	if id != "client" && h.chance(50) {
		c.Dispute, c.Side = "suit", pick(h, []string{"claimant", "defendant"})
		body["dispute"], body["side"] = c.Dispute, c.Side
	} else {
		c.Open = h.chance(30)
		body["open"] = c.Open
	}
	if id != "client" && h.chance(40) {
		c.Client, body["client"] = "client", "client"
	}
	if h.chance(50) {
		c.Manager = pick(h, people)
		body["managers"] = []string{c.Manager}
	}
	h.write("root", "PUT /v1/compartments/"+id, body, 200)
	h.Compartments[id] = c
	h.Remember()
}

// terms gives the dates of a period.
func terms(period oracle.Period) JSON {
	hour := time.Now().UTC().Truncate(time.Hour)
	return map[oracle.Period]JSON{
		oracle.Past:    {"valid_until": hour.AddDate(0, 0, -1)},
		oracle.Current: {"valid_from": hour.AddDate(0, 0, -1)},
		oracle.Future:  {"valid_from": time.Date(2900, 1, 1, 0, 0, 0, 0, time.UTC)},
	}[period]
}

var periods = []oracle.Period{oracle.Never, oracle.Never, oracle.Past, oracle.Future, oracle.Current, oracle.Current, oracle.Current, oracle.Current, oracle.Current}

// setTie puts a tie or, for Never, deletes it.
func (h *history) setTie(actor, path string, ties map[oracle.Tie]oracle.Period, tie oracle.Tie, period oracle.Period, body JSON, refusals ...int) {
	request, success := "PUT "+path+tie.Person, 200
	if period == oracle.Never {
		request, success, body = "DELETE "+path+tie.Person, 204, JSON{}
	}
	if i := slices.Index(refusals, 0); i >= 0 {
		refusals[i] = success
	}
	if _, ok := h.write(actor, request, body, refusals...); ok {
		ties[tie] = period
		h.Remember()
	}
}

func (h *history) keeper() string {
	if h.chance(70) {
		return "root"
	}
	return pick(h, people)
}

func (h *history) changeKey() {
	actor, tie, period := h.keeper(), oracle.Tie{To: pick(h, keys), Person: pick(h, tied)}, pick(h, periods)
	h.setTie(actor, "/v1/keys/"+tie.To+"/holders/", h.Holders, tie, period, terms(period),
		statusOf(0, rule{!h.Has(actor, "admin") || actor == tie.Person && period != oracle.Never, 403}))
}

// covered is a compartment and the matters under it.
func (h *history) covered(id string) []string {
	return where(walled, func(c string) bool { return c == id || h.Compartments[c].Client == id })
}

// opensScreened reports whether letting someone into a compartment would reach one that the actor is screened from.
func (h *history) opensScreened(actor, id string) bool {
	return slices.ContainsFunc(h.covered(id), func(c string) bool { return h.Screened(actor, c) })
}

// opposes gives the statuses that a clearance may get as far as sides go, 0 standing for success. The
// oracle does not say whether a clearance that has yet to begin stands in the way of another.
func (h *history) opposes(tie oracle.Tie, period oracle.Period) []int {
	trial := *h.World
	trial.Clearances, trial.Ever = maps.Clone(h.Clearances), maps.Clone(h.Ever)
	trial.Clearances[tie] = period
	trial.Remember()
	for _, c := range h.covered(tie.To) {
		if trial.Conflicted(tie.Person, c) && (c == tie.To || !h.Screened(tie.Person, c)) {
			return []int{409}
		}
	}
	for _, c := range walled {
		if other := (oracle.Tie{To: c, Person: tie.Person}); trial.Clearances[other] == oracle.Future || h.Clearances[other] == oracle.Future {
			return []int{0, 409}
		}
	}
	return []int{0}
}

func (h *history) changeClearance() {
	actor, tie, period := h.keeper(), oracle.Tie{To: pick(h, walled), Person: pick(h, tied)}, pick(h, periods)
	c := h.Compartments[tie.To]
	keeps := h.Has(actor, "admin") || actor == c.Manager || actor == h.Compartments[c.Client].Manager
	want := []int{0}
	switch {
	case !keeps || h.Screened(actor, tie.To):
		want = []int{403}
	case period == oracle.Never:
	case actor == tie.Person || h.opensScreened(actor, tie.To):
		want = []int{403}
	default:
		want = h.opposes(tie, period)
	}
	h.setTie(actor, "/v1/compartments/"+tie.To+"/clearances/", h.Clearances, tie, period, terms(period), want...)
}

// toggle picks a screen or waiver to put or, more often than not, one that is in force to delete.
func (h *history) toggle(ties map[oracle.Tie]oracle.Period) (oracle.Tie, oracle.Period) {
	var standing []oracle.Tie
	for _, c := range walled {
		for _, person := range tied {
			if tie := (oracle.Tie{To: c, Person: person}); ties[tie] == oracle.Current {
				standing = append(standing, tie)
			}
		}
	}
	if h.chance(30 * len(standing)) {
		return pick(h, standing), oracle.Never
	}
	return oracle.Tie{To: pick(h, walled), Person: pick(h, tied)}, oracle.Current
}

func (h *history) changeScreen() {
	actor := h.keeper()
	tie, period := h.toggle(h.Screens)
	h.setTie(actor, "/v1/compartments/"+tie.To+"/screens/", h.Screens, tie, period, JSON{"reason": "acted before"},
		statusOf(0, rule{!h.ActsAs(actor, "admin", tie.To) || period == oracle.Never && h.opensScreened(actor, tie.To), 403}))
}

func (h *history) changeWaiver() {
	actor := h.keeper()
	tie, period := h.toggle(h.Waivers)
	h.setTie(actor, "/v1/compartments/"+tie.To+"/waivers/", h.Waivers, tie, period, JSON{"reason": "both clients consent"},
		statusOf(0, rule{!h.ActsAs(actor, "admin", tie.To) || actor == tie.Person && period != oracle.Never, 403}))
}

func (h *history) replaceTeam() {
	id := pick(h, walled)
	team := where(tied, func(string) bool { return h.chance(70) })
	want := []int{200}
	for _, person := range team {
		if statuses := h.opposes(oracle.Tie{To: id, Person: person}, oracle.Current); !slices.Contains(statuses, 0) {
			want = statuses
		} else if len(statuses) > 1 && want[0] == 200 {
			want = []int{200, 409}
		}
	}
	// A new start date makes each member's clearance a new decision.
	since := time.Date(2000, 1, 1, 0, 0, len(h.journal), 0, time.UTC)
	members := each(team, func(person string) JSON { return JSON{"person": person, "valid_from": since} })
	if _, ok := h.write("root", "PUT /v1/compartments/"+id+"/clearances", JSON{"members": members}, want...); ok {
		for _, person := range tied {
			delete(h.Clearances, oracle.Tie{To: id, Person: person})
		}
		for _, person := range team {
			h.Clearances[oracle.Tie{To: id, Person: person}] = oracle.Current
		}
		h.Remember()
	}
}
