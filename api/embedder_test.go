package api_test

import (
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/labels"
)

func awaitVectors(t *testing.T, p apitest.Person) {
	t.Helper()
	eventually(t, "the vectors are filled in", func() bool { return p.OK("GET /v1/index", nil).Str("vectors_pending") == "0" })
}

func nearest(p apitest.Person, query string) []string {
	return p.OK("POST /v1/retrieve", JSON{"query": query, "mode": "vector"}).Each("results", "item_id")
}

func TestWhileTheEmbedderIsDownKeywordsWorkAndVectorsFollow(t *testing.T) {
	service := apitest.StartEmbeddings(t)
	f := apitest.Start(t, apitest.Options{Embedder: service.Model("words")}).Firm()
	ann := f.Person("ann")
	service.Down.Store(true)
	added := ann.OK("POST /v1/items", JSON{"text": "zqadvice"})
	equal(t, "pending", added["vectors_pending"], 1)
	hybrid := ann.OK("POST /v1/retrieve", JSON{"query": "zqadvice"})
	equal(t, "a hybrid search", []any{hybrid["mode"], hybrid.Each("results", "item_id")}, []any{"keyword", []any{added["id"]}})
	equal(t, "a vector search", ann.Refused(503, "POST /v1/retrieve", JSON{"query": "zqadvice", "mode": "vector"})["code"], "embedder_unavailable")
	service.Down.Store(false)
	awaitVectors(t, ann)
	equal(t, "once it is back", nearest(ann, "zqadvice"), []any{added["id"]})
	equal(t, "the log repeats what the service echoed", strings.Contains(f.Logs(), "zqadvice"), false)
}

func TestAChangeOfModelEmbedsAfreshAndNeverMixes(t *testing.T) {
	service, keywordOnly := apitest.StartEmbeddings(t), apitest.Start(t, apitest.Options{})
	ann := keywordOnly.Firm().Person("ann")
	ann.Refused(422, "POST /v1/retrieve", JSON{"query": "laches", "mode": "vector"})
	var laches string
	t.Run("the old model", func(t *testing.T) {
		there := ann.On(apitest.Start(t, apitest.Options{Database: keywordOnly.Database, Embedder: service.Model("old")}))
		laches = there.Add("laches", nil)
		there.Add("estoppel", nil)
		equal(t, "found", nearest(there, "laches")[0], laches)
	})
	// Under a ceiling that keeps the documents from it, the new model has only the old one's vectors to go on.
	t.Run("the new model, before it has embedded anything", func(t *testing.T) {
		there := ann.On(apitest.Start(t, apitest.Options{Database: keywordOnly.Database, Embedder: service.Model("new"), Ceiling: labels.Public}))
		conversation := there.OK("POST /v1/conversations", JSON{"label": JSON{"classification": "public"}})["id"]
		equal(t, "found", there.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": "vector", "conversation_id": conversation})["results"], "[]")
	})
	there := ann.On(apitest.Start(t, apitest.Options{Database: keywordOnly.Database, Embedder: service.Model("new")}))
	awaitVectors(t, there)
	best := there.OK("POST /v1/retrieve", JSON{"query": "laches", "mode": "vector"}).List("results")[0]
	equal(t, "the same words under the new model", []any{best["item_id"], best["score"].(float64) > 0.95}, []any{laches, true})
}

func TestNothingAboveItsCeilingGoesToTheEmbedder(t *testing.T) {
	service := apitest.StartEmbeddings(t)
	f := apitest.Start(t, apitest.Options{Embedder: service.Model("words"), Ceiling: labels.Confidential}).Firm()
	ann := f.Person("ann")
	privileged := JSON{"classification": "privileged"}
	advice := ann.Add("zqsecret advice", privileged)
	ann.OK("POST /v1/items", JSON{"text": "zqsecret summary", "derived_from": []string{advice}, "label": JSON{"classification": "public"}})
	ann.Ask("", "zqsecret")
	ann.Refused(404, "POST /v1/items", JSON{"text": "zqsecret refused", "label": in("none")})
	conversation := ann.OK("POST /v1/conversations", JSON{"label": privileged})["id"]
	equal(t, "a privileged query", ann.OK("POST /v1/retrieve", JSON{"query": "zqsecret", "conversation_id": conversation})["mode"], "keyword")
	ann.Refused(422, "POST /v1/retrieve", JSON{"query": "zqsecret", "conversation_id": conversation, "mode": "vector"})
	equal(t, "found by keyword", len(ann.OK("POST /v1/retrieve", JSON{"query": "advice summary", "kinds": everyKind}).List("results")), 2)

	lowered := ann.Add("zqlowered", privileged)
	f.Root.OK("PUT /v1/items/"+lowered+"/label", whole("internal", nil, "person:ann"))
	awaitVectors(t, ann)
	equal(t, "sent", []bool{service.Saw("zqsecret"), service.Saw("zqlowered")}, "[false true]")
}

func TestAQuestionIsConfidentialToTheEmbedderWhateverItsSources(t *testing.T) {
	service := apitest.StartEmbeddings(t)
	ann := apitest.Start(t, apitest.Options{Embedder: service.Model("words"), Ceiling: labels.Internal}).Firm().Person("ann")
	conversation := ann.OK("POST /v1/retrieve", JSON{"query": "zqquestion"}).Str("conversation_id")
	ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "zqquestion"})
	awaitVectors(t, ann)
	equal(t, "sent", service.Saw("zqquestion"), false)
}

func TestATextThatTheEmbedderRefusesHoldsUpNoOther(t *testing.T) {
	f := apitest.Start(t, apitest.Options{Embedder: apitest.StartEmbeddings(t).Model("words")}).Firm()
	ann := f.Person("ann")
	ids := ann.OK("POST /v1/items/batch", JSON{"defer_vectors": true, "items": []JSON{{"text": apitest.Unembeddable}, {"text": "zqadvice"}}}).Each("items", "id")
	eventually(t, "only the refused text is left", func() bool { return ann.OK("GET /v1/index", nil).Str("vectors_pending") == "1" })
	equal(t, "by vector", nearest(ann, "zqadvice"), ids[1:])
}
