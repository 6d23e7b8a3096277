// Package review answers, from the audit log, whether a wall held: who could read a compartment, what they were
// shown, and whether every stored label is what the log and its lineage say it should be.
//
// Every method needs the reviewer role and is itself recorded. Nothing here reads a title or a text, and nothing
// that touches a compartment from which the reviewer is screened is returned.
package review

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Desk runs every tenant's reviews.
type Desk struct {
	pool  *pgxpool.Pool
	log   *audit.Log
	walls *lineage.Walls
	// running keeps long reviews from taking the connections that searches need.
	running *semaphore.Weighted
}

// Open returns the desk of a migrated database, making the log's salt on first use.
func Open(ctx context.Context, pool *pgxpool.Pool) (*Desk, error) {
	salt, err := compartments.Secret(ctx, pool, audit.SaltName)
	if err != nil {
		return nil, err
	}
	log, err := audit.NewLog(pool, salt)
	return &Desk{pool: pool, log: log, walls: new(lineage.Walls), running: semaphore.NewWeighted(2)}, err
}

// sight is what one reviewer may be told of.
type sight struct {
	tenant int32
	chart  compartments.Chart
	// hidden has the compartments that the reviewer is screened from.
	hidden map[string]bool
}

func sightOf(c *compartments.Caller, subject Subject) (sight, error) {
	chart, err := c.Chart()
	if err != nil {
		return sight{}, refusal.As(err).In(subject.Compartment)
	}
	s := sight{tenant: c.Tenant(), chart: chart, hidden: map[string]bool{}}
	for _, id := range c.ScreenedFrom() {
		s.hidden[string(id)] = true
	}
	return s, nil
}

// conduct runs work on one snapshot of the database, and records the review. The work is done outside the attempt
// that records it: it can take seconds, and must neither start again for a change of access nor hold one up.
func (d *Desk) conduct(ctx context.Context, c *compartments.Caller, action string, subject Subject, detail any, work func(pgx.Tx, *scope) error) error {
	s := &scope{Subject: subject}
	err := c.Attempt(ctx, action, func() (err error) {
		if s.sight, err = sightOf(c, subject); err != nil {
			return err
		}
		return d.resolve(ctx, c, s)
	})
	if err != nil {
		return err
	}
	if err := d.running.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.running.Release(1)
	err = d.snapshot(ctx, "", func(tx pgx.Tx) error {
		if err := d.survey(ctx, tx, s); err != nil {
			return err
		}
		return work(tx, s)
	})
	if err != nil {
		return err
	}
	return c.Attempt(ctx, action, func() error {
		now, err := sightOf(c, subject)
		if err != nil {
			return err
		}
		for id := range now.hidden {
			if !s.hidden[id] {
				return refusal.New(refusal.Unavailable, "busy", "your access changed during the review; ask for it again")
			}
		}
		event := audit.Event{Outcome: audit.Reported, Compartment: subject.Compartment, Detail: detail}
		if s.family != 0 {
			event.Add(s.item, s.itemWall)
		}
		return c.Record(ctx, event, database.Statement{})
	})
}

// snapshot runs fn on a view of the database that does not change: a new one, or the exported one that is named.
func (d *Desk) snapshot(ctx context.Context, exported string, fn func(pgx.Tx) error) error {
	begin := `begin isolation level repeatable read, read only; `
	if exported != "" {
		begin += `set transaction snapshot '` + exported + `'; ` // Postgres made the name, and takes no parameter here
	}
	// Only a plan made for its arguments looks a value up in a long list by hashing.
	return pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{BeginQuery: begin + `set local plan_cache_mode = force_custom_plan`}, fn)
}
