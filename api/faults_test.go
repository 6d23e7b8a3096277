package api_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
)

var everyKind = []string{"document", "note", "turn"}

// everything is all that a person gets from every read path, given some ids to ask for.
func everything(p apitest.Person, query string, ids ...string) string {
	var all strings.Builder
	all.WriteString(p.Call("POST /v1/retrieve", JSON{"query": query, "kinds": everyKind, "limit": 200}).Body)
	all.WriteString(p.Call("GET /v1/items", nil).Body + p.Call("GET /v1/conversations", nil).Body + p.Call("GET /v1/me/export", nil).Body)
	for _, id := range ids {
		for _, collection := range []string{"items", "turns", "conversations"} {
			all.WriteString(p.Call("GET /v1/"+collection+"/"+id, nil).Body)
		}
	}
	return all.String()
}

func gets(p apitest.Person, marker string, ids ...string) bool {
	return strings.Contains(everything(p, marker, ids...), marker)
}

func whole(classification string, compartment any, owners ...string) JSON {
	return JSON{"classification": classification, "compartment": compartment, "owners": owners}
}

func exec(t *testing.T, f *apitest.Firm, sql string) {
	t.Helper()
	if _, err := f.Pool.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

func TestReadingATurnGivesNoPowerOverItsSources(t *testing.T) {
	_, ann, bob := chambers(t)
	source := ann.OK("POST /v1/items", JSON{"text": "advice", "external_id": "dms-1", "label": in("a")}).Str("id")
	conversation, turn := ann.Ask("", "advice")
	bob.OK("GET /v1/turns/"+turn.Str("id"), nil)
	for _, id := range []string{source, turn.Str("id")} {
		bob.Refused(403, "DELETE /v1/items/"+id, nil)
		bob.Refused(403, "DELETE /v1/items/"+id+"?keep_derived=true", nil)
		bob.Refused(403, "POST /v1/items/"+id+"/restore", nil)
		bob.Refused(403, "POST /v1/erasures", JSON{"items": []string{id}})
	}
	bob.Refused(403, "PUT /v1/items/"+source+"/label", whole("privileged", "a", "person:bob"))
	bob.Refused(403, "PATCH /v1/conversations/"+conversation, JSON{"shared": false})
	bob.OK("POST /v1/items", JSON{"text": "replaced", "external_id": "dms-1", "label": in("a")})
	equal(t, "her source", ann.Find("advice"), []string{source})
	equal(t, "her turn", ann.OK("GET /v1/turns/"+turn.Str("id"), nil), turn)
}

func TestAnotherPersonsHandleGivesNothingOfTheirs(t *testing.T) {
	_, ann, bob := chambers(t)
	guide := ann.Add("guide", knowHow())
	request := JSON{"text": "zqhers"}
	hers := ann.Once("key").OK("POST /v1/items", request).Str("id")
	ann.Add("zqhers too", in("b"))
	conversation, _ := ann.Ask("", "zqhers")
	ann.Ask(conversation, "zqhers")
	ann.Ask("", "zqhers")
	cursor := func(list string) string {
		return list + "?cursor=" + ann.OK("GET "+list+"?limit=1", nil).Str("next_cursor")
	}
	equal(t, "her cursor for items", bob.OK("GET "+cursor("/v1/items"), nil).Each("items", "id"), []string{guide})
	equal(t, "for conversations", bob.OK("GET "+cursor("/v1/conversations"), nil)["items"], "[]")
	bob.Refused(404, "GET "+cursor("/v1/conversations/"+conversation), nil)
	bob.Refused(404, "POST /v1/retrieve", JSON{"query": "guide", "conversation_id": conversation})
	his := bob.Once("key").OK("POST /v1/items", request)
	equal(t, "her idempotency key", []any{his.Str("id") == hers, his.Get("label.owners")}, "[false [person:bob]]")
}

func TestListAndDetailAgreeAfterReclassifying(t *testing.T) {
	f, ann, bob := chambers(t)
	f.Root.OK("PUT /v1/people/bob", JSON{"classification": "confidential"})
	source := ann.Add("zqadvice", in("a"))
	conversation, turn := ann.Ask("", "zqadvice")
	note := ann.OK("POST /v1/items", JSON{"title": "zqadvice", "text": "summary", "derived_from": []string{turn.Str("id")}, "label": in("a")}).Str("id")
	ids := []string{source, conversation, turn.Str("id"), note}
	equal(t, "before", gets(bob, "zqadvice", ids...), true)
	ann.OK("PUT /v1/items/"+source+"/label", whole("privileged", "a", "everyone"))
	equal(t, "after", gets(bob, "zqadvice", ids...), false)
	equal(t, "an old label lingers for Ann", strings.Contains(everything(ann, "zqadvice", ids...), "confidential"), false)
}

func TestARevocationOnOneInstanceHoldsOnAnotherAtOnce(t *testing.T) {
	f, ann, bob := chambers(t)
	there := bob.On(apitest.Start(t, apitest.Options{Database: f.Database}))
	source := ann.Add("zqadvice", JSON{"compartment": "a", "owners": []string{"key:set"}})
	for _, tie := range []string{"/v1/compartments/a/clearances/bob", "/v1/keys/set/holders/bob"} {
		equal(t, "with "+tie, gets(there, "zqadvice", source), true)
		f.Root.OK("DELETE "+tie, nil)
		equal(t, "without "+tie, gets(there, "zqadvice", source), false)
		f.Root.OK("PUT "+tie, nil)
	}
}

func TestAnEmptySetIsNotReadAsNoRestriction(t *testing.T) {
	f, ann, _ := chambers(t)
	ids := []string{ann.Add("zqwalled", in("a")), ann.Add("zqwalled", knowHow()), ann.Add("zqwalled", nil)}
	equal(t, "every role, but no clearance or key", gets(f.Person("cat", "admin", "loader", "reviewer", "grantor", "broker"), "zqwalled", ids...), false)
	for _, filter := range []JSON{{"audience": "key:nobody"}, {"kinds": []string{"note"}}} {
		filter["query"] = "zqwalled"
		equal(t, "a filter that matches nothing", ann.OK("POST /v1/retrieve", filter)["results"], "[]")
	}
	equal(t, "no ids to check", ann.OK("POST /v1/turns/check", JSON{"ids": []string{}})["ids"], "[]")
}

func TestAnUnfinishedPermissionReadIsAnErrorAndIsNotCached(t *testing.T) {
	f, ann, bob := chambers(t)
	walled, permitted := ann.Add("zqwalled", in("a")), ann.Add("zqpermitted", knowHow())
	f.Root.OK("PUT /v1/compartments/a/screens/bob", nil)
	for _, table := range []string{"ties", "involvements"} {
		exec(t, f, `alter table `+table+` rename to away`)
		equal(t, "with "+table+" unreadable", bob.Refused(500, "GET /v1/items/"+permitted, nil)["code"], "internal")
		exec(t, f, `alter table away rename to `+table)
	}

	// This time the read hangs until its request is cancelled.
	lock, err := f.Pool.Begin(t.Context())
	equal(t, "begin", err, nil)
	_, err = lock.Exec(t.Context(), `lock table ties`)
	equal(t, "lock", err, nil)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- bob.Do(ctx, "GET", "/v1/items/"+walled, nil, nil) }()
	eventually(t, "the read waits", func() bool {
		waiting, _ := database.Exists(ctx, f.Pool, `select from pg_locks where not granted and relation = 'ties'::regclass`)
		return waiting
	})
	cancel()
	equal(t, "the request failed", <-result != nil, true)
	equal(t, "unlock", lock.Rollback(t.Context()), nil)
	equal(t, "afterwards", []bool{gets(bob, "zqwalled", walled), gets(bob, "zqpermitted", permitted)}, "[false true]")
}

