package review

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"io"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Run numbers events into the log until ctx ends. Checkpoints do not depend on it: each catches up first.
func (d *Desk) Run(ctx context.Context, log *slog.Logger) { d.log.Run(ctx, log) }

// Checkpoint signs the tenant's log as it stands. It is for reviewers alone, since its size shows how busy the tenant is.
func (d *Desk) Checkpoint(ctx context.Context, c *compartments.Caller) (checkpoint audit.Checkpoint, err error) {
	err = c.Attempt(ctx, "audit.checkpoint", func() error {
		if err := c.Require(compartments.Reviewer); err != nil {
			return err
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{})
	})
	if err != nil {
		return checkpoint, err
	}
	return d.log.Checkpoint(ctx, c.Tenant())
}

// Verification asks for the log to be checked.
type Verification struct {
	Checkpoint string `json:"checkpoint,omitzero" doc:"The note of an earlier checkpoint. Without one, a log that was rewritten whole would pass."`
}

// Verify hashes the tenant's whole log again, where it lies.
func (d *Desk) Verify(ctx context.Context, c *compartments.Caller, v Verification) (verdict audit.Verdict, err error) {
	err = d.conduct(ctx, c, "audit.verify", Subject{}, nil, func(_ pgx.Tx, s *scope) error {
		now, err := d.log.Checkpoint(ctx, s.tenant)
		if err != nil {
			return err
		}
		var earlier *audit.Checkpoint
		if v.Checkpoint != "" {
			keys, err := d.log.KeysEver(ctx, now.Origin)
			if err != nil {
				return err
			}
			opened, err := audit.OpenCheckpoint(v.Checkpoint, keys...)
			if err != nil {
				return refusal.Bad("checkpoint", "%v", err)
			}
			earlier = &opened
		}
		verdict, err = d.log.Check(ctx, s.tenant, now, earlier)
		return err
	})
	return verdict, err
}

// Export records that the log is being taken, and returns the function that writes it. An entry that touches
// a compartment from which the reviewer is screened is written as its hash alone.
func (d *Desk) Export(ctx context.Context, c *compartments.Caller) (write func(io.Writer) error, err error) {
	err = d.conduct(ctx, c, "audit.export", Subject{}, nil, func(_ pgx.Tx, s *scope) error {
		checkpoint, err := d.log.Checkpoint(ctx, s.tenant)
		write = func(w io.Writer) error { return d.log.Export(ctx, w, s.tenant, checkpoint, s.withholds) }
		return err
	})
	if err != nil {
		return nil, err
	}
	return write, nil
}

// withholds reports whether an entry touches a hidden compartment. It knows no actions, so that it holds for new
// ones: any string in the detail that is the id of such a compartment, or of one of its items, counts.
func (s *scope) withholds(e *audit.Entry) bool {
	if len(s.hidden) == 0 {
		return false
	}
	if s.hidden[e.Compartment] || slices.ContainsFunc(e.Items, s.hides) || slices.ContainsFunc(e.Walls, s.hiddenWall) {
		return true
	}
	for detail := jsontext.NewDecoder(bytes.NewBuffer(e.Detail)); ; {
		token, err := detail.ReadToken()
		if err != nil {
			return err != io.EOF
		}
		if token.Kind() == '"' && (s.hidden[token.String()] || s.hides(database.ParseID(token.String()))) {
			return true
		}
	}
}
