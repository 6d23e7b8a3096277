package qdrant

import (
	"cmp"
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// The states of a feed.
const (
	building = "building"
	serving  = "serving"
	retired  = "retired"
)

// feedLocks is the class of the advisory locks that make one instance at a time the writer of a collection.
const feedLocks = 0x52465144

// A feed keeps one collection in step with one tenant. Every instance runs it, and whichever has the lock writes.
type feed struct {
	*Index
	collection
	id, tenant       int32
	model            string
	dimensions       int
	shards, replicas int
	disguise         cipher.Block
	catalogue        *catalogue

	met      time.Time // when this instance learnt of it
	wake     bell
	progress atomic.Pointer[progress]
	census   atomic.Pointer[census]
	doubted  time.Time // since when the collection has had the wrong mark
	// unfinished is a delivery that this instance has not seen committed. It may have lost its lock
	// meanwhile, and then have undone what another instance had delivered.
	unfinished *attempt
}

// An attempt is where a delivery began, and the items that it may have written.
type attempt struct {
	position
	items []int64
}

// progress is what this instance last learnt of a feed.
type progress struct {
	state   string
	applied int64
	// began is when the last step began, and failed why it failed.
	began  time.Time
	failed error
	// busy is since when there has been more to do, or zero.
	busy time.Time
	// last is the last change that was delivered, and moved is when this instance learnt of that.
	last  [2]int64
	moved time.Time
}

// position is the part of a feed's row that changes.
type position struct {
	State                     string
	Applied, LastRev, LastSeq int64
	Mark, NextMark            string
	Head                      int64
}

var (
	errReplaced  = errors.New("the collection has been replaced")
	errWrongMark = failure{errors.New("the collection is missing, or is not as Ringfence left it")}
)

// run steps whenever it is woken, until the feed's row is gone.
func (f *feed) run(ctx context.Context) {
	for {
		before := *f.progress.Load()
		now := before
		now.began = time.Now()
		if before.busy.IsZero() {
			before.busy, now.busy = now.began, now.began
			f.progress.Store(&before)
		}
		pause, err := f.step(ctx, &now)
		if ctx.Err() != nil {
			return
		}
		if now.applied > before.applied || pause == untilWoken {
			now.busy = time.Time{}
		}
		now.failed = err
		f.progress.Store(&now)
		if now.state != before.state {
			f.wakeSurvey.ring()
		}
		f.changed.announce()
		switch {
		case errors.Is(err, errReplaced):
			return
		case err != nil && before.failed == nil:
			f.log.Warn("could not feed Qdrant; searches that need it get 503 until it can", "collection", f.name, "error", database.Redact(err))
		case err == nil && before.failed != nil:
			f.log.Info("feeding Qdrant again", "collection", f.name)
		}
		f.wake.wait(ctx, pause)
	}
}

// How long a feed pauses after a step.
const (
	noPause     = 0
	othersTurn  = 10 * time.Millisecond
	whileGraphs = 250 * time.Millisecond
	untilWoken  = time.Hour
)

// step does the next piece of work in one transaction, and notes in p what has been committed.
func (f *feed) step(ctx context.Context, p *progress) (pause time.Duration, err error) {
	turns := f.builders
	if p.state == serving {
		turns = f.servers
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return untilWoken, err
	}
	defer turns.Release(1)
	var at position
	var locked bool
	err = pgx.BeginFunc(ctx, f.pool, func(tx pgx.Tx) (err error) {
		if at, locked, err = f.lock(ctx, tx); err != nil {
			return err
		}
		if err := f.loadWalls(ctx, tx); err != nil {
			return err
		}
		switch {
		case !locked && at.State == p.state && at.Applied == p.applied && errors.Is(f.progress.Load().failed, errWrongMark):
			return errWrongMark // nothing has shown it to be right again
		case !locked && f.unfinished != nil:
			pause = whileGraphs
		case !locked && at.State == serving && at.Applied >= at.Head:
			pause = untilWoken
		case !locked && at.State == serving:
			pause = othersTurn
		case !locked:
			pause = whileGraphs
		case at.State == retired:
			pause, err = noPause, f.destroy(ctx, tx, at)
		default:
			pause, err = f.advance(ctx, tx, &at)
		}
		return err
	})
	if errors.Is(err, errReplaced) {
		p.state = retired
	}
	if err != nil {
		return untilWoken, err
	}
	if last := [2]int64{at.LastRev, at.LastSeq}; last != p.last {
		p.last, p.moved = last, time.Now()
	}
	if p.state, p.applied = at.State, at.Applied; locked {
		f.unfinished = nil
	}
	return pause, nil
}

// lock tries for the feed's lock, and then reads its row. An instance that freezes loses the lock in time.
func (f *feed) lock(ctx context.Context, tx pgx.Tx) (at position, locked bool, err error) {
	var batch pgx.Batch
	var rows []position
	batch.Queue(`select pg_try_advisory_xact_lock($1, $2), set_config('idle_in_transaction_session_timeout', '5min', true)`, feedLocks, f.id).
		QueryRow(func(row pgx.Row) error { return row.Scan(&locked, nil) })
	database.Into(batch.Queue(`select state, applied, last_rev, last_seq, mark, next_mark, rev from qdrant_feeds join heads using (tenant)
		where id = $1 and owner = $2`, f.id, f.owner), &rows)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return at, false, err
	}
	if len(rows) == 0 {
		return at, false, errReplaced
	}
	return rows[0], locked, nil
}

