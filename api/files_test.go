package api_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/sample"
)

// forwarded is a message that holds a message, which holds a note and a picture. Every word of it ends in mark.
func forwarded(mark string) []byte {
	inner := sample.Mail("Earlier", "inner"+mark, sample.File{Name: "note" + mark + ".txt", Bytes: []byte("deepest" + mark)},
		sample.File{Name: "logo" + mark + ".gif", Bytes: []byte("GIF89a\x00\x00")})
	return sample.Mail("Subject"+mark, "outer"+mark, sample.File{Name: "earlier.eml", Bytes: inner})
}

func search(p apitest.Person, query string) JSON {
	return p.OK("POST /v1/retrieve", JSON{"query": query, "mode": "keyword"})
}

func TestResultsFromFilesCarryThePageOrParagraph(t *testing.T) {
	_, ann, bob := chambers(t)
	reply := ann.OK("POST /v1/files?name=bundle.docx&compartment=a", sample.PDF(sample.Page{Text: "The lease"}, sample.Page{Picture: 100}, sample.Page{Text: "The guarantee"}))
	equal(t, "format", reply["format"], "pdf")
	equal(t, "warnings", fmt.Sprint(reply.Each("warnings", "code"), reply.Each("warnings", "pages")), "[pages_without_text] [[2]]")
	found := search(bob, "guarantee")
	equal(t, "page", fmt.Sprint(found.Each("results", "page"), found.Each("results", "text")), "[3] [The guarantee]")

	ann.OK("POST /v1/files?name=terms.md&compartment=a", []byte("# Terms\n\n1. Rent\n\n1.1 Payable quarterly.\n\n1.2 Interest accrues daily.\n\n2. Forfeiture follows."))
	for query, want := range map[string]string{"quarterly": "[1.1]", "rent": "[1.1]", "interest": "[1.2]", "forfeiture": "[2]"} {
		equal(t, query, search(bob, query).Each("results", "paragraph"), want)
	}
}

func TestADownloadIsTheOriginalAndIsCheckedAndRecorded(t *testing.T) {
	f, ann, bob := chambers(t)
	page := []byte("<html><p>Advice</p><script>" + strings.Repeat("0123456789", 250_000) + "</script>")
	id := ann.OK("POST /v1/files?compartment=a&name="+url.QueryEscape("é \"x\"\r\n.html"), page).Str("id")
	response, err := bob.Send(t.Context(), http.MethodGet, "/v1/items/"+id+"/file", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "type", response.Header.Get("Content-Type"), "application/octet-stream")
	equal(t, "disposition", response.Header.Get("Content-Disposition"), "attachment; filename*=utf-8''%C3%A9%20%22x%22%0D%0A.html")
	equal(t, "same bytes", bob.Call("GET /v1/items/"+id+"/file", nil).Body == string(page), true)
	equal(t, "exposure", f.Person("rita", "reviewer").OK("GET /v1/reviews/exposure?item="+id, nil).Each("items", "person")[0], "bob")

	f.Root.OK("PUT /v1/compartments/a/screens/bob", JSON{"reason": "conflict"})
	equal(t, "once screened", bob.Refused(404, "GET /v1/items/"+id+"/file", nil), bob.Refused(404, "GET /v1/items/made-up/file", nil))
	ann.Refused(404, "GET /v1/items/"+ann.Add("typed", nil)+"/file", nil)
}

func TestAttachmentsShareTheFateOfTheirMessage(t *testing.T) {
	f, ann, bob := chambers(t)
	const post = "POST /v1/files?compartment=a&external_id=m1"
	first := ann.OK(post, forwarded("zqone"))
	equal(t, "attachments", first.Each("attachments", "name"), "[earlier.eml notezqone.txt]")
	equal(t, "unread", fmt.Sprint(first.Each("warnings", "attachment"), first.Each("warnings", "reason")), "[earlier.eml/logozqone.gif] [unknown_format]")
	inside := first.Each("attachments", "id")
	note := bob.OK("GET /v1/items/"+inside[1], nil)
	equal(t, "parent", note["parent"], inside[0])
	equal(t, "label", note["label"], first["label"])
	equal(t, "title", bob.OK("GET /v1/items/"+first.Str("id"), nil)["title"], "Subjectzqone")
	equal(t, "download", bob.Call("GET /v1/items/"+inside[1]+"/file", nil).Body, "deepestzqone")
	equal(t, "found", bob.Find("deepestzqone"), inside[1:])

	again := ann.OK(post, forwarded("zqone"))
	equal(t, "unchanged", again["unchanged"], true)
	delete(again, "unchanged")
	equal(t, "the same reply", again, first)

	second := ann.OK(post, forwarded("zqtwo"))
	equal(t, "the old attachment in search", bob.Find("deepestzqone"), "[]")
	equal(t, "the new one", bob.Find("deepestzqtwo"), second.Each("attachments", "id")[1:])

	f.Root.OK("PUT /v1/items/"+second.Str("id")+"/label", JSON{"classification": "privileged", "compartment": "b", "owners": []string{"everyone"}})
	bob.Refused(404, "GET /v1/items/"+inside[1]+"/file", nil)
	equal(t, "after refiling", bob.Find("deepestzqtwo"), "[]")

	ann.OK("DELETE /v1/items/"+second.Str("id"), nil)
	ann.Refused(404, "GET /v1/items/"+inside[1]+"/file", nil)
	f.Root.OK("POST /v1/erasures", JSON{"items": []string{first.Str("id")}})
	equal(t, "tables that still hold it", append(f.TablesHolding("zqone"), f.TablesHolding("zqtwo")...), "[]")
	equal(t, "logged", strings.Contains(f.Logs(), "zq"), false)
}

