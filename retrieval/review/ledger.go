package review

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/erase"
)

// Change is a decision about people or items that bears on the review.
type Change struct {
	At          time.Time `json:"at"`
	By          string    `json:"by"`
	Action      string    `json:"action"`
	Compartment string    `json:"compartment,omitzero"`
	Person      string    `json:"person,omitzero"`
	compartments.Terms
	Items   []uuid.UUID  `json:"items,omitzero"`
	From    labels.Label `json:"from,omitzero"`
	To      labels.Label `json:"to,omitzero"`
	Widened bool         `json:"widened,omitzero" doc:"The label, or the compartment, now admits someone whom it could have refused before."`
}

// logged is what the log says of an item, whatever its row says.
type logged struct {
	// label is the wall that a document was last filed under, or the one that a note or turn was fixed with.
	label             uuid.UUID
	derivation        *retrieval.Derivation
	author            string
	withdrawn, erased bool
	// in is set if the review covers it.
	in bool
}

// ledger is what the log's changes add up to.
type ledger struct {
	*scope
	past   *past
	items  map[uuid.UUID]logged
	shared map[uuid.UUID]bool // by conversation
	// attached lists the attachments of each message. Those of a note are made from what it was.
	attached map[uuid.UUID][]uuid.UUID
	// left gives the last time that a document was refiled out of the compartment under review.
	left    map[uuid.UUID]time.Time
	changes []Change
	// filed has the walls that the log gives the item under review and its family.
	filed map[*wall]bool
	// passed has those that it gives any item that the review covers.
	passed map[*wall]bool
	// held gives the compartments that each standing hold names.
	held map[string][]labels.Compartment
}

// isDerivation picks out new notes and turns, whatever action stored them. The events_history index has the same words.
const isDerivation = `starts_with(detail, '{"fixed":')`

func errDamaged() error {
	return refusal.New(refusal.Conflict, "log_damaged", "an entry of the audit log cannot be read; verify the log to find it")
}

// readLedger reads every change but new notes and turns, and ties to compartments. Changes take turns, so their ids are in order of commit.
func readLedger(ctx context.Context, q database.Querier, s *scope) (*ledger, error) {
	l := &ledger{scope: s, past: newPast(), items: map[uuid.UUID]logged{}, shared: map[uuid.UUID]bool{},
		attached: map[uuid.UUID][]uuid.UUID{}, left: map[uuid.UUID]time.Time{}, filed: map[*wall]bool{}, passed: map[*wall]bool{},
		held: map[string][]labels.Compartment{}}
	return l, audit.Each(ctx, q, `where tenant = $1 and outcome = 'changed' and not `+isDerivation+` and not `+isTie+` order by id`, []any{s.tenant},
		func(e *audit.Entry) error {
			if l.enter(e) != nil {
				return errDamaged()
			}
			return nil
		})
}

func (l *ledger) enter(e *audit.Entry) error {
	if learnt, err := l.past.learn(e); learnt {
		return err
	}
	var detail struct {
		retrieval.Relabelling
		KeepDerived bool `json:"keep_derived"`
	}
	switch e.Action {
	case "conversation.open", "conversation.share":
		var conversation retrieval.Conversation
		err := json.Unmarshal(e.Detail, &conversation)
		l.shared[conversation.ID] = conversation.Shared
		return err
	case "agent.act_for": // the same change follows in the person's name
		return nil
	case "attachment.add":
		parent, err := uuid.Parse(word(e.Detail, "parent"))
		if err != nil {
			return err
		}
		l.attached[parent] = slices.Clone(e.Items)
	case erase.HoldPut, erase.HoldDelete:
		if err := l.enterHold(e); err != nil {
			return err
		}
	case "item.relabel", "item.withdraw":
		if err := json.Unmarshal(e.Detail, &detail); err != nil {
			return err
		}
	}
	filing := len(e.Walls) > 0 // of new documents, which is no decision
	for i, wall := range e.Walls[:min(len(e.Walls), len(e.Items))] {
		id := e.Items[i]
		item, known := l.items[id]
		// No other event sets a label: it may have copied one that had been altered.
		if !known || e.Action == "item.relabel" {
			if known && l.matters != nil && l.wall(item.label).in && !l.wall(wall).in {
				l.left[id] = e.At
			}
			item.label = wall
		}
		switch e.Action {
		case "item.withdraw":
			item.withdrawn = item.withdrawn || !detail.KeepDerived
		case "item.restore":
			item.withdrawn = false
		case erase.Erased:
			item.erased = true
		}
		if l.traced[id] == Direct {
			l.filed[l.wall(wall)] = true
		}
		if item.in = item.in || l.covers(id, wall); item.in {
			l.passed[l.wall(wall)] = true
		}
		l.items[id], filing = item, filing && !known && l.wall(wall).Kind == retrieval.Document
	}
	if !filing && e.Action != "attachment.add" {
		l.list(e, detail.Relabelling)
	}
	return nil
}

