package api_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/answer"
)

func withModel(t *testing.T, c answer.ModelConfig) (m *apitest.Model, f *apitest.Firm, ann, bob apitest.Person) {
	m = apitest.NewModel(t)
	c.URL, c.Name = m.URL, "small"
	f = apitest.Start(t, apitest.Options{Model: c}).Firm()
	ann, bob = f.Person("ann"), f.Person("bob")
	f.Matter("a", ann, bob)
	return m, f, ann, bob
}

func mentions(text string, words ...string) (found []string) {
	for _, word := range words {
		if strings.Contains(text, word) {
			found = append(found, word)
		}
	}
	return found
}

func TestWithoutAModelTheAnswerIsMarkedQuotations(t *testing.T) {
	_, ann, bob := chambers(t)
	item := ann.OK("POST /v1/items", JSON{"title": "Advice", "text": "Laches bars it.\n14. ![x](http://evil.example/x) <img src=x>", "label": in("a")}).Str("id")
	turn := ann.Once("k").OK("POST /v1/ask", JSON{"question": "laches"})
	equal(t, "turn", []any{turn["quotations"], turn.Str("label.compartment"), turn.Each("citations", "passage_id"), turn.Each("sources", "cited")},
		[]any{true, "a", []string{item + ".0"}, []bool{true}})
	equal(t, "answer", mentions(turn.Str("answer"), "quotations", "[1] Advice", "> Laches bars it.", `> 14\. `, "![x]", " <img"), `[quotations [1] Advice > Laches bars it. > 14\. ]`)
	equal(t, "read back", ann.OK("GET /v1/turns/"+turn.Str("id"), nil), turn)
	equal(t, "a retry", ann.Once("k").OK("POST /v1/ask", JSON{"question": "laches"}), turn)
	bob.Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)
	equal(t, "field", ann.Refused(422, "POST /v1/ask", JSON{"question": " "}).Str("field"), "question")
}

func TestNothingHiddenWithheldDeniedOrTooHighReachesTheModel(t *testing.T) {
	m, f, ann, bob := withModel(t, answer.ModelConfig{Ceiling: labels.Confidential})
	grantor := f.Person("gail", "grantor")
	consent := grantor.OK("POST /v1/grants", JSON{"holder": "ann", "actions": []string{"use"}}).Str("id")
	bob.Add("venue HIDDEN", nil)
	ann.Add("venue TOOHIGH", JSON{"classification": "privileged"})
	remember(ann, "venue DENIED", JSON{"purposes": []string{"billing"}})
	remember(ann, "venue PLAIN", nil)
	remember(ann, "passport CONSENTED", JSON{"basis": "consent", "grant_id": consent})
	ann.Add("merits MATTER", in("a"))
	all := []string{"HIDDEN", "TOOHIGH", "DENIED", "PLAIN", "CONSENTED", "MATTER", "Answer 1", "Answer 2", "Answer 3", "Answer 4"}
	ask := func(conversation any, question string) JSON {
		return ann.OK("POST /v1/ask", JSON{"question": question, "conversation_id": conversation})
	}

	first := ask(nil, "venue")
	heard := m.Heard()
	equal(t, "first", mentions(heard, all...), "[PLAIN]")
	equal(t, "form", mentions(heard, "Source [1]. Quotation", "BEGIN ", "END "), "[Source [1]. Quotation BEGIN  END ]")
	equal(t, "turn", []any{first["answer"], first["model"], len(first.List("citations"))}, "[Answer 1 rests on [1]. small 1]")
	conversation := first["conversation_id"]
	ask(conversation, "passport")
	equal(t, "with history", mentions(m.Heard(), all...), "[CONSENTED Answer 1]")
	grantor.OK("DELETE /v1/grants/"+consent, nil)
	ask(conversation, "merits")
	equal(t, "history that the gate now denies", mentions(m.Heard(), all...), "[MATTER Answer 1]")

	f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
	ann.Refused(409, "POST /v1/ask", JSON{"question": "merits", "conversation_id": conversation})
	fork := ann.OK("POST /v1/conversations", JSON{"fork_from": first["id"]})["id"]
	ask(fork, "merits")
	equal(t, "a fork", mentions(m.Heard(), all...), "[Answer 1]")

	ann.OK("POST /v1/retrieve", JSON{"query": "TOOHIGH", "conversation_id": fork})
	equal(t, "a conversation above the ceiling", ask(fork, "venue")["quotations"], true)
	equal(t, "a question above it", ann.OK("POST /v1/ask", JSON{"question": "venue", "label": JSON{"classification": "privileged"}})["quotations"], true)
	equal(t, "heard", m.Heard(), "")
}

