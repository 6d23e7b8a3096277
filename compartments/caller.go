package compartments

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Caller is the person behind one request. It is not safe for concurrent use.
type Caller struct {
	directory  *Directory
	tenant     *tenant
	person     string
	agent      string // acting for person
	broker     string // vouching for person
	token      string
	key        int       // the serial of the key that signed the token, if one of ours did
	credential uuid.UUID // whose revocation ends the caller
	lasting    bool      // the bearer is a stored credential or session
	issued     time.Time // zero if the bearer does not say
	expires    time.Time // zero for never
	renewed    bool
	withModel  bool
	replayer   bool // it is a restore, and no person
	head       Head
	view       *view
	once       *once
	action     string // of the attempt under way
}

// ID is the caller's person id.
func (c *Caller) ID() string { return c.person }

// Tenant is the key of the caller's tenant in every table.
func (c *Caller) Tenant() int32 { return c.tenant.id }

// TenantName is the name of the caller's tenant.
func (c *Caller) TenantName() string { return c.tenant.name }

// Notary signs the caller's receipts.
func (c *Caller) Notary() *token.Notary { return c.directory.signers.Load().notary }

// Head gives the versions that the caller's access was read at.
func (c *Caller) Head() Head { return c.head }

// Memo is a cache that is shared by this person's requests and dropped when their access changes.
func (c *Caller) Memo() *sync.Map { return &c.view.memo }

// Admission returns the caller's read check as it stands now. It is pure, and may be kept in Memo.
func (c *Caller) Admission() func(labels.Wall) bool {
	reader, agent := c.view.reader, c.view.agent
	return func(w labels.Wall) bool { return w.Admits(reader) && (agent == nil || w.Admits(*agent)) }
}

// Reads reports whether the caller may read an item behind w.
func (c *Caller) Reads(w labels.Wall) bool { return c.Admission()(w) }

// Cleared reports whether the caller is cleared for a compartment.
func (c *Caller) Cleared(id labels.Compartment) bool { return c.view.reader.Cleared(id) }

// Ceiling is the highest classification that the caller may read.
func (c *Caller) Ceiling() labels.Classification { return c.view.reader.Ceiling }

// Label is the label in force behind w.
func (c *Caller) Label(w labels.Wall) labels.Label { return w.Label(c.view.chart.Sensitivity) }

// Has reports whether the caller holds any of the roles.
func (c *Caller) Has(roles ...Role) bool {
	return slices.ContainsFunc(roles, func(r Role) bool { return slices.Contains(c.view.Person.Roles, r) })
}

// Require refuses a caller who holds none of the roles.
func (c *Caller) Require(roles ...Role) error {
	if c.Has(roles...) {
		return nil
	}
	names := make([]string, len(roles))
	for i, r := range roles {
		names[i] = string(r)
	}
	return refusal.Denied("this needs the %s role", strings.Join(names, " or "))
}

// ActsAs reports whether the caller may use a role on things in all of these compartments.
func (c *Caller) ActsAs(role Role, in ...labels.Compartment) bool {
	return c.Has(role) && c.Unscreened(in...)
}

// Unscreened reports whether each of these compartments exists, and the caller is not screened from it.
func (c *Caller) Unscreened(in ...labels.Compartment) bool {
	return !slices.ContainsFunc(in, func(id labels.Compartment) bool {
		compartment, exists := c.view.chart[string(id)]
		return !exists || c.view.screened(compartment)
	})
}

// MayName refuses a label that names a compartment the caller is not cleared for, or a classification above
// their ceiling. prefix is where the label's fields are in the request.
func (c *Caller) MayName(prefix string, l labels.Label) error {
	switch {
	case l.Compartment != "" && !c.Cleared(l.Compartment):
		return refusal.Absent("compartment, or you are not cleared for it").At(prefix + "compartment").In(string(l.Compartment))
	case l.Classification > c.view.reader.Ceiling:
		return refusal.Denied("%s is above your ceiling", l.Classification).At(prefix + "classification").In(string(l.Compartment))
	}
	return nil
}

// ErrStale makes Attempt read the caller's access again and retry.
var ErrStale = errors.New("access changed during the request")

const (
	// optimisticTries is how often a request runs before it holds off this instance's changes of access.
	optimisticTries = 2
	maxTries        = 40
)

