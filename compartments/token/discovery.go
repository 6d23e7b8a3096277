package token

import (
	"context"
	"crypto/rsa"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/internal/outside"
)

const (
	// Keys are fetched again in the background after keysFresh, and are not used after keysTrusted. That bounds
	// how long a key outlives its withdrawal, and lets a short outage pass unnoticed.
	keysFresh   = 5 * time.Minute
	keysTrusted = 30 * time.Minute
	// fetchGap keeps tokens with made-up key ids from flooding the provider.
	fetchGap     = time.Second
	fetchTimeout = 10 * time.Second
	maxDocument  = 1 << 20
	minRSABits   = 2048
)

// ErrProviderDown means that a token could be neither accepted nor refused.
var ErrProviderDown = errors.New("the identity provider's keys cannot be fetched; try again shortly")

// Discovery is what a provider publishes about itself.
type Discovery struct {
	Issuer                string `json:"issuer"`
	AuthorizationEndpoint string `json:"authorization_endpoint"`
	TokenEndpoint         string `json:"token_endpoint"`
	KeysURL               string `json:"jwks_uri"`
}

type publication struct {
	Discovery
	keys    []jose.JSONWebKey
	fetched time.Time
}

// Issuer is the provider's URL.
func (p *Provider) Issuer() string { return p.config.Issuer }

// Discover returns the provider's endpoints, or ErrProviderDown.
func (p *Provider) Discover(ctx context.Context) (Discovery, error) {
	published, err := p.publication(ctx, func(*publication) bool { return true })
	if err != nil {
		return Discovery{}, err
	}
	return published.Discovery, nil
}

// keysFor returns the keys that may have signed t. An unknown key is looked for at the provider, which may have rotated.
func (p *Provider) keysFor(ctx context.Context, t *jwt.Token) (set jwt.VerificationKeySet, err error) {
	published, err := p.publication(ctx, func(known *publication) bool { return len(known.matching(t)) > 0 })
	if err == nil {
		set.Keys = published.matching(t)
	}
	return set, err
}

func (p *publication) matching(t *jwt.Token) (keys []jwt.VerificationKey) {
	id, _ := t.Header["kid"].(string)
	for _, k := range p.keys {
		if (id == "" || k.KeyID == id) && (k.Algorithm == "" || k.Algorithm == t.Method.Alg()) {
			keys = append(keys, k.Key)
		}
	}
	return keys
}

// publication returns what was last fetched if it is recent and will do, and otherwise waits for a fetch.
func (p *Provider) publication(ctx context.Context, willDo func(*publication) bool) (*publication, error) {
	if known := p.published.Load(); known != nil && time.Since(known.fetched) < keysTrusted && willDo(known) {
		if time.Since(known.fetched) > keysFresh {
			p.fetching.DoChan("", p.fetch)
		}
		return known, nil
	}
	select {
	case result := <-p.fetching.DoChan("", p.fetch):
		if result.Err == nil {
			return result.Val.(*publication), nil
		}
	case <-ctx.Done():
	}
	return nil, ErrProviderDown
}

func (p *Provider) fetch() (any, error) {
	time.Sleep(time.Until(p.lastFetch.Add(fetchGap)))
	p.lastFetch = time.Now()
	published, err := download(p.config.Issuer)
	if err != nil {
		p.log.Warn("cannot fetch the identity provider's keys", "error", err)
		return nil, err
	}
	p.published.Store(published)
	return published, nil
}

func download(issuer string) (*publication, error) {
	p := &publication{fetched: time.Now()}
	if err := getJSON(strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", &p.Discovery); err != nil {
		return nil, err
	}
	if p.Issuer != issuer {
		return nil, fmt.Errorf("it calls itself %q, not %q", p.Issuer, issuer)
	}
	for _, endpoint := range []string{p.KeysURL, p.AuthorizationEndpoint, p.TokenEndpoint} {
		if endpoint != "" && !guarded(endpoint, !guarded(issuer, false)) {
			return nil, fmt.Errorf("its endpoint %q is not https", endpoint)
		}
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := getJSON(p.KeysURL, &set); err != nil {
		return nil, err
	}
	for _, raw := range set.Keys {
		var k jose.JSONWebKey
		if k.UnmarshalJSON(raw) != nil || !k.IsPublic() || (k.Use != "" && k.Use != "sig") {
			continue // RFC 7517 has a reader skip the keys that it cannot use
		}
		if key, isRSA := k.Key.(*rsa.PublicKey); !isRSA || key.N.BitLen() >= minRSABits {
			p.keys = append(p.keys, k)
		}
	}
	return p, nil
}

// providerClient follows no redirect, since one could lead off https.
var providerClient = &http.Client{Timeout: fetchTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func getJSON(address string, into any) error {
	response, err := providerClient.Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", address, response.StatusCode)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxDocument), into); err != nil {
		return fmt.Errorf("read %s: %w", address, err)
	}
	return nil
}

// guarded reports whether an address is https or, with orLoopback, http on this machine.
func guarded(address string, orLoopback bool) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || (orLoopback && !outside.Remote(address)))
}
