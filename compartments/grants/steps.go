package grants

import (
	"context"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/warrant"
)

// Act is a judgment with all that followed it, so that a reviewer can trace it from source to effect.
type Act struct {
	Judgment
	Receipt      string `json:"receipt" doc:"The judgment, signed."`
	Confirmation *Step  `json:"confirmation,omitzero"`
	Used         *Step  `json:"used,omitzero" doc:"The later act that this one's confirmation allowed."`
	Outcome      *Step  `json:"outcome,omitzero"`
	Readback     *Step  `json:"readback,omitzero"`

	compartments []labels.Compartment
}

// Step is one thing that followed an act.
type Step struct {
	By        string                   `json:"by"`
	At        time.Time                `json:"at"`
	Act       uuid.UUID                `json:"act,omitzero"`
	Status    string                   `json:"status,omitzero"`
	Reference string                   `json:"reference,omitzero"`
	Fields    map[string]warrant.Value `json:"fields,omitempty"`
	Matches   *bool                    `json:"matches,omitzero" doc:"Whether the fields read back are those of the act."`
}

func (l *Ledger) acts(ctx context.Context, q database.Querier, c *compartments.Caller, rest string, args ...any) ([]Act, error) {
	rows, err := database.All[struct {
		Record       Judgment
		Compartments []labels.Compartment
		Steps        map[string]*Step
	}](ctx, q, `select record, compartments, (select jsonb_object_agg(step, record) from act_steps where act = a.id)
		from acts a where tenant = $1 `+rest, append([]any{c.Tenant()}, args...)...)
	if err != nil {
		return nil, err
	}
	found := make([]Act, len(rows))
	for i, r := range rows {
		found[i], err = signed(c, Act{Judgment: r.Record, compartments: r.Compartments,
			Confirmation: r.Steps["confirmation"], Used: r.Steps["used"], Outcome: r.Steps["outcome"], Readback: r.Steps["readback"]})
		if err != nil {
			return nil, err
		}
	}
	return found, followRefiling(ctx, q, c, found)
}

// followRefiling adds the compartments that each act's items are in now to those that they were in when it was
// judged. They can make a difference only to someone who has a screen, or who may confirm the act.
func followRefiling(ctx context.Context, q database.Querier, c *compartments.Caller, acts []Act) error {
	screened := len(c.ScreenedFrom()) > 0
	naming := map[uuid.UUID][]*Act{}
	for i, a := range acts {
		if screened || slices.Contains(a.Confirmers, c.ID()) {
			for _, item := range slices.Concat(a.Items, a.Relied) {
				naming[item] = append(naming[item], &acts[i])
			}
		}
	}
	if len(naming) == 0 {
		return nil
	}
	filed, err := database.All[struct {
		Item uuid.UUID
		Wall labels.Wall
	}](ctx, q, `select i.id, w.definition::json from items i join walls w on w.id = i.wall where i.tenant = $1 and i.id = any($2)`,
		c.Tenant(), slices.Collect(maps.Keys(naming)))
	for _, f := range filed {
		for _, a := range naming[f.Item] {
			a.compartments = append(a.compartments, f.Wall.Compartments...)
		}
	}
	return err
}

func (a Act) isBy(c *compartments.Caller) bool {
	return a.Holder == holder(c) && (a.For == c.ID() || (a.For == "" && a.Holder == c.ID()))
}

func (a Act) awaits(c *compartments.Caller) bool {
	return c.Agent() == "" && slices.Contains(a.Confirmers, c.ID()) &&
		!slices.ContainsFunc(a.compartments, func(id labels.Compartment) bool { return !c.Cleared(id) })
}

// knownTo admits its holder, the person it was for, its confirmers and reviewers, unless a screen stands between.
func (a Act) knownTo(c *compartments.Caller) bool {
	return (a.isBy(c) || c.Is(labels.Asker{Person: a.For, Agent: a.Holder}) || a.awaits(c) || c.Has(compartments.Reviewer)) && c.Unscreened(a.compartments...)
}

func (l *Ledger) act(ctx context.Context, q database.Querier, c *compartments.Caller, id string) (Act, error) {
	found, err := l.acts(ctx, q, c, `and id = $2`, database.ParseID(id))
	if err != nil {
		return Act{}, err
	}
	if len(found) == 0 || !found[0].knownTo(c) {
		return Act{}, refusal.Absent("act")
	}
	return found[0], nil
}

// Act returns one act.
func (l *Ledger) Act(ctx context.Context, c *compartments.Caller, id string) (a Act, err error) {
	err = c.Attempt(ctx, "act.read", func() error {
		if a, err = l.act(ctx, l.pool, c, id); err != nil {
			return err
		}
		return noteRead(ctx, c, "act.read")
	})
	return a, err
}

// ActFilter chooses a page of acts.
type ActFilter struct {
	database.Paging
	Waiting bool `query:"waiting" doc:"Only acts that await your confirmation."`
}

