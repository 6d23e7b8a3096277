// Package oidctest stands in, on loopback, for an OpenID Connect provider.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/compartments/token"
)

// Audience is the audience of the provider's tokens, unless a test gives another.
const Audience = "ringfence-api"

// Provider publishes one signing key at a time.
type Provider struct {
	URL string
	// Down makes it refuse every request.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int32

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// Start runs a provider until the test ends.
func Start(t testing.TB) *Provider {
	p := &Provider{t: t}
	p.Rotate()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Rotate replaces the signing key.
func (p *Provider) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.must(err)
	p.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: "ES256", Use: "sig"})
}

// Trusted is the server's side of the provider, for one tenant.
func (p *Provider) Trusted(tenant, personClaim string) *token.Provider {
	trusted, err := token.NewProvider(token.ProviderConfig{Issuer: p.URL, Audiences: []string{Audience}, Tenant: tenant,
		PersonClaim: personClaim, Algorithms: []string{"RS256", "ES256"}}, slog.New(slog.DiscardHandler))
	p.must(err)
	return trusted
}

// Token signs a token that is good for an hour, with these claims added. A nil value removes a claim.
func (p *Provider) Token(changes map[string]any) string {
	claims := jwt.MapClaims{"iss": p.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	key, unsigned := p.key.Load(), jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	unsigned.Header["kid"] = key.KeyID
	signed, err := unsigned.SignedString(key.Key)
	p.must(err)
	return signed
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case p.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(token.Discovery{Issuer: p.URL, KeysURL: p.URL + "/keys",
			AuthorizationEndpoint: p.URL + "/authorize", TokenEndpoint: p.URL + "/token"})
	case r.URL.Path == "/keys":
		p.Fetches.Add(1)
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{map[string]string{"kty": "not yet invented"}, p.key.Load().Public()}})
	default:
		http.NotFound(w, r)
	}
}

func (p *Provider) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
