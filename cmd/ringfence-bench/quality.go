package main

import (
	"context"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type qualityCommand struct {
	Dir      string `arg:"" type:"existingdir" help:"Holds corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv."`
	Split    string `default:"test" enum:"train,test" help:"Which judgements to use: ${enum}."`
	Embedder string `help:"Passed to ringfence serve. With none, only keyword search is scored."`
	Unjudged string `default:"auto" enum:"auto,drop,keep" help:"Drop unjudged documents from the ranking, or keep them as irrelevant. auto drops them where queries average 200 judgements or more."`

	Shared sharedFlags `embed:""`
}

func (c *qualityCommand) Run(ctx context.Context) error {
	rows, err := bench.Quality{Setup: c.Shared.setup(), Dir: c.Dir, Split: c.Split, Embedder: c.Embedder, Unjudged: c.Unjudged}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.Shared.JSON)
}
