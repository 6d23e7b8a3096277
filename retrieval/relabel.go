package retrieval

import (
	"cmp"
	"context"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// Relabelling is the audit detail of a change of label.
type Relabelling struct {
	From    labels.Label `json:"from"`
	To      labels.Label `json:"to"`
	Widened bool         `json:"widened"`
	Reason  string       `json:"reason,omitzero"`
}

// Relabelled is a document's id with its new label.
type Relabelled struct {
	ID    uuid.UUID    `json:"id"`
	Label labels.Label `json:"label"`
}

// administers reports whether the caller may act on an item as an admin.
func (l *Library) administers(c *compartments.Caller, r record) bool {
	return c.ActsAs(compartments.Admin, l.walls.Get(r.Wall).Compartments...)
}

// handle returns the record of an item that the caller may know of: one that they read, load or administer.
func (l *Library) handle(ctx context.Context, q database.Querier, c *compartments.Caller, id string) (record, error) {
	r, err := l.find(ctx, q, c, database.ParseID(id))
	if err != nil {
		return r, err
	}
	if w := l.walls.Get(r.Wall); r.Seq == 0 || r.Erased || (!c.Reads(w.Wall) && !loads(c, r.Author, w) && !l.administers(c, r)) {
		return r, absent("item", database.ParseID(id))
	}
	return r, nil
}

// Label returns the label in force of an item that the caller reads, loads or administers.
func (l *Library) Label(ctx context.Context, c *compartments.Caller, id string) (label labels.Label, err error) {
	err = c.Attempt(ctx, "label.read", func() error {
		r, err := l.handle(ctx, l.pool, c, id)
		if err != nil {
			return err
		}
		label = c.Label(l.walls.Get(r.Wall).Wall)
		return c.Record(ctx, audit.Event{Outcome: audit.Reported, Items: []uuid.UUID{r.ID}, Walls: []uuid.UUID{r.Wall}}, database.Statement{})
	})
	return label, err
}

// Relabel gives a document, with all its versions and attachments, a whole new label. Everything derived
// from it has followed by the time this returns.
func (l *Library) Relabel(ctx context.Context, c *compartments.Caller, id string, label labels.Label, reason string) (Relabelled, error) {
	err := c.Change(ctx, "item.relabel", func(tx *compartments.Tx) error {
		_, err := l.relabelByID(ctx, tx, c, id, label, reason)
		return err
	})
	if err != nil {
		return Relabelled{}, err
	}
	return Relabelled{database.ParseID(id), c.Label(label.Wall())}, nil
}

func (l *Library) relabelByID(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, id string, label labels.Label, reason string) ([]lineage.Change, error) {
	if err := cmp.Or(checkLabel("", &label), refusal.Text("reason", reason, compartments.MaxReason)); err != nil {
		return nil, err
	}
	// No defaults here: a field left out by mistake could widen the label.
	if label.Classification == 0 {
		return nil, refusal.Bad("classification", "is required: send the whole label")
	}
	if label.Owners == nil {
		return nil, refusal.Bad("owners", "is required: send the whole label")
	}
	r, err := l.handle(ctx, tx, c, id)
	if err != nil {
		return nil, err
	}
	if err := l.mayRelabel(c, r, "", label); err != nil {
		return nil, err
	}
	return l.relabel(ctx, tx, c, r, l.walls.Intern(c.Tenant(), Document, label.Wall()), reason)
}

// mayRelabel lets an admin do anything, a loader refile its own documents until an admin has, and an author narrow.
func (l *Library) mayRelabel(c *compartments.Caller, r record, prefix string, label labels.Label) error {
	old, to := l.walls.Get(r.Wall), label.Wall().Compartments
	narrows := label.Narrows(c.Label(old.Wall))
	role := compartments.Admin
	switch {
	case old.Kind != Document:
		return refusal.New(refusal.Conflict, "derived_label", "a note or turn takes its label from its sources; relabel those").About(r.ID)
	case l.administers(c, r):
	case loads(c, r.Author, old) && (narrows || !r.AdminLabel):
		role = compartments.Loader
	case r.isBy(c) && narrows:
		return c.MayName(prefix, label)
	default:
		return refusal.Denied("only an admin may make this change; an author may narrow the label").About(r.ID)
	}
	if !c.ActsAs(role, to...) {
		return refusal.Absent("compartment, or you are not cleared for it").At(prefix + "compartment").In(string(label.Compartment)).About(r.ID)
	}
	return nil
}

func (l *Library) relabel(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r record, to *lineage.Wall, reason string) ([]lineage.Change, error) {
	lineage.Store(tx, c.Tenant(), to)
	from := c.Label(l.walls.Get(r.Wall).Wall)
	detail := Relabelling{From: from, To: c.Label(to.Wall), Widened: !c.Label(to.Wall).Narrows(from), Reason: reason}
	return l.alter(ctx, tx, c, r, audit.Event{Action: "item.relabel", Compartment: string(from.Compartment), Detail: detail},
		`fixed = $3, admin_label = admin_label or $4`, to.ID, c.Has(compartments.Admin))
}

// alter updates an item's family with set, recomputes every wall that depends on it, and records the event.
func (l *Library) alter(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r record, event audit.Event, set string, args ...any) ([]lineage.Change, error) {
	family, err := database.All[struct {
		Seq      int64
		ID, Wall uuid.UUID
	}](ctx, tx, `update items set rev = h.rev, `+set+` from heads h where h.tenant = $1 and (seq = $2 or family = $2) returning seq, id, wall`,
		append([]any{c.Tenant(), r.Family}, args...)...)
	if err != nil {
		return nil, err
	}
	roots := make([]int64, len(family))
	for i, member := range family {
		roots[i] = member.Seq
	}
	changes, err := l.walls.Recompute(ctx, tx, c.Tenant(), roots)
	if err != nil {
		return nil, err
	}
	now := map[int64]uuid.UUID{}
	for _, change := range changes {
		now[change.Seq] = change.To.ID
	}
	for _, member := range family {
		event.Add(member.ID, cmp.Or(now[member.Seq], member.Wall))
	}
	tx.Record(event)
	return changes, nil
}

// Withdrawal says how an item is withdrawn.
type Withdrawal struct {
	KeepDerived bool   `json:"keep_derived" query:"keep_derived" doc:"Only take it out of search and lists."`
	Reason      string `json:"reason,omitzero" query:"reason"`
}

// Withdraw makes an item, and all that derives from it, unreadable until an admin restores it.
func (l *Library) Withdraw(ctx context.Context, c *compartments.Caller, id string, w Withdrawal) error {
	return c.Change(ctx, "item.withdraw", func(tx *compartments.Tx) error {
		if _, replay := tx.Earlier(); replay {
			return nil // the author can no longer see what they withdrew, and the reply holds nothing
		}
		_, err := l.withdraw(ctx, tx, c, id, w)
		return err
	})
}

func (l *Library) withdraw(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, id string, w Withdrawal) ([]lineage.Change, error) {
	r, err := l.handle(ctx, tx, c, id)
	if err := cmp.Or(refusal.Text("reason", w.Reason, compartments.MaxReason), err); err != nil {
		return nil, err
	}
	if !r.isBy(c) && !l.administers(c, r) {
		return nil, refusal.Denied("only its author or an admin may withdraw an item").About(r.ID)
	}
	return l.markWithdrawn(ctx, tx, c, r, w)
}

func (l *Library) markWithdrawn(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r record, w Withdrawal) ([]lineage.Change, error) {
	return l.alter(ctx, tx, c, r, audit.Event{Action: "item.withdraw", Detail: w}, `unlisted = unlisted or $3, withdrawn = withdrawn or not $3`, w.KeepDerived)
}

// Restore undoes a withdrawal.
func (l *Library) Restore(ctx context.Context, c *compartments.Caller, id string) (restored Relabelled, err error) {
	err = c.Change(ctx, "item.restore", func(tx *compartments.Tx) error {
		r, _, err := l.restore(ctx, tx, c, id)
		if err == nil {
			restored = Relabelled{r.ID, c.Label(l.walls.Get(r.Wall).Wall)}
		}
		return err
	})
	return restored, err
}

func (l *Library) restore(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, id string) (record, []lineage.Change, error) {
	r, err := l.handle(ctx, tx, c, id)
	if err != nil {
		return r, nil, err
	}
	if !l.administers(c, r) {
		return r, nil, refusal.Denied("only an admin may restore an item").About(r.ID)
	}
	changes, err := l.markRestored(ctx, tx, c, r)
	return r, changes, err
}

func (l *Library) markRestored(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r record) ([]lineage.Change, error) {
	return l.alter(ctx, tx, c, r, audit.Event{Action: "item.restore"}, `withdrawn = false, unlisted = false, outdated_at = null, content_rev = h.rev`)
}
