package token_test

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/oidctest"
)

func TestAnEmailCountsOnlyIfVerified(t *testing.T) {
	idp := oidctest.Start(t)
	provider := idp.Trusted("firm", "email")
	for verified, want := range map[any]string{true: "ann@example.org", "true": "ann@example.org", false: "", "false": "", nil: ""} {
		who, err := provider.Verify(t.Context(), idp.Token(map[string]any{"sub": "7", "email": "ann@example.org", "email_verified": verified}))
		if who.Person != want || (err == nil) != (want != "") {
			t.Errorf("email_verified %v: got %q, %v", verified, who.Person, err)
		}
	}
}

func TestOnlyTheProvidersOwnSignatureCounts(t *testing.T) {
	idp := oidctest.Start(t)
	provider := idp.Trusted("firm", "sub")
	claims := jwt.MapClaims{"iss": idp.URL, "aud": oidctest.Audience, "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	shared, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("a secret"))
	for what, bearer := range map[string]string{"unsigned": unsigned, "HMAC": shared, "another provider's": oidctest.Start(t).Token(claims)} {
		if _, err := provider.Verify(t.Context(), bearer); err == nil || !provider.Named(bearer) {
			t.Errorf("%s token: %v", what, err)
		}
	}
}

func TestAnUnsafeProviderIsRefused(t *testing.T) {
	for what, change := range map[string]func(*token.ProviderConfig){
		"":            func(*token.ProviderConfig) {},
		"plain http":  func(c *token.ProviderConfig) { c.Issuer = "http://login.example" },
		"no audience": func(c *token.ProviderConfig) { c.Audiences = nil },
		"no tenant":   func(c *token.ProviderConfig) { c.Tenant = "" },
		"HMAC":        func(c *token.ProviderConfig) { c.Algorithms = []string{"HS256"} },
	} {
		c := token.ProviderConfig{Issuer: "https://login.example", Audiences: []string{"a"}, Tenant: "firm", PersonClaim: "sub", Algorithms: []string{"RS256"}}
		if change(&c); (c.Check() == nil) != (what == "") {
			t.Errorf("%q: %v", what, c.Check())
		}
	}
}

func TestAProvidersTokenIsDatedByItsOwnWord(t *testing.T) {
	idp, at := oidctest.Start(t), time.Now().Add(-time.Minute).Truncate(time.Second)
	for iat, want := range map[any]time.Time{at.Unix(): at, nil: {}} {
		who, err := idp.Trusted("firm", "sub").Verify(t.Context(), idp.Token(map[string]any{"sub": "ann", "iat": iat}))
		if err != nil || !who.Issued.Equal(want) {
			t.Errorf("iat %v: got %v, %v", iat, who.Issued, err)
		}
	}
}
