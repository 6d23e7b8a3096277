package migrations

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/database"
)

// ErrServed means that the schema is old, and that a server which may depend on it is connected.
var ErrServed = errors.New("a server of that version may be running")

// ApplyUnlessServed is Apply for a short command. It leaves an older schema alone while anything else is connected,
// since an older server would go on running against tables that it does not know.
func ApplyUnlessServed(ctx context.Context, pool *pgxpool.Pool) error {
	const command = "ringfence command" // so that two commands do not each take the other for a server
	// A server may be stopping, or may be of this version and about to migrate.
	for deadline := time.Now().Add(3 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		version, err := Version(ctx, pool)
		if err != nil || version == Latest() {
			return err
		}
		for _, own := range pool.AcquireAllIdle(ctx) {
			_, failed := own.Exec(ctx, `set application_name = '`+command+`'`)
			own.Release()
			err = errors.Join(err, failed)
		}
		// Postgres's own workers have no user.
		others, failed := database.Exists(ctx, pool, `select from pg_stat_activity
			where datname = current_database() and usesysid is not null and application_name <> $1`, command)
		switch err = errors.Join(err, failed); {
		case err != nil:
			return err
		case version == 0 || !others:
			return Apply(ctx, pool)
		case time.Now().After(deadline):
			return fmt.Errorf(`the database has schema version %d, and something else is connected to it, so %w. `+
				`Use that version's ringfence for this command, or upgrade: stop the server and start this version's "ringfence serve"`, version, ErrServed)
		}
	}
}
