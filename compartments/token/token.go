// Package token issues and checks bearer tokens. A token says who is calling and nothing else.
package token

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
)

const issuer = "ringfence"

// ErrExpired refuses a token whose time is up.
var ErrExpired = errors.New("the token has expired")

// Identity is who a token speaks for.
type Identity struct {
	Tenant string
	Person string
	// Agent, if set, is acting for Person.
	Agent string
	// Broker, if set, obtained the token for Person.
	Broker string
	// Credential is the stored credential that the token depends on, if any.
	Credential uuid.UUID
	// Renewed marks a token that a client replaces by itself, in the middle of a task.
	Renewed bool
	// Token is the id of the token, and Expires its end, once it has been verified.
	Token   string
	Expires time.Time
}

type claims struct {
	jwt.RegisteredClaims
	Tenant     string    `json:"tenant"`
	Act        actor     `json:"act,omitzero"`
	Broker     string    `json:"broker,omitzero"`
	Credential uuid.UUID `json:"credential,omitzero"`
}

// actor is the act claim of RFC 8693.
type actor struct {
	Subject string `json:"sub"`
}

// Signer holds the deployment's signing key.
type Signer struct {
	key    []byte
	parser *jwt.Parser
}

// NewSigner returns a signer for a random key of at least 32 bytes.
func NewSigner(key []byte) *Signer {
	return &Signer{key: key, parser: jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}),
		jwt.WithIssuer(issuer), jwt.WithAudience(issuer), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())}
}

// Issue signs a token that lasts for life.
func (s *Signer) Issue(who Identity, life time.Duration) (string, error) {
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Tenant: who.Tenant, Act: actor{who.Agent}, Broker: who.Broker, Credential: who.Credential,
		RegisteredClaims: jwt.RegisteredClaims{
			ID: rand.Text(), Issuer: issuer, Audience: jwt.ClaimStrings{issuer}, Subject: who.Person,
			IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(life)),
		},
	}).SignedString(s.key)
}

// Verify returns who a token speaks for. Its errors are fit to show to the caller.
func (s *Signer) Verify(bearer string) (Identity, error) {
	var c claims
	_, err := s.parser.ParseWithClaims(bearer, &c, func(*jwt.Token) (any, error) { return s.key, nil })
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Identity{}, ErrExpired
	case err != nil:
		return Identity{}, errors.New("the token is malformed or was not signed by this server")
	}
	return Identity{Tenant: c.Tenant, Person: c.Subject, Agent: c.Act.Subject, Broker: c.Broker, Credential: c.Credential,
		Token: c.ID, Expires: c.ExpiresAt.Time}, nil
}
