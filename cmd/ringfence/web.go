package main

import (
	"errors"
	"net/url"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/web"
)

type webFlags struct {
	PublicURL        string   `placeholder:"URL" help:"The address at which browsers reach the pages, such as https://ringfence.example.com."`
	OIDCClientID     string   `name:"oidc-client-id" placeholder:"ID" help:"Let people sign in to the pages through the provider, as this client. Register PUBLIC-URL/sign-in/callback with it."`
	OIDCClientSecret string   `name:"oidc-client-secret" placeholder:"SECRET" help:"The client's secret, if it has one."`
	OIDCScopes       []string `name:"oidc-scopes" default:"profile,email" placeholder:"SCOPE" help:"Scopes to ask for besides openid (default: ${default})."`

	pages *web.Pages
}

func (f *webFlags) check(issuer string) error {
	switch {
	case f.OIDCClientID == "" && f.OIDCClientSecret != "":
		return errors.New("--oidc-client-secret needs --oidc-client-id")
	case f.OIDCClientID != "" && (issuer == "" || f.PublicURL == ""):
		return errors.New("--oidc-client-id needs --oidc-issuer and --public-url")
	case f.PublicURL != "":
		return checkPublicURL(f.PublicURL)
	}
	return nil
}

func checkPublicURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || (address != u.Scheme+"://"+u.Host && address != u.Scheme+"://"+u.Host+"/") {
		return errors.New("--public-url must be a scheme and a host with no path, such as https://ringfence.example.com")
	}
	return nil
}

// withPages serves the pages beside an API.
func (f *webFlags) withPages(a *api.API) *web.Pages {
	f.pages = web.New(a, web.Options{PublicURL: f.PublicURL, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret, Scopes: f.OIDCScopes})
	return f.pages
}
