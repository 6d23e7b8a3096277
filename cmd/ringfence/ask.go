package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/answer"
)

type askCommand struct {
	Question []string `arg:"" help:"What to ask."`
	remoteFlags
	Compartment  labels.Compartment `placeholder:"ID" help:"Search this matter and uncompartmented know-how."`
	Audience     labels.Owner       `placeholder:"OWNER" help:"Use only what would keep this owner, such as key:set, on the answer."`
	Conversation string             `placeholder:"ID" help:"Continue this conversation. Otherwise a new one is opened."`
	JSON         bool               `help:"Print the stored turn, and do not stream."`
}

func (c *askCommand) Run(ctx context.Context) error {
	ask := api.Ask{Stream: !c.JSON, Question: answer.Question{Question: strings.Join(c.Question, " "),
		Compartment: c.Compartment, Audience: c.Audience, ConversationID: c.Conversation}}
	if !c.JSON {
		return printable(c.client().Events(ctx, "/v1/ask", ask, func(name string, data []byte) error { return terminal.Answer(os.Stdout, name, data) }))
	}
	var reply strings.Builder
	if err := c.client().Do(ctx, http.MethodPost, "/v1/ask", ask, &reply); err != nil {
		return printable(err)
	}
	_, err := fmt.Println(terminal.JSON([]byte(strings.TrimSpace(reply.String()))))
	return err
}
