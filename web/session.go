package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

const sessionCookie = "ringfence"

// Link is the address at which the secret of a sign-in link is used.
func Link(publicURL, secret string) string {
	return strings.TrimSuffix(publicURL, "/") + "/sign-in?link=" + url.QueryEscape(secret)
}

func (p *Pages) signInRoutes() {
	// Opening a link only shows a button, so a mail scanner cannot use it up.
	p.open("GET /sign-in", func(v *visit) error { return v.show("sign-in", data{"Provider": p.options.ClientID != ""}) })
	p.open("POST /sign-in", func(v *visit) error {
		session, err := p.api.Directory.RedeemLink(v.ctx, v.Get("link"))
		return v.begin(session, err, v.Get("next"))
	})
	p.open("GET /sign-in/provider", (*visit).goToProvider)
	p.open("GET "+CallbackPath, (*visit).returnFromProvider)
	p.open("POST /sign-out", func(v *visit) error {
		if err := p.api.Directory.SignOut(v.ctx, v.cookie(sessionCookie)); err != nil {
			return err
		}
		v.setCookie(sessionCookie, "", -time.Second)
		return v.redirect("/sign-in")
	})
	p.handle("POST /demo/switch", (*visit).switchPerson)
}

// secure trusts a proxy's word, since that can only make a cookie stricter.
func (v *visit) secure() bool {
	return v.r.TLS != nil || strings.HasPrefix(v.options.PublicURL, "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName has the prefix that stops a neighbouring host from planting the cookie.
func (v *visit) cookieName(name string) string {
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	if c, err := v.r.Cookie(v.cookieName(name)); err == nil {
		return c.Value
	}
	return ""
}

// setCookie with no life sets one that goes when the browser closes. Lax lets a link from a colleague open.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode})
}

var errSignedOut = refusal.New(refusal.Unauthenticated, "unauthenticated", "your session has ended; sign in again in another tab, then send this once more")

// signedIn finds the caller, with the access that they have now.
func (v *visit) signedIn() error {
	secret := v.cookie(sessionCookie)
	if secret == "" {
		return errSignedOut
	}
	select {
	case <-v.api.Ready:
	case <-v.ctx.Done():
		return v.ctx.Err()
	}
	c, err := v.api.Directory.Authenticate(v.ctx, secret)
	if r := refusal.As(err); r != nil && r.Kind == refusal.Unauthenticated {
		return errSignedOut
	} else if err != nil {
		return err
	}
	if v.r, v.leave, err = v.api.Admit(v.r, c); err != nil {
		return err
	}
	v.c = c
	v.Outline, err = c.Outline(v.ctx)
	return err
}

// begin puts a new session in place of any that the browser had, unless err says that there is none.
func (v *visit) begin(session compartments.IssuedCredential, err error, next string) error {
	if err != nil {
		return err
	}
	if err := v.api.Directory.SignOut(v.ctx, v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.setCookie(sessionCookie, session.Secret, 0)
	return v.redirect(local(next))
}

// local returns an address only if no browser could take it for another site's.
func local(address string) string {
	if _, err := url.Parse(address); err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}
