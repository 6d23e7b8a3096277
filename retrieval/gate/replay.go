package gate

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
)

// Decisions is a tenant's policy and origins.
type Decisions struct {
	Policy  Version  `json:"policy"`
	Origins []Origin `json:"origins"`
}

// ReadDecisions reads them as q sees them.
func ReadDecisions(ctx context.Context, q database.Querier, tenant int32) (d Decisions, err error) {
	var failed error
	d.Policy, failed = version(ctx, q, tenant, nil)
	d.Origins, err = database.All[Origin](ctx, q, selectOrigins+` order by id`, tenant)
	return d, cmp.Or(failed, err)
}

// Replay makes the policy and the origins what they were when the decisions were read.
func Replay(ctx context.Context, c *compartments.Caller, later Decisions) error {
	return c.Replay(ctx, func(tx *compartments.Tx) error {
		now, err := ReadDecisions(ctx, tx, c.Tenant())
		if err != nil {
			return err
		}
		if later.Policy.Version > now.Policy.Version {
			storePolicy(tx, c, later.Policy)
		}
		for _, o := range later.Origins {
			if i := slices.IndexFunc(now.Origins, func(old Origin) bool { return old.ID == o.ID }); i < 0 || !reflect.DeepEqual(now.Origins[i], o) {
				storeOrigin(tx, c, o)
			}
		}
		return nil
	})
}
