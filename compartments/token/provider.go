package token

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
)

// clockSkew is how far ahead of ours the provider's clock may run.
const clockSkew = time.Minute

// asymmetric lists the algorithms that a provider may be allowed. With a shared secret, a public key could sign.
var asymmetric = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// ProviderConfig says whose tokens to accept, and whom they name.
type ProviderConfig struct {
	Issuer string
	// Audiences are the names that tokens meant for this server carry. One must match.
	Audiences []string
	Tenant    string
	// PersonClaim holds the person's id.
	PersonClaim string
	Algorithms  []string
}

// Check says what is wrong with the configuration. It sends nothing.
func (c ProviderConfig) Check() error {
	switch {
	case !guarded(c.Issuer, true):
		return errors.New("the OIDC issuer must be an https URL, or an http one on loopback")
	case len(c.Audiences) == 0 || slices.Contains(c.Audiences, ""):
		return errors.New("an OIDC audience is required, or a token meant for any other service would do")
	case c.Tenant == "":
		return errors.New("an OIDC tenant is required: the one that the provider's people belong to")
	case c.PersonClaim == "":
		return errors.New("an OIDC person claim is required")
	case len(c.Algorithms) == 0 || slices.ContainsFunc(c.Algorithms, func(a string) bool { return !slices.Contains(asymmetric, a) }):
		return fmt.Errorf("the OIDC algorithms must be among %s", strings.Join(asymmetric, ", "))
	}
	return nil
}

// Provider verifies the tokens of one OpenID Connect provider. It takes a name from a token, never a group or role.
type Provider struct {
	config    ProviderConfig
	log       *slog.Logger
	published atomic.Pointer[publication]
	fetching  singleflight.Group
	lastFetch time.Time // belongs to the fetch under way
}

// NewProvider returns a provider that has not been contacted yet, so one that is down stops nothing else.
func NewProvider(c ProviderConfig, log *slog.Logger) (*Provider, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return &Provider{config: c, log: log}, nil
}

// Named reports whether a token says that it is from this provider. It verifies nothing.
func (p *Provider) Named(bearer string) bool {
	claims := jwt.MapClaims{}
	_, _, err := jwt.NewParser().ParseUnverified(bearer, claims)
	return err == nil && claims["iss"] == p.config.Issuer
}

// Verify returns who an access or ID token speaks for. Its errors are fit to show to the caller.
func (p *Provider) Verify(ctx context.Context, bearer string) (Identity, error) {
	claims, err := p.parse(ctx, bearer, p.config.Audiences...)
	if err != nil {
		return Identity{}, err
	}
	return p.identity(bearer, claims)
}

// VerifyID is Verify for the ID token that answers one sign-in, begun by clientID with nonce.
func (p *Provider) VerifyID(ctx context.Context, idToken, clientID, nonce string) (Identity, error) {
	claims, err := p.parse(ctx, idToken, clientID)
	if err != nil {
		return Identity{}, err
	}
	if party, named := claims["azp"]; clientID == "" || nonce == "" || claims["nonce"] != nonce || (named && party != clientID) {
		return Identity{}, errors.New("the ID token is not the answer to this sign-in")
	}
	return p.identity(idToken, claims)
}

func (p *Provider) parse(ctx context.Context, bearer string, audiences ...string) (jwt.MapClaims, error) {
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(bearer, claims, func(t *jwt.Token) (any, error) { return p.keysFor(ctx, t) },
		jwt.WithValidMethods(p.config.Algorithms), jwt.WithIssuer(p.config.Issuer), jwt.WithAudience(audiences...),
		jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithStrictDecoding())
	switch {
	case err == nil:
		return claims, nil
	case errors.Is(err, ErrProviderDown):
		return nil, ErrProviderDown
	case errors.Is(err, jwt.ErrTokenExpired):
		return nil, ErrExpired
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return nil, errors.New("the token is meant for another audience")
	case errors.Is(err, jwt.ErrTokenInvalidClaims):
		return nil, errors.New("the token is not valid yet, or lacks this issuer, an audience or an expiry")
	}
	return nil, errors.New("the token is not signed with a current key of the identity provider, by an allowed algorithm")
}

func (p *Provider) identity(bearer string, claims jwt.MapClaims) (Identity, error) {
	person, _ := claims[p.config.PersonClaim].(string)
	act, _ := claims["act"].(map[string]any)
	agent, _ := act["sub"].(string)
	expires, err := claims.GetExpirationTime()
	switch verified := claims["email_verified"]; {
	case err != nil || !time.Now().Before(expires.Time):
		return Identity{}, ErrExpired
	case person == "":
		return Identity{}, fmt.Errorf("the token has no %s claim", p.config.PersonClaim)
	case p.config.PersonClaim == "email" && verified != true && verified != "true":
		return Identity{}, errors.New("the identity provider has not verified the token's email address")
	case claims["act"] != nil && agent == "":
		return Identity{}, errors.New("the token's act claim names no agent")
	case claims["cnf"] != nil || claims["events"] != nil:
		return Identity{}, errors.New("the token is bound to a key or reports an event, so it is no bearer token")
	}
	// The id leaves out the signature, since anyone can turn one ECDSA signature into another.
	id := sha256.Sum256([]byte(bearer[:strings.LastIndexByte(bearer, '.')]))
	return Identity{Tenant: p.config.Tenant, Person: person, Agent: agent, Renewed: true, Token: hex.EncodeToString(id[:]),
		Issued: issued(claims), Expires: expires.Time}, nil
}