// advance delivers the next changes.
func (f *feed) advance(ctx context.Context, tx pgx.Tx, at *position) (pause time.Duration, err error) {
	if at.Mark == "" {
		return noPause, f.begin(ctx, tx)
	}
	if err := f.checkMark(ctx, at); err != nil {
		return 0, err
	}
	start, done := *at, 0
	var written []int64
	if from := f.unfinished; from != nil {
		if written = from.items; cmp.Or(from.LastRev-at.LastRev, from.LastSeq-at.LastSeq) < 0 {
			at.LastRev, at.LastSeq = from.LastRev, from.LastSeq
			// Whichever instance comes to these must send them whole.
			if _, err := tx.Exec(ctx, `update qdrant_items set rev = 0 where feed = $1 and item = any($2)`, f.id, written); err != nil {
				return 0, err
			}
		}
	}
	changes, successors, err := f.changes(ctx, tx, *at)
	if err != nil {
		return 0, err
	}
	if len(changes) > 0 {
		due := slices.Concat(changes, successors)
		for _, c := range due {
			written = append(written, c.Seq)
		}
		slices.Sort(written)
		f.unfinished = &attempt{*at, slices.Compact(written)}
		// The numbers and the next mark are committed first, so that nothing in Qdrant is ever unknown to Postgres.
		next := rand.Text()
		if _, err := f.pool.Exec(ctx, `update qdrant_feeds set mark = $2, next_mark = $3 where id = $1`, f.id, at.Mark, next); err != nil {
			return 0, err
		}
		if err := f.numberWalls(ctx, due); err != nil {
			return 0, err
		}
		if done, err = f.deliver(ctx, tx, changes, successors, next); err != nil {
			return 0, err
		}
		at.Mark, at.LastRev, at.LastSeq = next, changes[done-1].Rev, changes[done-1].Seq
		f.delivered.Add(int64(done))
	}
	// A write can be overtaken by a later change to its item, so it is known to be in only once nothing is left.
	if done == len(changes) && done < itemsAStep {
		if done > 0 {
			at.LastRev, at.LastSeq = at.LastRev+1, 0 // so that the last write, which may be vast, is not read again
		}
		if at.Applied, pause = at.Head, untilWoken; at.State == building {
			if pause, err = f.promote(ctx, tx, at); err != nil {
				return 0, err
			}
		}
	} else if at.State == building {
		if _, err := f.buildGraphs(ctx, loadedPoints); err != nil {
			return 0, err
		}
	}
	if *at != start {
		_, err = tx.Exec(ctx, `update qdrant_feeds set applied = $2, last_rev = $3, last_seq = $4, mark = $5 where id = $1`,
			f.id, at.Applied, at.LastRev, at.LastSeq, at.Mark)
	}
	return pause, err
}

