package compartments

import (
	"context"
	"errors"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
)

// Tx is a write. Statements are queued and go out together, at the next Query or Flush or with the commit.
// The first trip locks the tenant's head; from then on the write must read through the Tx alone.
type Tx struct {
	caller  *Caller
	conn    *pgxpool.Conn
	batch   pgx.Batch
	discard bool
	earlier []uuid.UUID
	replay  bool
	made    []uuid.UUID
	err     error
}

// Write runs fn as an Attempt, and commits what it queued if access is still as the caller saw it.
func (c *Caller) Write(ctx context.Context, action string, fn func(*Tx) error) error {
	return c.attempt(ctx, action, false, func() error { return c.write(ctx, fn) })
}

// Change is Write for operations that change access. They take turns instead of overtaking one another.
func (c *Caller) Change(ctx context.Context, action string, fn func(*Tx) error) error {
	return c.attempt(ctx, action, true, func() error { return c.write(ctx, fn) })
}

func (c *Caller) write(ctx context.Context, fn func(*Tx) error) error {
	tx := &Tx{caller: c}
	defer tx.release(ctx)
	if err := tx.recall(ctx); err != nil {
		return err
	}
	tx.Queue(`begin`)
	tx.Queue(`select begin_write($1, $2)`, c.tenant.id, c.head.Epoch)
	if err := fn(tx); err != nil {
		return err
	}
	if tx.err != nil || tx.replay || tx.discard {
		return tx.err
	}
	if c.view.lapsed() {
		return ErrStale
	}
	tx.remember()
	tx.Queue(`commit`)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	c.once = nil
	return nil
}

// Queue adds a statement to the next trip.
func (t *Tx) Queue(sql string, args ...any) *pgx.QueuedQuery { return t.batch.Queue(sql, args...) }

// Flush sends what is queued. A unique violation means that a concurrent write got there first, so the
// attempt starts again and sees it.
func (t *Tx) Flush(ctx context.Context) error {
	if t.conn == nil {
		if err := t.caller.tenant.writers.Acquire(ctx, 1); err != nil {
			return err
		}
		conn, err := t.caller.directory.pool.Acquire(ctx)
		if err != nil {
			t.caller.tenant.writers.Release(1)
			return err
		}
		t.conn = conn
	}
	if t.batch.Len() == 0 {
		return nil
	}
	batch := t.batch
	t.batch = pgx.Batch{}
	err := t.conn.SendBatch(ctx, &batch).Close()
	if code := database.Code(err); code == "RF001" || code == "23505" {
		return ErrStale
	}
	return err
}

// Query sends what is queued, then runs a query under the lock.
func (t *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := t.Flush(ctx); err != nil {
		return nil, err
	}
	return t.conn.Query(ctx, sql, args...)
}

// Record adds an event to the write. Its outcome is Changed unless it says otherwise.
func (t *Tx) Record(e audit.Event) {
	if e.Outcome == "" {
		e.Outcome = audit.Changed
	}
	e = t.caller.sign(e)
	trace, untraced := t.caller.traceAgent(e, audit.AnyEpoch)
	insert, err := audit.Insert(e, audit.AnyEpoch, database.Statement{})
	t.err = errors.Join(t.err, untraced, err)
	for _, s := range append(trace, insert) {
		t.Queue(s.SQL, s.Args...)
	}
}

// RecordRefusal adds an event for a part of the write that was refused while the rest goes ahead.
func (t *Tx) RecordRefusal(err error) {
	if e, ok := t.caller.refusalEvent(err); ok {
		t.Record(e)
	}
}

// MovedDocuments makes later searches of documents and notes wait for this write.
func (t *Tx) MovedDocuments() {
	t.Queue(`update heads set document_rev = rev where tenant = $1`, t.caller.tenant.id)
}

// MovedWalls says that who may read or use some item has changed. Requests under way start again.
func (t *Tx) MovedWalls() {
	t.Queue(`update heads set document_rev = rev, epoch = epoch + 1 where tenant = $1`, t.caller.tenant.id)
}

// Discard makes the write end in a rollback, for a dry run.
func (t *Tx) Discard() { t.discard = true }

func (t *Tx) release(ctx context.Context) {
	if t.conn == nil {
		return
	}
	if t.conn.Conn().PgConn().TxStatus() != 'I' {
		_, _ = t.conn.Exec(ctx, `rollback`) // if this fails, the pool closes the connection
	}
	t.conn.Release()
	t.caller.tenant.writers.Release(1)
}
