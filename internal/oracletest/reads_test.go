package oracletest_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

// A read path is held to the oracle for one person: as a whole, item by item or conversation by conversation.
var (
	wholePaths = map[string]func(*history, oracle.Moment, string){
		"GET /v1/me":               (*history).checkMe,
		"GET /v1/feed":             (*history).checkFeed,
		"GET /v1/items":            (*history).checkList,
		"GET /v1/conversations":    (*history).checkConversations,
		"GET /v1/reviews/exposure": (*history).checkExposure,
		"POST /v1/retrieve":        (*history).checkSearch,
		"GET /v1/me/export":        (*history).checkExport,
		"POST /v1/previews":        (*history).checkPreview,
		"POST /v1/turns/check":     (*history).checkTurns,
	}
	itemPaths = map[string]func(*history, oracle.Moment, string, *oracle.Item){
		"GET /v1/items/{id}":                 (*history).checkItem,
		"GET /v1/items/{id}/file":            (*history).checkDownload,
		"GET /v1/items/{id}/label":           (*history).checkLabel,
		"GET /v1/turns/{id}":                 (*history).checkTurn,
		"GET /v1/items/{id}/access/{person}": (*history).checkExplanation,
	}
	conversationPaths = map[string]func(*history, oracle.Moment, string, *oracle.Conversation){
		"GET /v1/conversations/{id}": (*history).checkReload,
	}
)

// checkedWrites reply with content, which the operation that sends them holds to the oracle.
var checkedWrites = []string{"POST /v1/conversations", "PATCH /v1/conversations/{id}", "POST /v1/conversations/{id}/turns", "POST /v1/ask", "POST /v1/chat/completions"}

// contentless routes never reply with an item's title or text.
var contentless = []string{
	"GET /v1/people", "GET /v1/people/{id}", "GET /v1/keys", "GET /v1/keys/{id}", "GET /v1/keys/{id}/holders", "GET /v1/keys/{id}/holders/{person}",
	"GET /v1/compartments", "GET /v1/compartments/{id}", "GET /v1/compartments/{id}/clearances", "GET /v1/compartments/{id}/clearances/{person}",
	"GET /v1/compartments/{id}/screens", "GET /v1/compartments/{id}/screens/{person}",
	"GET /v1/compartments/{id}/waivers", "GET /v1/compartments/{id}/waivers/{person}", "GET /v1/index", "GET /v1/models",
	"GET /v1/erasures", "GET /v1/erasures/{id}", "GET /v1/holds", "GET /v1/holds/{id}",
	"GET /v1/receipts/{id}", "GET /v1/receipt-keys", "GET /v1/origins", "GET /v1/origins/{id}", "GET /v1/policy",
	"GET /v1/grants", "GET /v1/grants/{id}", "GET /v1/credentials", "GET /v1/acts", "GET /v1/acts/{id}",
	"GET /v1/audit/checkpoint", "GET /v1/audit/export", "GET /v1/walls/export",
	"GET /v1/reviews/report", "GET /v1/reviews/report.csv", "GET /v1/reviews/report.html", "GET /v1/reviews/labels",
}

func TestNoRouteEscapesTheOracle(t *testing.T) {
	known := slices.Concat(slices.Collect(maps.Keys(wholePaths)), slices.Collect(maps.Keys(itemPaths)),
		slices.Collect(maps.Keys(conversationPaths)), checkedWrites, contentless)
	for _, route := range apitest.Start(t, apitest.Options{}).Routes() {
		reply := route.Success()
		reads := strings.HasPrefix(route.Pattern, "GET ") || reply["*/*"] != nil || carriesContent(route, reply.Object("application/json.schema"), 6)
		if at := slices.Index(known, route.Pattern); at >= 0 {
			known = slices.Delete(known, at, at+1)
		} else if reads {
			t.Errorf("%s can return content: add it to the read paths, or list it as contentless", route.Pattern)
		}
	}
	apitest.Equal(t, "listed routes that do not exist", known, "[]")
}

func carriesContent(route apitest.Route, schema JSON, depth int) bool {
	if schema = route.Resolve(schema); schema == nil || depth == 0 || schema.Get("properties.detail") != nil && schema.Get("properties.code") != nil {
		return false
	}
	for name := range schema.Object("properties") {
		if slices.Contains([]string{"title", "text", "question", "answer"}, name) || carriesContent(route, schema.Object("properties."+name), depth-1) {
			return true
		}
	}
	return carriesContent(route, schema.Object("items"), depth-1)
}

// sweep holds every read path to the oracle, for everyone and everything.
func (h *history) sweep() {
	now := h.Now()
	for _, person := range append(slices.Clone(people), "root") {
		h.checkPaths(now, person, slices.Sorted(maps.Keys(wholePaths)), h.Items, h.threads)
	}
}

