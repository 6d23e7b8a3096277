package compartments

import (
	"context"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

const (
	// SessionLife is how long a sign-in lasts.
	SessionLife = 12 * time.Hour
	// MaxLinkLife is the longest that a sign-in link may wait to be used.
	MaxLinkLife = 24 * time.Hour
)

var errAgentSession = refusal.Denied("an agent cannot sign in to the pages")

// IssueLink makes the secret of a link that signs a person in once. It is no bearer token. It is for the operator.
func (d *Directory) IssueLink(ctx context.Context, tenant, person string, life time.Duration) (IssuedCredential, error) {
	if life <= 0 || life > MaxLinkLife {
		return IssuedCredential{}, refusal.Bad("ttl", "must be positive and at most %s", MaxLinkLife)
	}
	c, err := d.named(ctx, token.Identity{Tenant: tenant, Person: person})
	if err != nil {
		return IssuedCredential{}, err
	}
	if c.Agent() != "" {
		return IssuedCredential{}, errAgentSession
	}
	return c.keep(ctx, Operator, signInLink, NewCredential{ExpiresAt: new(database.Now().Add(life))})
}

// RedeemLink uses a link up and starts a session. Of any number of tries, on any instances, one succeeds.
func (d *Directory) RedeemLink(ctx context.Context, secret string) (IssuedCredential, error) {
	used, err := database.All[struct{ Tenant, Person string }](ctx, d.pool, `update credentials set revoked_at = $2 from tenants t
		where t.id = tenant and hash = $1 and kind = 'link' and `+liveAt2+` returning t.name, person`, hashOf(secret), database.Now())
	if err != nil {
		return IssuedCredential{}, err
	}
	if len(used) == 0 {
		return IssuedCredential{}, unauthenticated("the link has been used or has expired; ask for a new one")
	}
	return d.startSession(ctx, token.Identity{Tenant: used[0].Tenant, Person: used[0].Person}, "sign-in link")
}

// SignIn starts a session from the ID token that ends an authorization-code flow. clientID and nonce are those
// that the flow was begun with.
func (d *Directory) SignIn(ctx context.Context, idToken, clientID, nonce string) (IssuedCredential, error) {
	if d.provider == nil {
		return IssuedCredential{}, unauthenticated("this server trusts no identity provider")
	}
	who, err := d.provider.VerifyID(ctx, idToken, clientID, nonce)
	if err != nil {
		return IssuedCredential{}, unverified(err)
	}
	return d.startSession(ctx, who, "identity provider")
}

func (d *Directory) startSession(ctx context.Context, who token.Identity, through string) (IssuedCredential, error) {
	c, err := d.identify(ctx, who)
	if err != nil {
		return IssuedCredential{}, err
	}
	if c.Agent() != "" {
		return IssuedCredential{}, errAgentSession
	}
	return c.keep(ctx, c.person, Session, NewCredential{Name: through, ExpiresAt: new(database.Now().Add(SessionLife))})
}

// SignOut ends a session on every instance, even that of a person who is not active. An unknown secret is no error.
func (d *Directory) SignOut(ctx context.Context, secret string) error {
	found, err := database.All[struct {
		Tenant     int32
		Person, ID string
	}](ctx, d.pool, `select tenant, person, id::text from credentials where hash = $1 and kind = 'session'`, hashOf(secret))
	if err != nil || len(found) == 0 {
		return err
	}
	return d.revoke(ctx, found[0].Tenant, found[0].Person, found[0].ID)
}
