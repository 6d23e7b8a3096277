// Package apitest runs the real service on a real Postgres for tests, which call it over HTTP.
package apitest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/migrations"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
	"github.com/ringfence/ringfence/retrieval/embed"
	"github.com/ringfence/ringfence/retrieval/qdrant"
	"github.com/ringfence/ringfence/retrieval/review"
)

// Options adjusts Start.
type Options struct {
	// Database is the URL of another Server's database, for a second instance or a restart.
	Database string
	// Embedder is nil for keyword search alone.
	Embedder embed.Embedder
	// Ceiling is the embedder's; privileged by default.
	Ceiling labels.Classification
	// Model has no URL for answers by quotation.
	Model answer.ModelConfig
	// Qdrant is nil for the index that the package's tests are running on.
	Qdrant *qdrant.Config
}

// Server is one instance.
type Server struct {
	*api.API
	URL, Database string
	// Qdrant is nil on the built-in index.
	Qdrant *qdrant.Index

	t testing.TB
	*logs
}

type logs struct {
	mu   sync.Mutex
	text bytes.Buffer
}

// For returns the same instance, reporting its failures to a subtest.
func (s Server) For(t testing.TB) *Server { s.t = t; return &s }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start runs a server until the test ends. The package's TestMain must call pgtest.Main or OnBothIndexes.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	first := o.Database == ""
	if first {
		o.Database = pgtest.Database(t)
	}
	if o.Ceiling == 0 {
		o.Ceiling = labels.Privileged
	}
	s := &Server{t: t, Database: o.Database, logs: new(logs)}
	pool, err := database.Open(t.Context(), o.Database)
	must(t, err)
	t.Cleanup(pool.Close)
	must(t, migrations.Apply(t.Context(), pool))
	directory, err := compartments.Open(t.Context(), pool)
	must(t, err)
	t.Cleanup(directory.Close)
	log := slog.New(slog.NewTextHandler(s, nil))
	s.Qdrant = openQdrant(t, pool, log, cmp.Or(o.Qdrant, suiteIndex), first && o.Qdrant == nil)
	library := retrieval.New(pool, log, s.Qdrant)
	must(t, library.Load(t.Context(), o.Embedder, o.Ceiling))
	reviews, err := review.Open(t.Context(), pool)
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() { reviews.Run(t.Context(), log) })
	running.Go(func() { library.Run(t.Context()) })
	t.Cleanup(running.Wait)
	model, err := answer.NewModel(o.Model)
	must(t, err)
	ready := make(chan struct{})
	close(ready)
	s.API = api.New(api.Services{Pool: pool, Directory: directory, Library: library, Reviews: reviews, Model: model, Log: log, Ready: ready})
	server := httptest.NewServer(s.API)
	s.URL = server.URL
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			t.Log(s.Logs())
		}
	})
	return s
}

// Write takes the server's log.
func (s *logs) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// Logs is everything that the server has logged.
func (s *logs) Logs() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// TablesHolding returns the tables in which marker appears, as text or as bytes.
func (s *Server) TablesHolding(marker string) (holding []string) {
	s.t.Helper()
	tables, err := database.Column[string](s.t.Context(), s.Pool, `select tablename from pg_tables where schemaname = current_schema() order by 1`)
	must(s.t, err)
	for _, table := range tables {
		found, err := database.Exists(s.t.Context(), s.Pool, `select from `+pgx.Identifier{table}.Sanitize()+
			` t where strpos(lower(t::text), lower($1)) > 0 or strpos(t::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0 limit 1`, marker)
		if must(s.t, err); found {
			holding = append(holding, table)
		}
	}
	return holding
}

// Firm is a tenant whose first admin is "root".
type Firm struct {
	*Server
	Name string
	Root Person
}

// Firm creates a tenant.
func (s *Server) Firm() *Firm {
	s.t.Helper()
	f := &Firm{Server: s, Name: rand.Text()}
	must(s.t, s.Directory.CreateTenant(s.t.Context(), f.Name, "root"))
	f.Root = f.As("root")
	return f
}

// As signs in a person who exists.
func (f *Firm) As(id string) Person {
	f.t.Helper()
	return f.Acting("", id)
}

// Acting signs in an agent that acts for a person.
func (f *Firm) Acting(agent, id string) Person {
	f.t.Helper()
	bearer, err := f.Directory.IssueToken(f.t.Context(), token.Identity{Tenant: f.Name, Person: id, Agent: agent}, time.Hour)
	must(f.t, err)
	p := f.Bearer(bearer)
	p.ID = id
	return p
}

// Bearer calls with any token, good or bad.
func (s *Server) Bearer(token string) Person {
	return Person{URL: s.URL, Token: token, t: s.t}
}

