package token

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/internal/keyring"
)

// Notary signs receipts as compact JWS with Ed25519, so that anyone with the public key can check one offline.
type Notary struct {
	key    ed25519.PrivateKey
	public []Key // the first is key's
}

// Key is a public key as a JWK.
type Key struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	ID    string `json:"kid"`
	X     string `json:"x"`
}

// Keys is a JWK set.
type Keys struct {
	Keys []Key `json:"keys"`
}

var encoding = base64.RawURLEncoding

// NewNotary returns a notary that signs with the first of the keys, and publishes all that are not retired.
func NewNotary(keys keyring.Ring) *Notary {
	n := &Notary{key: ed25519.NewKeyFromSeed(keys[0].Secret)}
	for _, k := range keys.Live() {
		public := ed25519.NewKeyFromSeed(k.Secret).Public().(ed25519.PublicKey)
		id := sha256.Sum256(public)
		n.public = append(n.public, Key{Type: "OKP", Curve: "Ed25519", ID: encoding.EncodeToString(id[:9]), X: encoding.EncodeToString(public)})
	}
	return n
}

// Keys returns the keys that verify this notary's receipts.
func (n *Notary) Keys() Keys { return Keys{n.public} }

// Sign returns the receipt for a JSON object. The same bytes and key always give the same receipt.
func (n *Notary) Sign(payload []byte) string {
	signed := encoding.EncodeToString([]byte(`{"alg":"EdDSA","typ":"receipt+jwt","kid":"`+n.public[0].ID+`"}`)) + "." + encoding.EncodeToString(payload)
	return signed + "." + encoding.EncodeToString(ed25519.Sign(n.key, []byte(signed)))
}

// Open returns the payload of a receipt that one of the keys signed. It does not look at the expiry.
func (ks Keys) Open(receipt string) ([]byte, error) {
	_, err := jwt.Parse(receipt, func(t *jwt.Token) (any, error) {
		for _, k := range ks.Keys {
			if k.ID == t.Header["kid"] {
				public, err := encoding.DecodeString(k.X)
				return ed25519.PublicKey(public), err
			}
		}
		return nil, errors.New("no key has its kid")
	}, jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if err != nil {
		return nil, err
	}
	return encoding.DecodeString(strings.Split(receipt, ".")[1])
}
