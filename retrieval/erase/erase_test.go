package erase_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

func TestMain(m *testing.M) { apitest.OnBothIndexes(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

const (
	erase  = "POST /v1/erasures"
	marker = "zqxmarker"
)

// chambers has Ann on matters "a" and "b", which are both for the client "acme", and on "c".
func chambers(t *testing.T) (*apitest.Firm, apitest.Person) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	ann := f.Person("ann")
	f.Matter("acme", ann)
	f.Root.OK("PUT /v1/compartments/a", JSON{"client": "acme"})
	f.Root.OK("PUT /v1/compartments/b", JSON{"client": "acme"})
	f.Matter("c", ann)
	return f, ann
}

func in(compartment string) JSON { return JSON{"compartment": compartment} }

func items(ids ...string) JSON { return JSON{"items": ids} }

func dry(request JSON) JSON { request["dry_run"] = true; return request }

func note(p apitest.Person, text string, from ...string) string {
	return p.OK("POST /v1/items", JSON{"text": text, "derived_from": from}).Str("id")
}

func TestNoTableOrLogKeepsAnyOfIt(t *testing.T) {
	f, ann := chambers(t)
	version := func(text string) JSON {
		return JSON{"title": marker, "text": text + " " + marker, "url": "https://dms.example/" + marker, "external_id": marker, "label": in("a")}
	}
	first := ann.Once(marker).OK("POST /v1/items", version("first")).Str("id")
	conversation, one := ann.Ask("", marker)
	second := ann.OK("POST /v1/items", version("second")).Str("id")
	_, err := f.Pool.Exec(t.Context(), `insert into files select seq, 0, $2 from items where id = $1`, second, []byte(marker))
	equal(t, "storing an original", err, nil)
	kept := ann.Add("unrelated guide", in("a"))
	two := ann.Once("turn").OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "and?", "answer": marker}).Str("id")
	rollUp := note(ann, "summary of "+marker, two, kept)
	_, forked := ann.Ask(ann.OK("POST /v1/conversations", JSON{"fork_from": two}).Str("id"), marker)
	pending := ann.OK("POST /v1/retrieve", JSON{"query": marker}).Str("conversation_id")

	rehearsal := f.Root.OK(erase, dry(items(second)))
	equal(t, "after a dry run", f.TablesHolding(marker), "[contents files passages]")
	receipt := f.Root.Once("erase").OK(erase, JSON{"items": []string{second}, "reason": "misfiled"})
	equal(t, "items", receipt["items"], []string{first, second})
	equal(t, "derived", receipt.Each("derived", "id"), []string{one.Str("id"), two, rollUp, forked.Str("id")})
	equal(t, "what the roll-up can be rebuilt from", receipt.List("derived")[2]["remaining_sources"], []string{kept})
	equal(t, "counts", receipt["counts"], "map[documents:2 notes:1 turns:3]")
	equal(t, "the dry run", []any{rehearsal["items"], rehearsal["derived"], rehearsal["id"]}, []any{receipt["items"], receipt["derived"], nil})
	equal(t, "read back", f.Person("rita", "reviewer").OK("GET /v1/erasures/"+receipt.Str("id"), nil), receipt)
	equal(t, "replayed", f.Root.Once("erase").OK(erase, JSON{"items": []string{second}, "reason": "misfiled"}), receipt)
	equal(t, "listed", f.Root.OK("GET /v1/erasures", nil).Each("items", "id"), []any{receipt["id"]})

	for _, id := range []string{conversation, pending} {
		late := ann.Refused(409, "POST /v1/conversations/"+id+"/turns", JSON{"question": marker, "answer": marker})
		equal(t, "a late turn", late["code"], "conversation_sealed")
	}
	equal(t, "the external id", ann.Refused(409, "POST /v1/items", version("third"))["code"], "erased")
	ann.Once(marker).Refused(409, "POST /v1/items", version("first"))
	equal(t, "a replayed turn", ann.Once("turn").OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "and?", "answer": marker})["status"], "withheld")
	ann.Refused(404, "POST /v1/items", JSON{"text": marker, "derived_from": []string{first}})
	ann.Refused(404, "GET /v1/items/"+rollUp, nil)
	f.Root.Refused(404, "POST /v1/items/"+second+"/restore", nil)
	equal(t, "search", ann.OK("POST /v1/retrieve", JSON{"query": marker, "kinds": []string{"document", "note", "turn"}})["results"], "[]")
	equal(t, "what stays", ann.Find("guide"), []string{kept})
	equal(t, "tables", f.TablesHolding(marker), "[]")
	equal(t, "logs", strings.Contains(f.Logs(), marker), false)
	equal(t, "erasing it again", f.Root.OK(erase, items(first))["items"], "[]")
}

