package chat

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
)

// Request is a chat request, sorted into its question, its history and whatever else came with it.
type Request struct {
	Model  string
	Stream bool

	matter  labels.Compartment
	asked   string
	history []retrieval.Resent
	context []string
}

// Parse reads a request. Front ends send sampling options and tools whatever the model, so unlike the other
// routes this one ignores fields that it does not know.
func Parse(raw []byte) (Request, error) {
	var body struct {
		Model    string `json:"model"`
		Stream   bool   `json:"stream"`
		Messages []struct {
			Role    string         `json:"role"`
			Content jsontext.Value `json:"content"`
		} `json:"messages"`
	}
	if json.Unmarshal(raw, &body) != nil {
		return Request{}, refusal.New(refusal.Malformed, "malformed_json", "is not a chat request in JSON").At("body")
	}
	r := Request{Model: body.Model, Stream: body.Stream}
	if matter, scoped := strings.CutPrefix(body.Model, modelID+"/"); scoped && matter != "" {
		r.matter = labels.Compartment(matter)
	} else if body.Model != modelID && body.Model != tasksID {
		return r, refusal.New(refusal.NotFound, "model_not_found", "must be %s, or %s/ and the id of a matter", modelID, modelID).At("model")
	}
	for i, m := range body.Messages {
		text, err := textOf(m.Content, fmt.Sprintf("messages[%d].content", i))
		if err != nil {
			return r, err
		}
		r.take(m.Role, text)
	}
	if strings.TrimSpace(r.asked) == "" {
		return r, refusal.Bad("messages", "must end with a user's question")
	}
	return r, nil
}

func textOf(content jsontext.Value, field string) (text string, err error) {
	if content == nil || json.Unmarshal(content, &text) == nil {
		return text, nil
	}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &parts) != nil {
		return "", refusal.Bad(field, "must be a string or a list of parts")
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Text; part.Type != "text" {
			return "", refusal.Bad(field, "must be text; add images and files to the library instead")
		}
	}
	return strings.Join(texts, "\n"), nil
}

// Open WebUI puts its own retrieved context before the question, under this heading.
const contextTemplate = "### Task:\nRespond to the user query using the provided context"

func (r *Request) take(role, text string) {
	switch role {
	case "user":
		if r.asked != "" { // it got no answer
			r.history = append(r.history, retrieval.Resent{Question: r.asked})
		}
		r.asked = text
		if end := strings.LastIndex(text, "</context>"); end >= 0 && strings.HasPrefix(text, contextTemplate) {
			r.context, r.asked = append(r.context, text[strings.Index(text[:end+1], "<"):end]), strings.TrimSpace(text[end+len("</context>"):])
		}
	case "assistant":
		said, _, _ := strings.Cut("\n\n"+text, footerMark)
		r.history, r.asked = append(r.history, retrieval.Resent{Question: r.asked, Answer: said}), ""
	default:
		if strings.TrimSpace(text) != "" {
			r.context = append(r.context, text)
		}
	}
}
