package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/retrieval"
)

func TestBadInputNamesItsFieldAndStoresNothing(t *testing.T) {
	f, ann, _ := chambers(t)
	f.Root.OK("PUT /v1/people/ann", JSON{"classification": "privileged", "roles": []string{"admin"}})
	const item, retrieve, clearance = "POST /v1/items", "POST /v1/retrieve", "PUT /v1/compartments/b/clearances/bob"
	conversation := ann.OK("POST /v1/conversations", nil).Str("id")
	turn, relabel := "POST /v1/conversations/"+conversation+"/turns", "PUT /v1/items/"+ann.Add("advice", in("a"))+"/label"
	over := func(limit int) string { return `"` + strings.Repeat("z", limit+1) + `"` }
	tooMany := `[` + strings.Repeat(`"x",`, retrieval.MaxIDs) + `"x"]`
	writes := func() []int64 {
		rev, err := database.Column[int64](t.Context(), f.Pool, `select rev from heads union all select count(*) from conversations`)
		equal(t, "error", err, nil)
		return rev
	}
	before := writes()
	for _, c := range []struct{ request, body, field string }{
		{item, ``, "text"},
		{item, `[]`, "body"},
		{item, `{"text":"zqbad"} {}`, "body"},
		{item, `{"text":" \n"}`, "text"},
		{item, `{"text":7}`, "text"},
		{item, `{"text":"zqbad\u0000"}`, "text"},
		{item, "{\"text\":\"zqbad\xff\"}", "text"},
		{item, `{"text":"zqbad\ud800"}`, "text"},
		{item, `{"text":"zqbad","text":"zqbad"}`, "text"},
		{item, `{"text":` + over(retrieval.MaxText) + `}`, "text"},
		{item, `{"text":"zqbad","title":` + over(retrieval.MaxTitle) + `}`, "title"},
		{item, `{"text":"zqbad","url":` + over(retrieval.MaxURL) + `}`, "url"},
		{item, `{"text":"zqbad","external_id":` + over(retrieval.MaxExternalID) + `}`, "external_id"},
		{item, `{"text":"zqbad","derived_from":` + tooMany + `}`, "derived_from"},
		{item, `{"text":"zqbad","derived_from":["x"]}`, "derived_from"},
		{item, `{"text":"zqbad","label":{"owners":[]}}`, "label.owners"},
		{item, `{"text":"zqbad","label":{"owners":[null]}}`, "label.owners"},
		{item, `{"text":"zqbad","label":{"owners":["zqbad"]}}`, "label.owners[0]"},
		{item, `{"text":"zqbad","label":{"owners":["everyone","key:set"]}}`, "label.owners"},
		{item, `{"text":"zqbad","label":{"owners":["person:bob"]}}`, "label.owners"},
		{item, `{"text":"zqbad","label":{"classification":"zqbad"}}`, "label.classification"},
		{item, `{"text":"zqbad","label":{"classification":1}}`, "label.classification"},
		{item, `{"text":"zqbad","label":{"compartment":""}}`, "label.compartment"},
		{item, `{"text":"zqbad","label":{"compartment":"A"}}`, "label.compartment"},
		{item, `{"text":"zqbad","label":{"Compartment":"a"}}`, "label.Compartment"},
		{item + "/batch", `{"items":[]}`, "items"},
		{relabel, `{"owners":["everyone"]}`, "classification"},
		{relabel, `{"classification":"public"}`, "owners"},
		{retrieve, `{}`, "query"},
		{retrieve, `{"query":` + over(retrieval.MaxQuery) + `}`, "query"},
		{retrieve, `{"query":"zqbad","limit":0}`, "limit"},
		{retrieve, `{"query":"zqbad","limit":201}`, "limit"},
		{retrieve, `{"query":"zqbad","limit":1.5}`, "limit"},
		{retrieve, `{"query":"zqbad","mode":"zqbad"}`, "mode"},
		{retrieve, `{"query":"zqbad","kinds":[]}`, "kinds"},
		{retrieve, `{"query":"zqbad","kinds":[null]}`, "kinds"},
		{retrieve, `{"query":"zqbad","kinds":["zqbad"]}`, "kinds[0]"},
		{retrieve, `{"query":"zqbad","audience":"set"}`, "audience"},
		{retrieve, `{"query":"zqbad","vector":[0,0]}`, "vector"},
		{retrieve, `{"query":"zqbad","vector":[1e99]}`, "vector"},
		{turn, `{"answer":"zqbad"}`, "question"},
		{turn, `{"question":` + over(retrieval.MaxQuestion) + `}`, "question"},
		{turn, `{"question":"zqbad","answer":` + over(retrieval.MaxAnswer) + `}`, "answer"},
		{turn, `{"question":"zqbad","cited":["x"]}`, "cited"},
		{turn, `{"question":"zqbad","sources":` + tooMany + `}`, "sources"},
		{turn, `{"question":"zqbad","label":{"owners":[]}}`, "label.owners"},
		{"POST /v1/turns/check", `{}`, "ids"},
		{"POST /v1/conversations", `{"shared":"yes"}`, "shared"},
		{"PATCH /v1/conversations/" + conversation, `{}`, "shared"},
		{"GET /v1/items?limit=201", ``, "limit"},
		{"GET /v1/items?limit=1&limit=2", ``, "limit"},
		{"GET /v1/items?cursor=zqbad", ``, "cursor"},
		{"GET /v1/items?compartment=", ``, "compartment"},
		{"GET /v1/people?cursor=AA", ``, "cursor"},
		{"GET /v1/items/%00", ``, "id"},
		{"PUT /v1/people/%20cat", ``, "id"},
		{"PUT /v1/people/" + strings.Repeat("z", 129), ``, "id"},
		{"PUT /v1/people/cat", `{"roles":["zqbad"]}`, "roles[0]"},
		{"PUT /v1/people/cat", `{"roles":[null]}`, "roles"},
		{"PUT /v1/keys/k", `{"name":` + over(compartments.MaxName) + `}`, "name"},
		{"PUT /v1/compartments/c", `{"sensitivity":3000000000}`, "sensitivity"},
		{"PUT /v1/compartments/c", `{"managers":["nobody"]}`, "managers"},
		{"PUT /v1/compartments/c", `{"client":"c"}`, "client"},
		{"PUT /v1/compartments/c", `{"dispute":"suit"}`, "side"},
		{"PUT /v1/compartments/c", `{"dispute":"suit","side":"x","open":true}`, "open"},
		{clearance, `{"valid_from":"tomorrow"}`, "valid_from"},
		{clearance, `{"valid_from":"2030-01-01T00:00:00Z","valid_until":"2030-01-01T00:00:00Z"}`, "valid_until"},
		{clearance, `{"valid_until":"9999-12-31T23:00:00-10:00"}`, "valid_until"},
		{clearance, `{"valid_until":"0001-01-01T00:00:00Z"}`, "valid_until"},
		{"PUT /v1/compartments/b/screens/bob", `{"valid_from":"2030-01-01T00:00:00Z"}`, "valid_from"},
		{"PUT /v1/compartments/b/waivers/bob", `{}`, "reason"},
		{"PUT /v1/compartments/b/clearances", `{}`, "members"},
		{"PUT /v1/compartments/b/clearances", `{"members":[{"person":"bob"},{"person":"bob"}]}`, "members"},
	} {
		r := ann.Call(c.request, []byte(c.body))
		if r.Status/100 != 4 || r.Str("field") != c.field || strings.Contains(r.Body, "zqbad") {
			t.Errorf("%.100s %.100s: %d %s, want a refusal of %s that quotes no value", c.request, c.body, r.Status, r.Body, c.field)
		}
	}
	equal(t, "writes", writes(), before)
	equal(t, "stored", f.TablesHolding("zqbad"), "[]")
}

