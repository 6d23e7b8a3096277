package backup_test

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/retrieval/backup"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, url string) *pgxpool.Pool {
	pool := must(database.Open(t.Context(), url))
	t.Cleanup(pool.Close)
	return pool
}

func take(t *testing.T, pool *pgxpool.Pool) []byte {
	var file bytes.Buffer
	if _, _, err := backup.Write(t.Context(), pool, &file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decisions(t *testing.T, pool *pgxpool.Pool) []byte {
	var file bytes.Buffer
	if err := backup.WriteDecisions(t.Context(), pool, &file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// final stands for the list where the backup was the deployment's last act.
var final = []byte{}

// restore replays nothing if list is nil or final.
func restore(t *testing.T, pool *pgxpool.Pool, file, list []byte) (backup.Report, error) {
	var later io.Reader
	if len(list) > 0 {
		later = bytes.NewReader(list)
	}
	source, err := backup.Open(bytes.NewReader(file), later)
	if err != nil {
		return backup.Report{}, err
	}
	defer source.Close()
	source.Final = list != nil && later == nil
	return source.Restore(t.Context(), pool)
}

// restored serves a new database that was restored from a backup.
func restored(t *testing.T, file, list []byte, o apitest.Options) (*apitest.Server, backup.Report) {
	o.Database = pgtest.Database(t)
	report, err := restore(t, open(t, o.Database), file, list)
	if err != nil {
		t.Fatal(err)
	}
	return apitest.Start(t, o), report
}

// chambers is a fictional tenant with something of every kind in it. Its exported fields are kept beside a fixture.
type chambers struct {
	// Bearers are by person, or by a name for another way in.
	Bearers map[string]string `json:"bearers"`
	// IDs and Paths are by a name for each thing. Paths has those that can be read back.
	IDs   map[string]string `json:"ids"`
	Paths map[string]string `json:"paths"`

	t   *testing.T
	url string
}

func (c *chambers) as(name string) apitest.Person {
	p := (&apitest.Server{URL: c.url}).For(c.t).Bearer(c.Bearers[name])
	p.ID = name
	return p
}

// on returns the same chambers as another server has them.
func (c chambers) on(s *apitest.Server) *chambers { c.url = s.URL; return &c }

func (c *chambers) keep(name, route string, reply JSON) string {
	c.IDs[name], c.Paths[name] = reply.Str("id"), route+reply.Str("id")
	return c.IDs[name]
}

// add stores an item that a search for "laches" finds.
func (c *chambers) add(by, name string, label JSON, more ...JSON) string {
	item := JSON{"title": name, "text": "Fictional. On laches: zq" + name, "label": label}
	for _, fields := range more {
		maps.Copy(item, fields)
	}
	return c.keep(name, "/v1/items/", c.as(by).OK("POST /v1/items", item))
}

// ask stores a turn on one item, in a conversation of its own.
func (c *chambers) ask(by, name, on string, conversation JSON) string {
	p := c.as(by)
	c.IDs[name+" conversation"] = p.OK("POST /v1/conversations", conversation).Str("id")
	p.OK("POST /v1/retrieve", JSON{"query": "zq" + on, "mode": "keyword", "conversation_id": c.IDs[name+" conversation"]})
	return c.keep(name, "/v1/turns/", p.OK("POST /v1/conversations/"+c.IDs[name+" conversation"]+"/turns",
		JSON{"question": "And " + name + "?", "answer": "It is zq" + name}))
}

func in(compartment string) JSON { return JSON{"compartment": compartment} }

var (
	everyone = JSON{"classification": "internal", "owners": []string{"everyone"}}
	shared   = JSON{"shared": true}
	payment  = JSON{"action": "pay"}
	quoting  = JSON{"mode": "quote_attributed", "consequence": "low"}
)

// found fills a tenant whose admin is root. sign returns a token for a person.
func found(t *testing.T, url string, sign func(person string) string) *chambers {
	c := &chambers{Bearers: map[string]string{"root": sign("root")}, IDs: map[string]string{}, Paths: map[string]string{}, t: t, url: url}
	root := c.as("root")
	for id, roles := range map[string][]string{"ann": nil, "bob": nil, "cat": nil, "dan": nil, "eve": nil, "intake": nil,
		"rita": {"reviewer", "grantor"}, "feed": {"loader"}} {
		root.OK("PUT /v1/people/"+id, JSON{"name": "zqname " + id + " (fictional)", "classification": "privileged", "roles": roles, "agent": id == "intake"})
		c.Bearers[id] = sign(id)
	}
	root.OK("PUT /v1/keys/set", JSON{"name": "zqname of the set"})
	root.OK("PUT /v1/compartments/ashdown", JSON{"name": "zqname Ashdown", "dispute": "d", "side": "claimant", "managers": []string{"dan"}})
	root.OK("PUT /v1/compartments/birch", JSON{"name": "zqname Birch", "dispute": "d", "side": "defendant"})
	root.OK("PUT /v1/compartments/commons", JSON{"open": true})
	root.OK("PUT /v1/compartments/old", JSON{"open": true})
	for tie := range strings.FieldsSeq(`keys/set/holders/ann keys/set/holders/bob keys/set/holders/cat compartments/ashdown/clearances/ann
		compartments/ashdown/clearances/cat compartments/ashdown/clearances/dan compartments/ashdown/clearances/intake
		compartments/birch/clearances/bob compartments/commons/screens/bob`) {
		root.OK("PUT /v1/"+tie, JSON{"reason": "zqreason"})
	}

	c.add("ann", "advice", JSON{"compartment": "ashdown", "classification": "privileged"})
	c.add("bob", "defence", in("birch"))
	c.add("ann", "rota", in("commons"))
	c.add("ann", "archive", in("old"))
	c.add("ann", "minutes", JSON{"owners": []string{"key:set"}})
	c.add("feed", "draft", everyone, JSON{"external_id": "guide"})
	c.add("feed", "guide", everyone, JSON{"external_id": "guide"})
	for _, name := range []string{"precedent", "memo", "circular", "letter", "misfiled", "retracted"} {
		c.add("feed", name, everyone, JSON{"external_id": name})
	}
	file := c.keep("brief", "/v1/items/", c.as("ann").OK("POST /v1/files?name=brief.txt&compartment=ashdown", []byte("Fictional. A brief on laches.")))
	c.Paths["brief's file"] = "/v1/items/" + file + "/file"
	c.keep("note", "/v1/items/", c.as("ann").Once("note").OK("POST /v1/items", c.note()))
	c.add("ann", "digest", everyone, JSON{"derived_from": []string{c.IDs["precedent"], c.IDs["memo"]}})
	c.ask("ann", "opinion", "advice", shared)
	c.ask("cat", "fork", "rota", JSON{"fork_from": c.IDs["opinion"]})
	c.ask("ann", "tip", "guide", shared)
	c.ask("ann", "aside", "letter", shared)
	c.ask("ann", "slip", "misfiled", shared)
	c.as("ann").OK("POST /v1/retrieve", JSON{"query": "zqguide", "conversation_id": c.IDs["tip conversation"], "mode": "keyword"})

	root.OK("DELETE "+c.Paths["retracted"], nil)
	c.keep("erasure", "/v1/erasures/", root.OK("POST /v1/erasures", JSON{"items": []string{c.IDs["misfiled"]}, "reason": "zqreason"}))
	root.OK("PUT /v1/holds/claim", JSON{"compartments": []string{"birch"}, "reason": "zqreason"})

	rita := c.as("rita")
	root.OK("PUT /v1/origins/registry", JSON{"writers": []string{"feed"}, "authoritative_for": []string{"billing"}})
	root.OK("PUT /v1/policy", JSON{"receipt_seconds": 600})
	c.keep("consent", "/v1/grants/", rita.OK("POST /v1/grants", JSON{"holder": "ann", "actions": []string{"billing"}}))
	c.add("feed", "address", everyone, JSON{"claim": JSON{"subject": "noor", "kind": "observation", "origin": "registry", "basis": "consent", "grant_id": c.IDs["consent"]}})
	c.add("feed", "balance", everyone, JSON{"claim": JSON{"subject": "noor", "kind": "observation"}})
	c.keep("first grant", "/v1/grants/", rita.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"pay"}}))
	c.keep("grant", "/v1/grants/", rita.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"pay"},
		"confirm_before": []string{"pay"}, "confirmers": []string{"ann"}, "supersedes": c.IDs["first grant"]}))
	c.keep("act", "/v1/acts/", c.as("intake").OK("POST /v1/acts", payment))
	c.as("ann").OK("POST "+c.Paths["act"]+"/confirmation", nil)
	c.as("intake").OK("GET "+c.Paths["advice"], nil)

	for _, name := range []string{"credential", "revoked credential"} {
		made := c.as("ann").OK("POST /v1/credentials", JSON{"name": "zqname"})
		c.IDs[name], c.Bearers[name] = made.Str("id"), made.Str("secret")
	}
	root.OK("DELETE /v1/credentials/"+c.IDs["revoked credential"], nil)
	return c
}