func TestAnAgentsFileInheritsWhatItRead(t *testing.T) {
	f, ann, bob := chambers(t)
	source := ann.Add("walled", in("b"))
	f.Root.OK("PUT /v1/people/bot", JSON{"classification": "privileged", "agent": true})
	f.Matter("b", f.As("bot"))
	f.Matter("a", f.As("bot"))
	bearer, err := f.Directory.IssueToken(t.Context(), token.Identity{Tenant: f.Name, Person: "ann", Agent: "bot"}, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	agent := f.Bearer(bearer)
	agent.OK("GET /v1/items/"+source, nil)
	inside := agent.OK("POST /v1/files?compartment=a", forwarded("zq")).Each("attachments", "id")
	ann.OK("GET /v1/items/"+inside[1]+"/file", nil)
	bob.Refused(404, "GET /v1/items/"+inside[1]+"/file", nil)
	f.Root.OK("POST /v1/erasures", JSON{"items": []string{source}})
	equal(t, "tables that still hold it", f.TablesHolding("deepestzq"), "[]")
}

func TestAFileIsRefusedForItsLabelBeforeItsContent(t *testing.T) {
	_, ann, bob := chambers(t)
	junk := []byte("\x00\x01\x02\x03")
	equal(t, "a hidden matter", bob.Refused(404, "POST /v1/files?compartment=b", junk), bob.Refused(404, "POST /v1/files?compartment=none", junk))
	equal(t, "another's", bob.Refused(403, "POST /v1/files?owner=person:ann", junk)["field"], "owner")
	equal(t, "a blank matter", bob.Refused(422, "POST /v1/files?compartment=", []byte("text"))["field"], "compartment")
	equal(t, "junk", ann.Refused(415, "POST /v1/files?name=x.txt", junk)["code"], "unknown_format")
	equal(t, "a scan", ann.Refused(422, "POST /v1/files", sample.PDF(sample.Page{Picture: 100}))["code"], "no_text_layer")
	equal(t, "nothing", ann.Refused(422, "POST /v1/files", nil)["code"], "empty_file")
	equal(t, "stored", ann.OK("GET /v1/items", nil).Each("items", "id"), "[]")
}

func TestAReplayedUploadIsStoredOnce(t *testing.T) {
	_, ann, _ := chambers(t)
	const post = "POST /v1/files?owner=person:ann&owner=key:set&classification=internal"
	first := ann.Once("k").OK(post, forwarded("zq"))
	equal(t, "owners", first.Get("label.owners"), "[key:set person:ann]")
	equal(t, "replay", ann.Once("k").OK(post, forwarded("zq")), first)
	equal(t, "items", len(ann.OK("GET /v1/items", nil).List("items")), 3)
}

func TestTheFeedListsOnesOwnCurrentIDs(t *testing.T) {
	f, ann, _ := chambers(t)
	dms := f.Person("dms", "loader")
	ann.OK("POST /v1/items", JSON{"text": "hers", "external_id": "hers", "label": in("b")})
	dms.OK("POST /v1/items", JSON{"text": "old", "external_id": "item", "label": in("a")})
	dms.OK("POST /v1/items", JSON{"text": "néw", "external_id": "item", "label": in("a")})
	dms.OK("POST /v1/items", JSON{"text": "walled", "external_id": "walled", "label": in("b")})
	dms.OK("DELETE /v1/items/"+dms.OK("POST /v1/items", JSON{"text": "gone", "external_id": "gone", "label": in("a")}).Str("id"), nil)
	file := dms.OK("POST /v1/files?compartment=a&external_id=file", forwarded("zq")).Str("id")
	dms.Refused(404, "GET /v1/items/"+file+"/file", nil)
	equal(t, "the feed", dms.OK("GET /v1/feed", nil).Each("items", "external_id"), "[file walled item]")

	f.Root.OK("PUT /v1/compartments/b/screens/dms", JSON{"reason": "conflict"})
	equal(t, "by id", dms.OK("GET /v1/feed?external_id=item&external_id=file&external_id=item&external_id=made-up", nil).Each("items", "external_id"), "[file item]")
	equal(t, "another's id", f.Root.OK("GET /v1/feed?external_id=item", nil).List("items"), "[]")
	page := dms.OK("GET /v1/feed?limit=1", nil)
	equal(t, "a file", fmt.Sprint(page.Each("items", "id"), page.Each("items", "sha256")), fmt.Sprintf("[%s] [%x]", file, sha256.Sum256(forwarded("zq"))))
	page = dms.OK("GET /v1/feed?limit=1&cursor="+page.Str("next_cursor"), nil)
	equal(t, "an item", page.Each("items", "sha256"), fmt.Sprintf("[%x]", sha256.Sum256([]byte("néw"))))
	equal(t, "the end", page["next_cursor"], nil)

	equal(t, "an author's", ann.OK("GET /v1/feed", nil).Each("items", "label.compartment"), "[b]")
	f.Root.OK("DELETE /v1/compartments/b/clearances/ann", nil)
	equal(t, "once she is off the matter", ann.OK("GET /v1/feed", nil).Each("items", "id"), "[]")
}
