package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type reviewCommand struct {
	Events  int  `default:"1000000" help:"How many events the log has. Nine in ten are retrievals of ten items, and the rest store a turn."`
	Matters int  `default:"100" help:"How many matters share them equally. One is reviewed."`
	Reload  bool `help:"Load the database afresh, as after a change in what it stores."`

	Shared sharedFlags `embed:""`
}

func (c *reviewCommand) Run(ctx context.Context) error {
	rows, err := bench.Review{Setup: c.Shared.setup(), Events: c.Events, Matters: c.Matters, Reload: c.Reload}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
