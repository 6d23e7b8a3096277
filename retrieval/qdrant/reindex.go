package qdrant

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// A stray is a collection that is on record and that this deployment does not feed: it belongs to the database that this
// one is a copy of, or it was not in Qdrant when it came to be dropped.
const strayWarning = `a stray collection may still exist; erasures stay incomplete until "ringfence reindex --strays" settles it`

type listing struct {
	ID   int32
	Name string
}

// listed returns the feeds that meet a condition, in which $1 is this database.
func (x *Index) listed(ctx context.Context, condition string) ([]listing, error) {
	return database.All[listing](ctx, x.pool, `select id, collection from qdrant_feeds where `+condition, x.owner)
}

// find fails unless Qdrant has each collection, so that a command with the wrong URL does no harm.
func (x *Index) find(ctx context.Context, condition string) ([]listing, error) {
	if _, err := x.cluster.greet(ctx); err != nil {
		return nil, fmt.Errorf("%w. If Qdrant is gone for good, use --built-in --strays forget", err)
	}
	feeds, err := x.listed(ctx, condition)
	for _, feed := range feeds {
		if here, err := (collection{x.cluster, feed.Name}).exists(ctx); err != nil {
			return nil, err
		} else if !here {
			return nil, fmt.Errorf("this Qdrant lacks the collection %s: check the URL, or if the collection is gone for good, use --strays forget "+
				"(with --built-in, if it was in use)", feed.Name)
		}
	}
	return feeds, err
}

const inUse = `owner = $1 and state <> 'retired' and mark <> ''`

// Rebuild gives every tenant a new collection, and returns once they have their graphs and the old ones are dropped.
// Running instances search the old ones meanwhile, and finish the work if this stops.
func (x *Index) Rebuild(ctx context.Context, report func(items int64)) error {
	if _, err := x.find(ctx, inUse); err != nil {
		return err
	}
	var last int32
	if err := x.pool.QueryRow(ctx, `select coalesce(max(id), 0) from qdrant_feeds`).Scan(&last); err != nil {
		return err
	}
	if err := x.provide(ctx, true); err != nil {
		return err
	}
	if err := x.settle(ctx, report); err != nil {
		return err
	}
	if old, err := database.Exists(ctx, x.pool, `select from qdrant_feeds where owner = $1 and id <= $2`, x.owner, last); err != nil {
		return err
	} else if old {
		return errors.New("a new collection was lost or given up before it was ready; the old one is still in use")
	}
	feeds, err := x.listed(ctx, inUse)
	for _, feed := range feeds {
		for finished := false; !finished && err == nil; time.Sleep(whileGraphs) {
			report(x.delivered.Load())
			finished, err = collection{x.cluster, feed.Name}.buildGraphs(ctx, 0)
		}
	}
	return err
}

// Leave drops every collection. It fails if an instance still uses Qdrant, and so builds them again.
func (x *Index) Leave(ctx context.Context) error {
	if _, err := x.find(ctx, inUse); err != nil {
		return err
	}
	if _, err := x.pool.Exec(ctx, `update qdrant_feeds set state = 'retired' where owner = $1`, x.owner); err != nil {
		return err
	}
	if err := x.settle(ctx, func(int64) {}); err != nil {
		return err
	}
	time.Sleep(2 * surveyEvery)
	again, err := x.listed(ctx, `owner = $1`)
	if len(again) > 0 {
		return errors.New("an instance is still running on Qdrant, and has built the collections again; restart it without --qdrant-url, and try again")
	}
	return err
}

// Disown makes every collection a stray, without calling Qdrant.
func (x *Index) Disown(ctx context.Context) error {
	_, err := x.pool.Exec(ctx, `update qdrant_feeds set owner = '', state = 'retired' where owner = $1`, x.owner)
	return err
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

// SettleStrays takes the strays off the record, and returns how many there were. With drop, it first deletes them from Qdrant.
func (x *Index) SettleStrays(ctx context.Context, drop bool) (int, error) {
	strays, err := x.listed(ctx, `owner <> $1`)
	if err != nil {
		return 0, err
	}
	var missing error
	settled := 0
	for _, stray := range strays {
		if drop {
			if _, err := x.find(ctx, fmt.Sprint(`owner <> $1 and id = `, stray.ID)); err != nil {
				missing = errors.Join(missing, err)
				continue
			}
			if err := (collection{x.cluster, stray.Name}).drop(ctx); err != nil {
				return settled, err
			}
		}
		for more := true; more; {
			if err := pgx.BeginFunc(ctx, x.pool, func(tx pgx.Tx) (err error) { more, err = forgetSome(ctx, tx, stray.ID); return err }); err != nil {
				return settled, err
			}
		}
		settled++
	}
	return settled, missing
}

// InUse reports whether the database has any collection in Qdrant on record.
func InUse(ctx context.Context, q database.Querier) (bool, error) {
	return database.Exists(ctx, q, `select from qdrant_feeds limit 1`)
}
