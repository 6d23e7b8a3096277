package mcp_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"uuid"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/oidctest"
	"github.com/ringfence/ringfence/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// model calls tools with the official client.
type model struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, p apitest.Person) model {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: p.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(p.Token)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return model{session, t}
}

func (m model) call(tool string, arguments JSON, refused bool) (JSON, string) {
	m.t.Helper()
	result, err := m.CallTool(m.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		m.t.Fatal(err)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != refused {
		m.t.Fatalf("%s %v: %s", tool, arguments, text)
	}
	return result.StructuredContent.(map[string]any), text
}

func (m model) ok(tool string, arguments JSON) JSON {
	m.t.Helper()
	result, _ := m.call(tool, arguments, false)
	return result
}

func (m model) refused(tool string, arguments JSON) JSON {
	m.t.Helper()
	problem, _ := m.call(tool, arguments, true)
	return problem
}

// chambers has Ann on matter "a", with advice in it, and Bob on nothing.
func chambers(t *testing.T) (f *apitest.Firm, ann, bob apitest.Person, advice string) {
	f = apitest.Start(t, apitest.Options{}).Firm()
	ann, bob = f.Person("ann"), f.Person("bob")
	f.Matter("a", ann)
	return f, ann, bob, ann.Add("zqadvice on settlement", JSON{"compartment": "a"})
}

var fenced = regexp.MustCompile(`(?s)BEGIN \w{10}.*?END \w{10}`)

func TestAModelReadsAndWritesInsideItsCallersWalls(t *testing.T) {
	f, ann, bob, advice := chambers(t)
	hers := connect(t, ann)
	found, text := hers.call("retrieve", JSON{"query": "settlement"}, false)
	equal(t, "hers", found.Each("results", "item_id"), []string{advice})
	structured, _ := json.Marshal(found)
	for _, given := range []string{text, string(structured)} {
		equal(t, "in its form, and only inside a fence", []bool{strings.Contains(given, "Quotation"), strings.Contains(given, advice),
			strings.Contains(given, "zqadvice"), strings.Contains(fenced.ReplaceAllString(given, ""), "zqadvice")}, "[true true true false]")
	}
	equal(t, "his", connect(t, bob).ok("retrieve", JSON{"query": "settlement"})["sources"], "No sources were found.\n")

	answer := JSON{"conversation_id": found["conversation_id"], "question": "Settle?", "answer": "Yes.", "cited": []string{advice}}
	turn := hers.ok("store", answer)
	equal(t, "the turn", []any{turn.Str("label.compartment"), ann.OK("GET /v1/turns/"+turn.Str("id"), nil).Each("sources", "cited")}, "[a [true]]")
	bob.Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)

	forAll := JSON{"text": "they will settle", "label": JSON{"classification": "public", "owners": []string{"everyone"}}}
	note := hers.ok("store", forAll)
	equal(t, "a note that declares no source", note.Str("label.compartment"), "a")
	bob.Refused(404, "GET /v1/items/"+note.Str("id"), nil)
	bob.OK("GET /v1/items/"+ann.OK("POST /v1/items", forAll).Str("id"), nil)

	ann.OK("POST /v1/items", JSON{"text": "zqdenied", "claim": JSON{"subject": "noor", "purposes": []string{"billing"}}})
	_, text = hers.call("retrieve", JSON{"query": "zqdenied", "use": JSON{"subject": "noor", "purpose": "marketing"}}, false)
	equal(t, "denied text", strings.Contains(text, "zqdenied"), false)

	f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
	equal(t, "after a screen", hers.refused("retrieve", JSON{"query": "settlement", "conversation_id": found["conversation_id"]})["code"], "conversation_sealed")
	stub := hers.ok("store", answer)
	equal(t, "a turn after it", []any{stub["status"], stub["label"]}, "[withheld <nil>]")
	equal(t, "a note after it", hers.refused("store", forAll)["code"], "token_sealed")
	f.Root.OK("PUT /v1/people/ann", JSON{"active": false})
	_, err := hers.ListTools(t.Context(), nil)
	equal(t, "refused on the same connection", err != nil, true)
}

