package backup

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/dump"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/migrations"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/erase"
	"github.com/ringfence/ringfence/retrieval/gate"
)

const restoreAction = "backup.restore"

// Source is a backup whose header has been read, with the list to replay, checked against it. It must be closed.
type Source struct {
	// Final says that the deployment had stopped for good when the backup was taken, so that no read is missing from
	// it. Otherwise a restore seals every conversation, and every bearer whose writes inherit from its reads.
	Final bool

	header
	tables *dump.Reader
	later  *list
}

// Open begins reading a backup. decisions is nil for a restore without a replay.
func Open(backup, decisions io.Reader) (s *Source, err error) {
	s = new(Source)
	if s.tables, err = dump.NewReader(backup); err != nil {
		return nil, err
	}
	if err = s.tables.Value(&s.header); err == nil && decisions != nil {
		s.later, err = openList(decisions, s.header)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close frees the source's memory.
func (s *Source) Close() { s.tables.Close() }

// Report says what a restore did.
type Report struct {
	Moment
	Rows int64
	// DecisionsAt is zero if nothing was replayed.
	DecisionsAt time.Time
	Replayed    []Count
	// Shortfalls say what could not be restored, and what to do about it.
	Shortfalls []string
	// Strays counts the Qdrant collections that the backup had on record.
	Strays int64
}

// Count is how many events of one action a replay added to a tenant's log.
type Count struct {
	Tenant, Action string
	Events         int64
}

// Restore fills an empty database from the source, migrates it and replays the list. If it fails, the database is empty again.
func (s *Source) Restore(ctx context.Context, pool *pgxpool.Pool) (r Report, err error) {
	r.Moment = s.Moment
	load := func(tx pgx.Tx) (err error) {
		var foreign []string
		r.Rows, foreign, err = s.tables.Tables(ctx, tx)
		for _, name := range foreign {
			r.Shortfalls = append(r.Shortfalls, fmt.Sprintf("the table %q is not Ringfence's, and was left out", name))
		}
		return err
	}
	err = migrations.Rebuild(ctx, pool, s.Schema, func() error { return pgx.BeginFunc(ctx, pool, load) }, func() error {
		if err := s.finish(ctx, pool, &r); err != nil || s.Final {
			return err
		}
		return compartments.MarkRestored(ctx, pool)
	})
	return r, err
}

func (s *Source) finish(ctx context.Context, pool *pgxpool.Pool, r *Report) error {
	if s.later != nil {
		r.DecisionsAt = s.later.TakenAt
	}
	var announced int64
	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// What went with these collections was omitted, so they are strays even if this is the database that made them.
		strays, err := tx.Exec(ctx, `update qdrant_feeds set owner = '', state = 'retired'`)
		if r.Strays = strays.RowsAffected(); err != nil {
			return err
		}
		err = audit.Announce(ctx, tx, audit.Event{Person: compartments.Operator, Action: restoreAction, Outcome: audit.Changed, Detail: struct {
			BackupAt    time.Time `json:"backup_at"`
			DecisionsAt time.Time `json:"decisions_at,omitzero"`
			Final       bool      `json:"final,omitzero"`
		}{r.TakenAt, r.DecisionsAt, s.Final}})
		if err != nil {
			return err
		}
		return tx.QueryRow(ctx, `select coalesce(max(id), 0) from events`).Scan(&announced)
	})
	if err != nil || s.later == nil {
		return err
	}
	if err := s.replay(ctx, pool, r); err != nil {
		return fmt.Errorf("replay the decisions: %w", err)
	}
	r.Replayed, err = database.All[Count](ctx, pool, `select t.name, action, count(*) from events e join tenants t on t.id = tenant
		where e.id > $1 group by 1, 2 order by 1, 2`, announced)
	return err
}

func (s *Source) replay(ctx context.Context, pool *pgxpool.Pool, r *Report) error {
	directory, err := compartments.Open(ctx, pool)
	if err != nil {
		return err
	}
	defer directory.Close()
	restored := map[string]bool{}
	for _, t := range s.Tenants {
		restored[t.Name] = true
		c, err := directory.Replayer(ctx, t.Name)
		if err != nil {
			return err
		}
		shortfalls, err := replayTenant(ctx, pool, c, s.later.Decisions[t.Name])
		if err != nil {
			return err
		}
		for _, shortfall := range shortfalls {
			r.Shortfalls = append(r.Shortfalls, fmt.Sprintf("in tenant %q, %s", t.Name, shortfall))
		}
	}
	for _, t := range s.later.Tenants {
		if !restored[t.Name] {
			r.Shortfalls = append(r.Shortfalls, fmt.Sprintf("tenant %q is newer than the backup, and is not restored", t.Name))
		}
	}
	return s.replayKeys(ctx, pool, directory, r)
}

// replayKeys retires what the list has retired. A key that the backup lacks is made and retired in its turn, so that the
// backup's key does not sign again, and the lost key's id is never given to another.
func (s *Source) replayKeys(ctx context.Context, pool *pgxpool.Pool, directory *compartments.Directory, r *Report) error {
	kept, err := keyring.Load(ctx, pool)
	if err != nil {
		return err
	}
	for _, k := range slices.SortedFunc(slices.Values(s.later.SigningKeys), func(a, b keyring.Key) int { return a.Serial - b.Serial }) {
		_, inBackup := kept.Find(k.ID())
		if inBackup && k.RetiredAt == nil {
			continue
		}
		if !inBackup {
			r.Shortfalls = append(r.Shortfalls, fmt.Sprintf("the signing key %s is newer than the backup, and is lost; a new key signs in its place", k.ID()))
		}
		for retired := false; !retired && err == nil; {
			_, err = directory.AlterKeys(ctx, func(ring keyring.Ring) ([]keyring.Purpose, keyring.Ring, error) {
				if _, retired = ring.Find(k.ID()); !retired {
					return []keyring.Purpose{k.Purpose}, nil, nil
				}
				return nil, keyring.Ring{k}, nil
			})
		}
	}
	return err
}

func replayTenant(ctx context.Context, pool *pgxpool.Pool, c *compartments.Caller, d tenantDecisions) (shortfalls []string, err error) {
	for _, step := range []func() ([]string, error){
		func() ([]string, error) { return c.ReplayDirectory(ctx, d.Directory) },
		func() ([]string, error) { return nil, grants.Replay(ctx, c, d.Ledger) },
		func() ([]string, error) { return nil, gate.Replay(ctx, c, d.Gate) },
		func() ([]string, error) { return retrieval.New(pool, slog.Default(), nil).Replay(ctx, c, d.Library) },
		func() ([]string, error) { return erase.New(pool).Replay(ctx, c, d.Erasure) },
	} {
		more, err := step()
		if err != nil {
			return nil, err
		}
		shortfalls = append(shortfalls, more...)
	}
	return shortfalls, nil
}
