package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type ingestCommand struct {
	Passages int    `default:"10000" help:"How many passages are stored. The peer slows as its graph grows."`
	PeerBin  string `type:"path" placeholder:"DIR" help:"Binaries of a Postgres with pgvector 0.8, which both sides use."`

	Timed  timedFlags  `embed:""`
	Shared sharedFlags `embed:""`
}

func (c *ingestCommand) Run(ctx context.Context) error {
	rows, err := bench.Search{Setup: c.Shared.setup(), Corpus: c.Timed.Corpus, Passages: c.Passages, Seed: 1, Systems: []string{"ringfence", "peer"}, PeerBin: c.PeerBin}.Ingest(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