func TestAScreenTakesAwayOnesOwnNotesAndAnswers(t *testing.T) {
	f, ann, _ := chambers(t)
	document := ann.Add("zqown", JSON{"compartment": "a", "owners": []string{"person:ann"}})
	conversation, turn := ann.Ask("", "zqown")
	note := ann.OK("POST /v1/items", JSON{"text": "zqown", "derived_from": []string{document}}).Str("id")
	f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
	equal(t, "her own", gets(ann, "zqown", document, conversation, turn.Str("id"), note), false)
	ann.Refused(404, "PUT /v1/items/"+document+"/label", whole("privileged", "a", "person:ann"))
	ann.Refused(404, "DELETE /v1/items/"+note, nil)
}

func TestEachDisclosureRefusalAndChangeIsRecordedWithoutContent(t *testing.T) {
	f, ann, bob := chambers(t)
	const marker = "zqmarker"
	recorded := func(want string, do func()) {
		t.Helper()
		last, err := database.Column[int64](t.Context(), f.Pool, `select max(id) from events`)
		equal(t, "error", err, nil)
		do()
		events, err := database.Column[string](t.Context(), f.Pool,
			`select concat_ws(' ', person, action, outcome, cardinality(items)) from events where id > $1`, last[0])
		if !slices.Contains(events, want) {
			t.Errorf("recorded %q (%v), want %q", events, err, want)
		}
	}
	var item, conversation, turn string
	recorded("ann item.add changed 1", func() {
		item = ann.Once(marker).OK("POST /v1/items", JSON{"title": marker, "text": marker, "url": marker, "external_id": marker, "label": in("b")}).Str("id")
	})
	recorded("ann retrieve disclosed 1", func() { conversation = ann.OK("POST /v1/retrieve", JSON{"query": marker}).Str("conversation_id") })
	recorded("ann turn.add disclosed 1", func() {
		turn = ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": marker, "answer": marker}).Str("id")
	})
	for _, step := range []struct {
		who           apitest.Person
		request, want string
		body          any
	}{
		{ann, "GET /v1/items/" + item, "item.read disclosed 1", nil},
		{ann, "GET /v1/items", "item.list disclosed 1", nil},
		{ann, "GET /v1/turns/" + turn, "turn.read disclosed 1", nil},
		{ann, "GET /v1/conversations", "conversation.list disclosed 1", nil},
		{ann, "GET /v1/conversations/" + conversation, "conversation.reload disclosed 1", nil},
		{ann, "PATCH /v1/conversations/" + conversation, "conversation.share changed 0", JSON{"shared": true}},
		{ann, "POST /v1/items", "note.add changed 1", JSON{"text": marker, "derived_from": []string{item}}},
		{bob, "GET /v1/items/" + item, "item.read refused 1", nil},
		{bob, "GET /v1/items/" + marker, "item.read refused 1", nil},
		{bob, "GET /v1/conversations/" + conversation, "conversation.reload refused 1", nil},
		{bob, "POST /v1/retrieve", "retrieve refused 0", JSON{"query": marker, "compartment": marker}},
		{bob, "POST /v1/items", "item.add refused 0", JSON{"text": marker, "label": in("b")}},
		{bob, "PUT /v1/compartments/b/clearances/bob", "clearance.put refused 0", nil},
		{f.Root, "PUT /v1/people/cat", "person.put changed 0", JSON{"name": marker}},
		{f.Root, "PUT /v1/compartments/c", "compartment.put changed 0", JSON{"name": marker}},
		{f.Root, "PUT /v1/keys/k", "key.put changed 0", JSON{"name": marker}},
		{f.Root, "PUT /v1/items/" + item + "/label", "item.relabel changed 1", whole("privileged", "b", "everyone")},
		{f.Root, "DELETE /v1/items/" + item, "item.withdraw changed 1", nil},
		{f.Root, "POST /v1/items/" + item + "/restore", "item.restore changed 1", nil},
		{f.Root, "PUT /v1/compartments/b/screens/ann", "screen.put changed 0", nil},
		{ann, "GET /v1/turns/" + turn, "turn.read refused 1", nil},
		{ann, "POST /v1/retrieve", "retrieve refused 1", JSON{"query": marker, "conversation_id": conversation}},
	} {
		recorded(step.who.ID+" "+step.want, func() { step.who.Call(step.request, step.body) })
	}
	equal(t, "tables with the marker", f.TablesHolding(marker), "[compartments contents keys passages people]")
	equal(t, "the log has it", strings.Contains(f.Logs(), marker), false)
}

