// Package qdrant keeps the index in a Qdrant server, with a collection for each tenant.
//
// Qdrant gets numbers alone: vectors, disguised terms, and the parts of each wall. It applies the reader's whole
// filter before ranking, and keyword weights count only what the reader can see. A search fails unless the collection
// holds every write that it needs. As with any index, its caller confirms each hit in Postgres.
package qdrant

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/outside"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Index is every tenant's collections. It finds nothing unless Run is running.
type Index struct {
	config   Config
	patience time.Duration
	cluster  *nodes
	pool     *pgxpool.Pool
	log      *slog.Logger
	walls    lineage.Walls
	// owner names this database. A restored or copied one has another name.
	owner string
	// These bound the steps under way, each of which can need two connections. A rebuild cannot hold up searches.
	servers, builders *semaphore.Weighted

	wakeSurvey bell
	changed    news
	feeds      atomic.Pointer[map[int32][]*feed] // by tenant, newest first
	lag        atomic.Int64
	surveyed   atomic.Int64 // when the last survey began
	complained atomic.Int64 // when a failed search was last logged
	delivered  atomic.Int64 // items, by this process
}

// Open connects to Qdrant. It fails on a wrong key, but not because Qdrant is down.
func Open(ctx context.Context, pool *pgxpool.Pool, log *slog.Logger, config Config) (*Index, error) {
	x := &Index{config: config, patience: cmp.Or(config.Patience, 5*time.Second), pool: pool, log: log,
		servers: semaphore.NewWeighted(3), builders: semaphore.NewWeighted(1), wakeSurvey: newBell()}
	x.feeds.Store(new(map[int32][]*feed))
	err := pool.QueryRow(ctx, `select concat_ws('/', system_identifier, d.oid, 'qdrant_feeds'::regclass::oid)
		from pg_control_system(), pg_database d where datname = current_database()`).Scan(&x.owner)
	if err != nil {
		return nil, err
	}
	if x.cluster, err = connect(config); err != nil {
		return nil, err
	}
	if config.APIKey != "" && slices.ContainsFunc(config.URLs, func(u string) bool { return outside.Remote(u) && !strings.Contains(u, "https:") }) {
		log.Warn("Qdrant's key and the vectors cross the network without TLS")
	}
	switch version, err := x.cluster.greet(ctx); {
	case errors.Is(err, ErrKey):
		x.Close()
		return nil, err
	case err != nil:
		log.Warn("Qdrant cannot be reached; searches get 503 until it can", "error", err)
	default:
		log.Info("the index is in Qdrant", "version", version)
	}
	return x, nil
}

// Close ends the connections, after Run has returned.
func (x *Index) Close() { x.cluster.close() }

// Run gives each tenant a collection and keeps it in step, until ctx ends.
func (x *Index) Run(ctx context.Context) {
	strays, _ := x.listed(ctx, `owner <> $1`) // a failure here is run's too, which reports it
	for _, stray := range strays {
		x.log.Warn(strayWarning, "collection", stray.Name)
	}
	x.run(ctx, true)
}

const surveyEvery = time.Second

// run runs the feeds that the database lists. With provide, it also lists one for each tenant that lacks it.
func (x *Index) run(ctx context.Context, provide bool) {
	var running sync.WaitGroup
	defer running.Wait()
	known, failing := map[int32]*feed{}, false
	for ctx.Err() == nil {
		var err error
		began := time.Now()
		if provide {
			err = x.provide(ctx, false)
		}
		if err == nil {
			err = x.survey(ctx, known, func(f *feed) { running.Go(func() { f.run(ctx) }) })
		}
		if err == nil {
			x.surveyed.Store(began.UnixNano())
			x.changed.announce()
		} else if ctx.Err() == nil && !failing {
			x.log.Warn("could not read the Qdrant feeds; will try again", "error", database.Redact(err))
		}
		failing = err != nil
		x.wakeSurvey.wait(ctx, surveyEvery)
	}
}

