package compartments

import (
	"context"
	"maps"
	"slices"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// MaxManagers is the most managers that a compartment may have.
const MaxManagers = 100

// Compartment is a matter, or a client above matters.
type Compartment struct {
	ID string `json:"id"`
	CompartmentFields
}

// CompartmentFields replaces everything about a compartment.
type CompartmentFields struct {
	Name        string   `json:"name" required:"false"`
	Sensitivity int32    `json:"sensitivity" required:"false" doc:"An answer that draws on several compartments is labelled with the most sensitive."`
	Open        bool     `json:"open" required:"false" doc:"Everyone who is not screened is cleared."`
	Managers    []string `json:"managers" required:"false" doc:"The people who keep its clearances."`
	Client      string   `json:"client,omitzero" doc:"The compartment whose clearances, screens and managers also cover this one."`
	Dispute     string   `json:"dispute,omitzero" doc:"Compartments with the same dispute and different sides oppose each other."`
	Side        string   `json:"side,omitzero"`
}

const compartmentColumns = `id, name, sensitivity, open, managers, client, dispute, side`

// PutCompartment adds or replaces a compartment.
func (e *Editor) PutCompartment(ctx context.Context, id string, f CompartmentFields) (Compartment, error) {
	c := e.caller
	f.Managers = sorted(f.Managers)
	next := Compartment{id, f}
	old, existed := e.chart[id]
	if err := refusal.First(c.Require(Admin), checkID("id", id), refusal.Text("name", f.Name, MaxName)); err != nil {
		return next, err
	}
	// A client's managers keep the clearances of its matters, so naming them is a use of the role on each.
	delegates := !slices.Equal(old.Managers, next.Managers) && slices.ContainsFunc(e.matters(id), c.view.screened)
	if c.view.screened(old) || c.view.screened(next) || delegates {
		return next, errScreened(id)
	}
	if err := refusal.First(e.checkPlace(next), e.checkManagers(ctx, f.Managers)); err != nil {
		return next, err
	}
	e.setCompartment(next)
	if existed && e.opensToCaller(old, next) {
		return next, refusal.Denied("this would give you a clearance that you lack; ask another admin").In(id)
	}
	e.storeCompartment(next)
	return next, e.involveAfter(ctx, old, next)
}

func (e *Editor) storeCompartment(c Compartment) {
	e.Queue(`insert into compartments (tenant, `+compartmentColumns+`) values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		on conflict (tenant, id) do update set name = $3, sensitivity = $4, open = $5, managers = $6, client = $7, dispute = $8, side = $9`,
		e.caller.tenant.id, c.ID, c.Name, c.Sensitivity, c.Open, c.Managers, c.Client, c.Dispute, c.Side)
	c.Name = ""
	e.Record(audit.Event{Action: CompartmentPut, Compartment: c.ID, Detail: c})
}

func errScreened(id string) error {
	return refusal.New(refusal.Forbidden, "screened", "you can use no role on a compartment that you are screened from").In(id)
}

// checkPlace keeps clients one level deep, and sides on closed matters.
func (e *Editor) checkPlace(c Compartment) error {
	if c.Dispute != "" || c.Side != "" {
		if err := refusal.First(checkID("dispute", c.Dispute), checkID("side", c.Side)); err != nil {
			return err
		}
		if c.Open {
			return refusal.Bad("open", "a side of a dispute cannot be open to everyone")
		}
	}
	if (c.Client != "" || c.Dispute != "") && len(e.matters(c.ID)) > 0 {
		return refusal.Bad("id", "is the client of other compartments, so it can have no client or side of its own")
	}
	if c.Client == "" {
		return nil
	}
	client, exists := e.chart[c.Client]
	if !exists || client.ID == c.ID || client.Client != "" || client.Dispute != "" {
		return refusal.Bad("client", "must be another compartment, with no client or side of its own")
	}
	return nil
}

func (e *Editor) checkManagers(ctx context.Context, managers []string) error {
	if err := refusal.Count("managers", len(managers), MaxManagers); err != nil {
		return err
	}
	for _, id := range managers {
		s, err := e.known(ctx, "managers", id)
		if err != nil {
			return err
		}
		if s.Person.Agent {
			return refusal.Bad("managers", "%q is an agent, and an agent can hold no role", id)
		}
	}
	return nil
}

// opensToCaller reports whether moving a compartment would clear the caller for it, or free them from a side.
func (e *Editor) opensToCaller(old, next Compartment) bool {
	me := e.caller.view
	if next.Client != old.Client && me.has(Clearance, next.Client) && !e.caller.Cleared(labels.Compartment(old.ID)) {
		return true
	}
	if old.Dispute == "" || (old.Dispute == next.Dispute && old.Side == next.Side) {
		return false
	}
	for id, was := range me.chart {
		cleared := me.has(Clearance, id) || me.has(Clearance, was.Client)
		if cleared && me.opposed(me.chart, was, endOfTime) && !me.opposed(e.chart, e.chart[id], endOfTime) {
			return true
		}
	}
	return false
}

func (c *Caller) manages(compartment Compartment) bool {
	return c.Agent() == "" && (slices.Contains(compartment.Managers, c.person) || slices.Contains(c.view.chart[compartment.Client].Managers, c.person))
}

// sight returns a compartment as the caller may know it. Its client and side would name others, so only
// admins and reviewers see those.
func (c *Caller) sight(id string) (Compartment, bool) {
	found, exists := c.view.chart[id]
	switch {
	case !exists || c.view.screened(found):
		return Compartment{}, false
	case c.Has(Admin, Reviewer):
		return found, true
	}
	found.Client, found.Dispute, found.Side = "", "", ""
	return found, c.manages(c.view.chart[id]) || c.Cleared(labels.Compartment(id))
}

// Compartment returns one compartment that the caller is cleared for, manages or oversees.
func (c *Caller) Compartment(ctx context.Context, id string) (found Compartment, err error) {
	err = c.Attempt(ctx, "compartment.read", func() error {
		seen, ok := c.sight(id)
		if !ok {
			return refusal.Absent("compartment").In(id)
		}
		found = seen
		return nil
	})
	return found, err
}

// Compartments lists those that the caller is cleared for, manages or oversees, by id.
func (c *Caller) Compartments(paging database.Paging) (database.Page[Compartment], error) {
	limit, after, err := paging.After()
	if err != nil {
		return database.Page[Compartment]{}, err
	}
	var seen []Compartment
	for _, id := range slices.Sorted(maps.Keys(c.view.chart)) {
		if found, ok := c.sight(id); ok && id > after {
			seen = append(seen, found)
		}
	}
	return database.Cut(seen, limit, func(c Compartment) string { return c.ID }), nil
}
