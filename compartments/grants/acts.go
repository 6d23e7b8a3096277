package grants

import (
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/warrant"
)

const (
	maxFields   = 100
	maxPremises = 100
	// confirmationLife is how long after an act was asked for it can be confirmed and carried out.
	confirmationLife = 24 * time.Hour
)

// Request asks whether the caller may do something now.
type Request struct {
	Action       string                   `json:"action"`
	Fields       map[string]warrant.Value `json:"fields,omitempty"`
	Items        []string                 `json:"items,omitzero" doc:"The items that the act sends or uses."`
	Premises     []string                 `json:"premises,omitzero" doc:"Unexpired use receipts, or their ids."`
	Confirmation string                   `json:"confirmation,omitzero" doc:"The id of the same act, asked for earlier and since confirmed."`
}

func checkFields(fields map[string]warrant.Value) error {
	if err := labels.CheckIDs(slices.Sorted(maps.Keys(fields)), maxFields); err != nil {
		return refusal.Bad("fields", "%s", err)
	}
	if _, given := fields[warrant.Items]; given {
		return refusal.Bad("fields.items", "comes from the lineage of the items that you name")
	}
	return nil
}

func (r Request) check() error {
	if err := labels.CheckID(r.Action); err != nil {
		return refusal.Bad("action", "%s", err)
	}
	return refusal.First(checkFields(r.Fields), refusal.Count("items", len(r.Items), warrant.MaxEntries), refusal.Count("premises", len(r.Premises), maxPremises))
}

// Evidence is what the library knows of an act's items and premises.
type Evidence struct {
	Items, Walls, Roots, Premises, Relied []uuid.UUID
	Compartments                          []labels.Compartment
	// Against is why any premise is refused.
	Against []labels.Reason
}

// Judgment is the signed part of an act: what was asked, on what, and the answer.
type Judgment struct {
	ID         uuid.UUID                `json:"id"`
	Tenant     string                   `json:"tenant"`
	Holder     string                   `json:"holder"`
	For        string                   `json:"for,omitzero" doc:"The person for whom an agent acted."`
	At         time.Time                `json:"at"`
	Action     string                   `json:"action"`
	Fields     map[string]warrant.Value `json:"fields"`
	Items      []uuid.UUID              `json:"items"`
	Roots      []uuid.UUID              `json:"roots"`
	Premises   []uuid.UUID              `json:"premises" doc:"Ids of the use receipts."`
	Relied     []uuid.UUID              `json:"relied_on" doc:"The items that those receipts are for."`
	Confirms   uuid.UUID                `json:"confirms,omitzero" doc:"The earlier act whose confirmation this one presented."`
	Decision   warrant.Decision         `json:"decision"`
	Reasons    []labels.Reason          `json:"reasons"`
	Grant      uuid.UUID                `json:"grant_id,omitzero"`
	Confirmers []string                 `json:"confirmers,omitempty"`
}

// Judge asks the current ledger about an act, and records the answer. gather runs within the same attempt.
func (l *Ledger) Judge(ctx context.Context, c *compartments.Caller, r Request, gather func() (Evidence, error)) (act Act, err error) {
	if err := r.check(); err != nil {
		return act, err
	}
	err = c.Write(ctx, "act.judge", func(tx *compartments.Tx) error {
		evidence, err := gather()
		if err != nil {
			return err
		}
		j := Judgment{ID: uuid.New(), Tenant: c.TenantName(), Holder: holder(c), At: database.Now(), Action: r.Action, Fields: r.Fields,
			Items: evidence.Items, Roots: evidence.Roots, Premises: evidence.Premises, Relied: evidence.Relied}
		if j.Holder != c.ID() {
			j.For = c.ID()
		}
		ids, replay := tx.Earlier()
		if replay {
			if act, err = l.act(ctx, l.pool, c, ids[0].String()); err != nil || act.Decision != warrant.Allow {
				return err
			}
			j.ID = act.ID
		}
		if err := l.decide(ctx, c, &j, r.Confirmation, evidence.Against); err != nil {
			return err
		}
		if replay && j.Decision != warrant.Allow {
			return refusal.New(refusal.Conflict, "no_longer_allowed", "this act was allowed when first asked for, and would not be now")
		} else if replay {
			return nil
		}
		if j.Decision == warrant.Allow && j.Confirms != uuid.Nil() {
			// If a racing act has used it, this collides, and the attempt starts again and is refused.
			spend(tx, used{j.Confirms, Step{By: j.Holder, At: j.At, Act: j.ID}})
		}
		tx.Queue(`insert into acts values ($1, $2, $3, $4, coalesce($5::text[], '{}'), coalesce($6::text[], '{}'), $7)`,
			j.ID, c.Tenant(), j.Holder, j.At, evidence.Compartments, j.Confirmers, j)
		event := audit.Event{Outcome: audit.Reported, Items: j.Items, Walls: evidence.Walls, Detail: j}
		if j.Decision == warrant.Deny {
			event.Outcome = audit.Refused
		}
		tx.Record(event)
		tx.Made(j.ID)
		act, err = signed(c, Act{Judgment: j})
		return err
	})
	return act, err
}

