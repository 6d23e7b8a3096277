package audit

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"log/slog"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/internal/database"
)

// SaltName is the name of the secret that NewLog takes.
const SaltName = "audit-salt"

// Log numbers events into each tenant's tree, and signs and exports the trees. It checks no caller.
type Log struct {
	pool   *pgxpool.Pool
	salter cipher.Block
	// sealing lets one connection of this instance at a time wait for the lock.
	sealing *semaphore.Weighted
}

// NewLog takes a secret of 32 bytes, which is part of every leaf and so can never be replaced.
func NewLog(pool *pgxpool.Pool, salt []byte) (*Log, error) {
	salter, err := aes.NewCipher(salt)
	return &Log{pool: pool, salter: salter, sealing: semaphore.NewWeighted(1)}, err
}

const (
	sealEvery = time.Second
	// maxRun is the most events that one transaction numbers.
	maxRun = 4096
	// lingering is how long Run goes on looking for an event whose id was passed over. Seal always looks.
	lingering = time.Hour
	// sealLock is the advisory lock that instances take turns on. No request ever takes it.
	sealLock = 0x72666c6f67
)

// Run keeps the trees about a second behind the events, until ctx ends.
func (l *Log) Run(ctx context.Context, log *slog.Logger) {
	for pause := sealEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err := l.seal(ctx, time.Now().Add(-lingering)); err != nil && ctx.Err() == nil {
			log.Warn("could not number the audit log; will try again", "error", database.Redact(err))
			pause = min(2*pause, time.Minute)
		} else {
			pause = sealEvery
		}
	}
}

// Seal returns once every event that was committed before the call is in its tenant's tree.
func (l *Log) Seal(ctx context.Context) error { return l.seal(ctx, time.Time{}) }

func (l *Log) seal(ctx context.Context, gapsSince time.Time) error {
	for sealed := maxRun; sealed == maxRun; {
		if err := l.sealing.Acquire(ctx, 1); err != nil {
			return err
		}
		err := pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) (err error) {
			sealed, err = l.sealSome(ctx, tx, gapsSince)
			return err
		})
		if l.sealing.Release(1); err != nil {
			return err
		}
	}
	return nil
}

// gap is a range of event ids that are not in the log. Ids are taken before commit, so a smaller one can turn up
// after a larger. Remembering every id that was passed over means that none is lost, and nobody is waited for.
type gap struct{ First, Last int64 }

// run is a tenant's events that are numbered together.
type run struct {
	*tree
	first  int64
	events []int64
	hashes []byte
}

func (l *Log) sealSome(ctx context.Context, tx pgx.Tx, gapsSince time.Time) (int, error) {
	if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock($1)`, sealLock); err != nil {
		return 0, err
	}
	found, err := database.All[struct {
		gap
		ID     int64
		Tenant int32
	}](ctx, tx, `select g.first, g.last, e.id, e.tenant from (select * from log_gaps where noticed > $1 or last = $2 order by first) g,
		lateral (select id, tenant from events where id between g.first and g.last order by id limit $3) e order by g.first, e.id limit $3`,
		gapsSince, int64(math.MaxInt64), maxRun)
	if err != nil || len(found) == 0 {
		return 0, err
	}
	var batch pgx.Batch
	runs, ids := map[int32]*run{}, make([]int64, len(found))
	var rest gap // what is left of the gap being filled
	keep := func(g gap) {
		if g.First <= g.Last {
			batch.Queue(`insert into log_gaps values ($1, $2)`, g.First, g.Last)
		}
	}
	for i, e := range found {
		if i == 0 || e.gap != found[i-1].gap {
			batch.Queue(`delete from log_gaps where first = $1`, e.First)
			rest = e.gap
		}
		keep(gap{rest.First, e.ID - 1})
		if ids[i], rest.First = e.ID, e.ID+1; i == len(found)-1 || e.gap != found[i+1].gap {
			keep(rest)
		}
		if runs[e.Tenant] == nil {
			t, err := treeOf(ctx, tx, e.Tenant)
			if err != nil {
				return 0, err
			}
			runs[e.Tenant] = &run{tree: t, first: t.size}
		}
	}
	var leaf []byte
	err = Each(ctx, tx, byIDs, []any{ids}, func(e *Entry) error {
		r := runs[e.Tenant]
		leaf = l.appendLeaf(leaf[:0], r.size, e)
		hash := tlog.RecordHash(leaf)
		r.add(hash)
		r.events, r.hashes = append(r.events, e.ID), append(r.hashes, hash[:]...)
		return nil
	})
	if err != nil {
		return 0, err
	}
	for tenant, r := range runs {
		batch.Queue(`insert into log_runs values ($1, $2, $3, $4, $5)`, tenant, r.first, r.events, r.hashes, r.pack())
	}
	return len(found), tx.SendBatch(ctx, &batch).Close()
}

// byIDs reads a run's events, whose ids ascend.
const byIDs = `where id = any($1) order by id`

func treeOf(ctx context.Context, q database.Querier, tenant int32) (*tree, error) {
	last, err := database.All[struct {
		Size  int64
		Peaks []byte
	}](ctx, q, `select first + cardinality(events), peaks from log_runs where tenant = $1 order by first desc limit 1`, tenant)
	if err != nil || len(last) == 0 {
		return new(tree), err
	}
	return unpackTree(last[0].Size, last[0].Peaks)
}
