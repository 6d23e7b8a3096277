package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/retrieval"
)

// A stage is what scenes are played on. After the first error or failed check it calls and prints nothing,
// so a scene reads as a plain script.
type stage struct {
	ctx         context.Context
	out         io.Writer
	directory   *compartments.Directory
	url, tenant string
	tokens      map[person]string
	papers      map[*paper]uuid.UUID
	err         error
}

func (s *stage) print(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.out, text)
	}
}

// say prints a paragraph, beside a caption if there is one.
func (s *stage) say(caption, text string) {
	if caption != "" {
		caption = fmt.Sprintf("   %-11s", caption)
	}
	s.print(terminal.Wrap(caption, text))
}

func (s *stage) check(holds bool, claim string) {
	if !holds && s.err == nil {
		s.err = fmt.Errorf("the server's reply does not bear out %q", claim)
	}
}

// show says something only if it is so.
func (s *stage) show(holds bool, caption, claim string) {
	s.check(holds, caption+" "+claim)
	s.say(caption, claim)
}

func (s *stage) as(p person) client.Client {
	if s.tokens[p] == "" && s.err == nil {
		s.tokens[p], s.err = s.directory.IssueToken(s.ctx, token.Identity{Tenant: s.tenant, Person: p.id}, tokenLife)
	}
	return client.Client{URL: s.url, Token: s.tokens[p]}
}

// call sends a request, such as "GET /v1/me", that must succeed.
func (s *stage) call(p person, request string, body, into any) {
	if refused := s.try(p, request, body, into); refused.Status != 0 {
		s.err = fmt.Errorf("%s as %s: %w", request, p.name, &refused)
	}
}

// try is call for a request that may be refused. It returns the refusal, or the zero Problem.
func (s *stage) try(p person, request string, body, into any) client.Problem {
	caller := s.as(p)
	if s.err != nil {
		return client.Problem{}
	}
	method, path, _ := strings.Cut(request, " ")
	err := caller.Do(s.ctx, method, path, body, into)
	if refused, ok := errors.AsType[*client.Problem](err); ok {
		return *refused
	}
	s.err = err
	return client.Problem{}
}

// search retrieves, lists what was found, and checks that the wanted papers are among it.
func (s *stage) search(p person, q retrieval.Query, want ...*paper) (found retrieval.Results) {
	s.call(p, "POST /v1/retrieve", q, &found)
	for _, paper := range want {
		s.check(s.gave(found, paper), p.name+" finds "+paper.title)
	}
	s.say(p.name+" asks", q.Query)
	caption := "Given"
	for _, r := range found.Results {
		s.say(caption, r.Title)
		caption = " "
	}
	return found
}

func (s *stage) gave(found retrieval.Results, p *paper) bool {
	return slices.ContainsFunc(found.Results, func(r retrieval.Result) bool { return r.ItemID == s.papers[p] })
}

// ask does what a front end does: it retrieves in a shared conversation, and stores the answer.
func (s *stage) ask(p person, q retrieval.Query, answer string, cites ...*paper) retrieval.Turn {
	var conversation retrieval.Conversation
	s.call(p, "POST /v1/conversations", retrieval.NewConversation{Shared: true}, &conversation)
	q.ConversationID = conversation.ID.String()
	s.search(p, q, cites...)
	n := retrieval.NewTurn{Question: q.Query, Answer: answer}
	for _, paper := range cites {
		n.Cited = append(n.Cited, s.papers[paper].String())
	}
	turn := retrieval.Turn{TurnContent: new(retrieval.TurnContent)}
	s.call(p, "POST /v1/conversations/"+q.ConversationID+"/turns", n, &turn)
	s.show(turn.Status == retrieval.Stored && turn.Answer == answer, "Answer", answer)
	s.say("Label", terminal.Label(turn.Label))
	return turn
}

// reload returns what a person gets of a turn on reloading its conversation.
func (s *stage) reload(p person, turn retrieval.Turn) retrieval.Turn {
	var transcript retrieval.Transcript
	s.call(p, "GET /v1/conversations/"+turn.ConversationID.String(), nil, &transcript)
	for _, t := range transcript.Turns {
		if t.ID == turn.ID {
			return t
		}
	}
	return retrieval.Turn{}
}

func (s *stage) reads(p person, turn retrieval.Turn) bool {
	got := s.reload(p, turn)
	return got.TurnContent != nil && got.Answer == turn.Answer
}

// absent reports whether a turn and its conversation get a person the same 404 as a made-up id.
func (s *stage) absent(p person, turn retrieval.Turn) bool {
	for route, id := range map[string]uuid.UUID{"GET /v1/turns/": turn.ID, "GET /v1/conversations/": turn.ConversationID} {
		refused := s.try(p, route+id.String(), nil, nil)
		if refused.Status != http.StatusNotFound || refused != s.try(p, route+uuid.New().String(), nil, nil) {
			return false
		}
	}
	return true
}
