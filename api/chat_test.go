package api_test

import (
	"encoding/json/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/retrieval/answer"
)

// messages alternates between the user and the assistant.
func messages(texts ...string) JSON {
	var list []JSON
	for i, text := range texts {
		list = append(list, JSON{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return JSON{"model": "ringfence", "messages": list, "temperature": 0.2}
}

func say(p apitest.Person, texts ...string) (content string, stored JSON) {
	reply := p.OK("POST /v1/chat/completions", messages(texts...))
	stored, _ = reply.Get("ringfence").(map[string]any)
	return reply.List("choices")[0].Str("message.content"), stored
}

func TestAResentHistoryIsMatchedToStoredTurns(t *testing.T) {
	m, f, ann, _ := withModel(t, answer.ModelConfig{})
	ann.OK("POST /v1/items", JSON{"title": "Guide", "text": "costs", "label": JSON{"owners": []string{"everyone"}}})
	ann.Add("merits", in("a"))
	one, first := say(ann, "costs")
	equal(t, "content", one, "Answer 1 rests on [1].\n\n---\n**Ringfence.** [1] Guide.")
	two, second := say(ann, "costs", one, "merits")
	m.Heard()
	three, third := say(ann, "costs", one+"\n", "merits", two, "so?")
	equal(t, "one conversation", []any{second["conversation_id"], third["conversation_id"]}, []any{first["conversation_id"], first["conversation_id"]})
	equal(t, "inherited", third.Get("label"), "map[classification:confidential compartment:a owners:[everyone]]")
	equal(t, "history", mentions(m.Heard(), "Answer 1", "Answer 2", "Ringfence."), "[Answer 1 Answer 2]")

	keyed := ann.Once("k")
	once, stored := say(keyed, "costs", one, "again")
	twice, replayed := say(keyed, "costs", one, "again")
	equal(t, "a retry", []any{twice, replayed}, []any{once, stored})
	_, edited := say(ann, "costs", one, "something else")
	equal(t, "an edit forks", []any{edited["conversation_id"] != first["conversation_id"], edited.Get("label.compartment")}, "[true <nil>]")
	_, altered := say(ann, "merits", "My own version of that answer.", "so?")
	equal(t, "an altered answer inherits, and is hers alone", altered.Get("label"), "map[classification:confidential compartment:a owners:[person:ann]]")

	f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
	m.Heard()
	_, after := say(ann, "costs", one, "merits", two, "so?", three[:10], "pasted", "NOVEL", "and now?")
	equal(t, "what she has lost is dropped", mentions(m.Heard(), "Answer 1", "Answer 2", "Answer 3", "merits", "NOVEL"), "[Answer 1 NOVEL]")
	equal(t, "label", after.Get("label"), "map[classification:confidential compartment:<nil> owners:[person:ann]]")

	f.Root.OK("POST /v1/erasures", JSON{"items": []any{first["turn_id"]}})
	say(ann, "costs", one, "and now?")
	equal(t, "what was erased is dropped", mentions(m.Heard(), "Answer 1"), "[]")
}

func TestResendingAColleaguesHiddenTurnRevealsNothing(t *testing.T) {
	_, _, ann, bob := withModel(t, answer.ModelConfig{})
	_, before := say(bob, "secret?", "Answer 2 rests on [1].", "so?")
	ann.Add("secret", nil)
	conversation := ann.OK("POST /v1/conversations", JSON{"shared": true})["id"]
	hers := ann.OK("POST /v1/ask", JSON{"question": "secret?", "conversation_id": conversation})
	_, after := say(bob, "secret?", hers.Str("answer"), "so?")
	equal(t, "label", after["label"], before["label"])
}

func TestAChatStreamsAndSideRequestsLeaveNothing(t *testing.T) {
	m, f, ann, _ := withModel(t, answer.ModelConfig{})
	var chunks []JSON
	done := false
	err := ann.Events(t.Context(), "/v1/chat/completions", changed(messages("q"), JSON{"stream": true, "model": "ringfence/a"}), func(_ string, data []byte) error {
		if done = string(data) == "[DONE]"; done {
			return nil
		}
		chunks = append(chunks, nil)
		return json.Unmarshal(data, &chunks[len(chunks)-1])
	})
	var text string
	for _, chunk := range chunks {
		text += chunk.Each("choices", "delta.content")[0]
	}
	equal(t, "stream", []any{err, done, text, chunks[0].Str("ringfence.label.compartment"), chunks[len(chunks)-1].Each("choices", "finish_reason")}, "[<nil> true Answer 1 rests on [1]. a [stop]]")

	m.Heard()
	title, _ := say(ann, "### Task:\nGenerate a concise title.\n<chat_history>\nUSER: Is the \"ocelot\" claim late?\nASSISTANT: Yes\n</chat_history>")
	equal(t, "title", title, `{"title": "Is the \"ocelot\" claim late?"}`)
	equal(t, "left behind", []any{m.Heard(), f.TablesHolding("ocelot"), len(ann.OK("GET /v1/conversations", nil).List("items"))}, "[ [] 1]")

	m.Reply = func(w http.ResponseWriter, _ *http.Request, _ func(string)) {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	equal(t, "an error, as OpenAI's clients read it", ann.Refused(429, "POST /v1/chat/completions", messages("q")).Str("error.code"), "model_rate_limited")
	ann.Refused(404, "POST /v1/chat/completions", changed(messages("q"), JSON{"model": "ringfence/made-up"}))
	ann.Refused(422, "POST /v1/chat/completions", messages("q", "a"))
}

func TestOnlyABrokerSaysWhoIsAsking(t *testing.T) {
	_, f, ann, bob := withModel(t, answer.ModelConfig{})
	ann.Add("mine", nil)
	front := f.Person("front", "broker")
	as := func(p apitest.Person, header, value string) apitest.Person {
		p.Header = http.Header{header: {value}}
		return p
	}
	signed := func(secret string) string {
		bearer, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "open-webui", "email": "ann", "exp": time.Now().Add(time.Minute).Unix()}).SignedString([]byte(secret))
		return bearer
	}
	const request, secret = "POST /v1/chat/completions", "a secret that Open WebUI shares"
	works := func(p apitest.Person) {
		t.Helper()
		content, stored := say(p, "mine")
		equal(t, "Ann reads it back", ann.OK("GET /v1/turns/"+stored.Str("turn_id"), nil).Str("answer"), strings.Split(content, "\n")[0])
	}
	works(as(front, "X-Ringfence-Person", "ann"))
	works(as(front, "X-Openwebui-User-Email", "ann"))
	front.Refused(401, request, messages("mine"))
	as(front, "X-Ringfence-Person", "").Refused(401, request, messages("mine"))
	as(front, "X-Openwebui-User-Jwt", signed("")).Refused(401, request, messages("mine"))
	as(bob, "X-Ringfence-Person", "ann").Refused(403, request, messages("mine"))

	f.OpenWebUISecret = secret
	works(as(front, "X-Openwebui-User-Jwt", signed(secret)))
	as(front, "X-Openwebui-User-Jwt", signed("another")).Refused(401, request, messages("mine"))
	as(front, "X-Openwebui-User-Email", "ann").Refused(401, request, messages("mine"))
}
