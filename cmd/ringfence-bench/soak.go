package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/ringfence/ringfence/internal/bench"
)

type soakCommand struct {
	Clients  int           `default:"200" help:"Concurrent clients."`
	Duration time.Duration `default:"10m" help:"How long the load lasts. Memory is judged only from five minutes up."`
	Serve    []string      `arg:"" optional:"" help:"More flags for ringfence serve, after --."`

	Shared sharedFlags `embed:""`
}

func (c *soakCommand) Run(ctx context.Context) error {
	rows, err := bench.Soak{Setup: c.Shared.setup(), Clients: c.Clients, Duration: c.Duration, Flags: c.Serve}.Run(ctx)
	return errors.Join(bench.Report(os.Stdout, rows, c.Shared.JSON), err)
}