func TestAClientGoesWithItsMattersAndWhatDrewOnThem(t *testing.T) {
	f, ann := chambers(t)
	a, b, c := ann.Add(marker+" one", in("a")), ann.Add(marker+" two", in("b")), ann.Add("other", in("c"))
	refiled := ann.Add("refiled", in("a"))
	_, drew := ann.Ask("", "refiled")
	f.Root.OK("PUT /v1/items/"+refiled+"/label", JSON{"classification": "confidential", "compartment": "c", "owners": []string{"everyone"}})
	scoped := ann.OK("POST /v1/retrieve", JSON{"query": "nothing", "compartment": "b"}).Str("conversation_id")
	asked := ann.OK("POST /v1/conversations/"+scoped+"/turns", JSON{"question": marker}).Str("id")
	f.Root.OK("DELETE /v1/items/"+b, nil)
	elsewhere := f.Firm()
	elsewhere.Matter("a", elsewhere.Person("ann"))
	theirs := elsewhere.As("ann").Add("another firm's", in("a"))

	receipt := f.Root.OK(erase, in("acme"))
	equal(t, "documents", receipt["items"], []string{a, b})
	equal(t, "turns", receipt.Each("derived", "id"), []string{drew.Str("id"), asked})
	equal(t, "tables", f.TablesHolding(marker), "[]")
	equal(t, "what stays", ann.OK("GET /v1/items", nil).Each("items", "id"), []string{refiled, c})
	elsewhere.As("ann").OK("GET /v1/items/"+theirs, nil)
	elsewhere.Root.Refused(404, "GET /v1/erasures/"+receipt.Str("id"), nil)
	f.Root.Refused(404, erase, items(theirs))
}

func TestABadSelectorErasesNothing(t *testing.T) {
	f, ann := chambers(t)
	id := ann.Add("advice", in("a"))
	for _, bad := range []any{nil, JSON{}, JSON{"items": []string{}}, JSON{"compartment": nil}, in(""), JSON{"item": id}, JSON{"compartments": []string{"a"}},
		JSON{"items": []string{id}, "compartment": "a"}, JSON{"items": []string{}, "compartment": "a"}, JSON{"items": []string{id}, "dryrun": true},
		items(make([]string, 1001)...)} {
		f.Root.Refused(422, erase, bad)
	}
	for _, unknown := range []JSON{in("A"), in("*"), items(id, "x"), items(id, ""), items(id, "1b4e28ba-2fa1-41d2-883f-0016d3cca427")} {
		f.Root.Refused(404, erase, unknown)
	}
	ann.Refused(403, erase, items(id))
	ann.Refused(403, "GET /v1/erasures", nil)
	f.Person("rita", "reviewer").Refused(403, erase, dry(items(id)))
	equal(t, "still there", ann.Find("advice"), []string{id})
}

