// Package erase destroys the content of items and of everything derived from them, unless a legal hold covers any of it.
//
// An erasure happens whole or not at all, under the lock that every write takes, so nothing stored meanwhile
// escapes it. Ids and audit entries stay. Receipts and holds name no content, and nothing in a compartment
// that their reader is screened from.
package erase

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Erased is the audit action of an erasure. Its event names every item that went.
const Erased = "item.erase"

// Eraser keeps every tenant's erasures and holds.
type Eraser struct {
	pool  *pgxpool.Pool
	walls lineage.Walls
}

// New returns the eraser of a migrated database.
func New(pool *pgxpool.Pool) *Eraser { return &Eraser{pool: pool} }

// Request says what to erase: either items or a compartment.
type Request struct {
	Items       []string           `json:"items,omitzero" doc:"Each goes with its versions and attachments."`
	Compartment labels.Compartment `json:"compartment,omitzero" doc:"Everything that is in it or drew on it. A client includes its matters."`
	DryRun      bool               `json:"dry_run,omitzero" doc:"Only say what would go, and whether a hold is in the way."`
	Reason      string             `json:"reason,omitzero" doc:"Kept in the receipt and the audit log, so it must not repeat what is erased."`
}

func (r Request) check() error {
	switch {
	case r.Items != nil && r.Compartment != "":
		return refusal.Bad("items", "cannot be given with compartment: erase one or the other")
	case len(r.Items) == 0 && r.Compartment == "":
		return refusal.Bad("items", "must name at least one item, unless a compartment is given")
	}
	return refusal.Text("reason", r.Reason, compartments.MaxReason)
}

// plan is an erasure that has yet to happen.
type plan struct {
	erasure
	// nodes are all that would go, sources first.
	nodes []lineage.Node
}

// Erase destroys what the request selects and everything derived from it.
func (e *Eraser) Erase(ctx context.Context, c *compartments.Caller, r Request) (receipt Receipt, err error) {
	if r.DryRun {
		return e.rehearse(ctx, c, r)
	}
	err = c.Change(ctx, Erased, func(tx *compartments.Tx) error {
		if err := cmp.Or(c.Require(compartments.Admin), r.check()); err != nil {
			return err
		}
		if ids, replay := tx.Earlier(); replay {
			receipt, err = e.stored(ctx, tx, c, ids[0])
			return err
		}
		p, err := e.plan(ctx, tx, c, r)
		if err != nil {
			return err
		}
		p.ID, p.ErasedAt, p.ErasedBy = uuid.New(), database.Now(), c.ID()
		if receipt, err = e.assess(ctx, tx, c, p); err != nil {
			return err
		}
		if receipt.Blocked {
			return refusal.New(refusal.Conflict, "legal_hold", "a legal hold covers something that would go, so nothing was erased; a dry run says more").
				In(string(r.Compartment)).About(database.ParseIDs(r.Items)...)
		}
		if err := e.destroy(ctx, tx, c, p); err != nil {
			return err
		}
		receipt.Complete, err = complete(ctx, tx, p.ID)
		return err
	})
	return receipt, err
}

// rehearse takes no lock, so a large dry run holds up nobody.
func (e *Eraser) rehearse(ctx context.Context, c *compartments.Caller, r Request) (receipt Receipt, err error) {
	err = c.Attempt(ctx, "erasure.dry_run", func() error {
		if err := cmp.Or(c.Require(compartments.Admin), r.check()); err != nil {
			return err
		}
		p, err := e.plan(ctx, e.pool, c, r)
		if err != nil {
			return err
		}
		if receipt, err = e.assess(ctx, e.pool, c, p); err != nil {
			return err
		}
		receipt.DryRun = true
		return c.Record(ctx, audit.Event{Outcome: audit.Reported, Compartment: string(r.Compartment), Items: database.ParseIDs(r.Items)}, database.Statement{})
	})
	return receipt, err
}

func (e *Eraser) plan(ctx context.Context, q database.Querier, c *compartments.Caller, r Request) (*plan, error) {
	p := &plan{Reason: r.Reason, Compartment: r.Compartment}
	var roots []int64
	var err error
	if r.Compartment != "" {
		roots, p.Concerns, err = inCompartment(ctx, q, c, r.Compartment)
	} else {
		roots, p.Concerns, err = e.families(ctx, q, c, r.Items)
	}
	if err != nil {
		return nil, err
	}
	if p.nodes, err = unerased(ctx, q, c, roots); err != nil {
		return nil, err
	}
	for _, n := range p.nodes {
		if _, root := slices.BinarySearch(roots, n.Seq); n.Kind == lineage.Document || (root && r.Compartment == "") {
			p.Selected = append(p.Selected, n.Seq)
		} else {
			p.Derived = append(p.Derived, n.Seq)
		}
	}
	return p, nil
}

// unerased returns what is left of roots and of everything derived from them, sources first.
func unerased(ctx context.Context, q database.Querier, c *compartments.Caller, roots []int64) ([]lineage.Node, error) {
	nodes, err := lineage.Reach(ctx, q, c.Tenant(), roots)
	return slices.DeleteFunc(nodes, func(n lineage.Node) bool { return n.Erased }), err
}

// assess gives the receipt that a plan would have, with the holds in its way.
func (e *Eraser) assess(ctx context.Context, q database.Querier, c *compartments.Caller, p *plan) (Receipt, error) {
	receipt, err := e.receipt(ctx, q, c, p.erasure, p.nodes)
	if err == nil {
		receipt.Blocked, receipt.Holds, err = e.blocking(ctx, q, c, p.nodes)
	}
	return receipt, err
}

func (e *Eraser) destroy(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, p *plan) error {
	changes, err := e.walls.Erase(ctx, tx, c.Tenant(), p.nodes)
	if err != nil {
		return err
	}
	event := audit.Event{Action: Erased, Compartment: string(p.Compartment), Detail: p.Summary}
	seqs := make([]int64, len(changes))
	for i, change := range changes {
		seqs[i], event.Items, event.Walls = change.Seq, append(event.Items, change.ID), append(event.Walls, change.To.ID)
	}
	for _, table := range []string{"contents", "passages", "files", "claims"} {
		tx.Queue(`delete from `+table+` where item = any($1)`, seqs)
	}
	tx.Queue(`delete from echoes where question and item = any($1)`, seqs)
	tx.Queue(`insert into erasures (tenant, `+summaryColumns+`, concerns, selected, derived, rev)
		values ($1, $2, $3, $4, $5, $6, coalesce($7::text[], '{}'), coalesce($8::bigint[], '{}'), coalesce($9::bigint[], '{}'),
			(select rev from heads where tenant = $1))`,
		c.Tenant(), p.ID, p.ErasedAt, p.ErasedBy, p.Reason, string(p.Compartment), p.Concerns, p.Selected, p.Derived)
	tx.Record(event)
	tx.Made(p.ID)
	return nil
}
