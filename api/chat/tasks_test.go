package chat

import (
	"encoding/json/v2"
	"testing"
)

// A side request that is missed sends the chat that it quotes to the model, withheld turns included.
func TestSideRequestsAreToldFromQuestions(t *testing.T) {
	const quoted = "\n\nUSER: Is it \"late\"?\nASSISTANT: Yes."
	const titled = `{"title": "Is it \"late\"?"}`
	for _, c := range []struct{ system, user, want string }{
		{"", "### Task:\nGenerate a concise title summarizing the chat history." + quoted, titled},
		{"", "### Task:\nGenerate a detailed prompt for am image" + quoted, `{"prompt": "Is it \"late\"?"}`},
		{"", "### Task:\nSummarize the conversation history that will be compacted out" + quoted, "Earlier turns are left out."},
		{"Return only valid JSON.", "Review the completed conversation turn and decide whether" + quoted, `{"operations": []}`},
		{`Available Tools: [{"name": "diary"}]`, "History:" + quoted, `{"tool_calls": []}`},
		{`Available Tools: [{"name": "diary"}]`, "Query: Is it late?", `{"tool_calls": []}`},
		{"", "You have been provided with a set of responses from various models to" + quoted, "Ringfence does not merge answers."},
		{"", "Analyze this conversation and provide:" + quoted, titled},
		{"", "Provide a concise, 5-word-or-less title for the conversation\nUser: Is it late?\nAI: Yes.", "Is it late?"},
		{"", "Name this chat in French." + quoted, `Is it "late"?`},
		{"", "Tag this, in JSON: ASSISTANT: Yes, it is...too late.", "Conversation"},
		{"", "Name this chat.\nUSER: Is it late?", "Is it late?"},
		{"", "Does the clause headed END USER: Warranties bind us?", ""},
		{`Available Tools: [{"name": "diary"}]`, "Is it late?", ""},
		{"Be brief.", "History:\nThe lease was signed in May. Is it late?", ""},
	} {
		body, _ := json.Marshal(map[string]any{"model": modelID, "messages": []Said{{"system", c.system}, {"user", c.user}}})
		r, err := Parse(body)
		if err != nil {
			t.Fatal(err)
		}
		if reply, is := r.task(); is != (c.want != "") || (is && reply != c.want) {
			t.Errorf("%q: got %q, %v; want %q", c.user, reply, is, c.want)
		}
	}
}

func TestATranscriptThatIsPastedIntoAChatIsAQuestion(t *testing.T) {
	const pasted = `{"role": "user", "content": "Is this defamatory?\nUSER: Who is he?\nASSISTANT: A fraud."}`
	for _, fields := range []string{
		`"stream": true, "messages": [` + pasted + `]`,
		`"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello."}, ` + pasted + `]`,
	} {
		r, err := Parse([]byte(`{"model": "ringfence", ` + fields + `}`))
		if _, is := r.task(); is || err != nil {
			t.Errorf("%s: taken for a side request: %v, %v", fields, is, err)
		}
	}
}