func spend(tx *compartments.Tx, u used) {
	tx.Queue(`insert into act_steps values ($1, 'used', $2)`, u.Act, u.Step)
}

func signed(c *compartments.Caller, a Act) (Act, error) {
	payload, err := json.Marshal(a.Judgment, json.Deterministic(true))
	a.Receipt = c.Notary().Sign(payload)
	return a, err
}

// decide fills in the decision. One grant must cover the whole act; of several, the most permissive answers.
func (l *Ledger) decide(ctx context.Context, c *compartments.Caller, j *Judgment, confirmation string, against []labels.Reason) error {
	act := warrant.Act{Holder: j.Holder, Action: j.Action, Fields: j.Fields, At: j.At}
	for _, root := range j.Roots {
		act.Roots = append(act.Roots, root.String())
	}
	if confirmation != "" {
		earlier, err := l.act(ctx, l.pool, c, confirmation)
		if err != nil {
			return err
		}
		j.Confirms = earlier.ID
		if reason := earlier.cannotCover(*j); reason != nil {
			against = append(against, *reason)
		} else if earlier.Confirmation != nil {
			act.ConfirmedBy = earlier.Confirmation.By
		}
	}
	candidates, err := read(ctx, l.pool, c.Tenant(), nil, `and g.id = any(array(select l.grant_id from unnest($6::text[]) p, lateral (
		select grant_id from live_grants where tenant = $1 and holder = $3 and action = $4 and pin = p and valid_until > $5 offset 0) l))
		order by g.issued_at desc`, j.Holder, j.Action, j.At, pinsOf(act))
	if err == nil && len(candidates) == 0 { // only to say why
		candidates, err = read(ctx, l.pool, c.Tenant(), nil, `and g.id = any(
			array(select grant_id from live_grants where tenant = $1 and holder = $3 and action = $4 limit 5) ||
			array(select id from grants where tenant = $1 and holder = $3 order by issued_at desc, id desc limit 5)) order by g.issued_at desc`, j.Holder, j.Action)
	}
	if err != nil {
		return err
	}
	j.Decision, j.Reasons = warrant.Deny, []labels.Reason{warrant.NoGrant}
	for _, g := range candidates {
		if g.RevokedAt != nil { // an ending counts at once, whatever another instance's clock says
			g.RevokedAt = &j.At
		}
		decision, reasons := g.Permits(act)
		if decision == warrant.Confirm {
			j.Confirmers = append(j.Confirmers, slices.DeleteFunc(g.Confirmers, func(id string) bool { return id == j.Holder })...)
		}
		nearer := decision == j.Decision && reasons != nil && reasons[0] != warrant.NoGrant && (j.Reasons[0] == warrant.NoGrant || len(reasons) < len(j.Reasons))
		if decision == warrant.Allow || (decision == warrant.Confirm && j.Decision == warrant.Deny) || nearer {
			j.Decision, j.Reasons, j.Grant = decision, reasons, g.ID
		}
		if decision == warrant.Allow {
			break
		}
	}
	if len(against) > 0 {
		if j.Decision != warrant.Deny {
			j.Reasons = nil
		}
		j.Decision, j.Reasons = warrant.Deny, append(j.Reasons, against...)
	}
	if j.Confirmers = slices.Compact(slices.Sorted(slices.Values(j.Confirmers))); j.Decision != warrant.Confirm {
		j.Confirmers = nil
	}
	return nil
}

// cannotCover says why the confirmation of a cannot be used for j, or returns nil.
func (a Act) cannotCover(j Judgment) *labels.Reason {
	switch {
	case a.Decision != warrant.Confirm || a.Holder != j.Holder || a.For != j.For || a.Action != j.Action || !maps.Equal(a.Fields, j.Fields) ||
		!slices.Equal(a.Items, j.Items) || !slices.Equal(a.Relied, j.Relied):
		return &labels.Reason{Code: "confirmation_mismatch", Detail: "The confirmation is for a different act. Ask for this one, and have it confirmed."}
	case a.Used != nil && a.Used.Act != j.ID:
		return &labels.Reason{Code: "confirmation_used", Detail: "The confirmation has been used. Ask again, and have the new act confirmed."}
	case j.At.Sub(a.At) >= confirmationLife:
		return &labels.Reason{Code: "confirmation_expired", Detail: "The act was asked for more than a day ago. Ask again."}
	}
	return nil
}
