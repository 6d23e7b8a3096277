//go:build linux

package faulttest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

// marker is in everything that is filed in the matter. No request of a screened person holds it.
const marker = "zqmarker"

// firm is a server with one matter, and an account of what its clients have been told.
//
// Ann writes and Dan reads. Bob is always screened, and Cat from time to time. Root keeps the walls and reviews.
type firm struct {
	*server
	tokens     map[string]string
	advice     string
	checkpoint string
	words      atomic.Int64

	mu sync.Mutex
	// stored has the id that each acknowledged write was given, by the word that it alone holds.
	stored map[string]string
	// received counts the replies that showed Dan each item.
	received map[string]int
}

var matter = JSON{"compartment": "a"}

func newFirm(t *testing.T, data string, env ...string) *firm {
	f := &firm{server: serve(t, data, env...), tokens: map[string]string{}, stored: map[string]string{}, received: map[string]int{}}
	f.tokens["root"] = f.run("token", "--person", "root")
	root := f.as(t, "root")
	root.OK("PUT /v1/people/root", JSON{"classification": "privileged", "roles": []string{"admin", "reviewer"}})
	root.OK("PUT /v1/compartments/a", nil)
	for _, id := range []string{"ann", "bob", "cat", "dan"} {
		root.OK("PUT /v1/people/"+id, JSON{"classification": "privileged"})
		root.OK("PUT /v1/compartments/a/clearances/"+id, nil)
		f.tokens[id] = f.run("token", "--person", id)
	}
	root.OK("PUT /v1/compartments/a/screens/bob", nil)
	f.advice = f.as(t, "ann").Add("advice "+marker, matter)
	f.checkpoint = root.OK("GET /v1/audit/checkpoint", nil).Str("note")
	return f
}

func (f *firm) as(t testing.TB, id string) apitest.Person {
	p := f.bearer(t, f.tokens[id])
	p.ID = id
	return p
}

// A write stores one item or turn that holds its word, which is also its idempotency key.
type write struct {
	word, request string
	body          any
}

const (
	kindsOfWrite = 5
	ask          = 4
)

// write makes a new write of a kind. A turn goes in conversation.
func (f *firm) write(kind int, conversation string) write {
	word := fmt.Sprintf("zq%dx", f.words.Add(1))
	text := "advice " + marker + " " + word
	item := JSON{"text": text, "label": matter}
	return [kindsOfWrite]write{
		{word, "POST /v1/items", item},
		{word, "POST /v1/items/batch", JSON{"items": []JSON{item}}},
		{word, "POST /v1/files?name=note.txt&compartment=a", []byte(text)},
		{word, "POST /v1/conversations/" + conversation + "/turns", JSON{"question": text, "answer": "Yes.", "sources": []string{f.advice}}},
		ask: {word, "POST /v1/ask", JSON{"question": text, "compartment": "a"}},
	}[kind%kindsOfWrite]
}

func (f *firm) acknowledged(w write, reply JSON) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stored[w.word] = idOf(reply)
}

// idOf reads the reply to any write, a batch of one included.
func idOf(reply JSON) string { return reply.Str("id") + strings.Join(reply.Each("items", "id"), "") }

func (f *firm) shown(ids ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		f.received[id]++
	}
}

func search(query string) JSON {
	return JSON{"query": query, "mode": "keyword", "kinds": []string{"document", "turn"}}
}

// holding lists the documents and turns in which Ann finds a word.
func (f *firm) holding(t *testing.T, word string) []string {
	return slices.Compact(f.as(t, "ann").OK("POST /v1/retrieve", search(word)).Each("results", "item_id"))
}

// audit checks what must hold after any fault, and opens a new account.
func (f *firm) audit(t *testing.T) {
	t.Helper()
	f.shown(f.as(t, "dan").OK("GET /v1/items/"+f.advice, nil).Str("id"))
	for word, id := range f.stored {
		equal(t, "the items that hold "+word, f.holding(t, word), []string{id})
	}
	clear(f.stored)

	root, recorded := f.as(t, "root"), map[string]int{}
	for cursor := ""; ; {
		page := root.OK("GET /v1/reviews/exposure?compartment=a&person=dan&limit=200&cursor="+cursor, nil)
		for _, id := range page.Each("items", "item_id") {
			recorded[id]++
		}
		if cursor = page.Str("next_cursor"); cursor == "" {
			break
		}
	}
	for id, times := range f.received {
		if recorded[id] < times {
			t.Errorf("Dan was shown %s %d times, and the log has %d", id, times, recorded[id])
		}
		f.received[id] = recorded[id] // a record whose reply was lost must not cover for a later one that is missing
	}
	verdict := root.OK("POST /v1/audit/verify", JSON{"checkpoint": f.checkpoint})
	equal(t, "the log verifies, and begins as it did", []any{verdict["verified"], verdict.Str("problem")}, []any{true, ""})
	f.checkpoint = verdict.Str("checkpoint.note")

	bob := f.as(t, "bob")
	equal(t, "Bob finds", bob.OK("POST /v1/retrieve", search("advice"))["results"], "[]")
	bob.Refused(404, "GET /v1/items/"+f.advice, nil)
}
