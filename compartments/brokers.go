package compartments

import (
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// How long a token from a broker lasts, in seconds.
const (
	defaultBrokeredTTL = 900
	maxBrokeredTTL     = 3600
)

// beyondBrokers reports whether an action is more than reading and asking, and so must be done by the person and
// not by a broker in their name. An agent that a broker has started for someone acts on its own grants.
func (c *Caller) beyondBrokers(action string) bool {
	return slices.Contains([]string{"act.confirmation", "claim.confirm", "item.withdraw", "item.relabel", "own.export"}, action) ||
		(c.agent == "" && slices.Contains([]string{"act.judge", "act.outcome", "act.readback"}, action))
}

// TokenRequest is a broker's request for a token.
type TokenRequest struct {
	Person string `json:"person"`
	Agent  string `json:"agent,omitzero" doc:"An agent that is to hold the token and act for the person."`
	TTL    *int   `json:"ttl_seconds,omitzero" minimum:"1" maximum:"3600" doc:"900 by default."`
}

// BrokeredToken reads and asks as its person, and has none of their powers.
type BrokeredToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Broker is the id of the broker who vouched for the caller, or "".
func (c *Caller) Broker() string { return c.broker }

// BrokerToken gives a broker a short-lived token for someone. It ends early if the broker loses the role, or if
// the credential that the broker called with is revoked.
func (c *Caller) BrokerToken(ctx context.Context, r TokenRequest) (issued BrokeredToken, err error) {
	err = c.Attempt(ctx, "token.issue", func() error {
		if _, err := c.vouch(ctx, r.Person, r.Agent); err != nil {
			return err
		}
		life := defaultBrokeredTTL * time.Second
		if r.TTL != nil {
			if *r.TTL < 1 || *r.TTL > maxBrokeredTTL {
				return refusal.Bad("ttl_seconds", "must be from 1 to %d", maxBrokeredTTL)
			}
			life = time.Duration(*r.TTL) * time.Second
		}
		issued.ExpiresAt = database.Now().Add(life).Truncate(time.Second)
		issued.Token, err = c.directory.signers.Load().tokens.Issue(token.Identity{Tenant: c.tenant.name, Person: r.Person, Agent: r.Agent,
			Broker: c.person, Credential: c.credential}, life)
		if err != nil {
			return err
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Changed,
			Detail: map[string]any{"person": r.Person, "agent": r.Agent, "expires_at": issued.ExpiresAt}}, database.Statement{})
	})
	if err != nil {
		return BrokeredToken{}, err
	}
	return issued, nil
}

// OnBehalfOf returns the caller that a token from this broker would be, for this request alone.
func (c *Caller) OnBehalfOf(ctx context.Context, person string) (user *Caller, err error) {
	err = c.Attempt(ctx, "broker.vouch", func() error {
		user, err = c.vouch(ctx, person, "")
		return err
	})
	return user, err
}

func (c *Caller) vouch(ctx context.Context, person, agent string) (*Caller, error) {
	if err := refusal.First(c.Require(Broker), checkNames(person, agent)); err != nil {
		return nil, err
	}
	user := &Caller{directory: c.directory, tenant: c.tenant, person: person, agent: agent, broker: c.person,
		token: c.token + " " + person, key: c.key, credential: c.credential, issued: c.issued, expires: c.expires, once: c.once}
	switch err := user.settle(ctx, c.head, true); {
	case err != nil:
		return nil, err
	case user.view.Person.Active:
		return user, nil
	case agent != "":
		return nil, refusal.Denied("must be an active agent, acting for an active person who is no agent").At("agent")
	}
	return nil, refusal.Denied("is not an active person of this tenant").At("person")
}

// brokered is a view as a broker obtains it: with no role, managing nothing, and kept out of every compartment
// that the broker is screened from or has been on the other side of.
func brokered(user, broker *view) *view {
	v := &view{Standing: user.Standing, chart: unmanagedBy(user.chart, user.Person.ID), reader: user.reader, agent: user.agent,
		roster: user.roster, until: user.until}
	v.lapseWith(broker)
	v.disowned = !broker.Person.Active || !slices.Contains(broker.Person.Roles, Broker)
	v.Person.Roles, v.Person.Active = []Role{}, user.Person.Active && !v.disowned
	v.Ties = maps.Clone(user.Ties)
	for link, tie := range broker.Ties {
		if link.Kind == Screen {
			v.Ties[link] = tie
		}
	}
	now := time.Now()
	v.reader.Active = v.Person.Active
	v.reader.Cleared = func(id labels.Compartment) bool {
		bar := broker.Bar(user.chart, string(id), now)
		return bar != Screened && bar != OpposingSide && user.reader.Cleared(id)
	}
	return v
}

// unmanagedBy returns the chart with a person left out of every list of managers. It copies only for a manager.
func unmanagedBy(chart Chart, person string) Chart {
	without, copied := chart, false
	for id, compartment := range chart {
		if i := slices.Index(compartment.Managers, person); i >= 0 {
			if !copied {
				without, copied = maps.Clone(chart), true
			}
			compartment.Managers = slices.Delete(slices.Clone(compartment.Managers), i, i+1)
			without[id] = compartment
		}
	}
	return without
}

// traced is an event's detail, an object or nil, followed by the broker and the credential that it came through.
type traced struct {
	detail     any
	Broker     string    `json:"via_broker,omitzero"`
	Credential uuid.UUID `json:"via_credential,omitzero"`
}

// MarshalJSON keeps the detail's own members first, since an index on events goes by how a detail begins.
func (t traced) MarshalJSON() ([]byte, error) {
	type members traced
	via, err := json.Marshal(members(t))
	if err != nil {
		return nil, err
	}
	detail, err := json.Marshal(t.detail, json.Deterministic(true))
	if err != nil || string(detail) == "null" || string(detail) == "{}" {
		return via, err
	}
	detail[len(detail)-1] = ','
	return append(detail, via[1:]...), nil
}
