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

// Role is a power over the directory or over items. No role grants reading.
type Role string

// The roles.
const (
	Admin    Role = "admin"
	Loader   Role = "loader"
	Reviewer Role = "reviewer"
	Grantor  Role = "grantor"
	Broker   Role = "broker"
)

// Values lists the roles.
func (Role) Values() []string {
	return []string{string(Admin), string(Loader), string(Reviewer), string(Grantor), string(Broker)}
}

// UnmarshalText reads the name of a role.
func (r *Role) UnmarshalText(name []byte) error { return labels.Parse(r, name) }

// Person is someone who can call the service.
type Person struct {
	ID             string                `json:"id"`
	Name           string                `json:"name"`
	Classification labels.Classification `json:"classification" doc:"The ceiling: the highest classification that they may read."`
	Roles          []Role                `json:"roles"`
	Active         bool                  `json:"active"`
	Agent          bool                  `json:"agent,omitzero"`
}

// PersonFields replaces everything about a person.
type PersonFields struct {
	Name           string                `json:"name,omitzero"`
	Classification labels.Classification `json:"classification,omitzero" doc:"The ceiling; public by default."`
	Roles          []Role                `json:"roles,omitzero"`
	Active         *bool                 `json:"active,omitzero" doc:"True by default."`
	Agent          bool                  `json:"agent,omitzero" doc:"A program that holds no role and confirms nothing. Once set, it stays."`
}

const (
	personColumns = `id, name, classification, roles, active, agent`
	putPersonSQL  = `insert into people (tenant, ` + personColumns + `) values ($1, $2, $3, $4, $5, $6, $7)
		on conflict (tenant, id) do update set name = $3, classification = $4, roles = $5, active = $6, agent = $7`
)

func (p Person) row(tenant int32) []any {
	return []any{tenant, p.ID, p.Name, int16(p.Classification), p.Roles, p.Active, p.Agent}
}

// unnamed is the person as the audit log holds them.
func (p Person) unnamed() Person { p.Name = ""; return p }

func (p Person) administers() bool { return p.Active && slices.Contains(p.Roles, Admin) }

// PutPerson adds or replaces a person.
func (e *Editor) PutPerson(ctx context.Context, id string, f PersonFields) (Person, error) {
	c := e.caller
	if err := refusal.First(c.Require(Admin), checkID("id", id), refusal.Text("name", f.Name, MaxName)); err != nil {
		return Person{}, err
	}
	if slices.Contains(f.Roles, "") {
		return Person{}, refusal.Bad("roles", "must not hold null")
	}
	p := Person{ID: id, Name: f.Name, Classification: max(f.Classification, labels.Public), Roles: sorted(f.Roles), Active: f.Active == nil || *f.Active}
	if id == c.person {
		if p.Classification > c.view.Person.Classification {
			return Person{}, refusal.Denied("nobody may raise their own ceiling; ask another admin").At("classification")
		}
		if slices.Contains(p.Roles, Broker) && !c.Has(Broker) {
			return Person{}, refusal.Denied("a broker can read as anyone, so nobody may make themselves one; ask another admin").At("roles")
		}
	}
	s, err := e.standing(ctx, id)
	if err != nil {
		return Person{}, err
	}
	if p.Agent = f.Agent || s.Person.Agent; p.Agent && len(p.Roles) > 0 {
		return Person{}, refusal.Bad("roles", "an agent can hold no role")
	}
	if s.Person.administers() && !p.administers() {
		others, err := database.Exists(ctx, e, `select from people where tenant = $1 and id <> $2 and active and 'admin' = any(roles) limit 1`, c.tenant.id, id)
		if err != nil {
			return Person{}, err
		}
		if !others {
			return Person{}, refusal.New(refusal.Conflict, "last_admin", "this is the only active admin; make another first")
		}
	}
	s.Person = p
	e.storePerson(p)
	return p, nil
}

func (e *Editor) storePerson(p Person) {
	e.Queue(putPersonSQL, p.row(e.caller.tenant.id)...)
	e.Record(audit.Event{Action: PersonPut, Detail: p.unnamed()})
}

// seesPeople admits those who keep or review walls.
func (c *Caller) seesPeople() error {
	for _, compartment := range c.view.chart {
		if c.manages(compartment) && !c.view.screened(compartment) {
			return nil
		}
	}
	return c.Require(Admin, Reviewer)
}

// Person returns one person.
func (c *Caller) Person(ctx context.Context, id string) (Person, error) {
	allowed := c.seesPeople
	if id == c.person {
		allowed = func() error { return nil }
	}
	return one[Person](ctx, c, "person", allowed, `select `+personColumns+` from people where tenant = $1 and id = $2`, id)
}

// People lists the tenant's people by id.
func (c *Caller) People(ctx context.Context, paging database.Paging) (database.Page[Person], error) {
	return list(ctx, c, "person", c.seesPeople, paging, func(p Person) string { return p.ID },
		`select `+personColumns+` from people where tenant = $1 and id > $2 order by id limit $3`)
}

// Me is the caller as they may know themselves. It says nothing of screens.
type Me struct {
	Person
	Tenant       string   `json:"tenant"`
	ActingAgent  string   `json:"acting_agent,omitzero" doc:"The agent that holds this token for the person."`
	Keys         []string `json:"keys" doc:"The keys held now."`
	Compartments []string `json:"compartments" doc:"The compartments cleared now."`
}

// Me describes the caller.
func (c *Caller) Me() Me {
	me := Me{Person: c.view.Person, Tenant: c.tenant.name, ActingAgent: c.agent}
	for link := range c.view.Ties {
		if link.Kind == Holder && c.Reads(labels.Label{Classification: labels.Public, Owners: []labels.Owner{labels.Key(link.Target)}}.Wall()) {
			me.Keys = append(me.Keys, link.Target)
		}
	}
	slices.Sort(me.Keys)
	me.Compartments = slices.DeleteFunc(slices.Sorted(maps.Keys(c.view.chart)), func(id string) bool { return !c.Cleared(labels.Compartment(id)) })
	return me
}