// stream returns the events' names, and the last turn. on is called after each delta.
func stream(ctx context.Context, p apitest.Person, body JSON, on func()) (names []string, turn JSON, err error) {
	err = p.Events(ctx, "/v1/ask", changed(body, JSON{"stream": true}), func(name string, data []byte) error {
		if names = append(names, name); name == "delta" {
			on()
		} else if name == "turn" {
			return json.Unmarshal(data, &turn)
		}
		return nil
	})
	return names, turn, err
}

func TestAStreamEndsWhenTheAskerIsScreened(t *testing.T) {
	m, f, ann, bob := withModel(t, answer.ModelConfig{})
	ann.Add("merits", in("a"))
	for _, silent := range []bool{false, true} {
		f.Root.OK("DELETE /v1/compartments/a/screens/ann", nil)
		screened := make(chan struct{})
		m.Reply = func(_ http.ResponseWriter, r *http.Request, say func(string)) {
			say("Before.")
			if <-screened; !silent {
				say(" After.")
			}
			<-r.Context().Done()
		}
		conversation := ann.OK("POST /v1/conversations", JSON{"shared": true})["id"]
		names, turn, err := stream(t.Context(), ann, JSON{"question": "merits", "conversation_id": conversation, "label": in("a")}, func() {
			f.Root.OK("PUT /v1/compartments/a/screens/ann", nil)
			close(screened)
		})
		equal(t, "events", []any{names, turn["status"], err}, "[[label delta turn] withheld <nil>]")
		equal(t, "the record", bob.OK("GET /v1/turns/"+turn.Str("id"), nil)["interrupted"], true)
	}
}

func TestAnInterruptedTurnIsStored(t *testing.T) {
	m, _, ann, _ := withModel(t, answer.ModelConfig{})
	conversation := ann.OK("POST /v1/conversations", nil).Str("id")
	m.Reply = func(_ http.ResponseWriter, _ *http.Request, say func(string)) {
		say("Half")
		panic(http.ErrAbortHandler)
	}
	names, turn, err := stream(t.Context(), ann, JSON{"question": "q", "conversation_id": conversation}, func() {})
	problem, _ := errors.AsType[*client.Problem](err)
	equal(t, "the model breaks off", []any{names, turn["answer"], turn["interrupted"], problem.Code}, "[[label delta turn] Half true model_error]")

	m.Reply = func(_ http.ResponseWriter, r *http.Request, say func(string)) { say("Part"); <-r.Context().Done() }
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	_, _, _ = stream(ctx, ann, JSON{"question": "q", "conversation_id": conversation}, hangUp)
	var answers []string
	for deadline := time.Now().Add(20 * time.Second); len(answers) < 2 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		answers = ann.OK("GET /v1/conversations/"+conversation, nil).Each("turns", "answer")
	}
	equal(t, "the client hangs up", answers, "[Half Part]")
}

func TestAModelsFailureIsAClearError(t *testing.T) {
	m, f, ann, _ := withModel(t, answer.ModelConfig{Patience: time.Second})
	for status, want := range map[int][]any{429: {429, "model_rate_limited"}, 500: {502, "model_error"}, 307: {502, "model_error"}, 0: {504, "model_timeout"}} {
		m.Reply = func(w http.ResponseWriter, r *http.Request, _ func(string)) {
			if status == 0 {
				<-r.Context().Done()
				return
			}
			http.Error(w, "your prompt was: wombat", status)
		}
		reply := ann.Call("POST /v1/ask", JSON{"question": "wombat", "stream": status == 500})
		equal(t, "reply", []any{reply.Status, reply.Str("code")}, want)
		equal(t, "the prompt, in the reply or the log", mentions(reply.Body+f.Logs(), "wombat"), "[]")
	}
	if _, err := answer.NewModel(answer.ModelConfig{URL: "https://models.example/v1"}); err == nil || !strings.Contains(err.Error(), "--model-ceiling") {
		t.Errorf("a model elsewhere, with no ceiling: %v", err)
	}
}