// reclaim counts a document as being in the compartment if the log says so, so that altering its row does not
// keep what was then shown of it out of the report.
func (l *ledger) reclaim() {
	for id, item := range l.items {
		if w := l.wall(item.label); item.in && w.in && w.Kind == retrieval.Document && l.now[id] == nil {
			l.now[id] = w
		}
	}
}

// covers reports whether an item is in the review, by the log or by its row, hidden or not.
func (l *ledger) covers(item, wall uuid.UUID) bool {
	if l.traced != nil {
		return l.traced[item] != ""
	}
	now := l.now[item]
	return l.matters == nil || l.wall(wall).in || (now != nil && now.in)
}

// list keeps a change of any action that names the compartment, or an item that the review covers.
func (l *ledger) list(e *audit.Entry, relabelling retrieval.Relabelling) {
	if !l.during(e.At) || l.withholds(e) {
		return
	}
	c := Change{At: e.At, By: e.Person, Action: e.Action, Compartment: e.Compartment,
		From: relabelling.From, To: relabelling.To, Widened: relabelling.Widened}
	for i, item := range e.Items {
		if l.concerns(item, l.matters[e.Compartment] || (i < len(e.Walls) && l.wall(e.Walls[i]).in)) {
			c.Items = append(c.Items, item)
		}
	}
	if c.Items != nil || (l.traced == nil && l.matters[e.Compartment]) {
		c.Reason = word(e.Detail, "reason")
		l.changes = append(l.changes, c)
	}
}

// word returns a string member of a detail of any shape, or "".
func word(detail []byte, name string) string {
	if !bytes.Contains(detail, []byte(name)) {
		return ""
	}
	var members map[string]any
	_ = json.Unmarshal(detail, &members) // a detail that is no object has no members
	text, _ := members[name].(string)
	return text
}

// readDerivations adds the notes and turns that the review covers, and all that the log says were made from them.
func (l *ledger) readDerivations(ctx context.Context, q database.Querier) error {
	covered := func(id uuid.UUID) bool { return l.items[id].in }
	return audit.Each(ctx, q, `where tenant = $1 and `+isDerivation+` order by id`, []any{l.tenant}, func(e *audit.Entry) error {
		if len(e.Items) == 0 {
			return errDamaged()
		}
		made := append(l.attached[e.Items[0]], e.Items[0])
		if !l.covers(e.Items[0], e.Wall(0)) && !slices.ContainsFunc(made, covered) && !mentions(e.Detail, covered) {
			return nil
		}
		var d retrieval.Derivation
		if json.Unmarshal(e.Detail, &d) != nil {
			return errDamaged()
		}
		if d.Previous != uuid.Nil() {
			d.Sources = append(d.Sources, d.Previous)
		}
		d.Sources = sortedIDs(d.Sources)
		for _, id := range made {
			item := l.items[id]
			item.label, item.derivation, item.author, item.in = d.Fixed, &d, e.Person, true
			l.items[id] = item
		}
		return nil
	})
}

// mentions reports whether a detail has any of some ids as a string. Most derivations are about other matters, and are
// not worth parsing.
func mentions(detail []byte, wanted func(uuid.UUID) bool) bool {
	for part := range bytes.SplitSeq(detail, []byte(`"`)) {
		if len(part) == len("00000000-0000-0000-0000-000000000000") {
			if id, err := uuid.Parse(string(part)); err == nil && wanted(id) {
				return true
			}
		}
	}
	return false
}
