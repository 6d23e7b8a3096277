// Package chat speaks OpenAI's chat API to front ends such as Open WebUI and LibreChat.
//
// They resend the whole history with each question. None of it is trusted: history reaches the model from the
// store, and only from turns that the asker can still read. What matches no turn makes the answer the asker's alone.
package chat

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

// The models that a front end can choose. A matter's is the first, a slash and the matter's id.
const (
	modelID = "ringfence"
	tasksID = "ringfence-tasks"
)

// Models is the list that a front end offers.
type Models struct {
	Object string  `json:"object"`
	Data   []Model `json:"data"`
}

// Model is one entry of Models.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// List is the same for everyone and names no matter, since front ends cache it across their users.
func List() Models {
	return Models{"list", []Model{{ID: modelID, Object: "model", OwnedBy: "ringfence"}}}
}

// Completion is a whole reply, or one chunk of a stream.
type Completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []Choice `json:"choices"`
	// Ringfence is on a whole reply, and on the first and last chunks of a stream.
	Ringfence *Stored `json:"ringfence,omitzero"`
}

// Stored says where and under what label the answer is kept.
type Stored struct {
	retrieval.Outlook
	TurnID string `json:"turn_id,omitzero"`
}

// Choice holds Message in a whole reply, and Delta in a chunk.
type Choice struct {
	Index        int     `json:"index"`
	Message      *Said   `json:"message,omitzero"`
	Delta        *Said   `json:"delta,omitzero"`
	FinishReason *string `json:"finish_reason"`
}

// Said is the assistant's words.
type Said struct {
	Role    string `json:"role,omitzero"`
	Content string `json:"content"`
}

// Complete answers a request. With send, it streams chunks and ends with the word [DONE].
func Complete(ctx context.Context, a answer.Answerer, c *compartments.Caller, r Request, send func(any) error) (Completion, error) {
	reply := Completion{ID: "chatcmpl-" + rand.Text(), Object: "chat.completion", Created: time.Now().Unix(), Model: r.Model}
	chunk := func(said Said, finish *string, stored *Stored) error {
		return send(Completion{reply.ID, "chat.completion.chunk", reply.Created, r.Model, []Choice{{Delta: &said, FinishReason: finish}}, stored})
	}
	text, isTask := r.task()
	rest, finish := text, "stop"
	if !isTask {
		var listener *answer.Listener
		if send != nil {
			listener = &answer.Listener{
				Begin: func(o retrieval.Outlook) error { return chunk(Said{Role: "assistant"}, nil, &Stored{Outlook: o}) },
				Text:  func(text string) error { return chunk(Said{Content: text}, nil, nil) },
			}
		}
		turn, err := r.ask(ctx, a, c, listener)
		if err != nil {
			return reply, err
		}
		if rest = footer(turn); turn.TurnContent == nil {
			text, finish = strings.TrimSpace(rest), "content_filter"
		} else {
			text = turn.Answer + rest
			reply.Ringfence = &Stored{turn.Outlook(), turn.ID.String()}
		}
	}
	reply.Choices = []Choice{{Message: &Said{"assistant", text}, FinishReason: &finish}}
	if send == nil {
		return reply, nil
	}
	if err := chunk(Said{Content: rest}, &finish, reply.Ringfence); err != nil {
		return reply, err
	}
	return reply, send([]byte("[DONE]"))
}

func (r Request) ask(ctx context.Context, a answer.Answerer, c *compartments.Caller, listener *answer.Listener) (retrieval.Turn, error) {
	if turn, replay, err := a.Replay(ctx, c, listener); replay || err != nil {
		return turn, err
	}
	resumed, err := a.Library.Resume(ctx, c.Unkeyed(), r.history)
	if err != nil {
		return retrieval.Turn{}, err
	}
	q := answer.Question{Question: r.asked, ConversationID: resumed.ConversationID, Sources: resumed.Sources, Compartment: r.matter}
	pasted := slices.Clone(r.context)
	for _, h := range resumed.Unmatched {
		pasted = append(pasted, strings.TrimSpace("Earlier, the user said: "+h.Question+"\n"+h.Answer))
	}
	if q.Pasted = strings.Join(pasted, "\n\n"); q.Pasted != "" {
		// It is labelled as anything else that the asker adds would be, as far as their ceiling reaches.
		q.Label = new(labels.Label{Classification: min(labels.Confidential, c.Ceiling())}.WithDefaults(c.Asker()))
	}
	return a.Answer(ctx, c, q, listener)
}

// footerMark begins what is added to an answer for front ends that show only its text. It is cut off again
// when the answer is resent.
const footerMark = "\n\n---\n**Ringfence.** "

func footer(turn retrieval.Turn) string {
	if turn.TurnContent == nil {
		return footerMark + "You have lost access to something that this answer drew on, so it is withheld."
	}
	var notes []string
	if turn.Notice != nil {
		notes = append(notes, fmt.Sprintf("Only you can read this answer: it drew on %d matters.", turn.Notice.Count))
	}
	for _, cited := range turn.Citations {
		at := slices.IndexFunc(turn.Sources, func(s retrieval.TurnSource) bool { return s.ID == cited.ItemID })
		if at >= 0 && !turn.Quotations {
			reference := answer.Reference(retrieval.Result{Title: turn.Sources[at].Title, Page: cited.Page, Paragraph: cited.Paragraph})
			notes = append(notes, fmt.Sprintf("[%d] %s.", cited.Number, answer.Markdown(reference)))
		}
	}
	if notes == nil {
		return ""
	}
	return footerMark + strings.Join(notes, " ")
}
