package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type askCommand struct {
	Embedder string `default:"all-MiniLM-L6-v2" help:"As for ringfence serve. The corpus is embedded first, which takes the default model about an hour of one core."`

	Timed  timedFlags  `embed:""`
	Shared sharedFlags `embed:""`
}

func (c *askCommand) Run(ctx context.Context) error {
	rows, err := bench.Ask{Setup: c.Shared.setup(), Corpus: c.Timed.Corpus, Embedder: c.Embedder, Duration: c.Timed.Duration}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
