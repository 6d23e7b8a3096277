package compartments

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// Head gives a tenant's versions. Each only grows.
type Head struct {
	// Rev counts writes in commit order. DocumentRev is the last that a search of documents and notes depends on.
	Rev, DocumentRev int64
	// Epoch moves whenever anyone's access to anything may have changed.
	Epoch         int64
	roster, chart int64
}

// view is one person's access, good for one roster and until their next dated boundary.
type view struct {
	Standing
	chart  Chart
	reader labels.Reader
	agent  *labels.Reader // acting for the person
	roster int64
	until  time.Time
	// memo holds what other packages have worked out from this access.
	memo sync.Map
}

func (v *view) lapsed() bool { return !v.until.IsZero() && !time.Now().Before(v.until) }

// refresh reads the head and brings the caller's access up to it. What is loaded afterwards may be newer
// than the head, but then the epoch has moved, and nothing done under it can commit.
func (c *Caller) refresh(ctx context.Context) error {
	var head Head
	err := c.directory.reads.Do(ctx, func(b *pgx.Batch) {
		b.Queue(`select rev, document_rev, epoch, roster, chart from heads where tenant = $1`, c.tenant.id).QueryRow(
			func(row pgx.Row) error {
				return row.Scan(&head.Rev, &head.DocumentRev, &head.Epoch, &head.roster, &head.chart)
			})
	})
	if err != nil {
		return err
	}
	v, err := c.viewOf(ctx, c.Asker(), head)
	if err == nil {
		c.head, c.view = head, v
	}
	return err
}

func (c *Caller) viewOf(ctx context.Context, who labels.Asker, head Head) (*view, error) {
	if cached, ok := c.tenant.views.Load(who); ok {
		if v := cached.(*view); v.roster == head.roster && !v.lapsed() {
			return v, nil
		}
	}
	v, err := c.loadView(ctx, who.Person, head)
	if err == nil && who.Agent != "" {
		var agent *view
		if agent, err = c.viewOf(ctx, labels.Asker{Person: who.Agent}, head); err == nil {
			v = pair(v, agent)
		}
	}
	if err == nil {
		c.tenant.views.Store(who, v)
	}
	return v, err
}

func (c *Caller) loadView(ctx context.Context, person string, head Head) (*view, error) {
	chart, err := c.tenant.chartAt(ctx, c.directory.pool, head.chart)
	if err != nil {
		return nil, err
	}
	var standing Standing
	if err := c.directory.reads.Do(ctx, func(b *pgx.Batch) { queueStanding(b, c.tenant.id, person, &standing) }); err != nil {
		return nil, err
	}
	now := time.Now()
	return &view{Standing: standing, chart: chart, reader: standing.Reader(chart, now), roster: head.roster, until: standing.NextBoundary(now)}, nil
}

// chartAt returns the compartments as of version or later. The result is shared and must not be changed.
func (t *tenant) chartAt(ctx context.Context, q database.Querier, version int64) (Chart, error) {
	t.charting.Lock()
	defer t.charting.Unlock()
	if t.chartVersion >= version {
		return t.chart, nil
	}
	all, err := database.All[Compartment](ctx, q, `select `+compartmentColumns+` from compartments where tenant = $1`, t.id)
	if err != nil {
		return nil, err
	}
	t.chart, t.chartVersion = make(Chart, len(all)), version
	for _, c := range all {
		t.chart[c.ID] = c
	}
	return t.chart, nil
}

type queuer interface {
	Queue(sql string, args ...any) *pgx.QueuedQuery
}

// queueStanding fills s when the queries have run. An unknown person has no id and is not active.
func queueStanding(b queuer, tenant int32, person string, s *Standing) {
	*s = Standing{Ties: map[Link]Tie{}, Involved: map[string]time.Time{}}
	b.Queue(`select `+personColumns+` from people where tenant = $1 and id = $2`, tenant, person).Query(func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Person])
		if len(found) == 1 {
			s.Person = found[0]
		}
		return err
	})
	b.Queue(`select kind, target, valid_from, valid_until from ties where tenant = $1 and person = $2`, tenant, person).Query(func(rows pgx.Rows) error {
		var link Link
		var tie Tie
		_, err := pgx.ForEachRow(rows, []any{&link.Kind, &link.Target, &tie.ValidFrom, &tie.ValidUntil}, func() error {
			s.Ties[link] = tie
			return nil
		})
		return err
	})
	b.Queue(`select compartment, since from involvements where tenant = $1 and person = $2`, tenant, person).Query(func(rows pgx.Rows) error {
		var id string
		var since time.Time
		_, err := pgx.ForEachRow(rows, []any{&id, &since}, func() error {
			s.Involved[id] = since
			return nil
		})
		return err
	})
}
