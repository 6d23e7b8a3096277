package web_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/oidctest"
	"github.com/ringfence/ringfence/web"
)

// stopping returns the same visitor, who no longer follows redirects.
func (v visitor) stopping() visitor {
	v.client = &http.Client{Jar: v.client.Jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return v
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann, link := s.stranger(), s.link("ann")
	ann.get(web.Link("", link)).has("Continue")
	cookie := ann.stopping().post("/sign-in", "link", link).Cookies()[0]
	equal(t, "the cookie", []any{cookie.HttpOnly, cookie.SameSite, cookie.Secure}, []any{true, http.SameSiteLaxMode, false})
	s.stranger().post("/sign-in", "link", link).is(http.StatusUnauthorized).has("has been used")
	ann.get("/").has("Ann (fictional)")
	ann.get("/v1/me").is(http.StatusUnauthorized)
	ann.get("/healthz").has("ok")

	thief := s.stranger()
	thief.header.Set("Cookie", cookie.Name+"="+cookie.Value)
	ann.post("/sign-out")
	thief.get("/").has("You need a sign-in link")
	bob := s.visitor("bob")
	s.Root.OK("PUT /v1/people/bob", JSON{"active": false})
	bob.get("/").has("You need a sign-in link")

	for next, want := range map[string]string{"/library?matter=a": "/library?matter=a", "//127.0.0.1": "/", `/\127.0.0.1`: "/", "/\t/127.0.0.1": "/", "http://127.0.0.1/": "/"} {
		equal(t, "after "+next, s.stranger().stopping().post("/sign-in", "link", s.link("ann"), "next", next).Header.Get("Location"), want)
	}
	s.serve(web.Options{PublicURL: "https://ringfence.example.com"})
	cookie = s.stranger().stopping().post("/sign-in", "link", s.link("ann")).Cookies()[0]
	equal(t, "the cookie behind TLS", []any{cookie.Name, cookie.Secure}, []any{"__Host-ringfence", true})
}

func TestSwitchingIsForTheDemoAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann := s.visitor("ann")
	ann.post("/demo/switch", "person", "bob").is(http.StatusNotFound)
	cast := []compartments.Named{{ID: "ann", Name: "Ann"}, {ID: "bob", Name: "Bob"}}
	s.pages.OfferSwitch("another tenant", cast)
	ann.post("/demo/switch", "person", "bob").is(http.StatusNotFound).lacks("A demo")
	s.pages.OfferSwitch(s.Name, cast)
	s.stranger().post("/demo/switch", "person", "bob").is(http.StatusUnauthorized)
	ann.post("/demo/switch", "person", "dev").is(http.StatusNotFound)
	ann.post("/demo/switch", "person", "bob", "next", "/library").has("Bob (fictional)", "Add papers")
}

func TestSignInThroughAProvider(t *testing.T) {
	t.Parallel()
	s, provider := newSite(t), oidctest.Start(t)
	var asked url.Values
	var changes map[string]any
	endpoints := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/authorize":
			asked = r.URL.Query()
			http.Redirect(w, r, asked.Get("redirect_uri")+"?code=granted&state="+asked.Get("state"), http.StatusFound)
		case "/token":
			_, secret, _ := r.BasicAuth()
			if r.FormValue("code") != "granted" || secret != "hush" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			claims := map[string]any{"aud": "pages", "sub": "ann", "nonce": asked.Get("nonce")}
			maps.Copy(claims, changes)
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(JSON{"access_token": "unused", "id_token": provider.Token(claims)})
		default:
			provider.ServeHTTP(w, r)
		}
	}))
	defer endpoints.Close()
	provider.URL = endpoints.URL
	s.Directory.Trust(provider.Trusted(s.Name, "sub"))
	s.serve(web.Options{ClientID: "pages", ClientSecret: "hush"})

	ann := s.stranger()
	ann.get(ann.get("/library").find(`href="(/sign-in/provider[^"]*)"`)).has("Ann (fictional)", "Add papers")
	for _, changes = range []map[string]any{{"nonce": "another"}, {"aud": "another"}, {"sub": "nobody"}} {
		s.stranger().get("/sign-in/provider").is(http.StatusUnauthorized)
	}
	changes = nil

	// A reply counts only in the browser that set out for it, with the state that it set out with.
	begun := s.stranger().stopping()
	state, _ := url.Parse(begun.get("/sign-in/provider").Header.Get("Location"))
	asked = state.Query()
	callback := web.CallbackPath + "?code=granted&state=" + asked.Get("state")
	s.stranger().get(callback).is(http.StatusUnauthorized)
	s.stranger().get(web.CallbackPath + "?code=granted").is(http.StatusUnauthorized)
	begun.get(callback + "x").is(http.StatusUnauthorized)
	begun.get(strings.Replace(callback, "granted", "marigold", 1)).is(http.StatusUnauthorized)
	begun.get(callback).is(http.StatusUnauthorized)
	equal(t, "the code is in the log", strings.Contains(s.Logs(), "marigold"), false)
}
