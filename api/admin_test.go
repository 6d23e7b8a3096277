package api_test

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
)

func TestExplainNamesTheRuleAndTheSourceBehindIt(t *testing.T) {
	f, ann, bob := chambers(t)
	guide, advice := ann.Add("zqx guide", knowHow()), ann.Add("zqy advice", in("a"))
	conversation, first := ann.Ask("", "zqx")
	_, second := ann.Ask(conversation, "zqy")
	_, third := ann.Ask(conversation, "nothing")
	one, two, three := first.Str("id"), second.Str("id"), third.Str("id")
	check := func(rule string, path ...string) JSON {
		t.Helper()
		r := f.Root.Call("GET /v1/items/"+three+"/access/bob", nil)
		equal(t, "rule", r.Str("rule"), rule)
		equal(t, rule+" agrees with a read", r.Get("readable"), bob.Call("GET /v1/turns/"+three, nil).Status == 200)
		equal(t, rule+" holds no content", strings.Contains(r.Body, "zq"), false)
		if path != nil {
			equal(t, rule, []any{r.Get("path"), r.Get("caused_by")}, []any{path, path[len(path)-1]})
		}
		return r.JSON
	}
	admitted := check("admitted")
	equal(t, "why he can", []any{admitted.List("compartments")[0].Each("ties", "kind"), admitted.Each("owners", "held")}, "[[clearance] [[key:set]]]")

	ann.OK("PATCH /v1/conversations/"+conversation, JSON{"shared": false})
	check("not_shared", three, two, one)
	ann.OK("PATCH /v1/conversations/"+conversation, JSON{"shared": true})
	f.Root.OK("DELETE /v1/keys/set/holders/bob", nil)
	check("not_an_owner", three, two, one, guide)
	f.Root.OK("PUT /v1/compartments/a/clearances/bob", JSON{"valid_until": "2001-01-01T00:00:00Z"})
	equal(t, "a lapsed clearance", check("no_clearance", three, two, advice).List("compartments")[0].Each("ties", "current"), "[false]")
	f.Matter("z", bob)
	f.Root.OK("PUT /v1/compartments/z", JSON{"dispute": "d", "side": "defendant"})
	f.Root.OK("PUT /v1/compartments/a", JSON{"dispute": "d", "side": "claimant"})
	equal(t, "the other side", check("opposing_side", three, two, advice).Each("compartments", "opposes"), "[[z]]")
	f.Root.OK("PUT /v1/compartments/a/screens/bob", nil)
	check("screened", three, two, advice)
	f.Root.OK("PUT /v1/people/bob", JSON{"classification": "internal"})
	check("above_ceiling", three, two, advice)
	f.Root.OK("DELETE /v1/items/"+guide, nil)
	check("withdrawn", three, two, one, guide)
	f.Root.OK("POST /v1/erasures", JSON{"items": []string{guide}})
	check("erased", three, two, one, guide)
	f.Root.OK("PUT /v1/people/bob", JSON{"active": false})
	check("inactive")

	ann.Refused(403, "GET /v1/items/"+advice+"/access/bob", nil)
	f.Root.Refused(404, "GET /v1/items/"+advice+"/access/nobody", nil)
	sam := f.Person("sam", "admin")
	f.Root.OK("PUT /v1/compartments/a/screens/sam", nil)
	equal(t, "a screened admin", sam.Refused(404, "GET /v1/items/"+advice+"/access/ann", nil), sam.Refused(404, "GET /v1/items/x/access/ann", nil))
}

func previewOf(changes ...JSON) JSON { return JSON{"changes": changes} }

