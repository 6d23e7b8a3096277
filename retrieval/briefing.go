package retrieval

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
)

// The most history that a model is given.
const (
	maxHistoryTurns = 20
	maxHistoryBytes = 24 << 10
)

// Outlook is the label that a turn will be stored under, unless its conversation is given more first.
type Outlook struct {
	ConversationID uuid.UUID      `json:"conversation_id"`
	Label          labels.Label   `json:"label"`
	Notice         *labels.Notice `json:"notice"`
}

// Outlook is where the turn is kept, and under what label.
func (t *TurnContent) Outlook() Outlook { return Outlook{t.ConversationID, t.Label, t.Notice} }

// Briefing is everything that a model may be given for one question. It is all on record as disclosed.
type Briefing struct {
	Outlook
	Passages []Result
	// History is the latest turns that the gate allows, oldest first.
	History []Exchange
}

// Exchange is an earlier turn.
type Exchange struct {
	Question, Answer string
	// Quotations marks an answer that is only the words of documents.
	Quotations bool
	Use        use.Decision
}

// Brief retrieves for a turn that is about to be answered, leaving out whatever is above ceiling.
func (l *Library) Brief(ctx context.Context, c *compartments.Caller, q Query, turn NewTurn, ceiling labels.Classification) (b Briefing, err error) {
	asked := *cmp.Or(turn.Label, &labels.Label{})
	if err := turn.check(); err != nil {
		return b, err
	}
	if err := c.Attempt(ctx, "ask", func() error { return c.MayName("label.", asked) }); err != nil {
		return b, err
	}
	q.ceiling, q.held, q.Compartment = ceiling, asked.Classification, cmp.Or(q.Compartment, asked.Compartment)
	found, err := l.Retrieve(ctx, c, q)
	if err != nil {
		return b, err
	}
	err = c.Attempt(ctx, "ask", func() error {
		e := &entry{conversation: found.ConversationID}
		t, err := l.planTurn(ctx, c, e, turn)
		if err != nil {
			return err
		}
		if l.sealed(c, t) {
			return t.errSealed()
		}
		b = Briefing{Outlook: Outlook{t.ID, c.Label(e.wall.Wall), e.wall.Notice()}, Passages: found.Results}
		b.History, err = l.history(ctx, c, e, *cmp.Or(q.Use, &use.Use{}))
		return err
	})
	return b, err
}

// history returns the turns that come before e, through any forks, and any other turns that its asker named.
func (l *Library) history(ctx context.Context, c *compartments.Caller, e *entry, u use.Use) ([]Exchange, error) {
	type earlier struct {
		source
		Question, Answer string
		Quotations       bool
	}
	var named []int64
	for _, s := range e.sources {
		if s.named {
			named = append(named, s.Seq)
		}
	}
	if e.previous == 0 && named == nil {
		return nil, nil
	}
	rows, err := query[earlier](ctx, l, l.pool, c, `with recursive chain(seq, depth) as (select $2::bigint, 1
			union all select (select previous from items where seq = chain.seq), depth + 1 from chain where depth < $4 and seq is not null)
		select `+sourceColumns+`, c.title, c.text, coalesce(c.answering ? 'quotations', false)
		from (select seq from chain union select unnest($3::bigint[])) u,
			lateral (select * from items where seq = u.seq and tenant = $1 and kind = 'turn' limit 1) i, lateral (select * from contents where item = u.seq limit 1) c
		order by i.seq desc limit $4`, e.previous, named, maxHistoryTurns)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r earlier) bool { return !l.reads(c, r.Wall) })
	_, decisions, err := l.decide(ctx, c, column(rows, func(r earlier) source { return r.source }), u)
	if err != nil {
		return nil, err
	}
	var history []Exchange
	event, room := audit.Event{Outcome: audit.Disclosed}, maxHistoryBytes
	for i, r := range rows {
		if size := len(r.Question) + len(r.Answer); decisions[i].Mode != use.Deny && size <= room {
			history, room = append(history, Exchange{r.Question, r.Answer, r.Quotations, decisions[i]}), room-size
			event.Add(r.ID, r.Wall)
		}
	}
	slices.Reverse(history)
	var also rider
	if named != nil { // from here on, losing one of these seals the conversation
		also.insert(`retrievals (conversation, compartment, items, modes) select`, e.conversation, "", named, make([]string, len(named)))
	}
	return history, c.Record(ctx, event, also.Statement)
}

// StillOpen reads the caller's access afresh, and refuses if they have lost anything in the conversation.
func (l *Library) StillOpen(ctx context.Context, c *compartments.Caller, o Outlook) error {
	if err := c.Refresh(ctx); err != nil {
		return err
	}
	return c.Attempt(ctx, "ask", func() error {
		_, err := l.unsealed(ctx, c, o.ConversationID)
		return cmp.Or(err, c.MayName("label.", o.Label))
	})
}

// Answering says how Ringfence itself made a turn's answer.
type Answering struct {
	Model       string     `json:"model,omitzero" doc:"Absent when the answer is only quotations."`
	Quotations  bool       `json:"quotations,omitzero" doc:"No model was used: the answer quotes the best passages."`
	Interrupted bool       `json:"interrupted,omitzero" doc:"The answer was cut short."`
	Citations   []Citation `json:"citations" required:"false"`
}

// Citation is a passage that an answer cites by its number, as in "[2]".
type Citation struct {
	Number    int       `json:"number"`
	ItemID    uuid.UUID `json:"item_id"`
	PassageID string    `json:"passage_id"`
	Page      *int32    `json:"page"`
	Paragraph string    `json:"paragraph,omitzero"`
}
