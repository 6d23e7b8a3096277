package retrieval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// States is the state of each item and conversation that has changed since it was stored. It holds no content.
type States struct {
	Items   []itemState    `json:"items"`
	Sharing []sharingState `json:"sharing"`
}

type itemState struct {
	ID uuid.UUID `json:"id"`
	// Label is a document's own.
	Label labels.Label `json:"label,omitzero" db:"-"`
	Fixed uuid.UUID    `json:"-"`
	// Asked names the label that its author last sent, which changes nothing when it is sent again.
	Asked      uuid.UUID `json:"asked,omitzero"`
	AdminLabel bool      `json:"admin_label,omitzero"`
	Withdrawn  bool      `json:"withdrawn,omitzero"`
	Unlisted   bool      `json:"unlisted,omitzero"`
	// Replaced is set if it has a later version. Successors are the claims that supersede it.
	Replaced   bool        `json:"replaced,omitzero"`
	Successors []uuid.UUID `json:"successors,omitempty"`
	OutdatedAt *time.Time  `json:"outdated_at,omitzero"`
}

type sharingState struct {
	Conversation uuid.UUID `json:"conversation"`
	Shared       bool      `json:"shared"`
}

// ReadStates reads them as q sees them. The log says what was ever changed, since a change that was later
// undone may be in force in a backup.
func ReadStates(ctx context.Context, q database.Querier, tenant int32) (d States, err error) {
	d.Items, err = database.All[itemState](ctx, q, `with
		succeeded as (select supersedes seq, array_agg(id order by item) successors from claims join items on seq = item
			where supersedes is not null and tenant = $1 and not erased group by supersedes),
		changed as (select seq from succeeded union select seq from items where tenant = $1 and superseded union select seq from items join (select unnest(items) id from events
			where tenant = $1 and outcome = 'changed' and action in ('item.relabel', 'item.withdraw', 'item.restore')) e using (id))
		select id, fixed, coalesce((select asked from items where family = coalesce(i.family, i.seq) and parent is null order by seq desc limit 1), asked),
			admin_label, withdrawn, unlisted, superseded, successors, (to_jsonb(i)->>'outdated_at')::timestamptz -- an older schema has no such column
		from changed join items i using (seq) left join succeeded using (seq)
		where tenant = $1 and parent is null and not erased order by i.seq`, tenant)
	var walls lineage.Walls
	if err := cmp.Or(err, lineage.Of(ctx, &walls, q, tenant, d.Items, func(s itemState) uuid.UUID { return s.Fixed })); err != nil {
		return d, err
	}
	for i, s := range d.Items {
		if w := walls.Get(s.Fixed); w.Kind != Note && w.Kind != TurnKind {
			d.Items[i].Label = w.Label(compartments.Chart{}.Sensitivity)
		}
	}
	d.Sharing, err = database.All[sharingState](ctx, q, `select id, shared from conversations where tenant = $1 and id in
		(select (detail::json->>'id')::uuid from events where tenant = $1 and outcome = 'changed' and action = 'conversation.share') order by id`, tenant)
	return d, err
}

// Replay gives items and conversations the state that they had when the decisions were read, and says what it could not.
func (l *Library) Replay(ctx context.Context, c *compartments.Caller, later States) (shortfalls []string, err error) {
	err = c.Replay(ctx, func(tx *compartments.Tx) (err error) {
		if shortfalls, err = l.replayItems(ctx, tx, c, later.Items); err != nil {
			return err
		}
		shared := map[uuid.UUID]bool{}
		for _, s := range later.Sharing {
			shared[s.Conversation] = s.Shared
		}
		found, err := query[conversationRow](ctx, l, tx, c, `select `+conversationColumns+` from conversations c`+withFirstTurn+`where c.tenant = $1 and c.id = any($2) order by c.id`,
			column(later.Sharing, func(s sharingState) uuid.UUID { return s.Conversation }))
		for _, r := range found {
			if err == nil && r.Shared != shared[r.ID] {
				r.Shared = !r.Shared
				err = l.storeSharing(ctx, tx, c, r)
			}
		}
		return err
	})
	return shortfalls, err
}

func (l *Library) replayItems(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, later []itemState) (shortfalls []string, err error) {
	var successors []uuid.UUID
	wanted, kept := map[uuid.UUID]itemState{}, map[uuid.UUID]bool{}
	for _, s := range later {
		wanted[s.ID], successors = s, append(successors, s.Successors...)
	}
	successors, err = database.Column[uuid.UUID](ctx, tx, `select id from items where tenant = $1 and id = any($2)`, c.Tenant(), successors)
	if err != nil {
		return nil, err
	}
	for _, id := range successors {
		kept[id] = true
	}
	found, err := query[record](ctx, l, tx, c, `select `+recordColumns+` from items i where i.tenant = $1 and i.id = any($2) order by i.seq`,
		column(later, func(s itemState) uuid.UUID { return s.ID }))
	if err != nil {
		return nil, err
	}
	outdated := 0
	for _, r := range found {
		if r.Superseded || r.Erased { // a family follows its latest version
			continue
		}
		s := wanted[r.ID]
		// What took its place is lost, and may have been written to take something out of it.
		if s.Replaced || slices.ContainsFunc(s.Successors, func(id uuid.UUID) bool { return !kept[id] }) {
			if s.OutdatedAt = new(database.Now()); !s.Unlisted {
				s.Unlisted, outdated = true, outdated+1
			}
		}
		if err := l.replayItem(ctx, tx, c, r, s); err != nil {
			return nil, err
		}
		if s.OutdatedAt != nil {
			tx.Queue(`update items set outdated_at = $2 where seq = $1`, r.Seq, s.OutdatedAt)
		}
	}
	if outdated > 0 {
		shortfalls = append(shortfalls, fmt.Sprintf("%d items were replaced by versions or claims that the backup lacks. "+
			"They are out of search and lists, and the gate denies their claims, until those are sent again, or an admin restores them", outdated))
	}
	if lost := len(later) - len(found); lost > 0 {
		shortfalls = append(shortfalls, fmt.Sprintf("%d items that were relabelled, withdrawn or replaced are newer than the backup. "+
			"If they are loaded again, those decisions must be made again", lost))
	}
	return shortfalls, nil
}

func (l *Library) replayItem(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r record, s itemState) error {
	if s.Label.Classification != 0 {
		if to := l.walls.Intern(c.Tenant(), Document, s.Label.Wall()); to.ID != r.Fixed {
			if _, err := l.relabel(ctx, tx, c, r, to, compartments.Replayed); err != nil {
				return err
			}
		}
		if s.Asked != r.Asked {
			tx.Queue(`update items set asked = $2 where seq = $1`, r.Seq, s.Asked)
		}
		if s.AdminLabel && !r.AdminLabel {
			tx.Queue(`update items set admin_label = true where seq = $1 or family = $1`, r.Family)
		}
	}
	if (r.Withdrawn && !s.Withdrawn) || (r.Unlisted && !s.Unlisted) {
		if _, err := l.markRestored(ctx, tx, c, r); err != nil {
			return err
		}
		r.Withdrawn, r.Unlisted = false, false
	}
	for _, step := range []struct{ due, keepDerived bool }{{s.Unlisted && !r.Unlisted, true}, {s.Withdrawn && !r.Withdrawn, false}} {
		if step.due {
			if _, err := l.markWithdrawn(ctx, tx, c, r, Withdrawal{step.keepDerived, compartments.Replayed}); err != nil {
				return err
			}
		}
	}
	return nil
}
