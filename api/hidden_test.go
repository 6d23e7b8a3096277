package api_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

var vocabulary = strings.Fields("laches estoppel venue costs waste bailment tort lien trust lease notice claim breach duty fraud agent")

// fill adds n documents of random words under a label, and returns their ids.
func fill(p apitest.Person, words *rand.Rand, n int, label JSON) []string {
	items := make([]JSON, n)
	for i := range items {
		text := make([]string, 2+words.IntN(12))
		for j := range text {
			text[j] = vocabulary[words.IntN(len(vocabulary))]
		}
		items[i] = JSON{"text": strings.Join(text, " "), "label": label}
	}
	return p.OK("POST /v1/items/batch", JSON{"items": items}).Each("items", "id")
}

func TestWhatAReaderCannotSeeChangesNoByteOfWhatTheyGet(t *testing.T) {
	o := apitest.Options{Embedder: apitest.StartEmbeddings(t).Model("words")}
	f, words := apitest.Start(t, o).Firm(), rand.New(rand.NewPCG(1, 1))
	ann, bob := f.Person("ann"), f.Person("bob")
	f.Root.OK("PUT /v1/people/bob", JSON{"classification": "confidential"})
	f.Key("set", ann, bob)
	f.Matter("a", ann, bob)
	f.Matter("b", ann)
	fill(ann, words, 200, in("a"))
	fill(ann, words, 200, knowHow())
	var shared string
	for range 3 {
		shared, _ = ann.Ask("", "costs")
	}
	own := bob.OK("POST /v1/conversations", nil).Str("id")
	view := func(bob apitest.Person) (replies []string) {
		for _, mode := range []string{"keyword", "vector", "hybrid"} {
			for _, query := range []JSON{{"query": "laches"}, {"query": "zqonlyhidden"}, {"query": "costs venue zqonlyhidden", "limit": 50},
				{"query": "costs lien", "kinds": []string{"turn", "note", "document"}}, {"query": "costs", "kinds": []string{"turn"}},
				{"query": "tort duty", "compartment": "a"}, {"query": "trust", "audience": "key:set"}, {"query": "trust", "compartment": "c"}} {
				query["mode"], query["conversation_id"] = mode, own
				replies = append(replies, bob.Call("POST /v1/retrieve", query).Body)
			}
		}
		for _, list := range []string{"/v1/items?limit=200", "/v1/conversations?limit=1", "/v1/conversations/" + shared + "?limit=1", "/v1/compartments?limit=1"} {
			for page := bob.Call("GET "+list, nil); ; page = bob.Call("GET "+list+"&cursor="+page.Str("next_cursor"), nil) {
				if replies = append(replies, page.Body); page.Str("next_cursor") == "" {
					break
				}
			}
		}
		return append(replies, bob.Call("GET /v1/me", nil).Body, bob.Call("GET /v1/index", nil).Body)
	}
	before := view(bob)
	equal(t, "Bob finds something", strings.Contains(before[0], "laches"), true)
	unchanged := func(after string, bob apitest.Person) {
		t.Helper()
		if got := view(bob); !slices.Equal(got, before) {
			at := 0
			for got[at] == before[at] {
				at++
			}
			t.Fatalf("after %s, reply %d is\n%.1500s\nand was\n%.1500s", after, at, got[at], before[at])
		}
	}

	f.Matter("c", ann)
	hidden := fill(ann, words, 1000, in("b"))
	fill(ann, words, 300, JSON{"compartment": "a", "classification": "privileged"})
	fill(ann, words, 300, JSON{"compartment": "a", "owners": []string{"person:ann"}})
	ann.Add("zqonlyhidden costs", in("c"))
	ann.OK("POST /v1/items", JSON{"text": "laches costs", "label": knowHow(), "derived_from": hidden[:1]})
	ann.Ask(shared, "zqonlyhidden")
	ann.Ask("", "zqonlyhidden")
	unchanged("adding hidden things", bob)

	f.Matter("d", ann, bob)
	fill(ann, words, 300, in("d"))
	misfiled, withdrawn := ann.Add("laches laches", knowHow()), ann.Add("costs venue", in("a"))
	bob.OK("GET /v1/items", nil) // which brings them into his index
	f.Root.OK("PUT /v1/compartments/d/screens/bob", nil)
	f.Root.OK("PUT /v1/items/"+misfiled+"/label", JSON{"classification": "internal", "compartment": "b", "owners": []string{"everyone"}})
	ann.OK("DELETE /v1/items/"+withdrawn, nil)
	unchanged("hiding things that he could have read", bob)

	f.Root.OK("POST /v1/erasures", in("b"))
	unchanged("erasing hidden things", bob)
	o.Database = f.Database
	unchanged("building the index afresh", bob.On(apitest.Start(t, o)))
}

func TestHiddenNeighboursDoNotCrowdOutPermittedOnes(t *testing.T) {
	f := apitest.Start(t, apitest.Options{Embedder: apitest.StartEmbeddings(t).Model("words")}).Firm()
	ann, bob := f.Person("ann"), f.Person("bob")
	f.Matter("a", ann, bob)
	f.Matter("lost", ann, bob)
	f.Matter("b", ann)
	for range 2 {
		ann.OK("POST /v1/items/batch", JSON{"items": slices.Repeat([]JSON{{"text": "laches", "label": in("b")}}, 1000)})
	}
	conversation := bob.OK("POST /v1/conversations", JSON{"label": in("lost")}).Str("id")
	for range 15 {
		bob.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "laches"})
	}
	f.Root.OK("PUT /v1/compartments/lost/screens/bob", nil)
	var permitted []string
	for i := range 10 {
		permitted = append(permitted, ann.Add(fmt.Sprint("a long aside that mentions laches once, number ", i), in("a")))
	}
	slices.Sort(permitted)
	for _, mode := range []string{"keyword", "vector", "hybrid"} {
		found := bob.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": mode, "kinds": []string{"document", "turn"}}).Each("results", "item_id")
		equal(t, mode, slices.Sorted(slices.Values(found)), permitted)
	}
}

func TestACopyOfAHiddenDocumentIsNotCalledADuplicate(t *testing.T) {
	f, ann, bob := chambers(t)
	document := func(text, matter string) JSON { return JSON{"text": text, "external_id": text, "label": in(matter)} }
	shape := func(p apitest.Person, body JSON) string {
		return fresh.ReplaceAllString(p.Call("POST /v1/items", body).Body, "NEW")
	}
	original := ann.OK("POST /v1/items", document("advice", "b")).Str("id")
	novel := shape(bob, document("never seen", "a"))
	equal(t, "a colleague's copy", shape(bob, document("advice", "a")), novel)
	f.Root.OK("PUT /v1/compartments/b/screens/ann", nil)
	equal(t, "the screened author's own", shape(ann, document("advice", "a")), novel)
	f.Root.OK("DELETE /v1/compartments/b/screens/ann", nil)
	equal(t, "the original's label", ann.OK("GET /v1/items/"+original, nil).Str("label.compartment"), "b")
}
