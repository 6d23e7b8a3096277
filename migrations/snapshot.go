package migrations

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/pressly/goose/v3/lock"
)

// Snapshot runs fn on a view of the database that does not change, at whatever version it has. Migrations wait for
// it, and nothing else does.
func Snapshot(ctx context.Context, pool *pgxpool.Pool, fn func(tx pgx.Tx, version int64) error) (err error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack() // closing it frees the lock
	defer func() { err = errors.Join(err, conn.Close(context.WithoutCancel(ctx))) }()
	if _, err := conn.Exec(ctx, `select pg_advisory_lock_shared($1)`, lock.DefaultLockID); err != nil {
		return err
	}
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		version, err := Version(ctx, tx)
		if err != nil {
			return err
		}
		return fn(tx, version)
	})
}
