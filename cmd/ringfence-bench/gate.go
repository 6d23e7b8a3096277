package main

import (
	"context"
	"os"
	"time"

	"github.com/ringfence/ringfence/internal/bench"
)

type gateCommand struct {
	Claims int `default:"100000" help:"How many claims are stored for the timing."`

	Timed  timedFlags  `embed:""`
	Shared sharedFlags `embed:""`
}

func (c *gateCommand) Run(ctx context.Context) error {
	rows, err := bench.Gate{Setup: c.Shared.setup(), Corpus: c.Timed.Corpus, Claims: c.Claims, Duration: c.Timed.Duration}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}

type actsCommand struct {
	Grants   int           `default:"100000" help:"How many grants the large ledger has."`
	Duration time.Duration `default:"4s" help:"How long acts are timed for."`

	Shared sharedFlags `embed:""`
}

func (c *actsCommand) Run(ctx context.Context) error {
	rows, err := bench.Acts{Setup: c.Shared.setup(), Grants: c.Grants, Duration: c.Duration}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
