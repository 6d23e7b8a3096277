// Package web serves the pages. Like the REST routes, each hands the signed-in caller to methods that decide
// for themselves, and it restates no rule: what it hides from a menu, the method would refuse.
//
// Nothing is loaded from elsewhere, nothing is cached, and no question, query or title is put in an address,
// a page's title or a log. The API ignores cookies.
package web

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/retrieval/erase"
)

//go:embed static templates
var files embed.FS

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options says how people reach the pages and sign in.
type Options struct {
	// PublicURL is the address that browsers use. If it is https, cookies are marked Secure.
	PublicURL string
	// ClientID, if set, offers sign-in through the directory's identity provider. It needs PublicURL.
	ClientID, ClientSecret string
	// Scopes are asked for besides openid.
	Scopes []string
}

// Pages serves the pages, and passes every other request to the API.
type Pages struct {
	api     *api.API
	options Options
	router  *chi.Mux
	origins http.CrossOriginProtection
	eraser  *erase.Eraser
	ledger  *grants.Ledger
	// uploading bounds the bytes of files that are in memory at once.
	uploading *semaphore.Weighted
	uploaders sync.Map
	cast      atomic.Pointer[cast]
}

// New builds the pages over an API's services.
func New(a *api.API, o Options) *Pages {
	o.PublicURL = strings.TrimSuffix(o.PublicURL, "/")
	p := &Pages{api: a, options: o, router: chi.NewRouter(), eraser: erase.New(a.Pool), ledger: grants.New(a.Pool),
		uploading: semaphore.NewWeighted(2 * maxUpload)}
	p.router.Get("/static/{name}", serveStatic)
	p.router.NotFound(p.serve(func(v *visit) error { return refusal.First(v.signedIn(), refusal.Absent("page")) }))
	p.router.MethodNotAllowed(p.serve(func(v *visit) error { return v.redirect("/") })) // the address of a form's result, opened afresh
	p.signInRoutes()
	p.askRoutes()
	p.libraryRoutes()
	p.wallRoutes()
	p.erasureRoutes()
	p.reviewRoutes()
	p.grantRoutes()
	return p
}

func (p *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !p.isPage(r) {
		p.api.ServeHTTP(w, r)
		return
	}
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	p.router.ServeHTTP(w, r)
}

// isPage also takes a browser's request for an address that neither has.
func (p *Pages) isPage(r *http.Request) bool {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		return false
	}
	return p.router.Match(chi.NewRouteContext(), r.Method, r.URL.Path) ||
		(strings.Contains(r.Header.Get("Accept"), "text/html") && !p.api.Match(chi.NewRouteContext(), r.Method, r.URL.Path))
}

// open adds a page that needs no session.
func (p *Pages) open(pattern string, page func(*visit) error) {
	method, route, _ := strings.Cut(pattern, " ")
	p.router.MethodFunc(method, route, p.serve(func(v *visit) error {
		if err := v.readForm(maxForm); err != nil {
			return err
		}
		return page(v)
	}))
}

// handle adds a page for someone who is signed in.
func (p *Pages) handle(pattern string, page func(*visit) error) { p.handleUpTo(maxForm, pattern, page) }

// handleUpTo is handle for a form of up to limit bytes. Nothing is read from a stranger.
func (p *Pages) handleUpTo(limit int64, pattern string, page func(*visit) error) {
	method, route, _ := strings.Cut(pattern, " ")
	p.router.MethodFunc(method, route, p.serve(func(v *visit) error {
		if err := v.signedIn(); err != nil {
			return err
		}
		if size := v.r.ContentLength; limit > maxForm && size <= limit { // a larger one is refused unread
			if size < 0 {
				size = limit
			}
			// One at a time each, so that nobody can hold all the room by stalling.
			who := v.c.TenantName() + "\x00" + v.c.ID()
			if _, busy := p.uploaders.LoadOrStore(who, true); busy {
				return refusal.New(refusal.Unavailable, "busy", "another upload of yours is still under way; try again when it has finished")
			}
			defer p.uploaders.Delete(who)
			waiting, cancel := context.WithTimeout(v.ctx, time.Minute)
			defer cancel()
			if p.uploading.Acquire(waiting, size) != nil {
				return refusal.New(refusal.Unavailable, "busy", "other uploads are under way; try again shortly")
			}
			defer p.uploading.Release(size)
		}
		if err := v.readForm(limit); err != nil {
			return err
		}
		return page(v)
	}))
}

var errCrossSite = refusal.New(refusal.Forbidden, "cross_site", "another site sent this form, so nothing was done")

func (p *Pages) serve(page func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Pages: p, w: w, r: r, ctx: r.Context(), leave: func() {}}
		defer func() { v.leave() }()
		defer func() {
			if cause := recover(); cause != nil {
				v.fail(api.PanicError(cause))
			}
		}()
		if p.origins.Check(r) != nil {
			v.fail(errCrossSite)
		} else if err := page(v); err != nil {
			v.fail(err)
		}
	}
}

// static has each embedded file's bytes, and version changes with any of them.
var static, version = func() (map[string][]byte, string) {
	all, sum := map[string][]byte{}, sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		all[path.Base(name)], _ = files.ReadFile(name)
		sum.Write(all[path.Base(name)])
	}
	return all, hex.EncodeToString(sum.Sum(nil)[:6])
}()

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := chi.URLParam(r, "name")
	body, ok := static[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.URL.RawQuery == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	api.Send(w, http.StatusOK, mime.TypeByExtension(path.Ext(name)), body)
}
