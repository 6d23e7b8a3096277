package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/tlstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plainServer has no embedder, and a database of its own.
func plainServer(t *testing.T, network networkFlags) serveCommand {
	network.Listen = ":0"
	return serveCommand{networkFlags: network, Embedder: noEmbedder,
		Data: t.TempDir(), PostgresSetting: map[string]string{"fsync": "off"}}
}

func signIn(t *testing.T, s *storage, url, person string) client.Client {
	t.Helper()
	bearer, err := s.directory.IssueToken(t.Context(), token.Identity{Tenant: "set", Person: person}, time.Hour)
	check(t, err)
	return client.Client{URL: url, Token: bearer}
}

func TestMistakesShowBeforeADatabaseIsMade(t *testing.T) {
	busy := holdPort(t).Addr().String()
	cert, key := tlstest.Write(t, t.TempDir(), time.Now().Add(time.Hour))
	oldCert, oldKey := tlstest.Write(t, t.TempDir(), time.Now().Add(-time.Hour))
	for want, spoil := range map[string]func(*serveCommand){
		"another address with --listen":         func(c *serveCommand) { c.Listen = busy },
		"another address with --metrics-listen": func(c *serveCommand) { c.MetricsListen = busy },
		"--listen must be HOST:PORT":            func(c *serveCommand) { c.Listen = "8420" },
		"given together":                        func(c *serveCommand) { c.TLSCert = cert },
		"no such file":                          func(c *serveCommand) { c.TLSCert, c.TLSKey = cert+".gone", key },
		"does not match":                        func(c *serveCommand) { c.TLSCert, c.TLSKey = cert, oldKey },
		"expired":                               func(c *serveCommand) { c.TLSCert, c.TLSKey = oldCert, oldKey },
	} {
		c := plainServer(t, networkFlags{})
		c.Data = filepath.Join(c.Data, "new")
		spoil(&c)
		err := c.Run(t.Context())
		if _, absent := os.Stat(c.Data); err == nil || !strings.Contains(err.Error(), want) || absent == nil {
			t.Errorf("got %v, want %q and no folder", err, want)
		}
	}
}

func TestOverTLS(t *testing.T) {
	t.Parallel()
	cert, key := tlstest.Write(t, t.TempDir(), time.Now().Add(time.Hour))
	whileServing(t, plainServer(t, networkFlags{TLSCert: cert, TLSKey: key}), func(ctx context.Context, s *storage, url string) error {
		if err := s.directory.CreateTenant(ctx, "set", "ann"); err != nil {
			return err
		}
		ann := signIn(t, s, url, "ann")
		err := ann.Do(ctx, http.MethodGet, "/v1/me", nil, nil)
		apitest.Equal(t, "an unknown authority is refused for good", err != nil && strings.Contains(err.Error(), "--ca") && !client.Transient(err), true)
		link, err := s.directory.IssueLink(ctx, "set", "ann", time.Hour)
		if err := errors.Join(err, ann.Authority.UnmarshalText([]byte(cert))); err != nil {
			return err
		}
		reply, err := ann.Send(ctx, http.MethodPost, "/sign-in", []byte("link="+link.Secret))
		if err != nil {
			return err
		}
		cookie := reply.Cookies()[0]
		apitest.Equal(t, "the session, and what browsers are told", []any{cookie.Name, cookie.Secure, reply.Header.Get("Strict-Transport-Security"), reply.Proto},
			"[__Host-ringfence true max-age=31536000 HTTP/1.1]")
		return reply.Body.Close()
	})
}

