package compartments

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// CredentialKind says what a stored secret is for.
type CredentialKind string

// The kinds of credential.
const (
	ServiceCredential CredentialKind = "service"
	Session           CredentialKind = "session"
	signInLink        CredentialKind = "link"
)

const (
	// secretPrefix tells a secret from a JWT, and lets a secret scanner find one that has strayed.
	secretPrefix = "ringfence_"
	// maxCredentials bounds the live service credentials that a person can give themselves.
	maxCredentials = 100

	credentialColumns = `id, kind, person, agent, name, created_at, expires_at, revoked_at`
	// liveAt2 holds for a credential that is good at the time in $2.
	liveAt2 = `revoked_at is null and coalesce(expires_at > $2, true)`

	credentialIssue  = "credential.issue"
	credentialRevoke = "credential.revoke"
)

// Credential is what is known of a secret that can be revoked.
type Credential struct {
	ID        uuid.UUID      `json:"id"`
	Kind      CredentialKind `json:"kind" enum:"service,session"`
	Person    string         `json:"person"`
	Agent     string         `json:"agent,omitzero"`
	Name      string         `json:"name"`
	CreatedAt time.Time      `json:"created_at"`
	ExpiresAt *time.Time     `json:"expires_at"`
	RevokedAt *time.Time     `json:"revoked_at"`
}

// IssuedCredential is a new credential with its secret, which is not kept.
type IssuedCredential struct {
	Credential
	Secret string `json:"secret" doc:"Send it as a bearer token. It is shown only this once."`
}

// NewCredential asks for a service credential.
type NewCredential struct {
	Name      string     `json:"name" doc:"What it is for."`
	ExpiresAt *time.Time `json:"expires_at,omitzero" doc:"Never, by default."`
}

func (n NewCredential) check() error {
	if n.ExpiresAt != nil && !n.ExpiresAt.After(time.Now()) {
		return refusal.Bad("expires_at", "must be in the future")
	}
	return refusal.Required("name", n.Name, MaxName)
}

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// mint makes a credential for the caller, with the statement that stores it and the event that records it.
func (c *Caller) mint(kind CredentialKind, n NewCredential) (IssuedCredential, database.Statement, audit.Event) {
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	made := IssuedCredential{Secret: secretPrefix + hex.EncodeToString(random), ID: uuid.New(), Kind: kind,
		Person: c.person, Agent: c.agent, Name: n.Name, CreatedAt: database.Now(), ExpiresAt: n.ExpiresAt}
	insert := database.Statement{SQL: `insert into credentials (tenant, hash, ` + credentialColumns + `) values ($1, $2, $3, $4, $5, $6, $7, $8, $9, null)`,
		Args: []any{c.tenant.id, hashOf(made.Secret), made.ID, kind, c.person, c.agent, n.Name, made.CreatedAt, n.ExpiresAt}}
	return made, insert, made.event(credentialIssue)
}

// event leaves out the name, which is somebody's own text.
func (k Credential) event(action string) audit.Event {
	return audit.Event{Action: action, Outcome: audit.Changed,
		Detail: map[string]any{"id": k.ID, "kind": k.Kind, "person": k.Person, "agent": k.Agent, "expires_at": k.ExpiresAt}}
}

func (k Credential) revocation() (database.Statement, audit.Event) {
	return database.Statement{SQL: `update credentials set revoked_at = $2 where id = $1 and revoked_at is null`,
		Args: []any{k.ID, database.Now()}}, k.event(credentialRevoke)
}

// keepsCredentials refuses those who only stand in for a person.
func (c *Caller) keepsCredentials() error {
	if c.broker != "" || c.Agent() != "" {
		return refusal.Denied("agents and tokens from a broker have no say over credentials")
	}
	return nil
}

// IssueCredential gives the caller a service credential of their own. No role gives one for anybody else, since
// its holder could read as them.
func (c *Caller) IssueCredential(ctx context.Context, n NewCredential) (IssuedCredential, error) {
	made, insert, event := c.mint(ServiceCredential, n)
	err := c.Write(ctx, credentialIssue, func(tx *Tx) error {
		if err := refusal.First(c.keepsCredentials(), n.check()); err != nil {
			return err
		}
		if c.lasting {
			return refusal.Denied("a credential or a session cannot make a credential, which would outlive it; use a token")
		}
		if earlier, replay := tx.Earlier(); replay {
			return refusal.New(refusal.Conflict, "already_issued", "this request made credential %s, whose secret is not kept; revoke it and make another", earlier[0])
		}
		full, err := database.Exists(ctx, tx, `select from credentials where tenant = $1 and `+liveAt2+` and person = $3 and kind = 'service' offset $4`,
			c.tenant.id, made.CreatedAt, c.person, maxCredentials-1)
		if err != nil {
			return err
		}
		if full {
			return refusal.New(refusal.Conflict, "too_many", "you have %d credentials; revoke one first", maxCredentials)
		}
		tx.Queue(insert.SQL, insert.Args...)
		tx.Record(event)
		tx.Made(made.ID)
		return nil
	})
	if err != nil {
		return IssuedCredential{}, err
	}
	return made, nil
}

