package compartments

import (
	"context"
	"log/slog"
	"time"

	"github.com/ringfence/ringfence/internal/database"
)

// readsOutlast is how long an agent's reads are kept after its token has ended, for requests under way and
// instances whose clocks are behind.
const readsOutlast = 24 * time.Hour

// Run calls Expire now and then each hour, until ctx ends.
func (d *Directory) Run(ctx context.Context, log *slog.Logger) {
	for {
		if err := d.Expire(ctx, database.Now()); err != nil && ctx.Err() == nil {
			log.Warn("could not drop expired records; will try again", "error", database.Redact(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}

// Expire drops what was read under tokens that can never be used again. Reads whose token has no known end are
// kept, since dropping them would widen what its holder writes.
func (d *Directory) Expire(ctx context.Context, now time.Time) error {
	for _, ended := range []string{
		`expires_at < $1`,
		// A credential's token begins with its id. Only a session that has expired is ever deleted.
		`token ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}( |$)'
			and left(token, 36) not in (select id::text from credentials where coalesce(least(revoked_at, expires_at) >= $1, true))`,
	} {
		const step = 20_000 // rows to a transaction
		for dropped := int64(step); dropped == step; {
			tag, err := d.pool.Exec(ctx, `delete from agent_reads where ctid = any(array(
				select ctid from agent_reads where `+ended+` limit $2 for update skip locked))`, now.Add(-readsOutlast), step)
			if dropped = tag.RowsAffected(); err != nil {
				return err
			}
		}
	}
	return nil
}
