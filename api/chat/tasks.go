package chat

import (
	"cmp"
	"encoding/json/v2"
	"regexp"
	"strings"
)

// tasks are the side requests that front ends make by default, by how their prompts begin: Open
// WebUI's, then LibreChat's two for a title. An empty reply stands for the bare title.
var tasks = []struct{ begins, reply string }{
	{"### Task:\nGenerate a concise", `{"title": %s}`},
	{"### Task:\nGenerate 1-3 broad tags", `{"tags": []}`},
	{"### Task:\nPredict 3-5", `{"follow_ups": []}`},
	{"### Task:\nSuggest 3-5", `{"follow_ups": []}`},
	{"### Task:\nAnalyze the chat history", `{"queries": []}`},
	{"### Task:\nYou are an autocompletion system", `{"text": ""}`},
	{"### Task:\nGenerate a detailed prompt for", `{"prompt": %s}`},
	{"### Task:\nSummarize the conversation history that will be compacted", "Earlier turns are left out."},
	{"Review the completed conversation turn and decide", `{"operations": []}`},
	{"Available Tools: [", `{"tool_calls": []}`},
	{"Your task is to reflect the speaker's likely facial expression", "🙂"},
	{"You have been provided with a set of responses from various models", "Ringfence does not merge answers."},
	{"Analyze this conversation and provide:", `{"title": %s}`},
	{"Provide a concise, 5-word-or-less title", ""},
}

var firstQuestion = regexp.MustCompile(`(?m)^(?:USER|User|Human): *(.+)$`)

// transcript is how Open WebUI writes a chat into any prompt, whatever its administrator has put around it.
var transcript = regexp.MustCompile(`(?m)^USER: |\bASSISTANT: `)

// task answers a request for a title, tags or suggestions. Such a prompt quotes the chat, which may have been
// withheld since, so it goes to no model and is not stored. A title is the opening of the first question.
func (r Request) task() (reply string, is bool) {
	title := "Conversation"
	if found := firstQuestion.FindStringSubmatch(r.asked); found != nil {
		words := strings.Fields(found[1])
		title = cmp.Or(strings.Join(words[:min(len(words), 6)], " "), title)
	}
	prompt := r.asked
	// The choice of a tool is asked for in a system message, with the chat quoted after it.
	if len(r.context) == 1 && (strings.HasPrefix(prompt, "History:\n") || strings.HasPrefix(prompt, "Query: ")) {
		prompt = r.context[0]
	}
	for _, task := range tasks {
		if strings.HasPrefix(strings.TrimSpace(prompt), task.begins) {
			quoted, _ := json.Marshal(title)
			return cmp.Or(strings.Replace(task.reply, "%s", string(quoted), 1), title), true
		}
	}
	// A side request is one message, and is not streamed. Whoever pastes a transcript into a chat is still answered.
	customised := !r.Stream && len(r.history) == 0 && transcript.MatchString(r.asked)
	return title, customised || r.Model == tasksID || strings.Contains(r.asked, "<chat_history>")
}
