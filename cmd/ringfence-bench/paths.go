package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/ringfence/ringfence/internal/bench"
)

type pathsCommand struct {
	Data     string         `type:"path" help:"A folder with sets in BEIR's layout, and mail in files/eml and files/msg. By default, ../shared/data beside the checkout."`
	Only     *regexp.Regexp `placeholder:"REGEXP" help:"Time only the features whose name or route matches."`
	Via      []string       `default:"rest,chat,mcp,cli,pages,python,typescript" enum:"rest,chat,mcp,cli,pages,python,typescript" help:"The interfaces to time. The last two need clients/check to have been run."`
	Embedder string         `default:"none" help:"As for ringfence serve. One row has the default model whatever this says."`
	Duration time.Duration  `default:"120ms" help:"How long each cell is repeated for."`

	Shared sharedFlags `embed:""`
}

func (c *pathsCommand) Run(ctx context.Context) error {
	rows, err := bench.Paths{Setup: c.Shared.setup(), Data: c.Data, Only: c.Only, Via: c.Via, Embedder: c.Embedder, Duration: c.Duration}.Run(ctx)
	if c.Shared.JSON {
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(rows))
	}
	return errors.Join(err, bench.ReportPaths(os.Stdout, rows))
}
