package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

const (
	sessionCookie = "ringfence"
	// flowCookie ties the provider's reply to the browser that set out for it.
	flowCookie = "ringfence-sign-in"
	flowLife   = 10 * time.Minute
	// CallbackPath is where the identity provider sends people back to.
	CallbackPath = "/sign-in/callback"
)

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

func (v *visit) client() (*oauth2.Config, error) {
	provider := v.api.Directory.Provider()
	if provider == nil || v.options.ClientID == "" {
		return nil, refusal.Absent("page")
	}
	found, err := provider.Discover(v.ctx)
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "provider_unavailable", "%s", err)
	}
	return &oauth2.Config{ClientID: v.options.ClientID, ClientSecret: v.options.ClientSecret, RedirectURL: v.options.PublicURL + CallbackPath,
		Scopes:   append([]string{"openid"}, v.options.Scopes...),
		Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint, TokenURL: found.TokenEndpoint}}, nil
}

func (v *visit) goToProvider() error {
	client, err := v.client()
	if err != nil {
		return err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	v.setCookie(flowCookie, url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {local(v.Get("next"))}}.Encode(), flowLife)
	return v.redirect(client.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce)))
}

// exchanger follows no redirect, which could carry the code and the client's secret elsewhere.
var exchanger = &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (v *visit) returnFromProvider() error {
	client, err := v.client()
	if err != nil {
		return err
	}
	refuse := func(why string) error { return refusal.New(refusal.Unauthenticated, "sign_in_failed", "%s", why) }
	flow, _ := url.ParseQuery(v.cookie(flowCookie))
	if state := flow.Get("state"); state == "" || subtle.ConstantTimeCompare([]byte(state), []byte(v.Get("state"))) != 1 {
		return refuse("this sign-in was not begun in this browser, or took too long")
	}
	v.setCookie(flowCookie, "", -time.Second)
	if v.Get("code") == "" {
		return refuse("your firm's identity provider did not sign you in")
	}
	tokens, err := client.Exchange(context.WithValue(v.ctx, oauth2.HTTPClient, exchanger), v.Get("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if err != nil {
		v.api.Log.WarnContext(v.ctx, "the identity provider gave no token for a sign-in", "error", exchangeFault(err))
		return refuse("your firm's identity provider did not complete the sign-in")
	}
	idToken, _ := tokens.Extra("id_token").(string)
	session, err := v.api.Directory.SignIn(v.ctx, idToken, client.ClientID, flow.Get("nonce"))
	return v.begin(session, err, flow.Get("next"))
}

// exchangeFault leaves out the provider's reply, which may repeat the code.
func exchangeFault(err error) string {
	if refused, ok := err.(*oauth2.RetrieveError); ok { //nolint:errorlint // Exchange returns it unwrapped
		return cmp.Or(refused.ErrorCode, refused.Response.Status)
	}
	return fmt.Sprint(err)
}

// A cast is the fictional people of the demo.
type cast struct {
	tenant string
	people []compartments.Named
}

// OfferSwitch lets anyone who is signed in to a tenant become any of these people. It is for the demo alone:
// no flag reaches it. It still takes a session, which another site, or a name rebound to this machine, lacks.
func (p *Pages) OfferSwitch(tenant string, people []compartments.Named) {
	p.cast.Store(&cast{tenant, people})
}

// Cast lists those whom the visitor may become.
func (v *visit) Cast() []compartments.Named {
	if c := v.cast.Load(); c != nil && v.Outline != nil && v.Me.Tenant == c.tenant {
		return c.people
	}
	return nil
}

func (v *visit) switchPerson() error {
	if !slices.ContainsFunc(v.Cast(), func(p compartments.Named) bool { return p.ID == v.Get("person") }) {
		return refusal.Absent("page")
	}
	link, err := v.api.Directory.IssueLink(v.ctx, v.Me.Tenant, v.Get("person"), time.Minute)
	if err != nil {
		return err
	}
	session, err := v.api.Directory.RedeemLink(v.ctx, link.Secret)
	return v.begin(session, err, v.Get("next"))
}
