package chat

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// tasks are the side requests that front ends make by default, by how their prompts begin.
var tasks = []struct{ begins, reply string }{
	{"### Task:\nGenerate a concise", `{"title": %s}`},
	{"### Task:\nGenerate 1-3 broad tags", `{"tags": []}`},
	{"### Task:\nPredict 3-5", `{"follow_ups": []}`},
	{"### Task:\nSuggest 3-5", `{"follow_ups": []}`},
	{"### Task:\nAnalyze the chat history", `{"queries": []}`},
	{"### Task:\nYou are an autocompletion system", `{"text": ""}`},
	{"Analyze this conversation and provide:", ""},
	{"Provide a concise, 5-word-or-less title", ""},
}

var firstQuestion = regexp.MustCompile(`(?m)^(?:USER|User|Human): *(.+)$`)

// task answers a request for a title, tags or suggestions. Such a prompt quotes the chat, which may have been
// withheld since, so it goes to no model and is not stored. A title is the opening of the first question.
func (r Request) task() (reply string, is bool) {
	title := "Conversation"
	if found := firstQuestion.FindStringSubmatch(r.asked); found != nil {
		words := strings.Fields(found[1])
		title = cmp.Or(strings.Join(words[:min(len(words), 6)], " "), title)
	}
	for _, task := range tasks {
		if strings.HasPrefix(strings.TrimSpace(r.asked), task.begins) {
			quoted, _ := json.Marshal(title)
			return cmp.Or(strings.Replace(task.reply, "%s", string(quoted), 1), title), true
		}
	}
	return title, r.Model == tasksID
}
