package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/time/rate"

	"github.com/ringfence/ringfence/retrieval/qdrant"
)

type qdrantFlags struct {
	QdrantURL      []string `placeholder:"URL" help:"Keep the index in Qdrant, at this gRPC address, such as http://127.0.0.1:6334. For a cluster, list its nodes."`
	QdrantKey      string   `placeholder:"KEY" help:"Qdrant's API key."`
	QdrantCA       string   `name:"qdrant-ca" placeholder:"FILE" help:"Trust these certificates for an https Qdrant, in place of the system's."`
	QdrantShards   int      `placeholder:"N" help:"Shards for each new collection (default: one on each node)."`
	QdrantReplicas int      `placeholder:"N" help:"Copies of each shard of a new collection (default: two, or one on a single node)."`
}

func (f qdrantFlags) qdrant() qdrant.Config {
	return qdrant.Config{URLs: f.QdrantURL, APIKey: f.QdrantKey, CA: f.QdrantCA, Shards: f.QdrantShards, Replicas: f.QdrantReplicas}
}

// openQdrant returns nil without a URL. The index is closed with the storage.
func (f qdrantFlags) openQdrant(ctx context.Context, s *storage, log *slog.Logger) (*qdrant.Index, error) {
	if len(f.QdrantURL) == 0 {
		return nil, nil
	}
	index, err := qdrant.Open(ctx, s.pool, log, f.qdrant())
	if err == nil {
		s.closers = append(s.closers, func() error { index.Close(); return nil })
	}
	return index, err
}

type reindexCommand struct {
	qdrantFlags
	BuiltIn bool    `env:"-" help:"Move to the built-in index: drop this deployment's collections. First restart every instance without --qdrant-url."`
	Strays  *string `env:"-" enum:"drop,forget" placeholder:"drop|forget" help:"Settle collections that are on record but not fed, as after a restore: drop them from Qdrant, or only forget them. With --built-in, those in use count too."`
	storageFlags
}

// Validate runs before anything is started.
func (c *reindexCommand) Validate() error {
	if len(c.QdrantURL) == 0 {
		return errors.New("--qdrant-url is required: the built-in index needs no command, since it is rebuilt at each start")
	}
	return c.qdrant().Check()
}

func (c *reindexCommand) Run(ctx context.Context) error {
	return c.useExisting(ctx, func(s *storage) error {
		index, err := c.openQdrant(ctx, s, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
		if err != nil {
			return err
		}
		done := "Every tenant has a new collection in Qdrant. Instances that are started with --qdrant-url search it."
		switch {
		case c.Strays != nil:
			var n int
			if c.BuiltIn {
				err = index.Disown(ctx)
			}
			if err == nil {
				n, err = index.SettleStrays(ctx, *c.Strays == "drop")
			}
			if done = fmt.Sprintf("Stray collections settled: %d.", n); err != nil && n > 0 {
				fmt.Fprintln(os.Stderr, done)
			}
		case c.BuiltIn:
			done, err = "No collection in Qdrant is in use now.", index.Leave(ctx)
		default:
			now := rate.Sometimes{Interval: 10 * time.Second}
			now.Do(func() { fmt.Fprintln(os.Stderr, "Building a new collection for each tenant.") })
			err = index.Rebuild(ctx, func(items int64) {
				now.Do(func() { fmt.Fprintf(os.Stderr, "Still building: this command has sent %d items.\n", items) })
			})
		}
		if err == nil {
			fmt.Fprintln(os.Stderr, done)
		}
		return err
	})
}
