package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

type askCommand struct {
	Question []string `arg:"" help:"What to ask."`
	remoteFlags
	Compartment  labels.Compartment `placeholder:"ID" help:"Search only this matter, and documents that are in no matter."`
	Audience     labels.Owner       `placeholder:"OWNER" help:"Use only what this owner (everyone, person:ID or key:ID) could be shown in the answer."`
	Conversation string             `xor:"thread" placeholder:"ID" help:"Continue this conversation. Otherwise a new one is opened."`
	ForkFrom     string             `xor:"thread" placeholder:"TURN" help:"Carry on from this turn in a new conversation, leaving behind all that came after it."`
	JSON         bool               `help:"Print the stored turn as JSON, and do not stream."`
	useFlags     `group:"What it is wanted for"`
}

func (c *askCommand) Run(ctx context.Context) error {
	err := c.ask(ctx)
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "conversation_sealed" {
		why, _, _ := strings.Cut(problem.Detail, ";")
		problem.Detail = why + "; give --fork-from the last turn that you can read"
	}
	return printable(err)
}

func (c *askCommand) ask(ctx context.Context) error {
	if c.ForkFrom != "" {
		var fork struct {
			ID string `json:"id"`
		}
		if err := c.client().Do(ctx, http.MethodPost, "/v1/conversations", retrieval.NewConversation{ForkFrom: c.ForkFrom}, &fork); err != nil {
			return err
		}
		c.Conversation = fork.ID
	}
	ask := api.Ask{Stream: !c.JSON, Question: answer.Question{Question: strings.Join(c.Question, " "),
		Compartment: c.Compartment, Audience: c.Audience, ConversationID: c.Conversation, Use: c.use()}}
	if !c.JSON {
		return c.client().Events(ctx, "/v1/ask", ask, (&terminal.Answer{Out: os.Stdout}).Event)
	}
	var reply strings.Builder
	if err := c.client().Do(ctx, http.MethodPost, "/v1/ask", ask, &reply); err != nil {
		return err
	}
	_, err := fmt.Println(terminal.JSON([]byte(strings.TrimSpace(reply.String()))))
	return err
}