// note is a request whose bytes never vary, as one that is sent again under an idempotency key must not.
func (c *chambers) note() jsontext.Value {
	return jsontext.Value(`{"text":"Fictional. A note on laches.","label":{"compartment":"ashdown"},"derived_from":["` + c.IDs["advice"] + `"]}`)
}

// sights gives what each bearer gets for each thing, and from a search, leaving out what is absent for them.
func (c *chambers) sights() map[string]string {
	seen, names := map[string]string{}, map[string]string{}
	for name, id := range c.IDs {
		names[id] = name
	}
	for bearer := range c.Bearers {
		p := c.as(bearer)
		me := p.Call("GET /v1/me", nil)
		if seen[bearer] = fmt.Sprint(me.Status, me.Get("classification"), me.Get("roles"), me.Get("keys"), me.Get("compartments")); me.Status != 200 {
			continue
		}
		for name, path := range c.Paths {
			switch r := p.Call("GET "+path, nil); {
			case r.Status == 200 && r.JSON == nil:
				seen[bearer+": "+name] = r.Body
			case r.Status == 200:
				var fields []string
				for field := range strings.FieldsSeq(`status text answer label.classification label.compartment label.owners claim.subject decision revoked_by erased_by counts.turns`) {
					fields = append(fields, r.Str(field))
				}
				seen[bearer+": "+name] = strings.Join(strings.Fields(strings.Join(fields, " ")), " ")
			case r.Status != 404 && r.Status != 403:
				c.t.Errorf("%s as %s: %d %s", name, bearer, r.Status, r.Body)
			}
		}
		var results []string
		for _, id := range p.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": "keyword", "limit": 100}).Each("results", "item_id") {
			if names[id] != "" {
				results = append(results, names[id])
			}
		}
		seen[bearer+" finds"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(results))), " ")
	}
	return seen
}

func sameSights(t *testing.T, got, want map[string]string) {
	t.Helper()
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want)))))) {
		have, there := got[key]
		if should, due := want[key]; have != should || there != due {
			t.Errorf("%s: got %q (%t), want %q (%t)", key, have, there, should, due)
		}
	}
}

// isSound checks the log against a checkpoint that was kept, and every label against the log.
func (c *chambers) isSound(kept string) {
	c.t.Helper()
	verdict := c.as("rita").OK("POST /v1/audit/verify", JSON{"checkpoint": kept})
	equal(c.t, "the log: "+verdict.Str("problem"), verdict["verified"], true)
	equal(c.t, "labels that disagree with it", c.as("rita").OK("GET /v1/reviews/labels", nil)["disagreements"], "[]")
}
