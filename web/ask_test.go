package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestLabelsAndSharingInWords(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann, bob, cara := s.visitor("ann"), s.visitor("bob"), s.visitor("cara")
	id, _ := ann.ask("", "", "limitation period")
	ann.ask(id, "ashdown", "concealment")
	_, last := ann.ask(id, "brightwell", "standstill")
	path := "/conversations/" + id
	ann.get(path).has("Only you: not shared. Sharing would open it to holders of the key “Larkspur Chambers”.", "Only you: this answer drew on 2 matters.")
	bob.get(path).is(http.StatusNotFound)

	preview := ann.get(path+"/sharing").has("limitation period Holders of the key “Larkspur Chambers”", "if cleared for this matter", "standstill Nobody else")
	s.dev.OK("PUT /v1/compartments/ashdown/screens/bob", nil)
	equal(t, "the preview once a colleague is screened", ann.get(path+"/sharing").html, preview.html)
	s.dev.OK("DELETE /v1/compartments/ashdown/screens/bob", nil)

	ann.post(path+"/sharing", "shared", "yes")
	bob.get("/").has("limitation period", "Ann (fictional)")
	bob.get(path).has("concealment", "Carry on in a conversation of your own").lacks("standstill", "Withheld", "Sharing…", last)
	cara.get(path).has("limitation period").lacks("concealment", "Ashdown")
	bob.post(path + "/sharing").is(http.StatusForbidden)

	ann.get("/turns/"+last).has("Know-how: limitation in contractKeeps it to holders of the key", "advice on s. 32Makes it privileged. Brings in "+ashdown,
		"This answer itselfJoins 2 matters, so keeps it to you.")
	if shown := s.dev.OK("GET /v1/reviews/exposure?item="+s.conference, nil).List("items"); shown[len(shown)-2].Str("item_id") != s.conference {
		t.Errorf("showing a source's title is not on record: %v", shown)
	}
	s.visitor("dev").get("/review/lineage?item="+last).has("Makes it privileged").lacks("advice on", "standstill")
	ann.get("/review/lineage?item=" + last).is(http.StatusForbidden)

	forBob := s.ann.OK("POST /v1/conversations", JSON{"shared": true}).Str("id")
	s.ann.OK("POST /v1/conversations/"+forBob+"/turns", JSON{"question": "For Bob", "label": JSON{"owners": []string{"person:bob"}}})
	bob.get("/conversations/" + forBob).has("Only you and its asker")

	ann.post(path + "/sharing").has("Private to you")
	bob.get(path).is(http.StatusNotFound)
}

func TestScreenedMidAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann := s.visitor("ann")
	s.model.Reply = func(_ http.ResponseWriter, _ *http.Request, say func(string)) {
		s.dev.Call("PUT /v1/compartments/ashdown/screens/ann", nil)
		say("marigold")
	}
	streamed := ann
	streamed.header = http.Header{"Accept": {"text/event-stream"}}
	address := streamed.post("/ask", "question", "concealment", "matter", "ashdown").lacks("marigold").find(`event: done\ndata: "(.*)"`)
	ann.get(address).has("Withheld", "Start a new conversation").lacks("concealment", "marigold", "Ashdown")
	ann.get("/").has("Withheld").lacks("concealment")
	conversation, turn, _ := strings.Cut(strings.TrimPrefix(address, "/conversations/"), "#turn-")
	ann.get("/turns/"+turn).has("Withheld").lacks("concealment", "advice on")
	ann.post("/ask", "question", "more", "conversation", conversation).is(http.StatusConflict).lacks("fork_from")
}

func TestLongConversation(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, _ := s.ann.Ask("", "concealment")
	for i := range 199 {
		s.ann.OK("POST /v1/conversations/"+id+"/turns", JSON{"question": fmt.Sprint("Question ", i+2, ".")})
	}
	ann := s.visitor("ann")
	ann.get("/conversations/"+id).has("Question 200.", "Ask a further question")
	p := ann.post("/ask", "conversation", id, "question", "The last").has("The last", "Go to the beginning").lacks("Question 200.")
	ann.get("/conversations/" + id).has("Later answers").lacks("Ask a further question")
	// However far back it lies, what decided the label is drawn.
	ann.get("/turns/"+p.find(`id="turn-([^"]+)"`)).has("advice on s. 32Makes it privileged", "further items")
}

func TestLibrary(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann, bob, cara := s.visitor("ann"), s.visitor("bob"), s.visitor("cara")
	long := strings.Repeat("Nothing of note was said — at all. ", 4000) + "\n\nThe marigold clause was struck out.\n\n" + strings.Repeat("Nor afterwards. ", 200)
	item := ann.upload("/library/add", "transcript.txt", long, "matter", "ashdown").has("transcript.txt was added", "Everyone cleared for this matter").find(`href="(/items/[^"]+)"`)
	ann.upload("/library/add", "x.txt", "x", "matter", "none").has("was not added")
	ann.upload("/library/add", "mail.eml", "From: a@example.com\r\nSubject: Plans\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nSee the plan.\r\n"+
		"--b\r\nContent-Type: application/octet-stream\r\nContent-Disposition: attachment; filename=plan.dwg\r\nContent-Transfer-Encoding: base64\r\n\r\nAAECAwAAAAE=\r\n--b--\r\n").has("mail.eml was added", "plan.dwg:")

	cited := bob.get(bob.post("/library", "query", "marigold").find(`href="(/items/[^"]+)"`)).has("Earlier text", "Quote, with attribution")
	if passage := cited.find(`(?s)<mark[^>]*>(.*)</mark>`); !strings.Contains(passage, "marigold") || len(passage) > 5000 {
		t.Errorf("the marked passage is %q", passage)
	}
	bob.get(item).has("Later text").lacks("marigold")
	bob.get("/").has("None yet") // a search is no conversation
	original := bob.get(item + "/file")
	equal(t, "the original", original.html == long && original.Header.Get("Content-Type") == "application/octet-stream", true)
	cara.post("/library", "query", "marigold").has("Nothing that you can read matches")
	cara.get(item + "/file").is(http.StatusNotFound)

	id := strings.TrimPrefix(item, "/items/")
	ann.confirm(ann.post("/walls/change", "change", "item.relabel", "id", id, "matter", "ashdown", "classification", "privileged", "owner", "person:ann"), "apply", "yes").has("Owned by you")
	bob.get(item).is(http.StatusNotFound)
	ann.post("/walls/change", "change", "item.withdraw", "id", id, "apply", "yes").lacks("transcript.txt")
	dev := s.visitor("dev")
	dev.confirm(dev.post("/walls/change", "change", "item.restore", "id", id).has("Could then read 1 document"), "apply", "yes")
	dev.get("/library/label?person=cara&id=" + id).has("cannot read it: not cleared")
	ann.get(item).has("transcript.txt")

	claim := "/items/" + s.ann.OK("POST /v1/items", JSON{"text": "I live in York.", "claim": JSON{"subject": "ann", "purposes": []string{"diary"}}}).Str("id")
	ann.post(claim, "subject", "ann", "purpose", "marketing").has("It may not be used for this")
	ann.post(claim+"/confirmation").has("Confirmed", "Quote, with attribution")
}
