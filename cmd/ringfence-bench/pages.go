package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type pagesCommand struct {
	Matters int `default:"2000" help:"How many matters the firm has. The asker is cleared for them all."`
	People  int `default:"600" help:"How many people it has."`
	Turns   int `default:"200" help:"How many turns the conversation has."`
	Repeats int `default:"20" help:"How often each page is fetched."`

	Shared sharedFlags `embed:""`
}

func (c *pagesCommand) Run(ctx context.Context) error {
	rows, err := bench.Pages{Setup: c.Shared.setup(), Matters: c.Matters, People: c.People, Turns: c.Turns, Repeats: c.Repeats}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