func (f *feed) begin(ctx context.Context, tx pgx.Tx) error {
	mark := rand.Text()
	if err := f.create(ctx, f.dimensions, f.shards, f.replicas); err != nil {
		return err
	}
	if err := f.update(ctx, setMark(mark)); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `update qdrant_feeds set mark = $2, next_mark = $2 where id = $1`, f.id, mark)
	return err
}

// checkMark retires the feed if Qdrant or Postgres has been taken back in time, or has lost its data.
// It does so only after a while, since a node that has just restarted can be behind the others.
func (f *feed) checkMark(ctx context.Context, at *position) error {
	mark, err := f.mark(ctx)
	if err != nil || mark == at.Mark || mark == at.NextMark {
		at.Mark, f.doubted = mark, time.Time{}
		return err
	}
	if f.doubted.IsZero() {
		f.doubted = time.Now()
	}
	if time.Since(f.doubted) > 3*f.patience {
		f.log.Warn("a collection is missing from Qdrant or out of step with Postgres; building another", "collection", f.name)
		_, err = f.pool.Exec(ctx, `update qdrant_feeds set state = 'retired' where id = $1`, f.id)
	}
	return errors.Join(errWrongMark, err)
}

// promote puts a collection that has caught up in the place of the tenant's others. If one of them is serving, it
// first waits for its graphs.
func (f *feed) promote(ctx context.Context, tx pgx.Tx, at *position) (pause time.Duration, err error) {
	finished, err := f.buildGraphs(ctx, 0)
	if err != nil {
		return 0, err
	}
	if !finished {
		waits, err := database.Exists(ctx, tx, `select from qdrant_feeds where tenant = $1 and owner = $2 and state = 'serving' and model = $3`, f.tenant, f.owner, f.model)
		if waits || err != nil {
			return whileGraphs, err
		}
	}
	// It may have been retired since its row was read.
	promoted, err := tx.Exec(ctx, `update qdrant_feeds set state = 'serving' where id = $1 and state = 'building'`, f.id)
	if err != nil || promoted.RowsAffected() == 0 {
		return noPause, err
	}
	at.State = serving
	_, err = tx.Exec(ctx, `update qdrant_feeds set state = 'retired' where tenant = $1 and owner = $2 and id < $3`, f.tenant, f.owner, f.id)
	return untilWoken, err
}

// destroy does the next part of removing a retired feed. A collection that was made and is not here may be in another
// Qdrant, with erased items in it, so it is left on record as a stray.
func (f *feed) destroy(ctx context.Context, tx pgx.Tx, at position) error {
	if at.Mark != "" {
		here, err := f.exists(ctx)
		if err != nil {
			return err
		}
		if !here {
			f.log.Warn(strayWarning, "collection", f.name)
			_, err = tx.Exec(ctx, `update qdrant_feeds set owner = '' where id = $1`, f.id)
			return err
		}
		_, err = tx.Exec(ctx, `update qdrant_feeds set mark = '' where id = $1`, f.id)
		return err
	}
	if err := f.drop(ctx); err != nil {
		return err
	}
	_, err := forgetSome(ctx, tx, f.id)
	return err
}

// forgetSome deletes some of a feed's rows, and its own once no others are left.
func forgetSome(ctx context.Context, tx pgx.Tx, feed int32) (more bool, err error) {
	const rows = 100_000
	for _, table := range []string{"qdrant_terms", "qdrant_items", "qdrant_walls"} {
		deleted, err := tx.Exec(ctx, `delete from `+table+` where ctid = any(array(select ctid from `+table+` where feed = $1 limit $2))`, feed, rows)
		if err != nil || deleted.RowsAffected() == rows {
			return true, err
		}
	}
	_, err = tx.Exec(ctx, `delete from qdrant_feeds where id = $1`, feed)
	return false, err
}
