package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type turnsCommand struct {
	Turns int `default:"100000" help:"How many turns are stored before timing starts."`

	Timed  timedFlags  `embed:""`
	Shared sharedFlags `embed:""`
}

func (c *turnsCommand) Run(ctx context.Context) error {
	rows, err := bench.Turns{
		Setup: c.Shared.setup(), Corpus: c.Timed.Corpus, Stored: c.Turns,
		Clients: c.Timed.Clients, Duration: c.Timed.Duration, Reload: c.Timed.Reload, LoadOnly: c.Timed.LoadOnly,
	}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
