package compartments

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// MarkRestored says that reads up to now may be missing from the record. It is for a restore, before anything serves.
func MarkRestored(ctx context.Context, pool *pgxpool.Pool) error {
	// A token is dated to the second, so only a whole second tells those before it from those after.
	at := time.Now().Truncate(time.Second).Add(time.Second)
	_, err := pool.Exec(ctx, `update tenants set restored_at = $1`, at)
	time.Sleep(time.Until(at))
	return err
}

// PredatesRestore reports whether something that began then may have been given more than is on record.
func (c *Caller) PredatesRestore(began time.Time) bool { return began.Before(c.tenant.restoredAt) }
