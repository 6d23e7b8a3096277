package migrations

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/pressly/goose/v3/lock"

	"github.com/ringfence/ringfence/internal/database"
)

const (
	// restoreMarker is a table that exists from before a restore makes anything until it has finished. It says that
	// everything beside it was made by that restore.
	restoreMarker = "unfinished_restore"
	// restoreLock is the advisory lock that a running restore holds.
	restoreLock = 0x7266726573
)

// ErrNotEmpty refuses a restore over existing data.
var ErrNotEmpty = errors.New("the database is not empty, and a restore never overwrites; give a new data folder or an empty database")

// Rebuild makes an empty database into a restored one. It creates the schema of a version, calls load, migrates
// to the latest and calls finish. Until then, nothing else will use the database. If any of it fails the database is
// emptied again, by this call or, if the process dies, by the next.
func Rebuild(ctx context.Context, pool *pgxpool.Pool, version int64, load, finish func() error) (err error) {
	if version > Latest() {
		return fmt.Errorf("the backup has schema version %d, from a newer Ringfence; this one knows up to %d", version, Latest())
	}
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn, regardless := pooled.Hijack(), context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, conn.Close(regardless)) }()
	if locked, err := database.Exists(ctx, conn, `select where pg_try_advisory_lock($1)`, restoreLock); err != nil {
		return err
	} else if !locked {
		return errors.New("another restore into this database is under way")
	}
	defer func() { _, _ = conn.Exec(regardless, `select pg_advisory_unlock_all()`) }() // closing would free it only later
	if err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return reserve(ctx, tx) }); err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return upTo(ctx, pool, version) }, load,
		func() error { return upTo(ctx, pool, Latest()) }, finish,
		func() error { _, err := conn.Exec(ctx, `drop table `+restoreMarker); return err },
	} {
		if err := step(); err != nil {
			return errors.Join(err, pgx.BeginFunc(regardless, conn, func(tx pgx.Tx) error { return dropUnfinished(regardless, tx) }))
		}
	}
	return nil
}

// reserve marks an empty database. It takes its turn with migrations, so that no server can adopt it meanwhile.
func reserve(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock($1)`, lock.DefaultLockID); err != nil {
		return err
	}
	if err := dropUnfinished(ctx, tx); err != nil {
		return err
	}
	if found, err := objects(ctx, tx); err != nil {
		return err
	} else if len(found) > 0 {
		return ErrNotEmpty
	}
	_, err := tx.Exec(ctx, `create table `+restoreMarker+` ()`)
	return err
}

func dropUnfinished(ctx context.Context, tx pgx.Tx) error {
	if unfinished, err := hasTable(ctx, tx, restoreMarker); err != nil || !unfinished {
		return err
	}
	found, err := objects(ctx, tx)
	for _, o := range found {
		if _, err := tx.Exec(ctx, `drop `+o.Type+` if exists `+o.Identity+` cascade`); err != nil {
			return err
		}
	}
	return err
}

// objects lists what the current schema holds, apart from extensions and what is part of something else.
func objects(ctx context.Context, q database.Querier) ([]struct{ Type, Identity string }, error) {
	return database.All[struct{ Type, Identity string }](ctx, q, `select o.type, o.identity
		from pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
		where d.refclassid = 'pg_namespace'::regclass and d.refobjid = (select oid from pg_namespace where nspname = current_schema())
		and d.classid in ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass)
		and not exists (select from pg_depend e where e.classid = d.classid and e.objid = d.objid and e.deptype in ('e', 'i'))`)
}
