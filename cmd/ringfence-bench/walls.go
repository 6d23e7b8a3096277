package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type wallsCommand struct {
	Turns       int `default:"1000000" help:"How many turns the large store has. The small one has 1,000."`
	Descendants int `default:"100000" help:"How many of them derive from the source that is relabelled and erased."`
	Repeats     int `default:"200" help:"How many screens, and revocations, are timed in each store."`

	Shared sharedFlags `embed:""`
}

func (c *wallsCommand) Run(ctx context.Context) error {
	rows, err := bench.Walls{Setup: c.Shared.setup(), Turns: c.Turns, Descendants: c.Descendants, Repeats: c.Repeats}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