// provide begins a feed for each tenant that has none for the deployment's model, or with afresh for every tenant.
func (x *Index) provide(ctx context.Context, afresh bool) error {
	const wanted = `(select coalesce(max(model), '') model, coalesce(max(dimensions), 0) dimensions from embedding_model) m`
	const lacking = `($2 or not exists (select from qdrant_feeds f where f.tenant = h.tenant and owner = $1 and state <> 'retired'
		and (f.model, f.dimensions) = (m.model, m.dimensions)))`
	if _, err := x.pool.Exec(ctx, `update qdrant_feeds f set state = 'retired' from `+wanted+`
		where owner = $1 and state = 'building' and ($2 or (f.model, f.dimensions) <> (m.model, m.dimensions))`, x.owner, afresh); err != nil {
		return err
	}
	tenants, err := database.Column[int32](ctx, x.pool, `select tenant from heads h, `+wanted+` where `+lacking, x.owner, afresh)
	for _, tenant := range tenants {
		secret := make([]byte, aes.BlockSize)
		rand.Read(secret)
		if _, err := x.pool.Exec(ctx, `insert into qdrant_feeds (tenant, collection, owner, secret, model, dimensions, shards, replicas, since)
			select tenant, $4, $1, $5, model, dimensions, $6, $7, rev from heads h, `+wanted+` where tenant = $3 and `+lacking+` on conflict do nothing`,
			x.owner, afresh, tenant, collectionPrefix+strings.ToLower(rand.Text()), secret, x.config.Shards, cmp.Or(x.config.Replicas, 2)); err != nil {
			return err
		}
	}
	return err
}

// survey brings known up to date with the database, starts the feeds that are new, and wakes those with work to do.
func (x *Index) survey(ctx context.Context, known map[int32]*feed, start func(*feed)) error {
	rows, err := database.All[struct {
		ID, Tenant                   int32
		Collection, Model, State     string
		Dimensions, Shards, Replicas int
		Secret                       []byte
		Head, Applied                int64
	}](ctx, x.pool, `select id, tenant, collection, model, state, dimensions, shards, replicas, secret, rev, applied
		from qdrant_feeds join heads using (tenant) where owner = $1 order by id desc`, x.owner)
	if err != nil {
		return err
	}
	byTenant, listed, lags := map[int32][]*feed{}, map[int32]bool{}, map[int32]int64{0: 0}
	for _, row := range rows {
		if _, seen := lags[row.Tenant]; row.State == serving {
			lags[row.Tenant] = row.Head - row.Applied
		} else if !seen {
			lags[row.Tenant] = row.Head
		}
		f := known[row.ID]
		if f == nil {
			f = &feed{Index: x, collection: collection{x.cluster, row.Collection}, id: row.ID, tenant: row.Tenant, model: row.Model,
				dimensions: row.Dimensions, shards: row.Shards, replicas: row.Replicas, catalogue: newCatalogue(), wake: newBell(), met: time.Now()}
			if f.disguise, err = aes.NewCipher(row.Secret); err != nil {
				return err
			}
			f.progress.Store(&progress{state: row.State, applied: -1})
			known[row.ID] = f
			start(f)
		} else if p := f.progress.Load(); p.state != row.State || p.applied < row.Head || p.failed != nil || time.Since(p.began) > x.patience {
			f.wake.ring()
		}
		byTenant[row.Tenant], listed[row.ID] = append(byTenant[row.Tenant], f), true
	}
	for id, f := range known {
		if !listed[id] {
			f.wake.ring() // it finds its row gone, and ends
			delete(known, id)
		}
	}
	x.feeds.Store(&byTenant)
	x.lag.Store(slices.Max(slices.Collect(maps.Values(lags))))
	return nil
}

// Lag is how many writes the tenant that is furthest behind has yet to get into a collection that can be searched,
// as of the last second or so.
func (x *Index) Lag() float64 { return float64(x.lag.Load()) }
