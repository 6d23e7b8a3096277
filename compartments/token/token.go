// Package token issues and checks bearer tokens. A token says who is calling and nothing else.
package token

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strconv"
	"sync"
	"time"
	"uuid"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/internal/keyring"
)

const issuer = "ringfence"

var (
	// ErrExpired refuses a token whose time is up.
	ErrExpired = errors.New("the token has expired")
	// ErrRetiredKey refuses a token that names a retired key.
	ErrRetiredKey = errors.New("the token's signing key has been retired; get a new token")
	// ErrLaterKey refuses a token that names a key newer than the signer's.
	ErrLaterKey = errors.New("the token names a signing key that this server does not have")
)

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
	// Token is the id of the token, and Issued and Expires its dates, once it has been verified.
	Token           string
	Issued, Expires time.Time
	// Key is the serial of the key that signed a verified token of our own.
	Key int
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

// Signer holds the deployment's token keys.
type Signer struct {
	live    map[int][]byte // by serial
	current int
	parser  *jwt.Parser

	// verified spares a token's later requests the parsing. A change of keys makes a new Signer.
	mu       sync.Mutex
	verified map[[sha256.Size]byte]Identity
}

const rememberedTokens = 4096

// NewSigner returns a signer that issues with the first of the keys, and accepts all that are not retired.
func NewSigner(keys keyring.Ring) *Signer {
	s := &Signer{live: map[int][]byte{}, current: keys[0].Serial, parser: jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}),
		jwt.WithIssuer(issuer), jwt.WithAudience(issuer), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())}
	for _, k := range keys.Live() {
		s.live[k.Serial] = k.Secret
	}
	return s
}

// Accepts reports whether tokens that were signed with a key are still good.
func (s *Signer) Accepts(serial int) bool { return s.live[serial] != nil }

// Issue signs a token that lasts for life.
func (s *Signer) Issue(who Identity, life time.Duration) (string, error) {
	now := time.Now()
	t := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Tenant: who.Tenant, Act: actor{who.Agent}, Broker: who.Broker, Credential: who.Credential,
		ID: rand.Text(), Issuer: issuer, Audience: jwt.ClaimStrings{issuer}, Subject: who.Person,
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(life)),
	})
	t.Header["kid"] = strconv.Itoa(s.current)
	return t.SignedString(s.live[s.current])
}

// Verify returns who a token speaks for. Its errors are fit to show to the caller.
func (s *Signer) Verify(bearer string) (Identity, error) {
	sum := sha256.Sum256([]byte(bearer))
	s.mu.Lock()
	who, known := s.verified[sum]
	s.mu.Unlock()
	if known && time.Now().Before(who.Expires) {
		return who, nil
	}
	who, err := s.parse(bearer)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.verified == nil || len(s.verified) == rememberedTokens {
			s.verified = map[[sha256.Size]byte]Identity{}
		}
		s.verified[sum] = who
	}
	return who, err
}

func (s *Signer) parse(bearer string) (Identity, error) {
	var c claims
	serial := 1 // a token with no kid is older than any other key
	_, err := s.parser.ParseWithClaims(bearer, &c, func(t *jwt.Token) (_ any, err error) {
		if kid, named := t.Header["kid"].(string); named {
			serial, err = strconv.Atoi(kid)
		}
		switch {
		case err != nil || serial < 1:
			return nil, jwt.ErrTokenMalformed
		case serial > s.current:
			return nil, ErrLaterKey
		case !s.Accepts(serial):
			return nil, ErrRetiredKey
		}
		return s.live[serial], nil
	})
	switch {
	case errors.Is(err, ErrLaterKey):
		return Identity{}, ErrLaterKey
	case errors.Is(err, ErrRetiredKey):
		return Identity{}, ErrRetiredKey
	case errors.Is(err, jwt.ErrTokenExpired):
		return Identity{}, ErrExpired
	case err != nil:
		return Identity{}, errors.New("the token is malformed or was not signed by this server")
	}
	return Identity{Tenant: c.Tenant, Person: c.Subject, Agent: c.Act.Subject, Broker: c.Broker, Credential: c.Credential,
		Token: c.ID, Issued: issued(c), Expires: c.ExpiresAt.Time, Key: serial}, nil
}

// issued is zero for a token that does not say, which makes it older than anything.
func issued(c jwt.Claims) time.Time {
	if at, _ := c.GetIssuedAt(); at != nil {
		return at.Time
	}
	return time.Time{}
}