func TestAnAnswerCutShortByStoppingIsStored(t *testing.T) {
	t.Parallel()
	model := apitest.NewModel(t)
	model.Reply = func(_ http.ResponseWriter, r *http.Request, say func(string)) { say("So far"); <-r.Context().Done() }
	c := plainServer(t, networkFlags{})
	c.ModelURL, c.ModelTimeout = model.URL, time.Hour
	check(t, c.Validate())
	serving, stop := context.WithCancel(t.Context())
	defer stop()
	var ann client.Client
	var stream error
	check(t, c.serve(serving, func(ctx context.Context, s *storage, url string) error {
		stream = s.directory.CreateTenant(ctx, "set", "ann")
		ann = signIn(t, s, url, "ann")
		stream = errors.Join(stream, ann.Events(t.Context(), "/v1/ask", apitest.JSON{"question": "Laches?", "stream": true}, func(name string, _ []byte) error {
			if name == "delta" {
				stop()
			}
			return nil
		}))
		return nil
	}))
	if problem, ok := errors.AsType[*client.Problem](stream); !ok || problem.Code != "stopping" {
		t.Errorf("the stream ended with %v", stream)
	}
	ready := httptest.NewRecorder()
	c.pages.ServeHTTP(ready, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	apitest.Equal(t, "readiness", []any{ready.Code, strings.Contains(ready.Body.String(), `"stopping"`)}, "[503 true]")
	whileServing(t, c, func(ctx context.Context, _ *storage, url string) error {
		ann.URL = url
		var found strings.Builder
		err := ann.Do(ctx, http.MethodPost, "/v1/retrieve", apitest.JSON{"query": "laches", "kinds": []string{"turn"}}, &found)
		apitest.Equal(t, "what was sent is on record", strings.Contains(found.String(), "So far"), true)
		return err
	})
}

func TestLimitsHoldOnEveryInterface(t *testing.T) {
	t.Parallel()
	model := apitest.NewModel(t)
	asked := make(chan struct{}, 8)
	model.Reply = func(_ http.ResponseWriter, r *http.Request, _ func(string)) {
		asked <- struct{}{}
		<-r.Context().Done()
	}
	c := plainServer(t, networkFlags{ConcurrencyLimit: 1})
	c.ModelURL, c.ModelTimeout = model.URL, time.Hour
	check(t, c.Validate())
	whileServing(t, c, func(ctx context.Context, s *storage, url string) error {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		err := s.directory.CreateTenant(ctx, "set", "root")
		for id, roles := range map[string][]string{"ann": nil, "bob": nil, "front": {"broker"}} {
			err = errors.Join(err, signIn(t, s, url, "root").Do(ctx, http.MethodPut, "/v1/people/"+id, apitest.JSON{"name": id, "classification": "privileged", "roles": roles}, nil))
		}
		link, linkErr := s.directory.IssueLink(ctx, "set", "ann", time.Hour)
		session, sessionErr := s.directory.RedeemLink(ctx, link.Secret)
		if err := errors.Join(err, linkErr, sessionErr); err != nil {
			return err
		}
		ann, forAnn, forBob := signIn(t, s, url, "ann"), signIn(t, s, url, "front"), signIn(t, s, url, "front")
		forAnn.Header, forBob.Header = http.Header{"X-Ringfence-Person": {"ann"}}, http.Header{"X-Ringfence-Person": {"bob"}}
		annAsBob := ann
		annAsBob.Header = forBob.Header
		browser := client.Client{URL: url, Header: http.Header{"Cookie": {"ringfence=" + session.Secret}}}
		chat := apitest.JSON{"model": "ringfence", "messages": []apitest.JSON{{"role": "user", "content": "Laches?"}}}
		slowly := func(who client.Client) {
			go func() { _ = who.Do(ctx, http.MethodPost, "/v1/chat/completions", chat, io.Discard) }()
			<-asked
		}
		slowly(forAnn)
		slowly(forBob) // through the same broker, and not held up

		// Four of these fill Ann's queue, which is known once the fifth is refused.
		refused := make(chan error, 5)
		for range cap(refused) {
			go func() { refused <- ann.Do(ctx, http.MethodGet, "/v1/me", nil, nil) }()
		}
		if <-refused == nil {
			t.Fatal("a request passed a full queue")
		}
		for _, try := range []struct {
			who          client.Client
			method, path string
			body         any
		}{{ann, "GET", "/v1/me", nil}, {forAnn, "POST", "/v1/chat/completions", chat}, {annAsBob, "POST", "/v1/chat/completions", chat},
			{ann, "POST", "/mcp", apitest.JSON{}}, {browser, "GET", "/", nil}} {
			problem, ok := errors.AsType[*client.Problem](try.who.Do(ctx, try.method, try.path, try.body, nil))
			if !ok || problem.Status != http.StatusTooManyRequests || problem.RetryAfter != time.Second {
				t.Errorf("%s: got %#v", try.path, problem)
			}
		}
		return signIn(t, s, url, "root").Do(ctx, http.MethodGet, "/v1/me", nil, nil)
	})
}
