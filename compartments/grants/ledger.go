// Package grants is the ledger of what people and agents may do, and the record of their acts.
//
// Only a grantor writes the ledger, and the database refuses to change its history. An act is judged against
// the ledger as it stands, never against what a memory says of it.
package grants

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels/warrant"
)

// Ledger holds every tenant's grants and acts.
type Ledger struct{ pool *pgxpool.Pool }

// New returns the ledger of a migrated database.
func New(pool *pgxpool.Pool) *Ledger { return &Ledger{pool} }

// NewGrant is a grant to issue.
type NewGrant struct {
	warrant.Warrant
	Supersedes string `json:"supersedes,omitzero" doc:"A grant that this one amends, and so ends."`
}

// Grant is an entry of the ledger.
type Grant struct {
	ID uuid.UUID `json:"id"`
	warrant.Warrant
	IssuedBy     string    `json:"issued_by"`
	IssuedAt     time.Time `json:"issued_at"`
	RevokedBy    string    `json:"revoked_by,omitzero"`
	Supersedes   uuid.UUID `json:"supersedes,omitzero"`
	SupersededBy uuid.UUID `json:"superseded_by,omitzero"`
}

// read returns the ledger as it stood at asOf, or stands now. rest follows a where clause whose arguments are $1 and $2.
func read(ctx context.Context, q database.Querier, tenant int32, asOf *time.Time, rest string, args ...any) ([]Grant, error) {
	rows, err := database.All[struct {
		ID, Supersedes, SupersededBy uuid.UUID
		Terms                        warrant.Warrant
		IssuedBy, EndedBy            string
		IssuedAt                     time.Time
		EndedAt                      *time.Time
	}](ctx, q, `select g.id, g.supersedes, (select id from grants where supersedes = g.id and issued_at <= t.as_of), g.warrant,
		g.issued_by, coalesce(e.ended_by, ''), g.issued_at, e.ended_at
		from (select coalesce($2::timestamptz, 'infinity') as_of) t, grants g
		left join lateral (select * from grant_endings where grant_id = g.id and ended_at <= coalesce($2, 'infinity') limit 1) e on true
		where g.tenant = $1 and g.issued_at <= t.as_of `+rest, append([]any{tenant, asOf}, args...)...)
	found := make([]Grant, len(rows))
	for i, r := range rows {
		found[i] = Grant{ID: r.ID, Warrant: r.Terms, IssuedBy: r.IssuedBy, IssuedAt: r.IssuedAt, RevokedBy: r.EndedBy, Supersedes: r.Supersedes, SupersededBy: r.SupersededBy}
		found[i].RevokedAt = r.EndedAt
	}
	return found, err
}

func find(ctx context.Context, q database.Querier, c *compartments.Caller, id string, asOf *time.Time) (Grant, error) {
	found, err := read(ctx, q, c.Tenant(), asOf, `and g.id = $3`, database.ParseID(id))
	if err != nil {
		return Grant{}, err
	}
	if len(found) == 0 {
		return Grant{}, refusal.Absent("grant")
	}
	return found[0], nil
}

// Warrants returns what the ledger now holds for those of the ids that it has, for checking claims that point to them.
func Warrants(ctx context.Context, q database.Querier, c *compartments.Caller, ids []string) (map[string]*warrant.Warrant, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := read(ctx, q, c.Tenant(), nil, `and g.id = any($3)`, database.ParseIDs(ids))
	warrants := make(map[string]*warrant.Warrant, len(found))
	for _, g := range found {
		warrants[g.ID.String()] = &g.Warrant
	}
	return warrants, err
}

func (n NewGrant) check() error {
	if err := refusal.Check("", n); err != nil {
		return err
	}
	switch {
	case len(n.Actions) == 0:
		return refusal.Bad("actions", "must not be empty")
	case n.RevokedAt != nil:
		return refusal.Bad("revoked_at", "is set by revoking the grant")
	case slices.ContainsFunc(n.ConfirmBefore, func(action string) bool { return !slices.Contains(n.Actions, action) }):
		return refusal.Bad("confirm_before", "must name only actions of this grant")
	}
	return nil
}