// Attempt runs op, and runs it again with fresh access for as long as it fails with ErrStale, so op must have
// no effect but through Record or Write. If op refuses the caller, the refusal is recorded. action names the
// operation in the audit log. An Attempt inside another is part of the outer one.
func (c *Caller) Attempt(ctx context.Context, action string, op func() error) error {
	return c.attempt(ctx, action, false, op)
}

func (c *Caller) attempt(ctx context.Context, action string, exclusive bool, op func() error) error {
	if c.broker != "" && c.beyondBrokers(action) {
		op = func() error { return refusal.Denied("a token from a broker only reads and asks; sign in yourself") }
	}
	if c.action != "" {
		return op()
	}
	c.action = action
	defer func() { c.action = "" }()
	for try := range maxTries {
		var hold int64
		if exclusive {
			hold = allOfSteady
		} else if try >= optimisticTries {
			hold = 1
		}
		if err := c.try(ctx, hold, try > 0 || exclusive, op); !errors.Is(err, ErrStale) {
			return c.refused(ctx, action, err)
		}
		if try > optimisticTries { // only another instance can be overtaking us now
			time.Sleep(rand.N(time.Duration(try) * time.Millisecond))
		}
	}
	return refusal.New(refusal.Unavailable, "busy", "access kept changing during the request; send it again")
}

func (c *Caller) try(ctx context.Context, hold int64, refresh bool, op func() error) error {
	if hold > 0 {
		if err := c.tenant.steady.Acquire(ctx, hold); err != nil {
			return err
		}
		defer c.tenant.steady.Release(hold)
	}
	if refresh {
		if err := c.refresh(ctx); err != nil {
			return err
		}
	}
	if !c.view.Person.Active && !c.replayer {
		return errInactive()
	}
	return op()
}

// Refresh reads the caller's access again, for a request that goes on sending long after it began.
func (c *Caller) Refresh(ctx context.Context) error {
	return c.try(ctx, 0, true, func() error { return nil })
}

// refused records err if it is a refusal of access, and returns it.
func (c *Caller) refused(ctx context.Context, action string, err error) error {
	e, ok := c.refusalEvent(err)
	if !ok {
		return err
	}
	e.Action = action
	// Hanging up must not keep an attempt out of the log.
	return refusal.First(c.record(context.WithoutCancel(ctx), c.sign(e), audit.AnyEpoch, database.Statement{}), err)
}

func (c *Caller) refusalEvent(err error) (audit.Event, bool) {
	r := refusal.As(err)
	if r == nil || !slices.Contains([]refusal.Kind{refusal.Unauthenticated, refusal.Forbidden, refusal.NotFound, refusal.Conflict}, r.Kind) {
		return audit.Event{}, false
	}
	e := audit.Event{Outcome: audit.Refused, Items: r.Items, Detail: map[string]string{"code": r.Code}}
	if _, exists := c.view.chart[r.Compartment]; exists { // anything else is the caller's own text
		e.Compartment = r.Compartment
	}
	return e, true
}

// Record commits e, provided that access is still as the caller saw it; otherwise it fails with ErrStale.
// Content may be sent only after Record has returned nil. For also, see audit.Insert.
func (c *Caller) Record(ctx context.Context, e audit.Event, also database.Statement) error {
	if c.view.lapsed() {
		return ErrStale
	}
	return c.record(ctx, c.sign(e), c.head.Epoch, also)
}

func (c *Caller) sign(e audit.Event) audit.Event {
	e.Tenant, e.Person = c.tenant.id, c.person
	if e.Action == "" {
		e.Action = c.action
	}
	if c.broker != "" || c.credential != uuid.Nil() {
		e.Detail = traced{e.Detail, c.broker, c.credential}
	}
	return e
}

func (c *Caller) record(ctx context.Context, e audit.Event, epoch int64, also database.Statement) error {
	insert, err := audit.Insert(e, epoch, also)
	if err != nil {
		return err
	}
	trace, err := c.traceAgent(e, epoch)
	if err != nil {
		return err
	}
	var recorded bool
	err = c.directory.records.Do(ctx, func(b *pgx.Batch) {
		for _, s := range trace {
			b.Queue(s.SQL, s.Args...)
		}
		b.Queue(insert.SQL, insert.Args...).QueryRow(func(row pgx.Row) error { return row.Scan(&recorded) })
	})
	if err == nil && !recorded {
		return ErrStale
	}
	return err
}

// Load runs short reads in one round trip, which concurrent requests share.
func (c *Caller) Load(ctx context.Context, queue func(*pgx.Batch)) error {
	return c.directory.reads.Do(ctx, queue)
}
