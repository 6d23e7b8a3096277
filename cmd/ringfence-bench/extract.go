package main

import (
	"context"
	"errors"
	"os"

	"github.com/ringfence/ringfence/internal/bench"
)

type extractCommand struct {
	Paths  []string `arg:"" optional:"" type:"path" help:"PDFs, or folders of them, to time besides the generated files."`
	Pages  int      `default:"200" help:"Pages in the smaller generated files. The larger have ten times as many."`
	Rounds int      `default:"3" help:"Times that each file is read. The best counts."`
	JSON   bool     `help:"Print a JSON list of rows instead of a table."`
}

func (c *extractCommand) Run(ctx context.Context) error {
	if c.Pages < 1 || c.Rounds < 1 {
		return errors.New("--pages and --rounds must be at least 1")
	}
	rows, err := bench.Extract{Paths: c.Paths, Pages: c.Pages, Rounds: c.Rounds}.Run(ctx)
	if err != nil {
		return err
	}
	return bench.Report(os.Stdout, rows, c.JSON)
}
