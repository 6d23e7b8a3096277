package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/ringfence/ringfence/internal/refusal"
)

const (
	// flowCookie ties the provider's reply to the browser that set out for it.
	flowCookie = "ringfence-sign-in"
	flowLife   = 10 * time.Minute
	// CallbackPath is where the identity provider sends people back to.
	CallbackPath = "/sign-in/callback"
)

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
