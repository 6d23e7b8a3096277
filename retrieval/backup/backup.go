// Package backup copies a whole deployment to a file and back, without reopening what was closed in between.
//
// A backup is one snapshot, keys included. A list of decisions is a later snapshot of who may see and do what, with no
// text in it. A restore loads the first and replays the second before anything can be served, or leaves nothing.
// All of it is for the operator, who holds the database: no caller is checked.
package backup

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/dump"
	"github.com/ringfence/ringfence/migrations"
)

// oldestSchema is that of the first release.
const oldestSchema = 9

// omitted are the tables whose rows a restore does without: migrating fills the first, and the others mirror Qdrant.
var omitted = []string{migrations.VersionTable, "qdrant_walls", "qdrant_items", "qdrant_terms"}

// Moment says when a snapshot was taken.
type Moment struct {
	Schema  int64     `json:"schema"`
	TakenAt time.Time `json:"taken_at"`
	Tenants []Tenant  `json:"tenants"`
	// Restores are those that the deployment has come through, oldest first.
	Restores []pastRestore `json:"restores,omitempty"`
}

type pastRestore struct {
	At       time.Time `json:"at"`
	BackupAt time.Time `json:"backup_at"`
}

// descendsFrom reports whether m's deployment once held all that earlier's did. A restore of a still older backup
// parts them, since it never had the items that came in between.
func (m Moment) descendsFrom(earlier Moment) bool {
	for i, r := range m.Restores {
		if i < len(earlier.Restores) && !r.At.Equal(earlier.Restores[i].At) {
			return false
		}
		if i >= len(earlier.Restores) && r.BackupAt.Before(earlier.TakenAt) {
			return false
		}
	}
	return len(m.Restores) >= len(earlier.Restores)
}

// Tenant is how far a tenant's writes had got.
type Tenant struct {
	ID   int32  `json:"id"`
	Name string `json:"name"`
	Rev  int64  `json:"rev"`
}

// header is the first section of a backup. It has what it takes to check a list of decisions before loading anything.
type header struct {
	Moment
	ListKey []byte `json:"list_key"`
}

// prepare returns the key that authenticates the deployment's lists of decisions. It is derived from the one secret
// that is never replaced, so that every backup can check every later list.
func prepare(ctx context.Context, pool *pgxpool.Pool) (listKey []byte, err error) {
	if version, err := migrations.Version(ctx, pool); err != nil {
		return nil, err
	} else if version < oldestSchema {
		return nil, errors.New("the database holds no Ringfence deployment")
	}
	salt, err := compartments.Secret(ctx, pool, audit.SaltName)
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, salt, nil, listFormat, sha256.Size)
}

func snapshot(ctx context.Context, pool *pgxpool.Pool, fn func(pgx.Tx, Moment) error) error {
	return migrations.Snapshot(ctx, pool, func(tx pgx.Tx, version int64) (err error) {
		m := Moment{Schema: version}
		if m.Tenants, err = database.All[Tenant](ctx, tx, `select id, name, rev from tenants join heads on tenant = id order by id`); err != nil {
			return err
		}
		if m.Restores, err = database.All[pastRestore](ctx, tx, `select at, (detail::json->>'backup_at')::timestamptz from events
			where tenant = (select min(id) from tenants) and outcome = 'changed' and action = $1 order by id`, restoreAction); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, `select now()`).Scan(&m.TakenAt); err != nil {
			return err
		}
		return fn(tx, m)
	})
}

// Write records in each tenant's log that a backup is being taken, and writes it. It holds up no request, and leaves
// an older schema as it is.
func Write(ctx context.Context, pool *pgxpool.Pool, w io.Writer) (taken Moment, rows int64, err error) {
	key, err := prepare(ctx, pool)
	if err != nil {
		return taken, 0, err
	}
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		return audit.Announce(ctx, tx, audit.Event{Person: compartments.Operator, Action: "backup.take", Outcome: audit.Reported})
	})
	if err != nil {
		return taken, 0, err
	}
	err = snapshot(ctx, pool, func(tx pgx.Tx, m Moment) error {
		out, err := dump.NewWriter(w)
		if err != nil {
			return err
		}
		if err := out.Value(header{m, key}); err != nil {
			return err
		}
		if rows, err = out.Tables(ctx, tx, omitted...); err != nil {
			return err
		}
		taken = m
		return out.Close()
	})
	return taken, rows, err
}
