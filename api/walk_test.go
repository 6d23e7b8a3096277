package api_test

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

// slot is a place in a request where an id can go.
type slot struct {
	name    string
	request func(id string) (request string, body any)
}

// prose are the fields that hold the caller's own words, never an id.
var prose = []string{"title", "text", "url", "name", "reason", "query", "question", "answer", "cursor"}

func takesID(name string, schema JSON) bool {
	return !slices.Contains(prose, name) && strings.Contains(schema.Str("type"), "string") && schema["enum"] == nil && schema.Str("format") != "date-time"
}

// least is the smallest value that a schema accepts, with a label made whole.
func least(route apitest.Route, schema JSON) any {
	switch schema = route.Resolve(schema); {
	case schema == nil:
		return nil
	case schema["enum"] != nil:
		return schema["enum"].([]any)[0]
	case schema.Get("properties.owners") != nil:
		return JSON{"classification": "public", "owners": []string{"everyone"}}
	case schema["type"] == "object":
		object := JSON{}
		required, _ := schema["required"].([]any)
		for _, name := range required {
			object[name.(string)] = least(route, schema.Object("properties."+name.(string)))
		}
		if object["query"] != nil {
			object["query"] = "zqhidden" // and so not what the walk itself has stored
		}
		return object
	case schema["type"] == "array":
		return []any{least(route, schema.Object("items"))}
	}
	return map[any]any{"string": "word", "boolean": true, "integer": 1, "number": 1}[schema.Str("type")]
}