func TestAPreviewIsWhatTheChangeThenDoes(t *testing.T) {
	f, ann, bob := chambers(t)
	guide, a, b := ann.Add("guide", knowHow()), ann.Add("alpha", in("a")), ann.Add("beta", in("b"))
	conversation, first := ann.Ask("", "guide")
	_, second := ann.Ask(conversation, "alpha")
	ids := []string{guide, a, b, first.Str("id"), second.Str("id"), bob.OK("POST /v1/items", JSON{"text": "note", "derived_from": []string{a}}).Str("id")}
	readable := func(p apitest.Person) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return p.Call("GET /v1/items/"+id, nil).Status != 200 })
	}
	without := func(all, some []string) []string {
		return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(some, id) })))
	}
	people := []apitest.Person{ann, bob, f.Root}
	type step struct {
		op, route, id, person string
		body                  JSON
	}
	compartment := func(op, method, tie, id, person string, body JSON) step {
		return step{op, method + " /v1/compartments/" + id + "/" + tie + "/" + person, id, person, body}
	}
	refile := step{"relabel_item", "PUT /v1/items/" + a + "/label", a, "", JSON{"classification": "privileged", "compartment": "b", "owners": []string{"everyone"}}}
	for _, steps := range [][]step{
		{compartment("put_screen", "PUT", "screens", "a", "ann", nil)},
		{compartment("delete_screen", "DELETE", "screens", "a", "ann", nil)},
		{{"delete_holder", "DELETE /v1/keys/set/holders/bob", "set", "bob", nil}},
		{{"put_holder", "PUT /v1/keys/set/holders/bob", "set", "bob", nil}},
		{{"withdraw_item", "DELETE /v1/items/" + guide, guide, "", nil}},
		{{"restore_item", "POST /v1/items/" + guide + "/restore", guide, "", nil}},
		{{"put_compartment", "PUT /v1/compartments/a", "a", "", JSON{"dispute": "d", "side": "x"}}, {"put_compartment", "PUT /v1/compartments/b", "b", "", JSON{"dispute": "d", "side": "y"}}},
		{compartment("put_waiver", "PUT", "waivers", "a", "ann", JSON{"reason": "consent"})},
		{refile, compartment("delete_clearance", "DELETE", "clearances", "a", "ann", nil)},
		{compartment("put_waiver", "PUT", "waivers", "b", "bob", JSON{"reason": "consent"}), {"replace_team", "PUT /v1/compartments/b/clearances", "b", "", JSON{"members": []JSON{{"person": "bob"}}}}},
		{{"put_person", "PUT /v1/people/bob", "bob", "", JSON{"classification": "internal"}}},
		{{"put_person", "PUT /v1/people/bob", "bob", "", JSON{"active": false}}},
	} {
		var changes []JSON
		for _, s := range steps {
			change := JSON{"id": s.id}
			maps.Copy(change, s.body)
			if s.person != "" {
				change["person"] = s.person
			}
			changes = append(changes, JSON{s.op: change})
		}
		predicted := map[string]string{}
		for _, effect := range f.Root.OK("POST /v1/previews", previewOf(changes...)).List("people") {
			sample := func(of string) []string {
				found := strings.Fields(strings.Trim(effect.Str(of+".sample"), "[]"))
				equal(t, "total", effect.Get(of+".total"), len(found))
				return without(found, nil)
			}
			predicted[effect.Str("person")] = fmt.Sprint(sample("hides"), sample("opens"))
		}
		// What is read here, after the preview, also shows that the preview changed nothing.
		before := [][]string{readable(ann), readable(bob), readable(f.Root)}
		for _, s := range steps {
			f.Root.OK(s.route, s.body)
		}
		happened := map[string]string{}
		for i, p := range people {
			if after := readable(p); !slices.Equal(before[i], after) {
				happened[p.ID] = fmt.Sprint(without(before[i], after), without(after, before[i]))
			}
		}
		equal(t, steps[0].op, predicted, happened)
		equal(t, steps[0].op+" had an effect", len(happened) > 0, true)
	}
}

func TestAPreviewIsRefusedAsItsChangeWouldBe(t *testing.T) {
	f, ann, _ := chambers(t)
	const preview = "POST /v1/previews"
	ann.Add("alpha", in("a"))
	ann.Add("beta", in("b"))
	leaves := JSON{"put_person": JSON{"id": "ann", "active": false}}
	ann.Refused(403, preview, previewOf(leaves))
	equal(t, "field", f.Root.Refused(403, preview, previewOf(leaves, JSON{"put_clearance": JSON{"id": "a", "person": "root"}}))["field"], "changes[1]")
	f.Root.Refused(422, preview, previewOf())
	f.Root.Refused(422, preview, previewOf(JSON{}))
	f.Root.Refused(422, preview, previewOf(JSON{"put_key": JSON{"id": "k"}, "restore_item": JSON{"id": "x"}}))

	later := previewOf(JSON{"put_clearance": JSON{"id": "b", "person": "bob", "valid_from": "2090-01-01T00:00:00Z"}})
	equal(t, "a clearance yet to begin", f.Root.OK(preview, later)["people"], "[]")
	later["at"] = "2090-01-01T00:00:00Z"
	equal(t, "once it has", f.Root.OK(preview, later).Each("people", "opens.documents"), "[1]")

	sam := f.Person("sam", "admin")
	f.Root.OK("PUT /v1/compartments/b/screens/sam", nil)
	effect := sam.OK(preview, previewOf(leaves)).List("people")[0]
	equal(t, "a screened admin's preview", []any{effect["loses"], effect.Get("hides.total")}, "[[a] 1]")
}

func TestAnExportIsOnesOwnWorkThatOneCanStillRead(t *testing.T) {
	f, ann, bob := chambers(t)
	var batch []JSON
	for i := range database.MaxPage + 1 {
		batch = append(batch, JSON{"text": fmt.Sprint("paper ", i)})
	}
	want := ann.OK("POST /v1/items/batch", JSON{"items": batch}).Each("items", "id")
	ann.Add("zqx advice", in("b"))
	want = append(want, ann.OK("POST /v1/items", JSON{"text": "note", "derived_from": []string{bob.Add("guide", knowHow())}}).Str("id"))
	conversation, first := ann.Ask("", "guide")
	ann.Ask(conversation, "zqx")
	ann.Ask("", "zqx")
	bob.Ask("", "guide")
	f.Root.OK("PUT /v1/compartments/b/screens/ann", nil)

	body := ann.Call("GET /v1/me/export", nil).Body
	var got []string
	for line := range strings.Lines(body) {
		var entry JSON
		equal(t, "decoding", json.Unmarshal([]byte(line), &entry), nil)
		got = append(got, entry.Str("item.id")+entry.Str("conversation.id")+entry.Str("turn.id")+entry.Str("end.entries"))
	}
	equal(t, "entries", got, slices.Concat(want, []string{conversation, first.Str("id"), fmt.Sprint(len(want) + 2)}))
	equal(t, "anything of the screened matter", strings.Contains(body, "zqx"), false)
	recorded, err := database.Column[string](t.Context(), f.Pool, `select unnest(items)::text from events where action = 'own.export' and outcome = 'disclosed' order by id`)
	equal(t, "recorded", []any{recorded, err}, []any{append(want, first.Str("id")), nil})
}
