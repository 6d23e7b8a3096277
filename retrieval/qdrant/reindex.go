package qdrant

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// Rebuild gives every tenant a new collection, and returns once they serve and the old ones are dropped. Running
// instances search the old ones meanwhile, and finish the work if this stops.
func (x *Index) Rebuild(ctx context.Context, report func(items int64)) error {
	if _, err := x.cluster.greet(ctx); err != nil {
		return err
	}
	if err := x.provide(ctx, true); err != nil {
		return err
	}
	return x.settle(ctx, report)
}

// Leave drops every collection. An instance that still uses Qdrant would build them again.
func (x *Index) Leave(ctx context.Context) error {
	if _, err := x.cluster.greet(ctx); err != nil {
		return err
	}
	if _, err := x.pool.Exec(ctx, `update qdrant_feeds set state = 'retired' where owner = $1`, x.owner); err != nil {
		return err
	}
	return x.settle(ctx, func(int64) {})
}

// settle runs the feeds until none is left to build or to drop. It gives up once one has failed for a minute or so.
func (x *Index) settle(ctx context.Context, report func(items int64)) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { x.run(ctx, false) })
	for well := time.Now(); ; time.Sleep(whileGraphs) {
		var unsettled bool
		if err := x.pool.QueryRow(ctx, `select exists (select from qdrant_feeds where owner = $1 and state <> 'serving')`, x.owner).Scan(&unsettled); err != nil || !unsettled {
			return err
		}
		report(x.delivered.Load())
		var failed error
		for _, feeds := range *x.feeds.Load() {
			for _, f := range feeds {
				failed = errors.Join(failed, f.progress.Load().failed)
			}
		}
		if failed == nil {
			well = time.Now()
		} else if time.Since(well) > 12*x.patience {
			return failed
		}
	}
}

type inheritance struct {
	ID         int32
	Collection string
}

// inherited lists the feeds that came with a copy of another database.
func (x *Index) inherited(ctx context.Context) ([]inheritance, error) {
	return database.All[inheritance](ctx, x.pool, `select id, collection from qdrant_feeds where owner <> $1`, x.owner)
}

// Disinherit forgets the collections of the database that this one is a copy of, and returns how many there were.
// With drop, which is for when that database is gone, it first deletes them from Qdrant.
func (x *Index) Disinherit(ctx context.Context, drop bool) (int, error) {
	inherited, err := x.inherited(ctx)
	for _, feed := range inherited {
		if drop {
			if err := (collection{x.cluster, feed.Collection}).drop(ctx); err != nil {
				return 0, err
			}
		}
		if err := pgx.BeginFunc(ctx, x.pool, func(tx pgx.Tx) error { return forget(ctx, tx, feed.ID) }); err != nil {
			return 0, err
		}
	}
	return len(inherited), err
}

// InUse reports whether the database has any collection in Qdrant.
func InUse(ctx context.Context, q database.Querier) (bool, error) {
	return database.Exists(ctx, q, `select from qdrant_feeds limit 1`)
}
