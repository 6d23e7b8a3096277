// Package audit records every disclosure, refusal and change. An event names people, items and walls by id
// and never holds a text, title or query.
//
// A request only inserts its event. Afterwards the events are numbered into one Merkle log (RFC 6962) for each
// tenant, so that whoever keeps a signed checkpoint can tell if any entry before it is edited, removed or moved.
package audit

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
)

// Outcome says what kind of event this is.
type Outcome string

// The outcomes.
const (
	// Disclosed means that the person was sent content of the event's items.
	Disclosed Outcome = "disclosed"
	Refused   Outcome = "refused"
	Changed   Outcome = "changed"
	// Reported means that the person was given a report or a decision, without content.
	Reported Outcome = "reported"
)

// Event is one entry of the log.
type Event struct {
	Tenant      int32
	Person      string
	Action      string
	Outcome     Outcome
	Compartment string
	Items       []uuid.UUID
	// Walls holds each item's wall at the time. It is empty for a refusal.
	Walls []uuid.UUID
	// Detail is stored as JSON.
	Detail any
}

// Add names one more item, once.
func (e *Event) Add(item, wall uuid.UUID) {
	const recent = 256 // enough for every passage of a retrieval, without going quadratic on a long list
	if !slices.Contains(e.Items[max(0, len(e.Items)-recent):], item) {
		e.Items, e.Walls = append(e.Items, item), append(e.Walls, wall)
	}
}

// AnyEpoch makes Insert unconditional.
const AnyEpoch = -1

const insertSQL = `with event as (
	insert into events (tenant, at, person, action, outcome, compartment, items, walls, detail, epoch)
	select tenant, $2, $3, $4, $5, $6, coalesce($7::uuid[], '{}'), coalesce($8::uuid[], '{}'), $9, epoch
	from heads where tenant = $1 and $10::bigint in (epoch, -1) returning tenant)`

// Insert returns one statement that records e if the tenant is still at epoch, and yields whether it did.
//
// also, if given, continues the statement's WITH list. Its inserts select from "event", so that they happen
// with the record or not at all, and its arguments are numbered from $11.
func Insert(e Event, epoch int64, also database.Statement) (database.Statement, error) {
	var detail []byte
	if e.Detail != nil {
		var err error
		if detail, err = json.Marshal(e.Detail, json.Deterministic(true)); err != nil {
			return database.Statement{}, fmt.Errorf("encode an audit event: %w", err)
		}
	}
	return database.Statement{
		SQL: insertSQL + also.SQL + ` select exists (select from event)`,
		Args: append([]any{e.Tenant, database.Now(), e.Person, e.Action, string(e.Outcome), e.Compartment,
			e.Items, e.Walls, string(detail), epoch}, also.Args...),
	}, nil
}

// Announce records an event of the whole deployment in every tenant's log.
func Announce(ctx context.Context, tx pgx.Tx, e Event) error {
	tenants, err := database.Column[int32](ctx, tx, `select id from tenants order by id`)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for _, e.Tenant = range tenants {
		insert, err := Insert(e, AnyEpoch, database.Statement{})
		if err != nil {
			return err
		}
		batch.Queue(insert.SQL, insert.Args...)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