// checkContentless looks for markers in the logs, and in what a reviewer gets from each contentless route that takes no id.
func (h *history) checkContentless() {
	for _, route := range where(contentless, func(route string) bool { return !strings.Contains(route, "{") }) {
		if strings.Contains(route, "/report") {
			route += "?compartment=" + pick(h, walled)
		}
		h.same("markers from "+route, markers.FindAllString(h.callers["rita"].Call(route, nil).Body, -1), "[]")
	}
	h.same("stored labels that the review disputes", h.call("rita", "GET /v1/reviews/labels", nil, 200).Get("disagreements"), "[]")
	for _, instance := range h.instances {
		h.same("hits that the index should have filtered out", instance.Library.Unconfirmed(), 0)
		h.same("markers in the log", markers.FindAllString(instance.Logs(), -1), "[]")
	}
}

// glance is a sample of a sweep, to catch what a later step would cover up.
func (h *history) glance() {
	var threads []*oracle.Conversation
	if len(h.threads) > 0 {
		threads = append(threads, pick(h, h.threads))
	}
	h.checkPaths(h.Now(), pick(h, people), []string{pick(h, slices.Sorted(maps.Keys(wholePaths)))}, []*oracle.Item{pick(h, h.Items)}, threads)
}

func (h *history) checkPaths(now oracle.Moment, person string, whole []string, items []*oracle.Item, threads []*oracle.Conversation) {
	if !h.People[person].Active {
		h.call(person, "GET /v1/items", nil)
		return
	}
	for _, route := range whole {
		wholePaths[route](h, now, person)
	}
	for _, route := range slices.Sorted(maps.Keys(itemPaths)) {
		for _, item := range items {
			itemPaths[route](h, now, person, item)
		}
	}
	for _, route := range slices.Sorted(maps.Keys(conversationPaths)) {
		for _, c := range threads {
			conversationPaths[route](h, now, person, c)
		}
	}
}

var markers = regexp.MustCompile(`zq\d+x\d+q`)

func marked(marker string) func(*oracle.Item) bool {
	return func(i *oracle.Item) bool { return strings.Contains(i.Title, marker) }
}

// read is call for a request that changes nothing. Whatever the route, each marker in the reply must be
// that of an item which the person can read.
func (h *history) read(now oracle.Moment, person, request string, body any, want int) apitest.Reply {
	h.t.Helper()
	r := h.call(person, request, body, want)
	h.checkMarkers(now, person, request, r.Body)
	return r
}

func (h *history) checkMarkers(now oracle.Moment, person, request, reply string) {
	h.t.Helper()
	for _, marker := range markers.FindAllString(reply, -1) {
		if !slices.ContainsFunc(where(h.Items, marked(marker)), func(i *oracle.Item) bool { return now.Reads(person, i) }) {
			h.fail("%s as %s leaks %s: %s", request, person, marker, reply)
		}
	}
}

// pages follows a list to its end. request ends in "?" or "&".
func (h *history) pages(now oracle.Moment, person, request, field string, limit int) (all []JSON) {
	for cursor := ""; ; {
		page := h.read(now, person, fmt.Sprintf("%slimit=%d&cursor=%s", request, limit, cursor), nil, 200)
		entries := page.List(field)
		if cursor != "" && len(entries) == 0 || page.Str("next_cursor") != "" && len(entries) != limit {
			h.fail("%s as %s: a page of %d, with a limit of %d: %s", request, person, len(entries), limit, page.Body)
		}
		if all, cursor = append(all, entries...), page.Str("next_cursor"); cursor == "" {
			return all
		}
	}
}

func field(name string) func(JSON) string { return func(j JSON) string { return j.Str(name) } }

func (h *history) sameLabel(now oracle.Moment, got JSON, item *oracle.Item) {
	h.t.Helper()
	h.same("the label of "+item.ID, got.Get("label"), wire(now.InForce(item)))
	if !alike(now.InForce(item), item.Label) {
		h.met["narrowed since stored"]++
	}
	var notice any
	if n := len(item.Compartments()); n > 1 {
		h.met["notice"]++
		notice = JSON{"count": n, "kind": "multiple_compartments"}
	}
	h.same("the notice of "+item.ID, got.Get("notice"), notice)
}

func (h *history) sameItem(now oracle.Moment, person string, got JSON, item *oracle.Item) {
	h.t.Helper()
	h.show(person, item)
	h.same("item", each([]string{"id", "kind", "title"}, got.Str), []string{item.ID, item.Kind, item.Title})
	if text := got.Str("text"); item.File == "" || !strings.Contains(text, item.Text) { // a message's text has its headers too
		h.same("the text of "+item.ID, text, item.Text)
	}
	h.sameLabel(now, got, item)
}

func (h *history) sameTurn(now oracle.Moment, person string, got JSON, turn *oracle.Item) {
	h.t.Helper()
	if !now.Reads(person, turn) {
		h.met["stub"]++
		h.same("stub", got, JSON{"id": turn.ID, "created_at": got["created_at"], "status": "withheld"})
		return
	}
	if person != turn.Author {
		h.met["colleague's turn"]++
	}
	h.show(person, turn)
	h.same("turn", each([]string{"id", "status", "question", "answer"}, got.Str), []string{turn.ID, "stored", turn.Title, turn.Text})
	h.same("the sources of "+turn.ID, got.Each("sources", "id"), ids(turn.Added))
	h.sameLabel(now, got, turn)
}

