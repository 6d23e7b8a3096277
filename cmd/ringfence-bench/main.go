// Command ringfence-bench measures Ringfence's speed against the alternatives,
// and the quality of its search. Results go to standard output, and progress
// to standard error.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ringfence/ringfence/internal/bench"
)

type commands struct {
	Search  searchCommand  `cmd:"" help:"Time filtered search against pgvector and Qdrant."`
	Turns   turnsCommand   `cmd:"" help:"Time storing and reloading turns against a plain HTTP handler."`
	Walls   wallsCommand   `cmd:"" help:"Time screens, relabelling and erasure in a large store."`
	Paths   pathsCommand   `cmd:"" help:"Time every feature through every interface, at a usual size and at ten times that."`
	Gate    gateCommand    `cmd:"" help:"Score the factual-use gate on matched cases, and time it."`
	Acts    actsCommand    `cmd:"" help:"Score act checks against corrupted memory, and time them."`
	Extract extractCommand `cmd:"" help:"Time reading PDFs against pdftotext, and growth with a file's size."`
	Review  reviewCommand  `cmd:"" help:"Time a wall review over a large audit log."`
	Soak    soakCommand    `cmd:"" help:"Keep a mixed load on a server, and fail on a 5xx, a leak or growing memory."`
	Ingest  ingestCommand  `cmd:"" help:"Time bulk ingest against pgvector with its indexes."`
	Quality qualityCommand `cmd:"" help:"Score search on a folder in BEIR's layout."`
}

// sharedFlags belong to every command.
type sharedFlags struct {
	JSON   bool   `help:"Print a JSON list of rows instead of a table."`
	Binary string `type:"existingfile" help:"The ringfence program to measure. By default this checkout is built."`
	Cache  string `type:"path" default:"${cache}" help:"Where vectors and loaded databases are kept between runs."`
}

func (f sharedFlags) setup() bench.Setup {
	return bench.Setup{Binary: f.Binary, Cache: f.Cache, Progress: os.Stderr}
}

// timedFlags belong to the commands that load a corpus and time requests.
type timedFlags struct {
	Corpus   string        `type:"path" help:"A folder of .jsonl, .jsonl.gz, .txt or .md files. By default, ../shared/data/legal-text beside the checkout."`
	Clients  []int         `default:"8,1" help:"Numbers of concurrent clients."`
	Duration time.Duration `default:"4s" help:"How long each row is timed for."`
	Reload   bool          `help:"Load Ringfence's database afresh, as after a change in what it stores."`
	LoadOnly bool          `help:"Fill the cache, and time nothing."`
}

// AfterApply finds the default corpus.
func (f *timedFlags) AfterApply(ctx context.Context) error {
	if f.Corpus != "" {
		return nil
	}
	root, err := bench.Checkout(ctx)
	f.Corpus = filepath.Join(root, "..", "shared", "data", "legal-text")
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cli := kong.Parse(&commands{},
		kong.Name("ringfence-bench"),
		kong.Description("Measure Ringfence through its API."),
		kong.Vars{"cache": filepath.Join(cache, "ringfence", "bench")},
		kong.BindTo(ctx, (*context.Context)(nil)))
	cli.FatalIfErrorf(cli.Run())
}
