// Package gate keeps what the factual-use gate decides from, and the receipts of its decisions: each tenant's
// policy, its origins, and the claims of its items. The rules themselves are in labels/use.
//
// A decision depends only on items that the caller can read.
package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
)

// Registry holds every tenant's policies and origins.
type Registry struct {
	pool   *pgxpool.Pool
	cached sync.Map // tenant → *rules
}

// NewRegistry returns the registry of a migrated database.
func NewRegistry(pool *pgxpool.Pool) *Registry { return &Registry{pool: pool} }

// rules is a tenant's policy, origins and some of its grants, at one epoch. A change to any of them moves the epoch.
type rules struct {
	epoch   int64
	policy  Version
	origins map[string][]string
	grants  sync.Map // id → *warrant.Warrant
}

func (r *Registry) rules(ctx context.Context, c *compartments.Caller) (*rules, error) {
	if cached, ok := r.cached.Load(c.Tenant()); ok && cached.(*rules).epoch == c.Head().Epoch {
		return cached.(*rules), nil
	}
	policy, err := version(ctx, r.pool, c.Tenant(), nil)
	if err != nil {
		return nil, err
	}
	origins, err := database.All[Origin](ctx, r.pool, selectOrigins, c.Tenant())
	if err != nil {
		return nil, err
	}
	loaded := &rules{epoch: c.Head().Epoch, policy: policy, origins: map[string][]string{}}
	for _, o := range origins {
		loaded.origins[o.ID] = o.AuthoritativeFor
	}
	r.cached.Store(c.Tenant(), loaded)
	return loaded, nil
}

// Version is a policy as it was set. Version 1 is the one that a tenant starts with.
type Version struct {
	Version int32      `json:"version"`
	SetBy   string     `json:"set_by,omitzero"`
	SetAt   *time.Time `json:"set_at,omitzero"`
	use.Policy
}

// version returns the latest policy unless one is named.
func version(ctx context.Context, q database.Querier, tenant int32, wanted *int) (Version, error) {
	found, err := database.All[struct {
		Version int32
		SetBy   string
		SetAt   *time.Time
		Body    use.Policy
	}](ctx, q, `select version, set_by, set_at, policy from policies where tenant = $1 and version = coalesce($2::bigint, version)
		order by version desc limit 1`, tenant, wanted)
	switch {
	case err != nil:
		return Version{}, err
	case len(found) > 0:
		return Version{found[0].Version, found[0].SetBy, found[0].SetAt, found[0].Body}, nil
	case wanted != nil && *wanted != 1:
		return Version{}, refusal.Absent("version of the policy")
	}
	return Version{Version: 1, Policy: use.Policy{}.WithDefaults()}, nil
}

// Policy returns the current policy, or an earlier version.
func (r *Registry) Policy(ctx context.Context, c *compartments.Caller, wanted *int) (v Version, err error) {
	err = c.Attempt(ctx, "policy.read", func() error {
		if err := c.Require(compartments.Admin, compartments.Reviewer); err != nil {
			return err
		}
		v, err = version(ctx, r.pool, c.Tenant(), wanted)
		return err
	})
	return v, err
}

// PutPolicy adds a version that replaces the whole policy.
func (r *Registry) PutPolicy(ctx context.Context, c *compartments.Caller, p use.Policy) (v Version, err error) {
	err = c.Change(ctx, "policy.put", func(tx *compartments.Tx) error {
		if err := refusal.First(c.Require(compartments.Admin), refusal.Check("", p)); err != nil {
			return err
		}
		v, err = version(ctx, tx, c.Tenant(), nil)
		if _, replay := tx.Earlier(); err != nil || replay {
			return err
		}
		v = Version{v.Version + 1, c.ID(), new(database.Now()), p.WithDefaults()}
		storePolicy(tx, c, v)
		return nil
	})
	return v, err
}

func storePolicy(tx *compartments.Tx, c *compartments.Caller, v Version) {
	tx.Queue(`insert into policies values ($1, $2, $3, $4, $5)`, c.Tenant(), v.Version, v.SetBy, v.SetAt, v.Policy)
	tx.Record(audit.Event{Action: "policy.put", Detail: v})
	tx.MovedWalls()
}

