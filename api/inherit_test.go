package api_test

import (
	"slices"
	"testing"
)

func TestAPrivateNoteAndKnowHowAreTheAskersAlone(t *testing.T) {
	_, ann, bob := chambers(t)
	ann.Add("laches in my own view", nil)
	ann.Add("laches in the set's guide", knowHow())
	conversation, turn := ann.Ask("", "laches")
	equal(t, "label", turn.Get("label"), "map[classification:confidential compartment:<nil> owners:[person:ann]]")
	equal(t, "sources", len(turn.List("sources")), 2)
	equal(t, "read back", ann.OK("GET /v1/turns/"+turn.Str("id"), nil), turn)
	bob.Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)
	bob.Refused(404, "GET /v1/conversations/"+conversation, nil)
	equal(t, "Bob's list", bob.OK("GET /v1/conversations", nil).List("items"), "[]")
}

func TestTwoMattersGiveACountAndNeverTheNames(t *testing.T) {
	f, ann, bob := chambers(t)
	f.Root.OK("PUT /v1/compartments/b/clearances/bob", nil)
	ann.Add("estoppel one", in("a"))
	ann.Add("estoppel two", in("b"))
	_, turn := ann.Ask("", "estoppel")
	equal(t, "notice", turn.Get("notice"), "map[count:2 kind:multiple_compartments]")
	equal(t, "label", turn.Get("label"), "map[classification:confidential compartment:a owners:[person:ann]]")
	bob.Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)

	f.Root.OK("PUT /v1/compartments/b/screens/ann", nil)
	equal(t, "after losing the matter that the label omits", ann.OK("GET /v1/turns/"+turn.Str("id"), nil).Str("status"), "withheld")
}

func TestOneTurnDoesNotLockAWholeConversation(t *testing.T) {
	f, ann, bob := chambers(t)
	ann.Add("costs guide", knowHow())
	advice := ann.Add("merits advice", in("a"))
	conversation, first := ann.Ask("", "costs")
	_, second := ann.Ask(conversation, "merits")
	equal(t, "the second turn's own sources", second.Each("sources", "id"), []string{advice})
	equal(t, "its label", second.Get("label"), "map[classification:confidential compartment:a owners:[key:set]]")
	f.Root.OK("PUT /v1/compartments/a/screens/ann", JSON{"reason": "now against"})

	turns := ann.OK("GET /v1/conversations/"+conversation, nil).List("turns")
	equal(t, "first turn", turns[0], first)
	equal(t, "stub", turns[1], JSON{"id": second["id"], "created_at": second["created_at"], "status": "withheld"})
	equal(t, "her own document", ann.Find("merits"), "[]")
	equal(t, "Bob", bob.OK("GET /v1/conversations/"+conversation, nil).Each("turns", "status"), "[stored stored]")
	equal(t, "check", ann.OK("POST /v1/turns/check", JSON{"ids": []any{second["id"], first["id"], "x"}})["ids"], []any{first["id"]})

	sealed := ann.Refused(409, "POST /v1/retrieve", JSON{"query": "costs", "conversation_id": conversation})
	equal(t, "code", sealed.Str("code"), "conversation_sealed")
	late := ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "q", "answer": "a", "cited": []string{advice}, "label": in("a")})
	equal(t, "a turn for the record", late.Str("status"), "withheld")
	equal(t, "which Bob reads", bob.OK("GET /v1/turns/"+late.Str("id"), nil).Each("sources", "cited"), "[true]")

	ann.Refused(404, "POST /v1/conversations", JSON{"fork_from": second["id"]})
	_, onward := ann.Ask(ann.OK("POST /v1/conversations", JSON{"fork_from": first["id"]}).Str("id"), "nothing")
	equal(t, "a fork inherits only up to its turn", onward.Get("label"), first.Get("label"))
}

func TestSharingAdmitsOnlyWhomTheLabelDoes(t *testing.T) {
	f, ann, bob := chambers(t)
	cat := f.Person("cat")
	ann.Add("venue guide", knowHow())
	conversation := ann.OK("POST /v1/retrieve", JSON{"query": "venue"}).Str("conversation_id")
	turn := ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "q", "answer": "venue is London"}).Str("id")
	bob.Refused(404, "GET /v1/turns/"+turn, nil)
	note := ann.OK("POST /v1/items", JSON{"text": "n", "derived_from": []string{turn}, "label": knowHow()})
	equal(t, "a note from an unshared turn", note.Str("label.owners"), "[person:ann]")

	ann.OK("PATCH /v1/conversations/"+conversation, JSON{"shared": true})
	equal(t, "Bob searches turns", bob.OK("POST /v1/retrieve", JSON{"query": "London", "kinds": []string{"turn"}}).Each("results", "item_id"), []string{turn})
	equal(t, "but not by default", bob.Find("London"), "[]")
	cat.Refused(404, "GET /v1/turns/"+turn, nil)
	bob.Refused(404, "GET /v1/items/"+note.Str("id"), nil)
	bob.Refused(403, "POST /v1/retrieve", JSON{"query": "venue", "conversation_id": conversation})
	bob.Refused(403, "PATCH /v1/conversations/"+conversation, JSON{"shared": false})
	_, bobs := bob.Ask(bob.OK("POST /v1/conversations", JSON{"fork_from": turn}).Str("id"), "nothing")

	ann.OK("PATCH /v1/conversations/"+conversation, JSON{"shared": false})
	equal(t, "Bob's fork", bob.OK("GET /v1/turns/"+bobs.Str("id"), nil).Str("status"), "withheld")
}