func TestAHoldOnAnythingThatWouldGoBlocksItAll(t *testing.T) {
	f, ann := chambers(t)
	a, c, free := ann.Add("one", in("a")), ann.Add("two", in("c")), ann.Add("three", in("c"))
	both := note(ann, "both", a, c)
	for _, hold := range []JSON{items(both), items(c), {"compartments": []string{"a"}}, {"compartments": []string{"acme"}}} {
		equal(t, "read back", f.Root.OK("PUT /v1/holds/h", hold), f.Root.OK("GET /v1/holds/h", nil))
		rehearsal := f.Root.OK(erase, dry(items(free, c)))
		equal(t, "dry run", []any{rehearsal["blocked"], rehearsal["holds"]}, "[true [h]]")
		equal(t, "code", f.Root.Refused(409, erase, items(free, c))["code"], "legal_hold")
		f.Root.Refused(409, erase, in("c"))
		equal(t, "what it does not cover", f.Root.OK(erase, dry(items(free)))["blocked"], false)
	}
	equal(t, "nothing went", len(ann.OK("GET /v1/items", nil).List("items")), 4)
	equal(t, "listed", f.Root.OK("GET /v1/holds", nil).Each("items", "id"), "[h]")
	f.Root.Refused(422, "PUT /v1/holds/h", JSON{"reason": "covers nothing"})
	f.Root.Refused(404, "PUT /v1/holds/h", JSON{"compartments": []string{"typo"}})
	ann.Refused(403, "DELETE /v1/holds/h", nil)
	f.Root.Refused(404, "DELETE /v1/holds/typo", nil)
	f.Root.OK("DELETE /v1/holds/h?reason=settled", nil)
	f.Root.OK(erase, in("c"))
	equal(t, "afterwards", ann.OK("GET /v1/items", nil).Each("items", "id"), []string{a})
	f.Root.Refused(409, "PUT /v1/holds/late", items(c))
}

func TestAScreenedAdminNeitherActsOnNorHearsOfTheCompartment(t *testing.T) {
	f, ann := chambers(t)
	sam := f.Person("sam", "admin")
	f.Root.OK("PUT /v1/compartments/a/screens/sam", nil)
	a, c := ann.Add("one", in("a")), ann.Add("two", in("c"))
	both, plain := note(ann, marker, a, c), note(ann, "plain", c)
	equal(t, "an item", sam.Refused(404, erase, items(a)), sam.Refused(404, erase, items("made-up")))
	equal(t, "the matter", sam.Refused(404, erase, in("a")), sam.Refused(404, erase, in("made-up")))
	sam.Refused(403, erase, in("acme"))

	f.Root.OK("PUT /v1/holds/h", items(both))
	rehearsal := sam.OK(erase, dry(in("c")))
	equal(t, "a hidden hold", []any{rehearsal["blocked"], rehearsal["holds"], sam.OK("GET /v1/holds", nil)["items"]}, "[true [] []]")
	sam.Refused(404, "DELETE /v1/holds/h", nil)
	sam.Refused(403, "PUT /v1/holds/h", items(c))
	sam.Refused(404, "PUT /v1/holds/mine", items(a))
	f.Root.OK("DELETE /v1/holds/h", nil)

	receipt := sam.OK(erase, in("c"))
	equal(t, "Sam's receipt", []any{receipt.Each("derived", "id"), receipt.Get("counts.notes")}, []any{[]string{plain}, 1})
	equal(t, "Root's", f.Root.OK("GET /v1/erasures/"+receipt.Str("id"), nil).Each("derived", "id"), []string{both, plain})
	equal(t, "tables", f.TablesHolding(marker), "[]")
	sam.Refused(404, "GET /v1/erasures/"+f.Root.OK(erase, items(a)).Str("id"), nil)
	equal(t, "Sam's list", sam.OK("GET /v1/erasures", nil).Each("items", "id"), []any{receipt["id"]})
}

func TestWritesThatRaceAnErasureGoWithIt(t *testing.T) {
	f, ann := chambers(t)
	other := apitest.Start(t, apitest.Options{Database: f.Database})
	source := ann.Add(marker, in("a"))
	var writers, started sync.WaitGroup
	for i := range 4 {
		p := ann.On([]*apitest.Server{f.Server, other}[i%2])
		conversation, _ := p.Ask("", marker)
		request, body := "POST /v1/conversations/"+conversation+"/turns", JSON{"question": marker}
		if i >= 2 {
			request, body = "POST /v1/items", JSON{"text": marker, "derived_from": []string{source}}
		}
		started.Add(1)
		writers.Go(func() {
			reply := p.Call(request, body)
			started.Done()
			for n := 0; reply.Status == 201 && n < 5000; n++ {
				reply = p.Call(request, body)
			}
			equal(t, fmt.Sprint("how writer ", i, " ended"), reply.Status, []int{409, 404}[i/2])
		})
	}
	started.Wait()
	f.Root.OK(erase, items(source))
	writers.Wait()
	equal(t, "tables", f.TablesHolding(marker), "[]")
}