// Issue adds a grant. One that it supersedes ends at the same instant.
func (l *Ledger) Issue(ctx context.Context, c *compartments.Caller, n NewGrant) (issued Grant, err error) {
	err = c.Change(ctx, "grant.issue", func(tx *compartments.Tx) (err error) {
		if err := refusal.First(c.Require(compartments.Grantor), n.check()); err != nil {
			return err
		}
		if ids, replay := tx.Earlier(); replay {
			issued, err = find(ctx, tx, c, ids[0].String(), nil)
			return err
		}
		issued = Grant{ID: uuid.New(), Warrant: n.Warrant, IssuedBy: c.ID(), IssuedAt: database.Now()}
		if n.Supersedes != "" {
			old, err := find(ctx, tx, c, n.Supersedes, nil)
			if err != nil {
				return err
			}
			if old.SupersededBy != uuid.Nil() {
				return refusal.New(refusal.Conflict, "already_superseded", "has been superseded by %s; amend that one", old.SupersededBy).At("supersedes")
			}
			issued.Supersedes = old.ID
			end(tx, ending{old.ID, c.ID(), issued.IssuedAt})
		}
		tx.Queue(`insert into grants values ($1, $2, $3, $4, $5, nullif($6::uuid, $7), $8)`,
			issued.ID, c.Tenant(), n.Holder, c.ID(), issued.IssuedAt, issued.Supersedes, uuid.Nil(), n.Warrant)
		pins, err := pinsFor(ctx, tx, c, n.Warrant)
		if err != nil {
			return err
		}
		tx.Queue(`insert into live_grants select distinct $1::integer, $2::text, action, pin, coalesce($5::timestamptz, 'infinity'), $6::uuid
			from unnest($3::text[]) action, unnest($4::text[]) pin`, c.Tenant(), n.Holder, n.Actions, pins, n.ValidUntil, issued.ID)
		tx.Record(audit.Event{Detail: issued})
		tx.Made(issued.ID)
		return nil
	})
	return issued, err
}

// Revoke ends a grant. The entry stays.
func (l *Ledger) Revoke(ctx context.Context, c *compartments.Caller, id string) error {
	return c.Change(ctx, "grant.revoke", func(tx *compartments.Tx) error {
		if err := c.Require(compartments.Grantor); err != nil {
			return err
		}
		g, err := find(ctx, tx, c, id, nil)
		if err == nil && g.RevokedAt == nil {
			revoke(tx, ending{g.ID, c.ID(), database.Now()})
		}
		return err
	})
}

func revoke(tx *compartments.Tx, e ending) {
	end(tx, e)
	tx.Record(audit.Event{Action: "grant.revoke", Detail: map[string]any{"id": e.Grant}})
}

func end(tx *compartments.Tx, e ending) {
	tx.Queue(`insert into grant_endings values ($1, $2, $3) on conflict do nothing`, e.Grant, e.By, e.At)
	tx.Queue(`delete from live_grants where grant_id = $1`, e.Grant)
	tx.MovedWalls()
}

func oversees(c *compartments.Caller) bool { return c.Has(compartments.Grantor, compartments.Reviewer) }

// holder is whose grants the caller acts under: an agent's own, even when it acts for a person.
func holder(c *compartments.Caller) string {
	if agent := c.Agent(); agent != "" {
		return agent
	}
	return c.ID()
}

// When asks for the ledger as it stood at a time.
type When struct {
	AsOf *time.Time `query:"as_of" doc:"Read the ledger as it stood at this time."`
}

// Grant returns one grant, to its holder, a grantor or a reviewer.
func (l *Ledger) Grant(ctx context.Context, c *compartments.Caller, id string, when When) (g Grant, err error) {
	err = c.Attempt(ctx, "grant.read", func() error {
		found, err := find(ctx, l.pool, c, id, when.AsOf)
		if err == nil && found.Holder != holder(c) && !oversees(c) {
			return refusal.Absent("grant")
		}
		if g = found; err != nil {
			return err
		}
		return noteRead(ctx, c, "grant.read")
	})
	return g, err
}

// Filter chooses a page of the ledger.
type Filter struct {
	database.Paging
	When
	Holder string `query:"holder"`
}

// Grants lists the ledger, newest first. Anyone but a grantor or reviewer gets their own grants.
func (l *Ledger) Grants(ctx context.Context, c *compartments.Caller, f Filter) (database.Page[Grant], error) {
	limit, before, err := f.Before()
	if err != nil {
		return database.Page[Grant]{}, err
	}
	rest, args := `and (g.issued_at, g.id) < ($3, $4)`, []any{before.At, before.ID, limit + 1}
	if !oversees(c) {
		rest, args = rest+` and g.holder = $6 and $7 in ('', g.holder)`, append(args, holder(c), f.Holder)
	} else if f.Holder != "" {
		rest, args = rest+` and g.holder = $6`, append(args, f.Holder)
	}
	found, err := read(ctx, l.pool, c.Tenant(), f.AsOf, rest+` order by g.issued_at desc, g.id desc limit $5`, args...)
	if err == nil {
		err = noteRead(ctx, c, "grant.list")
	}
	return database.Cut(found, limit, func(g Grant) string { return database.Moment{At: g.IssuedAt, ID: g.ID}.Key() }), err
}

// noteRead records that the caller has looked at the ledger.
func noteRead(ctx context.Context, c *compartments.Caller, action string) error {
	return c.Attempt(ctx, action, func() error { return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{}) })
}
