// Package migrations brings a database up to the schema that this build expects. It refuses a newer one, and one
// that a restore has yet to finish.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/ringfence/ringfence/internal/database"
)

//go:embed *.sql
var files embed.FS

// VersionTable records the migrations that a database has had.
const VersionTable = "schema_versions"

// Latest is the schema version that this build expects.
func Latest() int64 {
	names, _ := fs.Glob(files, "*.sql")
	version, _ := goose.NumericComponent(names[len(names)-1])
	return version
}

// Version returns the database's schema version, which is 0 for a new one. It changes nothing.
func Version(ctx context.Context, q database.Querier) (int64, error) {
	if unfinished, err := hasTable(ctx, q, restoreMarker); err != nil {
		return 0, err
	} else if unfinished {
		return 0, errors.New(`a restore into this database is under way or was interrupted; wait for it, or run "ringfence restore" again`)
	}
	if made, err := hasTable(ctx, q, VersionTable); err != nil || !made {
		return 0, err
	}
	stored, err := database.Column[int64](ctx, q, `select coalesce(max(version_id), 0) from `+VersionTable)
	if err != nil {
		return 0, err
	}
	if stored[0] > Latest() {
		return 0, fmt.Errorf("the database has schema version %d, from a newer Ringfence; this one knows up to %d", stored[0], Latest())
	}
	return stored[0], nil
}

func hasTable(ctx context.Context, q database.Querier, name string) (bool, error) {
	return database.Exists(ctx, q, `select where to_regclass($1) is not null`, name)
}

// Apply runs the migrations that the database lacks. Instances that start together take turns.
func Apply(ctx context.Context, pool *pgxpool.Pool) error {
	if _, err := Version(ctx, pool); err != nil {
		return err
	}
	if err := upTo(ctx, pool, Latest()); err != nil {
		return err
	}
	_, err := Version(ctx, pool) // a restore or a newer build may have had its turn first
	return err
}

func upTo(ctx context.Context, pool *pgxpool.Pool, version int64) error {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files,
		goose.WithSessionLocker(locker), goose.WithTableName(VersionTable))
	if err != nil {
		return err
	}
	defer func() { _ = provider.Close() }()
	if _, err := provider.UpTo(ctx, version); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