// Acts lists the caller's own acts, or everyone's for a reviewer, newest first.
func (l *Ledger) Acts(ctx context.Context, c *compartments.Caller, f ActFilter) (page database.Page[Act], err error) {
	limit, before, err := f.Before()
	if err != nil {
		return page, err
	}
	which, args := `and holder = $5`, []any{holder(c)}
	if f.Waiting {
		which = `and confirmers <> '{}' and confirmers @> array[$5::text] and at > $6 and not exists (select from act_steps where act = a.id)`
		args = []any{c.ID(), database.Now().Add(-confirmationLife)}
	} else if c.Has(compartments.Reviewer) {
		which, args = "", nil
	}
	var known []Act
	for len(known) <= limit {
		found, err := l.acts(ctx, l.pool, c, which+` and (at, id) < ($2, $3) order by at desc, id desc limit $4`, append([]any{before.At, before.ID, limit + 1}, args...)...)
		if err != nil {
			return page, err
		}
		for _, a := range found {
			if before = (database.Moment{At: a.At, ID: a.ID}); a.knownTo(c) {
				known = append(known, a)
			}
		}
		if len(found) <= limit {
			break
		}
	}
	return database.Cut(known, limit, func(a Act) string { return database.Moment{At: a.At, ID: a.ID}.Key() }), noteRead(ctx, c, "act.list")
}

// follow records a step of an act, once. take checks that the step is due, and returns where it goes.
func (l *Ledger) follow(ctx context.Context, c *compartments.Caller, id, name string, step Step, take func(*Act) (**Step, error)) (a Act, err error) {
	err = c.Write(ctx, "act."+name, func(tx *compartments.Tx) error {
		if a, err = l.act(ctx, l.pool, c, id); err != nil {
			return err
		}
		slot, err := take(&a)
		if _, replay := tx.Earlier(); err != nil || replay {
			return err
		}
		if *slot != nil {
			return refusal.New(refusal.Conflict, "already_recorded", "this act already has its %s", name)
		}
		step.By, step.At, *slot = holder(c), database.Now(), &step
		tx.Queue(`insert into act_steps values ($1, $2, $3)`, a.ID, name, step)
		tx.Record(audit.Event{Items: a.Items, Detail: map[string]any{"act": a.ID, name: step}})
		return nil
	})
	return a, err
}

// Confirm lets one act go ahead, once. Its holder then asks again, presenting the act's id.
func (l *Ledger) Confirm(ctx context.Context, c *compartments.Caller, id string) (Act, error) {
	return l.follow(ctx, c, id, "confirmation", Step{}, func(a *Act) (**Step, error) {
		if !a.awaits(c) {
			return nil, refusal.Denied("only a person among the grant's confirmers, and never its holder, may confirm an act that awaits it")
		}
		if time.Since(a.At) >= confirmationLife {
			return nil, refusal.New(refusal.Conflict, "confirmation_expired", "the act was asked for more than a day ago")
		}
		return &a.Confirmation, nil
	})
}

// Outcome is what happened when an allowed act was carried out.
type Outcome struct {
	Status    string `json:"status" enum:"done,failed"`
	Reference string `json:"reference,omitzero" doc:"The other system's id for the effect."`
}

// RecordOutcome adds the outcome to the caller's own act.
func (l *Ledger) RecordOutcome(ctx context.Context, c *compartments.Caller, id string, o Outcome) (Act, error) {
	if o.Status != "done" && o.Status != "failed" {
		return Act{}, refusal.Bad("status", "must be done or failed")
	}
	if err := refusal.Text("reference", o.Reference, warrant.MaxText); err != nil {
		return Act{}, err
	}
	return l.follow(ctx, c, id, "outcome", Step{Status: o.Status, Reference: o.Reference}, func(a *Act) (**Step, error) {
		switch {
		case !a.isBy(c):
			return nil, refusal.Denied("only its holder may record an act's outcome")
		case a.Decision != warrant.Allow:
			return nil, refusal.New(refusal.Conflict, "not_allowed", "only an act that was allowed has an outcome")
		}
		return &a.Outcome, nil
	})
}

// Readback is the act's fields as the other system now reports them.
type Readback struct {
	Fields map[string]warrant.Value `json:"fields,omitempty"`
}

// RecordReadback adds the readback to an act that has an outcome. Anyone who can see the act may, so that it
// can be independent of the holder.
func (l *Ledger) RecordReadback(ctx context.Context, c *compartments.Caller, id string, r Readback) (Act, error) {
	if err := checkFields(r.Fields); err != nil {
		return Act{}, err
	}
	matches := new(bool)
	return l.follow(ctx, c, id, "readback", Step{Fields: r.Fields, Matches: matches}, func(a *Act) (**Step, error) {
		if a.Outcome == nil {
			return nil, refusal.New(refusal.Conflict, "no_outcome", "record the act's outcome first")
		}
		*matches = maps.Equal(a.Fields, r.Fields)
		return &a.Readback, nil
	})
}
