// Package compartments decides who may see and do what: people, keys, compartments, clearances and screens.
//
// A Caller is made only from a verified token and the database as it stands when the request begins. Every
// disclosure and write is committed on condition that access has not changed since, and is tried again if it has.
package compartments

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Directory holds every tenant's people and walls.
type Directory struct {
	pool     *pgxpool.Pool
	reads    *database.Pipeline
	records  *database.Pipeline
	signers  atomic.Pointer[signers]
	provider *token.Provider
	tenants  sync.Map // name → *tenant
}

// tenant is what one instance remembers of a tenant. Everything cached carries the version it was read at.
type tenant struct {
	id   int32
	name string
	// restoredAt is zero unless a restore lost reads. No instance runs while it is set.
	restoredAt time.Time
	// steady is held whole by a change of access, and in part by a request that such changes keep overtaking.
	steady *semaphore.Weighted
	// writers bounds the connections that can be waiting for the head row.
	writers *semaphore.Weighted

	charting     sync.Mutex
	chart        Chart
	chartVersion int64
	views        sync.Map     // viewer → *view
	roster       atomic.Int64 // the latest that a view was loaded at
}

const allOfSteady = 1 << 30

// Open returns the directory of a migrated database, making the signing keys on first use.
func Open(ctx context.Context, pool *pgxpool.Pool) (*Directory, error) {
	ring, err := keyring.Open(ctx, pool)
	if err != nil {
		return nil, err
	}
	reads, err := database.NewPipeline(ctx, pool)
	if err != nil {
		return nil, err
	}
	records, err := database.NewPipeline(ctx, pool)
	if err != nil {
		reads.Close()
		return nil, err
	}
	d := &Directory{pool: pool, reads: reads, records: records}
	d.adopt(ring)
	return d, nil
}

// Close waits for records that are being written.
func (d *Directory) Close() {
	d.reads.Close()
	d.records.Close()
}

// Secret returns the deployment's 32 random bytes of that name, making them on first use.
func Secret(ctx context.Context, pool *pgxpool.Pool, name string) ([]byte, error) {
	value := make([]byte, 32)
	_, _ = rand.Read(value)
	err := pool.QueryRow(ctx, `insert into secrets values ($1, $2)
		on conflict (name) do update set value = secrets.value returning value`, name, value).Scan(&value)
	if err != nil {
		return nil, fmt.Errorf("read the %s key: %w", name, err)
	}
	return value, nil
}

// Operator stands in the audit log for whoever runs commands against the database itself. No person can have this id.
const Operator = ""

// CreateTenant makes a tenant and its first admin. That admin's ceiling is the highest, since nobody else could raise it.
func (d *Directory) CreateTenant(ctx context.Context, name, admin string) error {
	if err := checkID("name", name); err != nil {
		return err
	}
	if err := checkID("admin", admin); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		var id int32
		err := tx.QueryRow(ctx, `insert into tenants (name) values ($1) on conflict do nothing returning id`, name).Scan(&id)
		if errors.Is(err, pgx.ErrNoRows) {
			return refusal.New(refusal.Conflict, "exists", "tenant %q already exists", name)
		} else if err != nil {
			return err
		}
		first := Person{ID: admin, Name: admin, Classification: labels.Privileged, Roles: []Role{Admin}, Active: true}
		record, err := audit.Insert(audit.Event{Tenant: id, Person: Operator, Action: PersonPut, Outcome: audit.Changed,
			Detail: first.unnamed()}, audit.AnyEpoch, database.Statement{})
		if err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`insert into heads (tenant) values ($1)`, id)
		batch.Queue(putPersonSQL, first.row(id)...)
		batch.Queue(record.SQL, record.Args...)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// IssueToken signs a token for an active person. It is for the operator, who holds the database.
func (d *Directory) IssueToken(ctx context.Context, who token.Identity, life time.Duration) (string, error) {
	if life <= 0 {
		return "", refusal.Bad("ttl", "must be positive")
	}
	c, err := d.named(ctx, who)
	if err != nil {
		return "", err
	}
	err = c.record(ctx, audit.Event{Tenant: c.tenant.id, Person: Operator, Action: "token.issue", Outcome: audit.Changed,
		Detail: map[string]any{"person": who.Person, "agent": who.Agent, "expires_at": database.Now().Add(life)}}, audit.AnyEpoch, database.Statement{})
	if err != nil {
		return "", err
	}
	return d.signers.Load().tokens.Issue(who, life)
}

// named returns the caller that the operator asks for, who must be active.
func (d *Directory) named(ctx context.Context, who token.Identity) (*Caller, error) {
	c, err := d.caller(ctx, who)
	if err == nil {
		err = c.refresh(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case c.view.Person.Active:
		return c, nil
	case who.Agent != "":
		return nil, refusal.Bad("agent", "tenant %q must have an active agent %q and an active person %q", who.Tenant, who.Agent, who.Person)
	}
	return nil, refusal.Bad("person", "tenant %q has no active person %q", who.Tenant, who.Person)
}

// caller has no access until it is refreshed.
func (d *Directory) caller(ctx context.Context, who token.Identity) (*Caller, error) {
	if err := checkNames(who.Person, who.Agent); err != nil {
		return nil, err
	}
	t, err := d.tenant(ctx, who.Tenant)
	if err != nil {
		return nil, err
	}
	return &Caller{directory: d, tenant: t, person: who.Person, agent: who.Agent, broker: who.Broker,
		token: who.Token, key: who.Key, renewed: who.Renewed, credential: who.Credential, issued: who.Issued, expires: who.Expires}, nil
}

// checkNames keeps text that is no id away from the round trips that requests share.
func checkNames(person, agent string) error {
	if agent == "" {
		return checkID("person", person)
	}
	return refusal.First(checkID("person", person), checkID("agent", agent))
}

func (d *Directory) tenant(ctx context.Context, name string) (*tenant, error) {
	if t, ok := d.tenants.Load(name); ok {
		return t.(*tenant), nil
	}
	found, err := database.All[struct {
		ID         int32
		RestoredAt time.Time
	}](ctx, d.pool, `select id, coalesce(restored_at, $2) from tenants where name = $1`, name, time.Time{})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, refusal.Bad("tenant", "there is no tenant %q", name)
	}
	t, _ := d.tenants.LoadOrStore(name, &tenant{id: found[0].ID, name: name, restoredAt: found[0].RestoredAt, chartVersion: -1,
		steady: semaphore.NewWeighted(allOfSteady), writers: semaphore.NewWeighted(2)})
	return t.(*tenant), nil
}

func checkID(field, id string) error {
	if err := labels.CheckID(id); err != nil {
		return refusal.Bad(field, "%s", err)
	}
	return nil
}