// Origin is a source that claims can come from.
type Origin struct {
	ID string `json:"id"`
	OriginFields
}

// OriginFields replaces everything about an origin.
type OriginFields struct {
	Writers          []string `json:"writers" required:"false" doc:"The people who may write as it."`
	AuthoritativeFor []string `json:"authoritative_for" required:"false" doc:"The purposes for which its observations are facts."`
}

const (
	selectOrigins = `select id, writers, authoritative_for from origins where tenant = $1`
	maxOriginList = 1000
)

// Check returns the name of a field that is malformed, and why.
func (o Origin) Check() (string, error) {
	if err := labels.CheckID(o.ID); err != nil {
		return "id", err
	}
	if err := labels.CheckIDs(o.Writers, maxOriginList); err != nil {
		return "writers", err
	}
	return "authoritative_for", labels.CheckIDs(o.AuthoritativeFor, maxOriginList)
}

// PutOrigin adds or replaces an origin.
func (r *Registry) PutOrigin(ctx context.Context, c *compartments.Caller, o Origin) (Origin, error) {
	return o, c.Change(ctx, "origin.put", func(tx *compartments.Tx) error {
		if err := refusal.First(c.Require(compartments.Admin), refusal.Check("", o)); err != nil {
			return err
		}
		storeOrigin(tx, c, o)
		return nil
	})
}

func storeOrigin(tx *compartments.Tx, c *compartments.Caller, o Origin) {
	tx.Queue(`insert into origins values ($1, $2, coalesce($3::text[], '{}'), coalesce($4::text[], '{}')) on conflict (tenant, id)
		do update set writers = excluded.writers, authoritative_for = excluded.authoritative_for`, c.Tenant(), o.ID, o.Writers, o.AuthoritativeFor)
	tx.Record(audit.Event{Action: "origin.put", Detail: o})
	tx.MovedWalls()
}

// Origins lists origins by id: all of them for an admin or reviewer, and for anyone else those that they write as.
func (r *Registry) Origins(ctx context.Context, c *compartments.Caller, paging database.Paging) (database.Page[Origin], error) {
	limit, after, err := paging.After()
	if err != nil {
		return database.Page[Origin]{}, err
	}
	found, err := r.origins(ctx, c, `id > $4 order by id limit $5`, after, limit+1)
	return database.Cut(found, limit, func(o Origin) string { return o.ID }), err
}

// Origin returns one origin that Origins would list.
func (r *Registry) Origin(ctx context.Context, c *compartments.Caller, id string) (o Origin, err error) {
	err = c.Attempt(ctx, "origin.read", func() error {
		found, err := r.origins(ctx, c, `id = $4`, id)
		if err != nil || len(found) == 0 {
			return refusal.First(err, refusal.Absent("origin"))
		}
		o = found[0]
		return nil
	})
	return o, err
}

func (r *Registry) origins(ctx context.Context, c *compartments.Caller, rest string, args ...any) ([]Origin, error) {
	return database.All[Origin](ctx, r.pool, selectOrigins+` and ($2 or $3 = any(writers)) and `+rest,
		append([]any{c.Tenant(), c.Has(compartments.Admin, compartments.Reviewer), c.ID()}, args...)...)
}

// MayWriteAs refuses an origin that is not registered, or that the caller is not a writer of. An agent acting
// for a person needs both of them to be, and a broker's word for who is calling is not enough.
func MayWriteAs(ctx context.Context, q database.Querier, c *compartments.Caller, origin string) error {
	found, err := database.All[Origin](ctx, q, selectOrigins+` and id = $2`, c.Tenant(), origin)
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return refusal.New(refusal.Invalid, "unknown_origin", "is not a registered origin").At("claim.origin")
	case c.Broker() != "" || c.PersonsModel() || !slices.Contains(found[0].Writers, c.ID()) || (c.Agent() != "" && !slices.Contains(found[0].Writers, c.Agent())):
		return refusal.New(refusal.Forbidden, "forged_origin", "you are not among this origin's writers").At("claim.origin")
	}
	return nil
}
