package api

import (
	"cmp"
	"context"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

type (
	caller = *compartments.Caller
	paging = database.Paging
)

type byID struct {
	ID string `path:"id"`
}

type pageOf struct {
	byID
	database.Paging
}

type because struct {
	Reason string `json:"reason,omitzero" query:"reason" doc:"Kept in the audit log."`
}

// edit makes one change to people and walls.
func edit[T any](ctx context.Context, c caller, action string, change func(*compartments.Editor) (T, error)) (result T, err error) {
	err = c.Edit(ctx, action, func(e *compartments.Editor) error {
		result, err = change(e)
		return err
	})
	return result, err
}

// Team is the whole of a compartment's clearances.
type Team struct {
	Members []compartments.Member `json:"members"`
	Reason  string                `json:"reason,omitzero" doc:"For each clearance that is added without one, or removed."`
}

func (a *API) directoryRoutes() {
	handle(a, route{pattern: "GET /v1/me", id: "me", summary: "Describe the caller"},
		func(_ context.Context, c caller, _, _ none) (compartments.Me, error) { return c.Me(), nil })

	handle(a, route{pattern: "PUT /v1/people/{id}", id: "put_person", summary: "Add or replace a person"},
		func(ctx context.Context, c caller, p byID, f compartments.PersonFields) (compartments.Person, error) {
			return edit(ctx, c, compartments.PersonPut, func(e *compartments.Editor) (compartments.Person, error) { return e.PutPerson(ctx, p.ID, f) })
		})
	handle(a, route{pattern: "GET /v1/people/{id}", id: "get_person", summary: "Read a person"},
		func(ctx context.Context, c caller, p byID, _ none) (compartments.Person, error) {
			return c.Person(ctx, p.ID)
		})
	handle(a, route{pattern: "GET /v1/people", id: "list_people", summary: "List people"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[compartments.Person], error) {
			return c.People(ctx, p)
		})

	handle(a, route{pattern: "PUT /v1/keys/{id}", id: "put_key", summary: "Add or rename a shared key"},
		func(ctx context.Context, c caller, p byID, f compartments.KeyFields) (compartments.Key, error) {
			return edit(ctx, c, compartments.KeyPut, func(e *compartments.Editor) (compartments.Key, error) { return e.PutKey(p.ID, f) })
		})
	handle(a, route{pattern: "GET /v1/keys/{id}", id: "get_key", summary: "Read a key"},
		func(ctx context.Context, c caller, p byID, _ none) (compartments.Key, error) { return c.Key(ctx, p.ID) })
	handle(a, route{pattern: "GET /v1/keys", id: "list_keys", summary: "List keys"},
		func(ctx context.Context, c caller, p paging, _ none) (database.Page[compartments.Key], error) {
			return c.Keys(ctx, p)
		})

	handle(a, route{pattern: "PUT /v1/compartments/{id}", id: "put_compartment", summary: "Add or replace a matter or client"},
		func(ctx context.Context, c caller, p byID, f compartments.CompartmentFields) (compartments.Compartment, error) {
			return edit(ctx, c, compartments.CompartmentPut, func(e *compartments.Editor) (compartments.Compartment, error) { return e.PutCompartment(ctx, p.ID, f) })
		})
	handle(a, route{pattern: "GET /v1/compartments/{id}", id: "get_compartment", summary: "Read a compartment"},
		func(ctx context.Context, c caller, p byID, _ none) (compartments.Compartment, error) {
			return c.Compartment(ctx, p.ID)
		})
	handle(a, route{pattern: "GET /v1/compartments", id: "list_compartments", summary: "List the compartments that you are cleared for or look after"},
		func(_ context.Context, c caller, p paging, _ none) (database.Page[compartments.Compartment], error) {
			return c.Compartments(p)
		})
	handle(a, route{pattern: "PUT /v1/compartments/{id}/clearances", id: "replace_team", summary: "Replace a compartment's whole team at once"},
		func(ctx context.Context, c caller, p byID, team Team) (database.Page[compartments.Tie], error) {
			ties, err := edit(ctx, c, "team.replace", func(e *compartments.Editor) ([]compartments.Tie, error) {
				return e.ReplaceTeam(ctx, p.ID, team.Members, team.Reason)
			})
			return database.Page[compartments.Tie]{Items: ties}, err
		})

	a.tieRoutes("/v1/keys", compartments.Holder)
	a.tieRoutes("/v1/compartments", compartments.Clearance)
	a.tieRoutes("/v1/compartments", compartments.Screen)
	a.tieRoutes("/v1/compartments", compartments.Waiver)
}

func (a *API) tieRoutes(under string, kind compartments.TieKind) {
	type tie struct {
		byID
		Person string `path:"person"`
	}
	type removal struct {
		tie
		because
	}
	name := string(kind)
	all := under + "/{id}/" + name + "s"
	handle(a, route{pattern: "PUT " + all + "/{person}", id: "put_" + name, summary: "Add or replace a " + name},
		func(ctx context.Context, c caller, p tie, terms compartments.Terms) (compartments.Tie, error) {
			return edit(ctx, c, name+".put", func(e *compartments.Editor) (compartments.Tie, error) {
				return e.PutTie(ctx, kind, p.ID, compartments.Member{Person: p.Person, Terms: terms})
			})
		})
	handle(a, route{pattern: "DELETE " + all + "/{person}", id: "delete_" + name, summary: "Remove a " + name},
		func(ctx context.Context, c caller, p removal, body because) (none, error) {
			return none{}, c.Edit(ctx, name+".delete", func(e *compartments.Editor) error {
				return e.DeleteTie(ctx, kind, p.ID, p.Person, cmp.Or(p.Reason, body.Reason))
			})
		})
	handle(a, route{pattern: "GET " + all + "/{person}", id: "get_" + name, summary: "Read a " + name},
		func(ctx context.Context, c caller, p tie, _ none) (compartments.Tie, error) {
			return c.Tie(ctx, kind, p.ID, p.Person)
		})
	handle(a, route{pattern: "GET " + all, id: "list_" + name + "s", summary: "List " + name + "s"},
		func(ctx context.Context, c caller, p pageOf, _ none) (database.Page[compartments.Tie], error) {
			return c.Ties(ctx, kind, p.ID, p.Paging)
		})
}
