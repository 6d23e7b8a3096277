package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

// A visit is one request. It is also what a template is given: Data is the page's own, and the exported
// methods put labels and ids in words for this caller.
type visit struct {
	*Pages
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// leave gives back what the visit holds of its caller's allowance.
	leave func()
	// c and Outline are nil until the visitor is known to be signed in.
	c *compartments.Caller
	*compartments.Outline
	form
	Data any
}

// data is what one page shows.
type data map[string]any

// templates are parsed on first use, so that the other commands start no slower.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(phrases).ParseFS(files, "templates/layout.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

func (v *visit) show(page string, d any) error { return v.showAs(http.StatusOK, page, d) }

// showAs sends nothing unless the whole page can be made.
func (v *visit) showAs(status int, page string, d any) error {
	var body bytes.Buffer
	v.Data = d
	if err := templates()[page].Execute(&body, v); err != nil {
		return fmt.Errorf("draw the %s page: %w", page, err)
	}
	api.Send(v.w, status, "text/html; charset=utf-8", body.Bytes())
	return nil
}

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (v *visit) download(contentType, name string, write func(io.Writer) error) error {
	v.api.SendFile(v.w, v.r, contentType, name, write)
	return nil
}

// id is the id in the path.
func (v *visit) id() string { return chi.URLParam(v.r, "id") }

func (v *visit) streams() bool { return v.r.Header.Get("Accept") == "text/event-stream" }

var headings = map[int]string{
	http.StatusUnauthorized:          "You are not signed in",
	http.StatusForbidden:             "You may not do that",
	http.StatusNotFound:              "Nothing here that you can see",
	http.StatusRequestEntityTooLarge: "That is too large",
	http.StatusTooManyRequests:       "That is too much at once",
	http.StatusInternalServerError:   "Something went wrong",
	http.StatusServiceUnavailable:    "Ringfence cannot answer just now",
}

// fail tells the visitor what a refusal says. It never repeats the address, so a hidden id and a made-up one
// get the same page.
func (v *visit) fail(err error) {
	if v.streams() {
		v.api.SendEvents(v.w, v.r, func(func(string, any) error) error { return plainly(err) })
		return
	}
	problem := v.api.ProblemFor(v.r, plainly(err))
	if problem.Status == http.StatusUnauthorized && v.r.Method == http.MethodGet && v.Section() != "sign-in" {
		_ = v.redirect("/sign-in?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		return
	}
	problem.SetRetryAfter(v.w.Header())
	d := data{"Problem": problem, "Heading": cmp.Or(headings[problem.Status], "That could not be done"), "Posted": v.r.Method == http.MethodPost}
	if err := v.showAs(problem.Status, "problem", d); err != nil {
		http.Error(v.w, v.api.ProblemFor(v.r, err).Detail, http.StatusInternalServerError)
	}
}

// plainly rewords the refusals whose usual words are for a programmer.
func plainly(err error) error {
	if r := refusal.As(err); r != nil && r.Code == "conversation_sealed" {
		return refusal.New(r.Kind, r.Code, "you can no longer read everything in this conversation; reload it to carry on from the last answer that you can read")
	}
	return err
}

// Version keys the static files.
func (*visit) Version() string { return version }

// Section is the part of the menu that the page belongs to.
func (v *visit) Section() string {
	first, _, _ := strings.Cut(v.r.URL.Path[1:], "/")
	return cmp.Or(map[string]string{"": "ask", "conversations": "ask", "turns": "ask", "items": "library"}[first], first)
}

// Tab is the address of the list that the page belongs to, or else its own.
func (v *visit) Tab() string {
	lists := map[string]string{"/walls/matter": "/walls/matters", "/walls/person": "/walls/people", "/walls/key": "/walls/keys", "/walls/erasure/{id}": "/walls/erasure"}
	route := chi.RouteContext(v.ctx).RoutePattern()
	return cmp.Or(lists[route], route)
}

// Here is an address that brings this page back, or the nearest that can be opened again.
func (v *visit) Here() string {
	if v.r.Method == http.MethodGet {
		return v.r.URL.RequestURI()
	}
	return "/"
}

// With is this page's address with one parameter replaced.
func (v *visit) With(name string, value any) string {
	query := v.r.URL.Query()
	if cursor, ok := value.(*string); ok {
		value = *cursor
	}
	query.Set(name, fmt.Sprint(value))
	return v.r.URL.Path + "?" + query.Encode()
}

// Has reports whether the caller holds any of the roles.
func (v *visit) Has(roles ...compartments.Role) bool { return v.c.Has(roles...) }

// then goes on to a page, unless err says that what came before failed.
func (v *visit) then(to string, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(to)
}