// CredentialFilter selects credentials.
type CredentialFilter struct {
	Person string `query:"person" doc:"Only this person's."`
	database.Paging
}

// Credentials lists service credentials and sessions, newest first: the caller's own, or everyone's for an admin or reviewer.
func (c *Caller) Credentials(ctx context.Context, f CredentialFilter) (page database.Page[Credential], err error) {
	err = c.Attempt(ctx, "credential.list", func() error {
		if err := c.keepsCredentials(); err != nil {
			return err
		}
		only := f
		if only.Person != c.person && !c.Has(Admin, Reviewer) {
			if only.Person != "" {
				return c.Require(Admin, Reviewer)
			}
			only.Person = c.person
		}
		page, err = c.directory.credentials(ctx, c.tenant.id, only)
		return err
	})
	return page, err
}

func (d *Directory) credentials(ctx context.Context, tenant int32, f CredentialFilter) (database.Page[Credential], error) {
	limit, before, err := f.Before()
	if err := refusal.First(err, refusal.Text("person", f.Person, MaxName)); err != nil {
		return database.Page[Credential]{}, err
	}
	found, err := database.All[Credential](ctx, d.pool, `select `+credentialColumns+` from credentials
		where tenant = $1 and kind <> 'link' and $2 in ('', person) and (created_at, id) < ($3, $4) order by created_at desc, id desc limit $5`,
		tenant, f.Person, before.At, before.ID, limit+1)
	return database.Cut(found, limit, func(k Credential) string { return database.Moment{At: k.CreatedAt, ID: k.ID}.Key() }), err
}

// findCredential looks among one person's credentials, or everyone's if person is "".
func findCredential(ctx context.Context, q database.Querier, tenant int32, person, id string) (Credential, error) {
	found, err := database.All[Credential](ctx, q, `select `+credentialColumns+` from credentials where tenant = $1 and $2 in ('', person) and id = $3`,
		tenant, person, database.ParseID(id))
	if err != nil {
		return Credential{}, err
	}
	if len(found) == 0 {
		return Credential{}, refusal.Absent("credential")
	}
	return found[0], nil
}

// RevokeCredential ends one of the caller's credentials or sessions, or anyone's for an admin.
func (c *Caller) RevokeCredential(ctx context.Context, id string) error {
	return c.Write(ctx, credentialRevoke, func(tx *Tx) error {
		if err := c.keepsCredentials(); err != nil {
			return err
		}
		whose := c.person
		if c.Has(Admin) {
			whose = ""
		}
		found, err := findCredential(ctx, tx, c.tenant.id, whose, id)
		if err == nil && found.RevokedAt == nil {
			update, event := found.revocation()
			tx.Queue(update.SQL, update.Args...)
			tx.Record(event)
		}
		return err
	})
}

// IssueCredential makes a service credential for an active person. It is for the operator.
func (d *Directory) IssueCredential(ctx context.Context, who token.Identity, n NewCredential) (IssuedCredential, error) {
	c, err := d.named(ctx, who)
	if err := refusal.First(err, n.check()); err != nil {
		return IssuedCredential{}, err
	}
	return c.keep(ctx, Operator, ServiceCredential, n)
}

// Credentials lists a tenant's service credentials and sessions. It is for the operator.
func (d *Directory) Credentials(ctx context.Context, tenant string, f CredentialFilter) (database.Page[Credential], error) {
	t, err := d.tenant(ctx, tenant)
	if err != nil {
		return database.Page[Credential]{}, err
	}
	return d.credentials(ctx, t.id, f)
}

// RevokeCredential ends any credential or session of a tenant. It is for the operator.
func (d *Directory) RevokeCredential(ctx context.Context, tenant, id string) error {
	t, err := d.tenant(ctx, tenant)
	if err != nil {
		return err
	}
	return d.revoke(ctx, t.id, Operator, id)
}

func (d *Directory) revoke(ctx context.Context, tenant int32, by, id string) error {
	found, err := findCredential(ctx, d.pool, tenant, "", id)
	if err != nil || found.RevokedAt != nil {
		return err
	}
	update, event := found.revocation()
	return d.commit(ctx, tenant, by, event, update)
}

// keep mints and stores a credential for the caller, and drops the links and sessions whose time is up.
func (c *Caller) keep(ctx context.Context, by string, kind CredentialKind, n NewCredential) (IssuedCredential, error) {
	made, insert, event := c.mint(kind, n)
	sweep := database.Statement{SQL: `delete from credentials where id in
		(select id from credentials where kind <> 'service' and expires_at < $1 for update skip locked)`, Args: []any{made.CreatedAt}}
	if err := c.directory.commit(ctx, c.tenant.id, by, event, insert, sweep); err != nil {
		return IssuedCredential{}, err
	}
	return made, nil
}

// commit runs statements and records their event, all or none.
func (d *Directory) commit(ctx context.Context, tenant int32, by string, e audit.Event, statements ...database.Statement) error {
	e.Tenant, e.Person = tenant, by
	record, err := audit.Insert(e, audit.AnyEpoch, database.Statement{})
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for _, s := range append(statements, record) {
		batch.Queue(s.SQL, s.Args...)
	}
	return d.pool.SendBatch(ctx, &batch).Close()
}