func TestAnOversizedBodyIsRefusedBeforeItIsSent(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/items HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", f.Root.Token, 1<<30)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "status", response.StatusCode, 413)
}

func TestOnlyThisServersCurrentTokensAreAccepted(t *testing.T) {
	f, ann, _ := chambers(t)
	ring, err := keyring.Load(t.Context(), f.Pool)
	equal(t, "error", err, nil)
	key := ring.For(keyring.Token)[0].Secret
	sign := func(method jwt.SigningMethod, key any, claim string, value any) string {
		claims := jwt.MapClaims{"iss": "ringfence", "aud": "ringfence", "sub": "ann", "tenant": f.Name, "exp": time.Now().Add(time.Hour).Unix()}
		if claims[claim] = value; value == nil {
			delete(claims, claim)
		}
		signed, err := jwt.NewWithClaims(method, claims).SignedString(key)
		equal(t, "error", err, nil)
		return signed
	}
	hs256 := jwt.SigningMethodHS256
	equal(t, "roles come from the database", f.Bearer(sign(hs256, key, "roles", []string{"admin"})).OK("GET /v1/me", nil)["roles"], "[]")
	for what, token := range map[string]string{
		"nonsense":       "nonsense",
		"cut short":      ann.Token[:len(ann.Token)-2],
		"unsigned":       sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil),
		"another key":    sign(hs256, make([]byte, 32), "", nil),
		"another method": sign(jwt.SigningMethodHS512, key, "", nil),
		"expired":        sign(hs256, key, "exp", time.Now().Add(-time.Hour).Unix()),
		"no expiry":      sign(hs256, key, "exp", nil),
		"not yet valid":  sign(hs256, key, "nbf", time.Now().Add(time.Hour).Unix()),
		"issuer":         sign(hs256, key, "iss", "other"),
		"audience":       sign(hs256, key, "aud", "other"),
		"no person":      sign(hs256, key, "sub", nil),
		"unknown person": sign(hs256, key, "sub", "nobody"),
		"unknown tenant": sign(hs256, key, "tenant", "other"),
	} {
		equal(t, what, f.Bearer(token).Call("GET /v1/me", nil).Status, 401)
	}
	f.Root.OK("PUT /v1/people/ann", JSON{"active": false})
	ann.Refused(401, "GET /v1/me", nil)
}

