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
	CompartmentFromFolder bool                  `help:"Take each folder directly under a path as the id of its files' matter."`
	Classification        labels.Classification `placeholder:"NAME" help:"public, internal, confidential (the default) or privileged."`
	Owner                 []labels.Owner        `sep:"none" placeholder:"OWNER" help:"everyone, person:ID or key:ID; may be repeated. By default everyone in a matter, and otherwise you alone."`
	Source                string                `placeholder:"NAME" help:"Identify documents by this name and not by where the path is, so that it can move."`
	IgnoreField           []string              `placeholder:"NAME" help:"Fields of JSON Lines to drop. Any other unknown field fails its line."`
	NoWait                bool                  `help:"Return once everything is stored, without waiting for vectors."`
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
	Mode         string             `default:"hybrid" enum:"hybrid,keyword,vector" help:"How to rank: ${enum}."`
	Kinds        []retrieval.Kind   `placeholder:"KIND" help:"Any of document, note and turn. Documents and notes by default."`
	Compartment  labels.Compartment `placeholder:"ID" help:"Search this matter and uncompartmented know-how."`
	Audience     labels.Owner       `placeholder:"OWNER" help:"Find only what would keep this owner, such as key:set, on an answer."`
	Conversation string             `placeholder:"ID" help:"Add the results to this conversation's sources. Otherwise a new one is opened."`
	JSON         bool               `help:"Print the server's reply."`
}

func (c *searchCommand) Run(ctx context.Context) error {
	var reply bytes.Buffer
	err := c.client().Do(ctx, http.MethodPost, "/v1/retrieve", retrieval.Query{Query: strings.Join(c.Query, " "), Limit: &c.Limit,
		Mode: c.Mode, Kinds: c.Kinds, Compartment: c.Compartment, Audience: c.Audience, ConversationID: c.Conversation}, &reply)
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
