package chat

import (
	"cmp"
	"context"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Forwarded is who a front end says that its user is.
type Forwarded struct {
	Person string `header:"X-Ringfence-Person" doc:"The person for whom a broker asks."`
	Email  string `header:"X-OpenWebUI-User-Email" doc:"The same, as Open WebUI sends it."`
	Signed string `header:"X-OpenWebUI-User-Jwt" doc:"The same, signed with the secret that Open WebUI shares with this server."`
}

func unidentified(why string) error {
	return refusal.New(refusal.Unauthenticated, "no_identity", "%s", why)
}

// Asker returns the person who is asking. Only a broker may name someone else, and a broker must: a front end
// that shared one person's token among its users would show them all that person's papers.
func (f Forwarded) Asker(ctx context.Context, c *compartments.Caller, secret string) (*compartments.Caller, error) {
	email := f.Email
	if f.Signed != "" || (secret != "" && email != "") {
		var claims struct {
			jwt.RegisteredClaims
			Email string `json:"email"`
		}
		_, err := jwt.ParseWithClaims(f.Signed, &claims, func(*jwt.Token) (any, error) { return []byte(secret), nil },
			jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithIssuer("open-webui"), jwt.WithExpirationRequired())
		if email = claims.Email; secret == "" || err != nil || email == "" {
			return nil, unidentified("Open WebUI's identity must be signed with the secret given as --open-webui-secret")
		}
	}
	person := cmp.Or(email, f.Person)
	switch {
	case c.Has(compartments.Broker) && person == "":
		return nil, unidentified("a broker must say who is asking: forward the user's identity, as X-Ringfence-Person or Open WebUI's headers")
	case !c.Has(compartments.Broker) && (person == "" || person == c.ID()):
		return c, nil
	}
	return c.OnBehalfOf(ctx, person)
}