func TestARepeatedWriteHappensOnce(t *testing.T) {
	f, ann, _ := chambers(t)
	instances := []*apitest.Server{f.Server, apitest.Start(t, apitest.Options{Database: f.Database})}
	conversation, _ := ann.Ask("", "nothing")
	for request, body := range map[string]JSON{
		"POST /v1/items":                                    {"text": "advice"},
		"POST /v1/items/batch":                              {"items": []JSON{{"text": "advice"}, {"text": ""}}},
		"POST /v1/conversations":                            {"shared": true},
		"POST /v1/conversations/" + conversation + "/turns": {"question": "q"},
	} {
		raw, replies := marshal(t, body), make([]string, 6)
		var senders sync.WaitGroup
		for i := range replies {
			senders.Go(func() { replies[i] = ann.On(instances[i%2]).Once(request).Call(request, raw).Body })
		}
		senders.Wait()
		equal(t, request+" at once", slices.Compact(replies), []string{ann.Once(request).Call(request, raw).Body})
		equal(t, "the key on another request", ann.Once(request).Refused(422, "POST /v1/items", JSON{"text": "other"})["code"], "idempotency_key_reused")
	}
	equal(t, "documents", len(ann.Find("advice other")), 2)
	equal(t, "turns", len(ann.OK("GET /v1/conversations/"+conversation, nil).List("turns")), 2)
}

func marshal(t *testing.T, body JSON) []byte {
	raw, err := json.Marshal(body)
	equal(t, "error", err, nil)
	return raw
}

func TestAReplayIsAuthorisedAgain(t *testing.T) {
	f, ann, _ := chambers(t)
	document := JSON{"title": "zqadvice", "text": "zqadvice", "label": in("a")}
	ann.Once("item").OK("POST /v1/items", marshal(t, document))
	turns := "POST /v1/conversations/" + ann.OK("POST /v1/retrieve", JSON{"query": "zqadvice"}).Str("conversation_id") + "/turns"
	turn := ann.Once("turn").OK(turns, JSON{"question": "zqadvice"})
	f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
	ann.Once("item").Refused(404, "POST /v1/items", marshal(t, document))
	equal(t, "the turn", ann.Once("turn").OK(turns, JSON{"question": "zqadvice"}), JSON{"id": turn["id"], "created_at": turn["created_at"], "status": "withheld"})

	sam := f.Person("sam", "admin")
	sam.Once("key").OK("PUT /v1/keys/k", nil)
	f.Root.OK("PUT /v1/people/sam", nil)
	sam.Once("key").Refused(403, "PUT /v1/keys/k", nil)
}

func TestAReplayDoesNotUndoALaterChange(t *testing.T) {
	f, ann, bob := chambers(t)
	advice := ann.Add("advice", in("b"))
	label := "PUT /v1/items/" + advice + "/label"
	for i, c := range []struct {
		open, shut         string
		openBody, shutBody JSON
	}{
		{"PUT /v1/compartments/b/clearances/bob", "DELETE /v1/compartments/b/clearances/bob", JSON{}, JSON{}},
		{label, label, whole("public", nil, "everyone"), whole("public", "b", "everyone")},
	} {
		once := f.Root.Once(fmt.Sprint(i))
		once.OK(c.open, marshal(t, c.openBody))
		equal(t, "after "+c.open, bob.Find("advice"), []string{advice})
		f.Root.OK(c.shut, c.shutBody)
		once.OK(c.open, marshal(t, c.openBody))
		equal(t, "after replaying "+c.open, bob.Find("advice"), "[]")
	}
}
