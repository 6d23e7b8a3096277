// Package database is the plumbing between Ringfence and Postgres: the pool, shared round trips and paging.
package database

import (
	"context"
	"fmt"
	"runtime"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Querier is a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Statement is SQL with its arguments.
type Statement struct {
	SQL  string
	Args []any
}

// Open connects to Postgres. If it later stops answering, statements fail instead of waiting for ever.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	watch(&config.ConnConfig.Config)
	config.MaxConns = max(config.MaxConns, int32(min(12+2*runtime.GOMAXPROCS(0), 40)))
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		types := conn.TypeMap()
		types.RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
		id := &pgtype.Type{Name: "uuid", OID: pgtype.UUIDOID, Codec: uuidCodec{}}
		types.RegisterType(id)
		types.RegisterType(&pgtype.Type{Name: "_uuid", OID: pgtype.UUIDArrayOID, Codec: &pgtype.ArrayCodec{ElementType: id}})
		// The guard on every write and disclosure depends on each statement seeing the latest commit, and
		// the record of a disclosure on the commit being flushed, whatever the server's defaults are.
		_, err := conn.Exec(ctx, `set default_transaction_isolation = 'read committed'; set jit = off;
			select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("reach Postgres: %w", err)
	}
	return pool, nil
}

// uuidCodec moves a uuid.UUID as its sixteen bytes. Left alone, pgx would print and parse each one.
type uuidCodec struct{ pgtype.UUIDCodec }

type uuidPlan struct{}

func (c uuidCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(uuid.UUID); ok && format == pgtype.BinaryFormatCode {
		return uuidPlan{}
	}
	return c.UUIDCodec.PlanEncode(m, oid, format, value)
}

func (c uuidCodec) PlanScan(m *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*uuid.UUID); ok && format == pgtype.BinaryFormatCode {
		return uuidPlan{}
	}
	return c.UUIDCodec.PlanScan(m, oid, format, target)
}

func (uuidPlan) Encode(value any, buf []byte) ([]byte, error) {
	id := value.(uuid.UUID)
	return append(buf, id[:]...), nil
}

// Scan reads NULL as the zero id.
func (uuidPlan) Scan(src []byte, target any) error {
	var id uuid.UUID
	copy(id[:], src)
	*target.(*uuid.UUID) = id
	return nil
}

// All runs a query and fills one T from each row, by the order of T's fields.
func All[T any](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	return collect(ctx, q, pgx.RowToStructByPos[T], sql, args)
}

// Column runs a query of one column.
func Column[T any](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	return collect(ctx, q, pgx.RowTo[T], sql, args)
}

// Exists reports whether a query returns any row.
func Exists(ctx context.Context, q Querier, sql string, args ...any) (bool, error) {
	rows, err := collect(ctx, q, func(pgx.CollectableRow) (struct{}, error) { return struct{}{}, nil }, sql, args)
	return len(rows) > 0, err
}

func collect[T any](ctx context.Context, q Querier, row pgx.RowToFunc[T], sql string, args []any) ([]T, error) {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, row)
}

// Into is All for a queued query.
func Into[T any](query *pgx.QueuedQuery, into *[]T) {
	query.Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
}

// Now is the time at the precision that Postgres keeps, so that a reply equals what is later read back.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// ParseID gives uuid.Nil(), which nothing has, for a malformed id: it is as absent as any other made-up one.
func ParseID(id string) uuid.UUID {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return uuid.Nil()
	}
	return parsed
}

// ParseIDs is ParseID for a list.
func ParseIDs(ids []string) []uuid.UUID {
	parsed := make([]uuid.UUID, len(ids))
	for i, id := range ids {
		parsed[i] = ParseID(id)
	}
	return parsed
}