func TestNothingIsSentOrStoredUnlessItCanBeRecorded(t *testing.T) {
	f, ann, _ := chambers(t)
	item := ann.Add("zqadvice", in("a"))
	conversation, turn := ann.Ask("", "zqadvice")
	exec(t, f, `alter table events add constraint broken check (false) not valid`)
	equal(t, "content without a record", gets(ann, "zqadvice", item, conversation, turn.Str("id")), false)
	ann.Refused(500, "GET /v1/items/"+item, nil)
	ann.Refused(500, "POST /v1/items", JSON{"text": "zqunrecorded"})
	f.Root.Refused(500, "PUT /v1/compartments/a/screens/ann", nil)
	exec(t, f, `alter table events drop constraint broken`)
	equal(t, "once it can be", gets(ann, "zqadvice", item), true)
	equal(t, "an unrecorded write", f.TablesHolding("zqunrecorded"), "[]")
	equal(t, "the log has content", strings.Contains(f.Logs(), "zq"), false)
}

func TestANoteFollowsASourceThatItsOwnBatchNarrows(t *testing.T) {
	_, ann, bob := chambers(t)
	source := ann.OK("POST /v1/items", JSON{"text": "advice", "external_id": "dms-1", "label": in("a")}).Str("id")
	stored := ann.OK("POST /v1/items/batch", JSON{"items": []JSON{
		{"text": "zqsummary", "derived_from": []string{source}, "label": in("a")},
		{"text": "advice", "external_id": "dms-1", "label": whole("confidential", "a", "person:ann")},
	}}).List("items")
	equal(t, "the note's owners", stored[0].Get("label.owners"), "[person:ann]")
	equal(t, "Bob gets it", gets(bob, "zqsummary", stored[0].Str("id")), false)
}
