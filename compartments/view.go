package compartments

import (
	"context"
	"sync"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/labels"
)

// Head gives a tenant's versions. Each only grows.
type Head struct {
	// Rev counts writes in commit order. DocumentRev is the last that a search of documents and notes depends on.
	Rev, DocumentRev int64
	// Epoch moves whenever anyone's access to anything may have changed.
	Epoch         int64
	roster, chart int64
	// keyring is the deployment's, and is read with the head to save a trip.
	keyring int64
}

// view is one person's access, good for one roster and until their next dated boundary.
type view struct {
	Standing
	chart  Chart
	reader labels.Reader
	agent  *labels.Reader // acting for the person
	// disowned is set when the broker who vouched for the person has lost the role.
	disowned bool
	roster   int64
	until    time.Time
	// memo holds what other packages have worked out from this access.
	memo sync.Map
}

func (v *view) lapsed() bool { return !v.until.IsZero() && !time.Now().Before(v.until) }

// lapseWith makes v good for no longer than other.
func (v *view) lapseWith(other *view) {
	if v.until.IsZero() || (!other.until.IsZero() && other.until.Before(v.until)) {
		v.until = other.until
	}
}

// viewer is everyone whose standing a view depends on.
type viewer struct{ person, agent, broker string }

const headColumns = `rev, document_rev, epoch, roster, chart, ` + keyring.VersionSQL

func (h *Head) fields() []any {
	return []any{&h.Rev, &h.DocumentRev, &h.Epoch, &h.roster, &h.chart, &h.keyring}
}

// refresh reads the head and brings the caller's access up to it. What is loaded afterwards may be newer
// than the head, but then the epoch has moved, and nothing done under it can commit. It refuses a caller
// whose token has expired or lost its key, whose credential has ended, or whose broker is one no longer.
func (c *Caller) refresh(ctx context.Context) error {
	var head Head
	live := true
	err := c.directory.reads.Do(ctx, func(b *pgx.Batch) {
		b.Queue(`select `+headColumns+` from heads where tenant = $1`, c.tenant.id).QueryRow(
			func(row pgx.Row) error { return row.Scan(head.fields()...) })
		if c.credential != uuid.Nil() {
			b.Queue(`select exists (select from credentials where id = $1 and `+liveAt2+`)`, c.credential, database.Now()).QueryRow(
				func(row pgx.Row) error { return row.Scan(&live) })
		}
	})
	if err != nil {
		return err
	}
	return c.settle(ctx, head, live)
}

// settle is refresh once the head, and whether the caller's credential is live, have been read.
func (c *Caller) settle(ctx context.Context, head Head, live bool) error {
	if err := c.directory.followKeys(ctx, head.keyring); err != nil {
		return err
	}
	v, err := c.viewOf(ctx, viewer{c.person, c.agent, c.broker}, head)
	if err != nil {
		return err
	}
	c.head, c.view = head, v
	switch {
	case !c.expires.IsZero() && !time.Now().Before(c.expires):
		return unauthenticated(token.ErrExpired.Error())
	case c.key != 0 && !c.directory.signers.Load().tokens.Accepts(c.key):
		return unauthenticated(token.ErrRetiredKey.Error())
	case !live:
		return unauthenticated("the credential has been revoked or has expired")
	case v.disowned:
		return unauthenticated("the token came from someone who is no longer a broker")
	}
	return nil
}

func (c *Caller) viewOf(ctx context.Context, who viewer, head Head) (*view, error) {
	if cached, ok := c.tenant.views.Load(who); ok {
		if v := cached.(*view); v.roster == head.roster && !v.lapsed() {
			return v, nil
		}
	}
	// Every view of an earlier roster is of no more use, and may be all that keeps an earlier chart in memory.
	if earlier := c.tenant.roster.Load(); head.roster > earlier && c.tenant.roster.CompareAndSwap(earlier, head.roster) {
		c.tenant.views.Clear()
	}
	v, err := c.loadView(ctx, who.person, head)
	if err != nil {
		return nil, err
	}
	if who.agent != "" {
		agent, err := c.viewOf(ctx, viewer{person: who.agent}, head)
		if err != nil {
			return nil, err
		}
		v = pair(v, agent)
	}
	if who.broker != "" {
		broker, err := c.viewOf(ctx, viewer{person: who.broker}, head)
		if err != nil {
			return nil, err
		}
		v = brokered(v, broker)
	}
	if v.Person.Active { // so that made-up names take no memory
		c.tenant.views.Store(who, v)
	}
	return v, nil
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

// keepChart saves the next request from reading back a chart that this instance has just committed.
func (t *tenant) keepChart(chart Chart, version int64) {
	t.charting.Lock()
	defer t.charting.Unlock()
	if version > t.chartVersion {
		t.chart, t.chartVersion = chart, version
	}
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
