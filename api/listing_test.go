package api_test

import (
	"slices"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

func TestAListFindsTheFewReadableConversationsAmongManyHidden(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	ann, bob := f.Person("ann"), f.Person("bob")
	f.Matter("open", ann, bob)
	f.Matter("closed", ann)
	source := ann.Add("laches", in("open"))
	ann.Add("estoppel", in("closed"))
	ask := func(p apitest.Person, query string) string {
		id, _ := p.Ask("", query)
		return id
	}
	list := func() (ids []string) {
		for cursor := ""; ; {
			page := bob.OK("GET /v1/conversations?limit=1&cursor="+cursor, nil)
			if ids = append(ids, page.Each("items", "id")...); page["next_cursor"] == nil {
				slices.Reverse(ids)
				return ids
			}
			cursor = page.Str("next_cursor")
		}
	}
	ask(ann, "estoppel")
	first, own, private, second := ask(ann, "laches"), ask(bob, "laches"), ask(ann, "laches"), ask(ann, "laches")
	ann.OK("PATCH /v1/conversations/"+private, JSON{"shared": false})
	for range 200 {
		ann.OK("POST /v1/conversations", JSON{"shared": true})
	}
	latest := ask(ann, "laches")
	equal(t, "Bob's list", list(), []string{first, own, second, latest})

	f.Root.OK("PUT /v1/items/"+source+"/label", JSON{"classification": "privileged", "compartment": "open", "owners": []string{"everyone"}})
	equal(t, "once a relabel has put them behind a new wall", list(), []string{first, own, second, latest})
	f.Root.OK("PUT /v1/compartments/open/screens/bob", JSON{"reason": "conflict"})
	equal(t, "behind a screen", list(), []string{own})
}
