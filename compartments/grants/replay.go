package grants

import (
	"cmp"
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
)

// Decisions is the authority that has ended: grants that were revoked or superseded, and confirmations that were used.
type Decisions struct {
	Ended []ending `json:"ended_grants"`
	Used  []used   `json:"used_confirmations"`
}

type ending struct {
	Grant uuid.UUID `json:"grant"`
	By    string    `json:"by"`
	At    time.Time `json:"at"`
}

type used struct {
	Act  uuid.UUID `json:"act"`
	Step Step      `json:"step"`
}

// ReadDecisions reads them as q sees them. It leaves out confirmations that have expired anyway.
func ReadDecisions(ctx context.Context, q database.Querier, tenant int32) (d Decisions, err error) {
	var failed error
	d.Ended, failed = database.All[ending](ctx, q, `select id, ended_by, ended_at from grants join grant_endings on grant_id = id where tenant = $1 order by id`, tenant)
	d.Used, err = database.All[used](ctx, q, `select id, s.record from acts join act_steps s on act = id where tenant = $1 and at > $2 and step = 'used' order by id`,
		tenant, database.Now().Add(-2*confirmationLife))
	return d, cmp.Or(failed, err)
}

// Replay ends the authority that has ended since a backup. Grants issued since are not brought back.
func Replay(ctx context.Context, c *compartments.Caller, later Decisions) error {
	return c.Replay(ctx, func(tx *compartments.Tx) error {
		open := map[uuid.UUID]bool{}
		ids, err := database.Column[uuid.UUID](ctx, tx, `select id from grants where tenant = $1 and not exists (select from grant_endings where grant_id = id)
			union all select id from acts where tenant = $1 and confirmers <> '{}' and not exists (select from act_steps where act = id and step = 'used')`, c.Tenant())
		for _, id := range ids {
			open[id] = true
		}
		for _, e := range later.Ended {
			if open[e.Grant] {
				revoke(tx, e)
			}
		}
		for _, u := range later.Used {
			if open[u.Act] {
				spend(tx, u)
				tx.Record(audit.Event{Action: "act.used", Detail: u})
			}
		}
		return err
	})
}