func TestTheBrakes(t *testing.T) {
	_, ann, _ := chambers(t)
	guide, private := ann.Add("waiver guide", knowHow()), ann.Add("waiver musings", nil)
	inA := ann.Add("waiver in a", in("a"))
	ann.Add("waiver in b", in("b"))
	for _, c := range []struct {
		brake JSON
		want  []string
	}{
		{JSON{"compartment": "a"}, []string{guide, private, inA}},
		{JSON{"audience": "key:set"}, []string{guide}},
		{JSON{"audience": "key:set", "compartment": "a"}, []string{guide, inA}},
	} {
		c.brake["query"] = "waiver"
		got := ann.OK("POST /v1/retrieve", c.brake).Each("results", "item_id")
		equal(t, "results", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.want)))
	}
	conversation := ann.OK("POST /v1/retrieve", JSON{"query": "guide", "compartment": "b"}).Str("conversation_id")
	turn := ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "q", "answer": "a"})
	equal(t, "a question about a matter is filed in it", turn.Str("label.compartment"), "b")
}

func TestChangesToASourceReachItsDescendants(t *testing.T) {
	f, ann, bob := chambers(t)
	source := ann.Add("misfiled letter", in("a"))
	conversation, _ := ann.Ask("", "letter")
	_, turn := ann.Ask(conversation, "nothing")
	path, item := "GET /v1/turns/"+turn.Str("id"), " /v1/items/"+source
	whole := func(compartment any, classification string) JSON {
		return JSON{"classification": classification, "compartment": compartment, "owners": []string{"everyone"}}
	}

	bob.OK(path, nil)
	bob.Refused(403, "PUT"+item+"/label", whole("a", "privileged"))
	bob.Refused(403, "DELETE"+item, nil)
	ann.Refused(403, "PUT"+item+"/label", whole("b", "confidential"))
	ann.Refused(422, "PUT"+item+"/label", in("a"))

	f.Root.OK("PUT"+item+"/label", whole("b", "confidential"))
	equal(t, "refiled", ann.OK(path, nil).Str("notice.count"), 2)
	bob.Refused(404, path, nil)
	equal(t, "search", bob.Find("letter"), "[]")
	equal(t, "list", bob.OK("GET /v1/items", nil).List("items"), "[]")

	f.Root.OK("PUT"+item+"/label", whole(nil, "public"))
	equal(t, "widened no further than it was stored", bob.OK(path, nil).Get("label"), turn.Get("label"))

	ann.OK("DELETE"+item+"?keep_derived=true", nil)
	equal(t, "search after a routine deletion", bob.Find("letter"), "[]")
	bob.OK(path, nil)
	ann.OK("DELETE"+item, nil)
	bob.Refused(404, path, nil)
	ann.Refused(404, "POST"+item+"/restore", nil)
	f.Root.OK("POST"+item+"/restore", nil)
	bob.OK(path, nil)
	equal(t, "search after restoring", bob.Find("letter"), []string{source})
}

func TestVersionsShareOneLabel(t *testing.T) {
	f, ann, bob := chambers(t)
	feed := f.Person("feed", "loader")
	post := func(text, compartment string) JSON {
		return JSON{"text": text, "external_id": "D-1", "label": in(compartment)}
	}
	first := feed.OK("POST /v1/items", post("draft alpha", "a")).Str("id")
	again := feed.OK("POST /v1/items", post("draft alpha", "a"))
	equal(t, "unchanged", []any{again["id"], again["unchanged"]}, []any{first, true})
	_, turn := bob.Ask("", "alpha")
	second := feed.OK("POST /v1/items", post("draft beta", "a")).Str("id")
	equal(t, "search", bob.Find("draft"), []string{second})
	equal(t, "the old version is still a source", bob.OK("GET /v1/turns/"+turn.Str("id"), nil).Str("status"), "stored")

	f.Root.OK("PUT /v1/items/"+second+"/label", JSON{"classification": "confidential", "compartment": "b", "owners": []string{"everyone"}})
	bob.Refused(404, "GET /v1/items/"+first, nil)
	third := feed.OK("POST /v1/items", post("draft gamma", "a"))
	equal(t, "a feed that repeats its label does not undo the admin's", third.Str("label.compartment"), "b")
	f.Matter("c")
	feed.Refused(403, "POST /v1/items", post("draft delta", "c"))
	equal(t, "search", ann.Find("draft"), []string{third.Str("id")})
}

func TestANewVersionIsNeverWiderThanItWasSent(t *testing.T) {
	f, _, _ := chambers(t)
	feed := f.Person("feed", "loader")
	send := func(text string, label JSON) JSON {
		return feed.OK("POST /v1/items", JSON{"text": text, "external_id": "D-1", "label": label})
	}
	narrow := JSON{"classification": "privileged", "compartment": "a", "owners": []string{"key:set"}}
	first := send("one", narrow)
	f.Root.OK("PUT /v1/items/"+first.Str("id")+"/label", JSON{"classification": "public", "owners": []string{"everyone"}})
	equal(t, "unchanged", send("one", narrow).Str("label.classification"), "public")
	equal(t, "new text", send("two", narrow)["label"], first["label"])
	equal(t, "part of a label", send("three", in("a"))["label"], first["label"])
}
