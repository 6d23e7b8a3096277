package review

import (
	"context"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
)

// Showing is all the times that one person was shown one item under one label, in person or through one broker.
type Showing struct {
	Person string       `json:"person"`
	Broker string       `json:"broker,omitzero" doc:"The broker that asked in the person's name, and was sent the item."`
	ItemID uuid.UUID    `json:"item_id"`
	Via    Via          `json:"via"`
	Label  labels.Label `json:"label" doc:"The label that the item had at the time."`
	Times  int          `json:"times"`
	First  time.Time    `json:"first"`
	Last   time.Time    `json:"last"`
	// Breach is empty unless Ringfence failed, or its tables were altered.
	Breach       labels.Rule `json:"breach,omitzero" doc:"The rule that, by the log, should have refused the person."`
	Outside      bool        `json:"outside,omitzero" doc:"It was filed elsewhere at the time, and the person was not cleared for where it is now."`
	BeforeScreen bool        `json:"before_screen,omitzero" doc:"The person was screened afterwards."`

	wall  *wall
	epoch int64 // of the first time
}

// Refusal is an attempt that was refused.
type Refusal struct {
	At     time.Time   `json:"at"`
	Person string      `json:"person"`
	Action string      `json:"action"`
	Code   string      `json:"code"`
	Items  []uuid.UUID `json:"items,omitzero"`
}

// tally reads the disclosures and refusals of the period, and tries each disclosure again under the rules of its moment.
type tally struct {
	*ledger
	shown    []Showing
	at       map[showingKey]int
	refusals []Refusal
	wanted   map[string]bool
}

type showingKey struct {
	person  string
	broker  string
	item    uuid.UUID
	wall    *wall
	breach  labels.Rule
	outside bool
}

// takeTally begins with the ties to the compartments that the review's items are in, or have been filed in. If something
// was shown behind a wall with any other, it starts again with that one's too.
func takeTally(ctx context.Context, q database.Querier, l *ledger) (*tally, error) {
	t := &tally{ledger: l, wanted: map[string]bool{}}
	maps.Copy(t.wanted, l.matters)
	for w := range l.passed {
		t.want(w)
	}
	for item, w := range l.now {
		if l.concerns(item, false) {
			t.want(w)
		}
	}
	for {
		if err := l.past.readTies(ctx, q, l.tenant, t.wanted); err != nil {
			return nil, err
		}
		t = &tally{ledger: l, at: map[showingKey]int{}, wanted: map[string]bool{}}
		err := audit.Each(ctx, q, `where tenant = $1 and at >= $2 and at < $3 and outcome in ('disclosed', 'refused') order by at, id`,
			[]any{l.tenant, l.from, l.until}, func(e *audit.Entry) error {
				if e.Outcome == audit.Refused {
					t.refused(e)
				} else {
					t.disclosed(e)
				}
				return nil
			})
		if err != nil || len(t.wanted) == 0 {
			return t, err
		}
	}
}

// want notes those of a wall's compartments that the past cannot yet speak for.
func (t *tally) want(w *wall) {
	for _, id := range w.Compartments {
		if !t.past.known[string(id)] {
			t.wanted[string(id)] = true
		}
	}
}

func brokerOf(e *audit.Entry) string { return word(e.Detail, "via_broker") }

func (t *tally) disclosed(e *audit.Entry) {
	var broker *string // most entries are about other matters, and are not worth parsing
	for i, item := range e.Items {
		then := t.wall(e.Wall(i))
		if !t.scope.shown(item, then) {
			continue
		}
		if broker == nil {
			broker = new(brokerOf(e))
		}
		key := showingKey{person: e.Person, broker: *broker, item: item, wall: then}
		if !then.lost() { // the label check reports a lost wall
			reader := t.past.reader(e)
			key.breach = then.Refusal(reader)
			if now := t.now[item]; now != nil && now != then {
				key.outside = slices.ContainsFunc(now.Compartments, func(id labels.Compartment) bool {
					return (t.matters == nil || t.matters[string(id)]) && !then.DrewOn(id) && !reader.Cleared(id)
				})
			}
		}
		n, ok := t.at[key]
		if !ok {
			t.want(then)
			n, t.at[key] = len(t.shown), len(t.shown)
			t.shown = append(t.shown, Showing{Person: e.Person, Broker: key.broker, ItemID: item, Via: t.via(item, then), Label: then.label,
				First: e.At, Breach: key.breach, Outside: key.outside, wall: then, epoch: e.Epoch})
		}
		t.shown[n].Times++
		t.shown[n].Last = e.At
	}
}

func (t *tally) refused(e *audit.Entry) {
	var items []uuid.UUID
	for _, item := range e.Items {
		if t.concerns(item, e.At.Before(t.left[item])) {
			items = append(items, item)
		}
	}
	if (items != nil || (t.traced == nil && t.matters[e.Compartment])) && !t.withholds(e) {
		t.refusals = append(t.refusals, Refusal{e.At, e.Person, e.Action, word(e.Detail, "code"), items})
	}
}
