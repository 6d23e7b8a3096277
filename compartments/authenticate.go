package compartments

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Trust makes the directory accept an identity provider's tokens. Call it before serving.
func (d *Directory) Trust(p *token.Provider) { d.provider = p }

// Provider is the trusted identity provider, or nil.
func (d *Directory) Provider() *token.Provider { return d.provider }

// Authenticate returns the caller that a bearer speaks for, with the access that they have now. The bearer is
// one of our tokens, one of the provider's, or the secret of a service credential or a session.
func (d *Directory) Authenticate(ctx context.Context, bearer string) (*Caller, error) {
	if strings.HasPrefix(bearer, secretPrefix) {
		return d.holderOf(ctx, bearer)
	}
	who, err, unread := d.verify(ctx, bearer)
	if unread != nil {
		return nil, unread
	}
	if err != nil && d.provider != nil && d.provider.Named(bearer) {
		who, err = d.provider.Verify(ctx, bearer)
	}
	if err != nil {
		return nil, unverified(err)
	}
	return d.identify(ctx, who)
}

func (d *Directory) identify(ctx context.Context, who token.Identity) (*Caller, error) {
	c, err := d.caller(ctx, who)
	if refusal.As(err) != nil {
		return nil, errInactive()
	} else if err != nil {
		return nil, err
	}
	return c.admit(ctx, c.refresh(ctx))
}

// holderOf finds a secret's credential and its tenant's head in one statement.
func (d *Directory) holderOf(ctx context.Context, secret string) (*Caller, error) {
	var who token.Identity
	var head Head
	var kind CredentialKind
	var live bool
	err := d.reads.Do(ctx, func(b *pgx.Batch) {
		b.Queue(`select `+headColumns+`, t.name, c.id, kind, person, agent, c.created_at, `+liveAt2+`
			from credentials c join heads using (tenant) join tenants t on t.id = tenant where hash = $1 and kind <> 'link'`,
			hashOf(secret), database.Now()).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, append(head.fields(), &who.Tenant, &who.Credential, &kind, &who.Person, &who.Agent, &who.Issued, &live),
				func() error { return nil })
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if kind == "" {
		return nil, unauthenticated("the credential is unknown or has expired")
	}
	who.Token = who.Credential.String()
	c, err := d.caller(ctx, who)
	if err != nil {
		return nil, err
	}
	c.lasting = true
	return c.admit(ctx, c.settle(ctx, head, live))
}

// admit returns the caller if their first refresh went well and found them active, and records a refusal.
func (c *Caller) admit(ctx context.Context, refreshed error) (*Caller, error) {
	if refreshed == nil && !c.view.Person.Active {
		refreshed = errInactive()
	}
	if refreshed != nil {
		return nil, c.refused(ctx, "authenticate", refreshed)
	}
	return c, nil
}

func unverified(err error) error {
	if errors.Is(err, token.ErrProviderDown) {
		return refusal.New(refusal.Unavailable, "provider_unavailable", "%s", err)
	}
	return unauthenticated(err.Error())
}

func unauthenticated(why string) error {
	return refusal.New(refusal.Unauthenticated, "unauthenticated", "%s", why)
}

func errInactive() error { return unauthenticated("the token is not for an active person") }
