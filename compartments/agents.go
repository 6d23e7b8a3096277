package compartments

import (
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Asker is who the caller's notes and turns belong to.
func (c *Caller) Asker() labels.Asker { return labels.Asker{Person: c.person, Agent: c.agent} }

// Agent is the id of the agent that is calling, alone or for a person. It is "" for a person.
func (c *Caller) Agent() string {
	if c.view.Person.Agent {
		return c.person
	}
	return c.agent
}

// HandToModel says that a model chooses what this request reads and writes. It cannot be trusted to declare its
// sources, so its token is followed as an agent's is, whoever it belongs to.
func (c *Caller) HandToModel() { c.withModel = true }

// PersonsModel reports whether a model is calling with a person's own bearer. It has none of their authority.
func (c *Caller) PersonsModel() bool { return c.withModel && c.Agent() == "" }

// Untraceable reports whether a model may have read more than is on record for its token, because its client
// replaces the token without emptying the model's context.
func (c *Caller) Untraceable() bool { return c.withModel && c.renewed }

func (c *Caller) followed() bool { return c.withModel || c.Agent() != "" }

// Is reports whether the caller made something as asker. What an agent made for a person is the person's too;
// what the person made is not the agent's.
func (c *Caller) Is(asker labels.Asker) bool {
	return asker.Person == c.person && (c.agent == "" || c.agent == asker.Agent)
}

// pair is the view of an agent acting for a person: it reads what each of them may, and has no role.
func pair(person, agent *view) *view {
	v := &view{Standing: person.Standing, chart: person.chart, reader: person.reader, agent: &agent.reader, roster: person.roster, until: person.until}
	v.Person.Roles = []Role{}
	v.Person.Active = person.Person.Active && !person.Person.Agent && agent.Person.Active && agent.Person.Agent
	v.reader.Ceiling = min(person.reader.Ceiling, agent.reader.Ceiling)
	v.reader.Cleared = func(id labels.Compartment) bool { return person.reader.Cleared(id) && agent.reader.Cleared(id) }
	v.lapseWith(agent)
	return v
}

// traceAgent returns the statements that must precede the record of an agent's event: what its token has now
// read and, when it acts for a person, an event in its own name.
func (c *Caller) traceAgent(e audit.Event, epoch int64) ([]database.Statement, error) {
	if !c.followed() || e.Person == Operator {
		return nil, nil
	}
	var statements []database.Statement
	if e.Outcome == audit.Disclosed {
		statements = append(statements, database.Statement{SQL: `insert into agent_reads
			select $3, r.*, nullif($7::timestamptz, $8) from heads, (select unnest($4::uuid[]), '' union all select $5::uuid, $6::text where $6 <> '') r
			where tenant = $1 and $2::bigint in (epoch, -1) on conflict do nothing`,
			Args: []any{c.tenant.id, epoch, c.token, e.Items, uuid.Nil(), e.Compartment, c.expires, time.Time{}}})
	}
	if c.agent == "" {
		return statements, nil
	}
	e.Person, e.Action, e.Detail = c.agent, "agent.act_for", map[string]string{"person": c.person, "action": e.Action}
	own, err := audit.Insert(e, epoch, database.Statement{})
	return append(statements, own), err
}

// TokenReads returns the items that have been disclosed under an agent's token, and the compartments that it
// searched. Whatever the agent writes inherits from them. For a person there are none, short of HandToModel.
// It refuses a bearer whose reads may have been lost.
func (c *Caller) TokenReads(ctx context.Context, q database.Querier) (items []uuid.UUID, scopes []labels.Label, err error) {
	if !c.followed() {
		return nil, nil, nil
	}
	if c.PredatesRestore(c.issued) {
		return nil, nil, refusal.New(refusal.Conflict, "token_sealed",
			"the server was restored from a backup, which may lack some of what this bearer has read; start again with a new one and an empty context")
	}
	rows, err := database.All[struct {
		Item        uuid.UUID
		Compartment labels.Compartment
	}](ctx, q, `select item, compartment from agent_reads where token = $1 order by item`, c.token)
	for _, row := range rows {
		if row.Compartment != "" {
			scopes = append(scopes, labels.Label{Compartment: row.Compartment})
		} else {
			items = append(items, row.Item)
		}
	}
	return items, scopes, err
}
