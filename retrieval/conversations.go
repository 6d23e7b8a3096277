package retrieval

import (
	"cmp"
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// NewConversation opens a conversation.
type NewConversation struct {
	Shared   bool          `json:"shared,omitzero" doc:"Let in those whom each turn's label admits."`
	Label    *labels.Label `json:"label,omitzero" doc:"Narrows every turn. Its compartment also scopes retrievals."`
	Audience labels.Owner  `json:"audience,omitzero" doc:"Retrieve only items that keep this owner on the answers."`
	ForkFrom string        `json:"fork_from,omitzero" doc:"A turn to carry on from, inheriting only up to it."`
}

// Conversation is a thread of turns. Its label and audience are shown only to its asker.
type Conversation struct {
	ID        uuid.UUID     `json:"id"`
	Shared    bool          `json:"shared"`
	Asker     string        `json:"asker"`
	CreatedAt time.Time     `json:"created_at"`
	Label     *labels.Label `json:"label,omitzero"`
	Audience  labels.Owner  `json:"audience,omitzero"`
	ForkFrom  uuid.UUID     `json:"fork_from,omitzero"`
	Title     string        `json:"title,omitzero" doc:"In a list, the opening of the first question, if you may read it."`
}

type conversationRow struct {
	ID        uuid.UUID
	Shared    bool
	Asker     string
	Agent     string
	CreatedAt time.Time
	Label     *labels.Label
	Audience  labels.Owner
	ForkFrom  uuid.UUID
	// First and FirstWall are those of the first turn, which is a source of all the others.
	First, FirstWall uuid.UUID
}

const (
	conversationColumns = `c.id, c.shared, c.asker, c.agent, c.created_at, c.label, c.audience, (select id from items where seq = c.fork_from), f.id, f.wall`
	withFirstTurn       = ` left join lateral (select * from items where conversation = c.id and position = 0 limit 1) f on true `
	selectConversation  = `select ` + conversationColumns + ` from conversations c` + withFirstTurn + `where c.tenant = $1 and c.id = $2`
)

func (r conversationRow) wallID() uuid.UUID { return r.FirstWall }

func (r conversationRow) isOf(c *compartments.Caller) bool {
	return c.Is(labels.Asker{Person: r.Asker, Agent: r.Agent})
}

func (r conversationRow) view(c *compartments.Caller) Conversation {
	view := Conversation{ID: r.ID, Shared: r.Shared, Asker: r.Asker, CreatedAt: r.CreatedAt, ForkFrom: r.ForkFrom}
	if r.isOf(c) {
		view.Label, view.Audience = r.Label, r.Audience
	}
	return view
}

// sees reports whether a conversation exists for the caller: it is theirs, or they can read a turn of it.
func (l *Library) sees(c *compartments.Caller, r conversationRow) bool {
	return r.isOf(c) || l.reads(c, r.FirstWall)
}

// seen returns the one conversation in found, whose wall is loaded, if it exists for the caller.
func (l *Library) seen(c *compartments.Caller, found []conversationRow) (conversationRow, error) {
	if len(found) == 0 {
		return conversationRow{}, refusal.Absent("conversation")
	}
	if !l.sees(c, found[0]) {
		return conversationRow{}, absent("conversation", found[0].First)
	}
	return found[0], nil
}

// owned is seen for what only the asker may do.
func (l *Library) owned(c *compartments.Caller, found []conversationRow) (conversationRow, error) {
	r, err := l.seen(c, found)
	if err == nil && !r.isOf(c) {
		return r, refusal.Denied("only its asker may continue or share a conversation; fork it with fork_from").About(r.First)
	}
	return r, err
}

// OpenConversation starts a conversation.
func (l *Library) OpenConversation(ctx context.Context, c *compartments.Caller, n NewConversation) (opened Conversation, err error) {
	if err := cmp.Or(checkLabel("label.", n.Label), checkAudience(n.Audience)); err != nil {
		return opened, err
	}
	err = c.Write(ctx, "conversation.open", func(tx *compartments.Tx) error {
		label := *cmp.Or(n.Label, &labels.Label{})
		if err := c.MayName("label.", label); err != nil {
			return err
		}
		var from record
		if n.ForkFrom != "" {
			var err error
			if from, err = l.find(ctx, l.pool, c, database.ParseID(n.ForkFrom)); err != nil {
				return err
			}
			if from.Conversation == uuid.Nil() || !l.reads(c, from.Wall) {
				return absent("turn", database.ParseID(n.ForkFrom)).At("fork_from")
			}
		}
		if ids, replay := tx.Earlier(); replay {
			found, err := query[conversationRow](ctx, l, l.pool, c, selectConversation, ids[0])
			r, missing := l.seen(c, found)
			opened = r.view(c)
			return cmp.Or(err, missing)
		}
		r := conversationRow{ID: uuid.New(), Shared: n.Shared, Asker: c.ID(), Agent: c.Asker().Agent, CreatedAt: database.Now(), Label: n.Label, Audience: n.Audience, ForkFrom: from.ID}
		tx.Queue(`insert into conversations (tenant, id, shared, asker, created_at, label, audience, fork_from, agent)
			values ($1, $2, $3, $4, $5, $6, $7, nullif($8::bigint, 0), $9)`,
			c.Tenant(), r.ID, r.Shared, r.Asker, r.CreatedAt, r.Label, string(r.Audience), from.Seq, r.Agent)
		opened = r.view(c)
		tx.Record(audit.Event{Compartment: string(label.Compartment), Detail: opened})
		tx.Made(r.ID)
		return nil
	})
	return opened, err
}

// Sharing turns a conversation's sharing on or off.
type Sharing struct {
	Shared *bool `json:"shared"`
}

// Share lets in, or shuts out, those whom each turn's label admits.
func (l *Library) Share(ctx context.Context, c *compartments.Caller, id string, s Sharing) (shared Conversation, err error) {
	if s.Shared == nil {
		return shared, refusal.Bad("shared", "is required")
	}
	err = c.Change(ctx, "conversation.share", func(tx *compartments.Tx) error {
		found, err := query[conversationRow](ctx, l, tx, c, selectConversation, database.ParseID(id))
		r, refused := l.owned(c, found)
		if err := cmp.Or(err, refused); err != nil {
			return err
		}
		if _, replay := tx.Earlier(); replay || r.Shared == *s.Shared {
			shared = r.view(c)
			return nil
		}
		r.Shared = *s.Shared
		shared = r.view(c)
		return l.storeSharing(ctx, tx, c, r)
	})
	return shared, err
}

func (l *Library) storeSharing(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, r conversationRow) error {
	tx.Queue(`update conversations set shared = $2 where id = $1`, r.ID, r.Shared)
	tx.Record(audit.Event{Action: "conversation.share", Detail: r.view(c)})
	first, err := database.Column[int64](ctx, tx, `select seq from items where id = $1`, r.First)
	if err == nil {
		_, err = l.walls.Recompute(ctx, tx, c.Tenant(), first)
	}
	return err
}