// Person adds someone with the highest ceiling, and signs them in.
func (f *Firm) Person(id string, roles ...string) Person {
	f.t.Helper()
	f.Root.OK("PUT /v1/people/"+id, JSON{"name": id, "classification": "privileged", "roles": roles})
	return f.As(id)
}

// Matter adds a compartment and clears people for it.
func (f *Firm) Matter(id string, team ...Person) {
	f.t.Helper()
	f.group("/v1/compartments/"+id, "/clearances/", team)
}

// Key adds a key and gives it to people.
func (f *Firm) Key(id string, holders ...Person) {
	f.t.Helper()
	f.group("/v1/keys/"+id, "/holders/", holders)
}

func (f *Firm) group(path, tie string, people []Person) {
	f.t.Helper()
	f.Root.OK("PUT "+path, nil)
	for _, p := range people {
		f.Root.OK("PUT "+path+tie+p.ID, nil)
	}
}

// Person calls the API with one person's token.
type Person struct {
	client.Client
	ID string
	t  testing.TB
}

// On sends the person's requests to another instance.
func (p Person) On(s *Server) Person { p.URL = s.URL; return p }

// Once adds an idempotency key to the person's requests.
func (p Person) Once(key string) Person {
	p.Header = map[string][]string{"Idempotency-Key": {key}}
	return p
}

// Reply is what the server sent. JSON is nil unless the body is an object.
type Reply struct {
	Status int
	Body   string
	JSON
}

// Call sends a request such as "GET /v1/me". It may be used from any goroutine.
func (p Person) Call(request string, body any) (r Reply) {
	p.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	defer cancel()
	response, err := p.Send(ctx, method, path, body)
	if err != nil {
		p.t.Errorf("%s: %v", request, err)
		return r
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	if err != nil {
		p.t.Errorf("%s: %v", request, err)
	}
	r = Reply{Status: response.StatusCode, Body: string(raw)}
	_ = json.Unmarshal(raw, &r.JSON)
	return r
}

// OK is Call for a request that must succeed.
func (p Person) OK(request string, body any) JSON {
	p.t.Helper()
	r := p.Call(request, body)
	if r.Status/100 != 2 {
		p.t.Fatalf("%s as %s: %d %s", request, p.ID, r.Status, r.Body)
	}
	return r.JSON
}

// Refused is Call for a request that must get a problem with this status.
func (p Person) Refused(status int, request string, body any) JSON {
	p.t.Helper()
	r := p.Call(request, body)
	if r.Status != status || r.Str("code") == "" {
		p.t.Errorf("%s as %s: %d %s, want a %d problem", request, p.ID, r.Status, r.Body, status)
	}
	return r.JSON
}

// Add stores a document whose title is its text, and returns its id.
func (p Person) Add(text string, label JSON) string {
	p.t.Helper()
	item := JSON{"title": text, "text": text}
	if label != nil {
		item["label"] = label
	}
	return p.OK("POST /v1/items", item).Str("id")
}

// Find returns the ids of the items that a query finds, in order.
func (p Person) Find(query string) []string {
	p.t.Helper()
	return p.OK("POST /v1/retrieve", JSON{"query": query}).Each("results", "item_id")
}

// Ask retrieves in a conversation, a new shared one if it is "", and stores a turn that repeats the query.
func (p Person) Ask(conversation, query string) (conversationID string, turn JSON) {
	p.t.Helper()
	if conversation == "" {
		conversation = p.OK("POST /v1/conversations", JSON{"shared": true}).Str("id")
	}
	p.OK("POST /v1/retrieve", JSON{"query": query, "conversation_id": conversation, "mode": "keyword"})
	return conversation, p.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": query + "?", "answer": "On " + query})
}

// JSON is an object.
type JSON map[string]any

// Get follows a path such as "label.owners".
func (j JSON) Get(path string) any {
	var value any = map[string]any(j)
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// Str is Get, printed. A list prints as "[a b]", and a missing value as "".
func (j JSON) Str(path string) string {
	if value := j.Get(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// Object is Get for an object. It is nil if there is none.
func (j JSON) Object(path string) JSON {
	object, _ := j.Get(path).(map[string]any)
	return object
}

// List returns the objects of a list.
func (j JSON) List(path string) (objects []JSON) {
	values, _ := j.Get(path).([]any)
	for _, value := range values {
		object, _ := value.(map[string]any)
		objects = append(objects, object)
	}
	return objects
}

// Each returns one field of each object of a list.
func (j JSON) Each(list, field string) (values []string) {
	for _, object := range j.List(list) {
		values = append(values, object.Str(field))
	}
	return values
}

// Equal fails the test unless got and want print alike.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