// bodies returns, for each field at any depth that could hold an id, a maker of the least body that has one there.
func bodies(route apitest.Route, name string, schema JSON, depth int) map[string]func(id string) any {
	makers := map[string]func(string) any{}
	switch schema = route.Resolve(schema); {
	case depth == 0:
	case takesID(name, schema):
		makers[name] = func(id string) any { return id }
	case schema["items"] != nil:
		for at, inner := range bodies(route, name, schema.Object("items"), depth) {
			makers[at] = func(id string) any { return []any{inner(id)} }
		}
	default:
		for property := range schema.Object("properties") {
			for at, inner := range bodies(route, property, schema.Object("properties."+property), depth-1) {
				makers[strings.TrimPrefix(name+"."+at, ".")] = func(id string) any {
					object := least(route, schema).(JSON)
					object[property] = inner(id)
					return object
				}
			}
		}
	}
	return makers
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// slots lists every slot of a route. The rest of the path is filled from own, by the route's collection.
func slots(route apitest.Route, own map[string]string) (all []slot) {
	fill := func(pattern string) string {
		pattern = strings.ReplaceAll(pattern, "{person}", own["people"])
		return pathParameter.ReplaceAllString(pattern, cmp.Or(own[strings.Split(pattern, "/")[2]], "word"))
	}
	for _, p := range route.Operation.List("parameters") {
		name := p.Str("name")
		switch {
		case p["in"] == "path":
			all = append(all, slot{name, func(id string) (string, any) {
				return fill(strings.ReplaceAll(route.Pattern, "{"+name+"}", id)), least(route, route.Body())
			}})
		case p["in"] == "query" && takesID(name, p.Object("schema")):
			all = append(all, slot{name, func(id string) (string, any) {
				return fill(route.Pattern) + "?" + name + "=" + id, least(route, route.Body())
			}})
		}
	}
	makers := bodies(route, "", route.Body(), 4)
	for _, name := range slices.Sorted(maps.Keys(makers)) {
		all = append(all, slot{name, func(id string) (string, any) { return fill(route.Pattern), makers[name](id) }})
	}
	return all
}

// belongings makes one of each thing in a matter, and returns their ids by collection.
func belongings(p apitest.Person, matter, word string) map[string]string {
	item := p.OK("POST /v1/files?name="+word+".txt&compartment="+matter, []byte(word)).Str("id")
	conversation, turn := p.Ask("", word)
	return map[string]string{"items": item, "conversations": conversation, "turns": turn.Str("id"), "compartments": matter}
}

// fresh matches what differs between any two replies that make something: ids, times, and signed or hashed values.
var fresh = regexp.MustCompile(`"value_salt":"\w+"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|[\w+/=.-]{40,}`)

func TestEveryRouteTreatsAHiddenIDLikeAMadeUpOne(t *testing.T) {
	f, ann, bob := chambers(t)
	f.Matter("hidden-matter", ann)
	hidden := belongings(ann, "hidden-matter", "zqhidden")
	hidden["erasures"] = f.Root.OK("POST /v1/erasures", JSON{"items": []string{ann.Add("gone", in("hidden-matter"))}}).Str("id")
	hidden["receipts"] = ann.OK("POST /v1/retrieve", JSON{"query": "zqhidden", "use": JSON{"mode": "quote_attributed", "consequence": "low"}}).Str("receipt_id")
	allRoles := []string{"admin", "loader", "reviewer", "grantor", "broker"}
	screened := f.Person("sam", allRoles...)
	f.Root.OK("PUT /v1/compartments/a/clearances/sam", nil)
	f.Root.OK("PUT /v1/compartments/hidden-matter/screens/sam", nil)
	other := f.Firm()
	outsider := other.Person("ann", allRoles...)
	other.Person("bob")
	other.Matter("a", outsider)
	conforms := f.Contract()

	// Bob goes first, since the admin's walk changes his clearances.
	for i, p := range []apitest.Person{bob, screened, outsider} {
		who := []string{"a colleague", "a screened admin", "her namesake in another tenant"}[i]
		own := belongings(p, "a", "own"+p.ID)
		own["people"] = "bob"
		var reached []string
		for _, route := range f.Routes() {
			for _, s := range slots(route, own) {
				refusals := map[int]string{}
				for kind, id := range hidden {
					// An admin may know that a compartment exists: they are told why they cannot act on it.
					if p.ID == "sam" && kind == "compartments" {
						continue
					}
					ask := func(id string) string {
						request, body := s.request(id)
						r := p.Call(request, body)
						if err := conforms(request, r); err != nil || r.Status >= 500 || strings.Contains(r.Body, "zqhidden") {
							t.Errorf("%s %v as %s: %d %s (%v)", request, body, who, r.Status, r.Body, err)
						}
						if r.Status == 404 {
							reached = append(reached, s.name)
						}
						return fresh.ReplaceAllString(strings.ReplaceAll(r.Body, id, "ID"), "NEW")
					}
					// A refusal changes nothing, so one serves for every made-up id of the same shape.
					want := refusals[len(id)]
					if want == "" {
						if want = ask(id[:len(id)-6] + "abcdef"); strings.Contains(want, `"about:blank"`) {
							refusals[len(id)] = want
						}
					}
					equal(t, who+" giving "+route.Pattern+" one of her "+kind+" as "+s.name, ask(id), want)
				}
			}
		}
		for _, name := range []string{"id", "conversation_id", "fork_from", "derived_from", "sources", "cited"} {
			equal(t, "whether the walk as "+who+" got as far as looking up "+name, slices.Contains(reached, name), true)
		}
	}
	equal(t, "her turn afterwards", ann.OK("GET /v1/conversations/"+hidden["conversations"], nil).Each("turns", "status"), "[stored]")
}

func TestEveryRouteNeedsAToken(t *testing.T) {
	s := apitest.Start(t, apitest.Options{})
	nobody, documented := s.Bearer(""), map[string]bool{"GET /healthz": true, "GET /readyz": true, "GET /openapi.json": true}
	for open := range documented {
		nobody.OK(open, nil)
	}
	for _, route := range s.Routes() {
		documented[route.Pattern] = true
		nobody.Refused(401, pathParameter.ReplaceAllString(route.Pattern, "x"), least(route, route.Body()))
	}
	nobody.Refused(401, "POST /mcp", nil)
	documented["POST /mcp"], documented["GET /.well-known/oauth-protected-resource/mcp"] = true, true // by the MCP specification
	for _, route := range s.Mux.Routes() {
		for method := range route.Handlers {
			equal(t, method+" "+route.Pattern+" is in the OpenAPI document", documented[method+" "+route.Pattern], true)
		}
	}
}

func TestEveryRouteRefusesWhatItDoesNotKnow(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	for _, route := range f.Routes() {
		request := pathParameter.ReplaceAllString(route.Pattern, "x")
		equal(t, request, f.Root.Refused(422, request+"?colour=red", nil)["field"], "colour")
		if route.Body() != nil {
			equal(t, request, f.Root.Refused(422, request, JSON{"colour": "red"})["field"], "colour")
			f.Root.Refused(400, request, []byte(`{"a`))
		}
	}
}

func TestRepliesAboutPeopleAndWallsAreAsDocumented(t *testing.T) {
	f, ann, _ := chambers(t)
	f.Root.OK("PUT /v1/people/ann", JSON{"classification": "privileged", "roles": []string{"admin", "reviewer", "grantor"}})
	for _, tie := range []string{"screens", "waivers"} {
		f.Root.OK("PUT /v1/compartments/a/"+tie+"/bob", JSON{"reason": "why"})
	}
	own, conforms := belongings(ann, "a", "own"), f.Contract()
	own["keys"], own["people"] = "set", "bob"
	for _, route := range f.Routes() {
		id, known := own[strings.Split(route.Pattern, "/")[2]]
		if strings.HasPrefix(route.Pattern, "GET ") && (known || !pathParameter.MatchString(route.Pattern)) {
			request := pathParameter.ReplaceAllString(strings.ReplaceAll(route.Pattern, "{person}", "bob"), id)
			equal(t, request, conforms(request, ann.Call(request, nil)), nil)
		}
	}
}
