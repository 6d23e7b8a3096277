package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/ringfence/ringfence/internal/ingest"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval"
)

type loaderCommands struct {
	Ingest ingestCommand `cmd:"" help:"Load files, folders and JSON Lines into a running server."`
	Search searchCommand `cmd:"" help:"Search a running server as the token's person."`
}

type ingestCommand struct {
	Paths []string `arg:"" name:"path" help:"Files and folders. A .jsonl, .ndjson or .json file, gzipped or not, holds a document on each line."`
	remoteFlags
	Compartment           labels.Compartment    `placeholder:"ID" help:"The matter to file everything in."`
	CompartmentFromFolder bool                  `help:"File PATH/NAME/... in the matter whose id is NAME."`
	Classification        labels.Classification `placeholder:"NAME" help:"public, internal, confidential (the default) or privileged."`
	Owner                 []labels.Owner        `sep:"none" placeholder:"OWNER" help:"everyone, person:ID or key:ID; may be repeated. By default everyone in a matter, and otherwise you alone."`
	Source                string                `placeholder:"NAME" help:"A lasting name for the path, so that the same files loaded from another place count as the same documents."`
	IgnoreField           []string              `placeholder:"NAME" help:"Fields of JSON Lines to drop. Any other unknown field fails its line."`
	NoWait                bool                  `help:"Return once everything is stored and found by keyword, without waiting for vector search to catch up."`
}

func (c *ingestCommand) Run(ctx context.Context) error {
	return printable(ingest.Run(ctx, c.client(), ingest.Options{
		Paths: c.Paths, Label: labels.Label{Classification: c.Classification, Compartment: c.Compartment, Owners: c.Owner},
		CompartmentFromFolder: c.CompartmentFromFolder, Source: c.Source, IgnoreFields: c.IgnoreField, NoWait: c.NoWait,
		Out: os.Stdout, Progress: os.Stderr,
	}))
}

type searchCommand struct {
	Query []string `arg:"" help:"What to look for."`
	remoteFlags
	Limit        int                `default:"10" help:"How many passages, up to 200."`
	Mode         string             `default:"hybrid" enum:"hybrid,keyword,vector" help:"How to rank: hybrid, keyword or vector."`
	Kinds        []retrieval.Kind   `placeholder:"KIND" help:"Any of document, note and turn. Documents and notes by default."`
	Compartment  labels.Compartment `placeholder:"ID" help:"Search only this matter, and documents that are in no matter."`
	Audience     labels.Owner       `placeholder:"OWNER" help:"Find only what this owner (everyone, person:ID or key:ID) could be shown in an answer."`
	Conversation string             `placeholder:"ID" help:"Add the results to this conversation's sources. Otherwise a new one is opened."`
	JSON         bool               `help:"Print the server's reply."`
	useFlags     `group:"What it is wanted for"`
}

type useFlags struct {
	Subject     string          `placeholder:"NAME" help:"Whom it is about. Claims about anyone else are left out."`
	Purpose     string          `placeholder:"NAME" help:"Why it is wanted. Claims that are held to other purposes are left out."`
	Use         use.Mode        `placeholder:"MODE" help:"How it will be relied on: personalise, quote_attributed (the default), hypothesise, verify or use_as_fact."`
	Consequence use.Consequence `placeholder:"LEVEL" help:"What is at stake: low (the default), material or high."`
}

func (f useFlags) use() *use.Use {
	if f == (useFlags{}) {
		return nil
	}
	return &use.Use{Subject: f.Subject, Purpose: f.Purpose, Mode: f.Use, Consequence: f.Consequence}
}

func (c *searchCommand) Run(ctx context.Context) error {
	var reply bytes.Buffer
	err := c.client().Do(ctx, http.MethodPost, "/v1/retrieve", retrieval.Query{Query: strings.Join(c.Query, " "), Limit: &c.Limit,
		Mode: c.Mode, Kinds: c.Kinds, Compartment: c.Compartment, Audience: c.Audience, ConversationID: c.Conversation, Use: c.use()}, &reply)
	if err != nil {
		return printable(err)
	}
	shown := terminal.JSON(bytes.TrimSpace(reply.Bytes())) + "\n"
	if !c.JSON {
		if shown, err = terminal.Results(reply.Bytes()); err != nil {
			return printable(err)
		}
	}
	_, err = fmt.Print(shown)
	return err
}

// printable is for errors that may quote a file's name or a server's words.
func printable(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(terminal.Line(err.Error()))
}
