package retrieval

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/gate"
)

// Uses asks how items may be relied on.
type Uses struct {
	Items []string `json:"items"`
	Use   *use.Use `json:"use"`
}

// Decisions is the gate's answer, in the order asked.
type Decisions struct {
	Decisions []Decision `json:"decisions"`
	ReceiptID uuid.UUID  `json:"receipt_id"`
	Receipt   string     `json:"receipt" doc:"Signed, as a compact JWS."`
	ValueSalt string     `json:"value_salt,omitzero" doc:"Keep this to prove later which value the receipt was for."`
}

// Decision is the gate's answer for one item.
type Decision struct {
	ItemID uuid.UUID `json:"item_id"`
	use.Decision
}

// Registry is the policies and origins that the library's gate decides from.
func (l *Library) Registry() *gate.Registry { return l.registry }

func (l *Library) sit(ctx context.Context, c *compartments.Caller, s *shelf, u use.Use) (*gate.Sitting, error) {
	reads := c.Admission()
	return l.registry.Sit(ctx, c, &s.book, u, func(wall uuid.UUID) bool { return reads(l.walls.Get(wall).Wall) })
}

// readable returns the items with these ids, once each, and refuses if the caller cannot read one of them.
func (l *Library) readable(ctx context.Context, q database.Querier, c *compartments.Caller, field string, ids []uuid.UUID) ([]source, error) {
	found, err := query[source](ctx, l, q, c, selectSources, ids)
	if err != nil {
		return nil, err
	}
	items := newSourceList()
	err = items.name(field, ids, found, func(s source) bool { return l.reads(c, s.Wall) })
	return items.list, err
}

// decide puts items that the caller can read through the gate.
func (l *Library) decide(ctx context.Context, c *compartments.Caller, items []source, u use.Use) (*gate.Sitting, []use.Decision, error) {
	s, err := l.shelfFor(ctx, c, true)
	if err != nil {
		return nil, nil, err
	}
	// An item can be newer than the head that the book has followed, and would then pass for one with no claim.
	if slices.ContainsFunc(items, func(item source) bool { return item.Gated && s.book.ID(item.Seq) == uuid.Nil() }) {
		return nil, nil, compartments.ErrStale
	}
	sitting, err := l.sit(ctx, c, s, u)
	if err != nil {
		return nil, nil, err
	}
	decisions := make([]use.Decision, len(items))
	for i, item := range items {
		if decisions[i], err = sitting.Decide(ctx, gate.Subject{Seq: item.Seq, Derived: l.walls.Get(item.Wall).Kind != Document}); err != nil {
			return nil, nil, err
		}
	}
	return sitting, decisions, nil
}

// expiring makes a decision last no longer than the receipt that it came with.
func expiring(d use.Decision, receipt time.Time) use.Decision {
	if d.ExpiresAt == nil || receipt.Before(*d.ExpiresAt) {
		d.ExpiresAt = &receipt
	}
	return d
}

// Decide answers a use of some items, with a receipt.
func (l *Library) Decide(ctx context.Context, c *compartments.Caller, asked Uses) (answer Decisions, err error) {
	switch {
	case len(asked.Items) == 0:
		return answer, refusal.Bad("items", "is required")
	case asked.Use == nil:
		return answer, refusal.Bad("use", "is required")
	}
	if err := refusal.First(refusal.Count("items", len(asked.Items), database.MaxPage), refusal.Check("use.", asked.Use)); err != nil {
		return answer, err
	}
	err = c.Attempt(ctx, "use.decide", func() error {
		items, err := l.readable(ctx, l.pool, c, "items", database.ParseIDs(asked.Items))
		if err != nil {
			return err
		}
		sitting, decisions, err := l.decide(ctx, c, items, *asked.Use)
		if err != nil {
			return err
		}
		receipt, event := sitting.Receipt(), audit.Event{Outcome: audit.Reported}
		answer = Decisions{ReceiptID: receipt.ID, ValueSalt: receipt.Salt}
		longest := receipt.ExpiresAt
		for _, id := range database.ParseIDs(asked.Items) {
			i := slices.IndexFunc(items, func(s source) bool { return s.ID == id })
			item := items[i]
			receipt.Add(item.ID, decisions[i])
			event.Add(item.ID, item.Wall)
			answer.Decisions = append(answer.Decisions, Decision{item.ID, expiring(decisions[i], longest)})
		}
		body, err := json.Marshal(receipt)
		if err != nil {
			return err
		}
		answer.Receipt, event.Detail = c.Notary().Sign(body), gateDetail{Receipt: body}
		var also rider
		also.keep(receipt.ID, body)
		return c.Record(ctx, event, also.Statement)
	})
	return answer, err
}

// gateDetail is the audit detail of a retrieval or a use.
type gateDetail struct {
	Conversation uuid.UUID      `json:"conversation,omitzero"`
	Receipt      jsontext.Value `json:"receipt,omitzero"`
	// Denied counts the passages that a retrieval passed over. The receipt names the first of their items.
	Denied int `json:"denied,omitzero"`
}

// SignedReceipt is a use receipt with its signed form.
type SignedReceipt struct {
	gate.Receipt
	Signed string `json:"receipt"`
}

func isFor(c *compartments.Caller, r gate.Receipt) bool {
	return c.Is(labels.Asker{Person: r.Person, Agent: r.Agent})
}

// Receipt returns a use receipt to the person who was given it, or to a reviewer who is not screened from its items.
func (l *Library) Receipt(ctx context.Context, c *compartments.Caller, id string) (signed SignedReceipt, err error) {
	err = c.Attempt(ctx, "receipt.read", func() error {
		receipt, body, err := l.registry.Stored(ctx, c, database.ParseID(id))
		if err != nil {
			return err
		}
		items, err := query[source](ctx, l, l.pool, c, selectSources, gate.Items(slices.Concat(receipt.Decisions, receipt.LeftOut)...))
		if err != nil {
			return err
		}
		if !isFor(c, receipt) && (!c.Has(compartments.Reviewer) || !c.Unscreened(l.drawnOn(items)...)) {
			return refusal.Absent("receipt")
		}
		signed = SignedReceipt{receipt, c.Notary().Sign(body)}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported, Detail: map[string]any{"receipt_id": receipt.ID}}, database.Statement{})
	})
	return signed, err
}

func (l *Library) drawnOn(items []source) (all []labels.Compartment) {
	for _, item := range items {
		all = append(all, l.walls.Get(item.Wall).Compartments...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