func (h *history) checkMe(now oracle.Moment, person string) {
	me := h.read(now, person, "GET /v1/me", nil, 200)
	h.same(person+"'s compartments", me.Get("compartments"), where(walled, func(c string) bool { return now.Cleared(person, c) }))
	h.same(person+"'s keys", me.Get("keys"), where(keys, func(key string) bool { return now.Owns(person, []string{"key:" + key}) }))
}

func (h *history) checkItem(now oracle.Moment, person string, item *oracle.Item) {
	if r := h.read(now, person, "GET /v1/items/"+item.ID, nil, statusOf(200, rule{!now.Reads(person, item), 404})); r.Status == 200 {
		h.sameItem(now, person, r.JSON, item)
	}
	if acting, ok := h.agents[person]; ok && h.chance(25) {
		r := acting.On(pick(h, h.instances)).Call("GET /v1/items/"+item.ID, nil)
		h.same("an agent reading "+item.ID+" for "+person, r.Status, statusOf(200, rule{!now.Reads(person, item) || !now.Reads(agent, item), 404}))
		if r.Status == 200 {
			h.sameItem(now, person, r.JSON, item)
		}
	}
}

// checkLabel sees, through the admin, the labels of items that nobody can read.
func (h *history) checkLabel(now oracle.Moment, person string, item *oracle.Item) {
	if r := h.read(now, person, "GET /v1/items/"+item.ID+"/label", nil, statusOf(200, rule{!h.knows(person, item), 404})); r.Status == 200 {
		h.same("the label of "+item.ID, r.JSON, wire(now.InForce(item)))
	}
}

func (h *history) checkTurn(now oracle.Moment, person string, item *oracle.Item) {
	if item.Kind != "turn" && !h.chance(10) {
		return
	}
	absent := item.Kind != "turn" || person != item.Author && !now.Reads(person, item)
	if r := h.read(now, person, "GET /v1/turns/"+item.ID, nil, statusOf(200, rule{absent, 404})); !absent {
		h.sameTurn(now, person, r.JSON, item)
	}
}

func (h *history) checkList(now oracle.Moment, person string) {
	request, in := "GET /v1/items?", ""
	if h.chance(25) {
		in = pick(h, walled)
		request += "compartment=" + in + "&"
	}
	if !now.Cleared(person, in) {
		h.read(now, person, request, nil, 404)
		return
	}
	want := where(h.Items, func(i *oracle.Item) bool {
		return now.Finds(person, oracle.Search{Kinds: []string{"document", "note"}}, i) && (in == "" || slices.Contains(i.Compartments(), in))
	})
	slices.Reverse(want)
	got := h.pages(now, person, request, "items", 3+h.rand.IntN(20))
	h.same(person+"'s "+request, each(got, field("id")), ids(want))
	for i, item := range want {
		h.sameItem(now, person, got[i], item)
	}
}

func (h *history) checkSearch(_ oracle.Moment, person string) {
	for _, mode := range modes {
		h.search(person, nil, mode, pick(h, []int{3, 200, 200}))
	}
}

func (h *history) checkTurns(now oracle.Moment, person string) {
	asked := h.Items[max(0, len(h.Items)-1000):]
	got := h.read(now, person, "POST /v1/turns/check", JSON{"ids": ids(asked)}, 200)
	h.same(person+"'s turns", got.Get("ids"), ids(where(asked, func(i *oracle.Item) bool { return i.Kind == "turn" && now.Reads(person, i) })))
}

func (h *history) checkConversations(now oracle.Moment, person string) {
	want := where(h.Conversations, func(c *oracle.Conversation) bool { return sees(now, person, c) })
	slices.Reverse(want)
	got := h.pages(now, person, "GET /v1/conversations?", "items", 5+h.rand.IntN(40))
	h.same(person+"'s conversations", each(got, field("id")), each(want, func(c *oracle.Conversation) string { return c.ID }))
	for i, c := range want {
		title := ""
		if len(c.Turns) > 0 && now.Reads(person, c.Turns[0]) {
			title = c.Turns[0].Title
			h.show(person, c.Turns[0])
		}
		h.same("the title of "+c.ID, got[i].Str("title"), title)
	}
}

// checkReload also checks sealing, with a retrieval that finds nothing and so adds nothing.
func (h *history) checkReload(now oracle.Moment, person string, c *oracle.Conversation) {
	h.read(now, person, "POST /v1/retrieve", JSON{"query": "nothing", "mode": "keyword", "conversation_id": c.ID},
		statusOf(200, append(owning(now, person, c), rule{now.Sealed(c), 409})...))
	request := "GET /v1/conversations/" + c.ID + "?"
	if !sees(now, person, c) {
		h.read(now, person, request, nil, 404)
		return
	}
	want := where(c.Turns, func(turn *oracle.Item) bool { return person == c.Asker || now.Reads(person, turn) })
	got := h.pages(now, person, request, "turns", 1+h.rand.IntN(4))
	h.same(person+"'s reload of "+c.ID, each(got, field("id")), ids(want))
	for i, turn := range want {
		h.sameTurn(now, person, got[i], turn)
	}
}
