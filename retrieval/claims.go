package retrieval

import (
	"cmp"
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/labels/warrant"
	"github.com/ringfence/ringfence/retrieval/gate"
)

// Quarantine is set on a memory whose hint does not narrow its grant as the ledger now has it. The hint is
// then not shown, and the gate denies the memory and all that derives from it.
type Quarantine struct {
	Quarantined       bool            `json:"quarantined,omitzero"`
	QuarantineReasons []labels.Reason `json:"quarantine_reasons,omitempty"`
}

func quarantine(claim *use.Claim, ledger map[string]*warrant.Warrant) Quarantine {
	if claim == nil || claim.Hint == nil {
		return Quarantine{}
	}
	reasons := claim.Hint.Widenings(*cmp.Or(ledger[claim.GrantID], &warrant.Warrant{}))
	return Quarantine{len(reasons) > 0, reasons}
}

// ledgerFor looks up the grants that claims point to.
func ledgerFor(ctx context.Context, q database.Querier, c *compartments.Caller, claims ...*use.Claim) (map[string]*warrant.Warrant, error) {
	var ids []string
	for _, claim := range claims {
		if claim != nil && claim.GrantID != "" {
			ids = append(ids, claim.GrantID)
		}
	}
	return grants.Warrants(ctx, q, c, ids)
}

type claimed struct {
	record
	Claim *use.Claim
}

func (l *Library) claimOf(ctx context.Context, q database.Querier, c *compartments.Caller, id uuid.UUID) (claimed, error) {
	found, err := query[claimed](ctx, l, q, c, `select `+recordColumns+`, (select claim from claims where item = i.seq)
		from items i where i.tenant = $1 and i.id = $2`, id)
	if err != nil || len(found) == 0 || !l.reads(c, found[0].Wall) {
		return claimed{}, refusal.First(err, absent("item", id))
	}
	return found[0], nil
}

// planClaim binds a new item's claim to its origin, its grant and what it supersedes. origins remembers
// the verdict on each origin within one plan.
func (l *Library) planClaim(ctx context.Context, q database.Querier, c *compartments.Caller, d *draft, origins map[string]error) error {
	d.claim, d.supersedes = nil, 0
	if d.Claim != nil {
		d.claim = new(*d.Claim)
		if _, seen := origins[d.claim.Origin]; !seen && d.claim.HasOrigin() {
			origins[d.claim.Origin] = gate.MayWriteAs(ctx, q, c, d.claim.Origin)
		}
		if err := cmp.Or(origins[d.claim.Origin], l.planSupersession(ctx, q, c, d)); err != nil {
			return err
		}
		if d.claim.GrantID != "" {
			d.claim.GrantID = database.ParseID(d.claim.GrantID).String()
		}
	}
	hinted, err := hintsOf(ctx, q, d.sources[:d.named])
	if err != nil {
		return err
	}
	ledger, err := ledgerFor(ctx, q, c, append(hinted, d.claim)...)
	if err != nil {
		return err
	}
	if d.claim != nil && d.claim.GrantID != "" && ledger[d.claim.GrantID] == nil {
		return refusal.Absent("grant").At("claim.grant_id")
	}
	d.claim = merge(d.claim, hinted, ledger)
	d.added.Quarantine = quarantine(d.claim, ledger)
	return nil
}

func (l *Library) planSupersession(ctx context.Context, q database.Querier, c *compartments.Caller, d *draft) error {
	if d.claim.Supersedes == "" {
		return nil
	}
	old, err := l.claimOf(ctx, q, c, database.ParseID(d.claim.Supersedes))
	if r := refusal.As(err); r != nil {
		return r.At("claim.supersedes")
	}
	switch {
	case err != nil:
		return err
	case old.Claim == nil:
		return refusal.Bad("claim.supersedes", "must be an item with a claim; to replace a document, send its external_id again")
	case (c.PersonsModel() || c.Broker() != "") && l.walls.Get(old.Wall).Kind == Document:
		return refusal.Denied("only its author, in person, may supersede a document's claim").At("claim.supersedes").About(old.ID)
	case !old.isBy(c) && (!d.claim.HasOrigin() || d.claim.Origin != old.Claim.Origin):
		return refusal.Denied("only the same author or origin may supersede a claim").At("claim.supersedes").About(old.ID)
	}
	d.supersedes = old.Seq
	return nil
}

// hintsOf returns the claims of those sources that hold a hint.
func hintsOf(ctx context.Context, q database.Querier, sources []source) ([]*use.Claim, error) {
	if !slices.ContainsFunc(sources, func(s source) bool { return s.Gated }) {
		return nil, nil
	}
	return database.Column[*use.Claim](ctx, q, `select claim from claims where item = any($1) and claim ? 'hint' order by item`,
		column(sources, func(s source) int64 { return s.Seq }))
}

// merge gives a memory the meet of its own hint and its sources'. A hint that fails is carried forward as it
// is, since the text made from it is no better for being merged.
func merge(own *use.Claim, hinted []*use.Claim, ledger map[string]*warrant.Warrant) *use.Claim {
	if len(hinted) == 0 {
		return own
	}
	merged := *cmp.Or(own, &use.Claim{Kind: use.Delegation})
	if merged.Hint != nil {
		hinted = append([]*use.Claim{own}, hinted...)
	}
	hint := *hinted[0].Hint
	for _, claim := range hinted {
		if quarantine(claim, ledger).Quarantined {
			merged.GrantID, merged.Hint = claim.GrantID, claim.Hint
			return &merged
		}
		hint = warrant.Meet(hint, *claim.Hint)
	}
	if merged.GrantID == "" || merged.Basis != "consent" || merged.Hint != nil {
		merged.GrantID, merged.Hint = cmp.Or(merged.GrantID, hinted[0].GrantID), &hint
	}
	return &merged
}

func storeClaims(tx *compartments.Tx, entries ...*entry) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.claim == nil })
	if len(entries) > 0 {
		tx.Queue(`insert into claims select unnest($1::bigint[]), unnest($2::jsonb[]), nullif(unnest($3::bigint[]), 0)`,
			column(entries, func(e *entry) int64 { return e.seq }),
			column(entries, func(e *entry) use.Claim { return *e.claim }),
			column(entries, func(e *entry) int64 { return e.supersedes }))
	}
}

// Confirmation is a subject's word that a claim about them is right.
type Confirmation struct {
	ItemID      uuid.UUID `json:"item_id"`
	ConfirmedAt time.Time `json:"confirmed_at"`
}

// Confirm records that the caller, who must be a claim's subject in person, confirms it now.
func (l *Library) Confirm(ctx context.Context, c *compartments.Caller, id string) (confirmed Confirmation, err error) {
	err = c.Write(ctx, "claim.confirm", func(tx *compartments.Tx) error {
		r, err := l.claimOf(ctx, tx, c, database.ParseID(id))
		if err != nil {
			return err
		}
		if r.Claim == nil || !r.Claim.About(c.ID()) || c.Agent() != "" {
			return refusal.Denied("only the person who is its subject may confirm a claim").About(r.ID)
		}
		confirmed = Confirmation{r.ID, database.Now()}
		tx.Queue(`update claims set confirmed_at = $2 where item = $1`, r.Seq, confirmed.ConfirmedAt)
		tx.Queue(`update items set rev = h.rev from heads h where h.tenant = $1 and seq = $2`, c.Tenant(), r.Seq)
		tx.MovedDocuments()
		tx.Record(audit.Event{Items: []uuid.UUID{r.ID}, Walls: []uuid.UUID{r.Wall}})
		return nil
	})
	return confirmed, err
}
