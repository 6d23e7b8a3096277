package audit

import (
	"context"
	"encoding/binary"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// Entry is an event as it was stored.
type Entry struct {
	ID     int64
	Tenant int32
	At     time.Time
	// Epoch orders the entry against changes of access: it was subject to those with a smaller one.
	Epoch       int64
	Person      string
	Action      string
	Outcome     Outcome
	Compartment string
	Items       []uuid.UUID
	Walls       []uuid.UUID
	Detail      []byte
}

// Wall is the wall that the i-th item had at the time, or uuid.Nil() if the event does not say.
func (e *Entry) Wall(i int) uuid.UUID {
	if i < len(e.Walls) {
		return e.Walls[i]
	}
	return uuid.Nil()
}

// Each calls visit for each row of "select ... from events e " + rest. The entry and its slices are reused
// for the next row. A review reads millions, so rows are taken straight from Postgres's binary form.
func Each(ctx context.Context, q database.Querier, rest string, args []any, visit func(*Entry) error) error {
	rows, err := q.Query(ctx, `select e.id, e.tenant, e.at, e.epoch, e.person, e.action, e.outcome, e.compartment, e.items, e.walls, e.detail
		from events e `+rest, append([]any{pgx.QueryExecModeCacheStatement}, args...)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	const year2000 = 946684800_000000 // Postgres counts microseconds from here
	var e Entry
	for rows.Next() {
		raw := rows.RawValues()
		e = Entry{ID: bigint(raw[0]), Tenant: int32(binary.BigEndian.Uint32(raw[1])), At: time.UnixMicro(bigint(raw[2]) + year2000).UTC(),
			Epoch: bigint(raw[3]), Person: string(raw[4]), Action: string(raw[5]), Outcome: Outcome(raw[6]), Compartment: string(raw[7]),
			Items: appendIDs(e.Items[:0], raw[8]), Walls: appendIDs(e.Walls[:0], raw[9]), Detail: raw[10]}
		if err := visit(&e); err != nil {
			return err
		}
	}
	return rows.Err()
}

func bigint(raw []byte) int64 { return int64(binary.BigEndian.Uint64(raw)) }

// appendIDs reads a uuid[]: a header of 12 bytes and 8 more for each dimension, then each element after its length.
func appendIDs(ids []uuid.UUID, raw []byte) []uuid.UUID {
	for raw = raw[12+8*binary.BigEndian.Uint32(raw):]; len(raw) > 0; {
		var id uuid.UUID
		null := raw[0] != 0
		if raw = raw[4:]; !null {
			raw = raw[copy(id[:], raw):]
		}
		ids = append(ids, id)
	}
	return ids
}
