package retrieval

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/gate"
)

// Act asks the ledger whether the caller may do something now, with the lineage of the items that it names
// and the state of its premises.
func (l *Library) Act(ctx context.Context, c *compartments.Caller, r grants.Request) (grants.Act, error) {
	return grants.New(l.pool).Judge(ctx, c, r, func() (e grants.Evidence, err error) {
		if len(r.Items) > 0 {
			items, err := l.readable(ctx, l.pool, c, "items", database.ParseIDs(r.Items))
			if err != nil {
				return e, err
			}
			e.Items, e.Walls, e.Compartments = column(items, func(s source) uuid.UUID { return s.ID }), column(items, source.wallID), l.drawnOn(items)
			if e.Roots, err = l.roots(ctx, items); err != nil {
				return e, err
			}
		}
		for i, premise := range r.Premises {
			receipt, err := l.premise(ctx, c, premise)
			if refusal.As(err) != nil {
				return e, refusal.Absent("receipt").At(fmt.Sprintf("premises[%d]", i))
			} else if err != nil {
				return e, err
			}
			against, err := l.against(ctx, c, receipt, r.Action)
			if err != nil {
				return e, err
			}
			if e.Premises = append(e.Premises, receipt.ID); against != nil && !slices.Contains(e.Against, *against) {
				e.Against = append(e.Against, *against)
			}
			e.Relied = append(e.Relied, gate.Items(receipt.Decisions...)...)
		}
		if e.Relied != nil {
			relied, err := query[source](ctx, l, l.pool, c, selectSources+` order by i.seq`, e.Relied)
			if err != nil {
				return e, err
			}
			e.Relied, e.Compartments = slices.Compact(column(relied, func(s source) uuid.UUID { return s.ID })), append(e.Compartments, l.drawnOn(relied)...)
		}
		return e, nil
	})
}

// roots returns the documents behind some items, and the turns, since a turn's question comes from nowhere else.
func (l *Library) roots(ctx context.Context, items []source) ([]uuid.UUID, error) {
	return database.Column[uuid.UUID](ctx, l.pool, `with recursive behind(seq) as (
			select unnest($1::bigint[])
			union select s from behind, lateral (select unnest(sources || previous) s from items where seq = behind.seq) i where s is not null)
		select i.id from behind, lateral (select * from items where seq = behind.seq limit 1) i
		where i.kind <> 'note' or cardinality(i.sources) = 0 order by behind.seq`,
		column(items, func(s source) int64 { return s.Seq }))
}

// premise returns one of the caller's own receipts, given signed or by id.
func (l *Library) premise(ctx context.Context, c *compartments.Caller, given string) (gate.Receipt, error) {
	var named struct {
		ID uuid.UUID `json:"id"`
	}
	if payload, err := c.Notary().Keys().Open(given); err != nil || json.Unmarshal(payload, &named) != nil {
		named.ID = database.ParseID(given)
	}
	receipt, _, err := l.registry.Stored(ctx, c, named.ID)
	if err == nil && !isFor(c, receipt) {
		return receipt, refusal.Absent("receipt")
	}
	return receipt, err
}

// against says why a premise cannot support an action, or returns nil. It must have held when the receipt was
// given, and must hold still.
func (l *Library) against(ctx context.Context, c *compartments.Caller, r gate.Receipt, action string) (*labels.Reason, error) {
	held := func(mode use.Mode) bool { return mode == r.Use.Mode && mode != use.Verify }
	switch {
	case len(r.Decisions) == 0 || slices.ContainsFunc(r.Decisions, func(d gate.Ruling) bool { return !held(d.Mode) }):
		return &labels.Reason{Code: "premise_refused", Detail: "The gate did not allow a premise as it was asked for. Verify it, or act without it."}, nil
	case !time.Now().Before(r.ExpiresAt):
		return &labels.Reason{Code: "premise_expired", Detail: "A premise's receipt has expired. Ask the gate again."}, nil
	case r.Use.Action != "" && r.Use.Action != action:
		return &labels.Reason{Code: "premise_for_another_action", Detail: "A premise was decided for another action. Ask the gate about this one."}, nil
	}
	lapsed := &labels.Reason{Code: "premise_lapsed", Detail: "A premise no longer holds. Ask the gate again."}
	items, err := l.readable(ctx, l.pool, c, "premises", gate.Items(r.Decisions...))
	if refusal.As(err) != nil {
		return lapsed, nil
	} else if err != nil {
		return nil, err
	}
	_, decisions, err := l.decide(ctx, c, items, r.Use)
	if err != nil || !slices.ContainsFunc(decisions, func(d use.Decision) bool { return !held(d.Mode) }) {
		return nil, err
	}
	return lapsed, nil
}