func TestToolsRefuseInTheWordsOfREST(t *testing.T) {
	_, ann, bob, advice := chambers(t)
	conversation, _ := ann.Ask("", "settlement")
	his := connect(t, bob)
	for _, c := range []struct {
		tool, route string
		arguments   JSON
	}{
		{"retrieve", "retrieve", JSON{}},
		{"retrieve", "retrieve", JSON{"query": "q", "colour": "red"}},
		{"retrieve", "retrieve", JSON{"query": "q", "limit": "zqten"}},
		{"retrieve", "retrieve", JSON{"query": "q", "compartment": "a"}},
		{"retrieve", "retrieve", JSON{"query": "q", "conversation_id": conversation}},
		{"store", "items", JSON{"text": "a\x00"}},
		{"store", "items", JSON{"text": "t", "derived_from": []string{advice}}},
		{"use", "uses", JSON{"items": []string{advice}, "use": JSON{}}},
		{"act", "acts", JSON{"action": "pay", "fields": JSON{"pence": 1.5}}},
	} {
		equal(t, c.tool, his.refused(c.tool, c.arguments), bob.Call("POST /v1/"+c.route, c.arguments).JSON)
	}
	turnIn := func(id string) JSON { return his.refused("store", JSON{"conversation_id": id, "question": "q"}) }
	equal(t, "her conversation", turnIn(conversation), turnIn(uuid.New().String()))
	equal(t, "no conversation", turnIn("")["field"], "conversation_id")
	equal(t, "both at once", his.refused("store", JSON{"question": "q", "text": "t"})["field"], "arguments")
}

func TestAnAgentAsksBeforeItActs(t *testing.T) {
	f, ann, _, advice := chambers(t)
	f.Root.OK("PUT /v1/people/intake", JSON{"agent": true, "classification": "privileged"})
	f.Root.OK("PUT /v1/compartments/a/clearances/intake", nil)
	f.Person("gail", "grantor").OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"pay"},
		"scope": JSON{"pence": JSON{"max": 500}}, "confirm_before": []string{"pay"}, "confirmers": []string{"ann"}})
	agent := connect(t, f.As("intake"))
	decided := agent.ok("use", JSON{"items": []string{advice}, "use": JSON{"mode": "quote_attributed"}})
	equal(t, "the gate", decided.Each("decisions", "mode"), "[quote_attributed]")
	equal(t, "too much", agent.ok("act", JSON{"action": "pay", "fields": JSON{"pence": 501}})["decision"], "deny")
	pay := JSON{"action": "pay", "fields": JSON{"pence": 500}, "premises": []any{decided["receipt_id"]}}
	pay["confirmation"] = agent.ok("act", pay)["id"]
	ann.OK("POST /v1/acts/"+pay.Str("confirmation")+"/confirmation", nil)
	allowed := agent.ok("act", pay)
	equal(t, "confirmed", allowed["decision"], "allow")
	equal(t, "outcome", agent.ok("act_outcome", JSON{"id": allowed["id"], "status": "done"}).Str("outcome.by"), "intake")
	equal(t, "readback", agent.ok("act_readback", JSON{"id": allowed["id"], "fields": pay["fields"]}).Str("readback.matches"), true)

	tools, err := agent.ListTools(t.Context(), nil)
	listed, _ := json.Marshal(tools)
	equal(t, "the tools", []any{err, len(tools.Tools), strings.Contains(string(listed), "$ref"), strings.Contains(string(listed), "use_as_fact")}, "[<nil> 6 false true]")
}

func TestTheDoorIsGuarded(t *testing.T) {
	f, ann, _, _ := chambers(t)
	ping := JSON{"jsonrpc": "2.0", "id": 1, "method": "ping"}
	response, err := f.Bearer("stale").Send(t.Context(), "POST", "/mcp", ping)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "the challenge", []any{response.StatusCode, response.Header.Get("WWW-Authenticate")}, "[401 Bearer]")
	ann.Refused(400, "POST /mcp", []JSON{ping, ping})
	ann.Refused(405, "GET /mcp", nil)
	ann.Refused(413, "POST /mcp", make([]byte, 4<<20+1))
	ann.Header = http.Header{"Origin": {"https://elsewhere.example"}}
	ann.Refused(403, "POST /mcp", ping)

	const metadata = "GET /.well-known/oauth-protected-resource/mcp"
	f.Bearer("").Refused(404, metadata, nil)
	idp := oidctest.Start(t)
	f.Directory.Trust(idp.Trusted(f.Name, "sub"))
	where := f.Bearer("").OK(metadata, nil)
	equal(t, "where to sign in", []any{where["resource"], where["authorization_servers"]}, []any{f.URL + "/mcp", []string{idp.URL}})
	connect(t, f.Bearer(idp.Token(JSON{"sub": "ann"}))).ok("retrieve", JSON{"query": "settlement"})
}
