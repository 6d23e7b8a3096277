package retrieval

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
)

// thread is everything that a conversation's next turn inherits from. The last turn stands for all that
// came before it, so a long conversation costs no more than a short one.
type thread struct {
	conversationRow
	// last is the last turn or, before the first, the turn that was forked from. It has at most one entry.
	last     []source
	position int32
	// given is what has been retrieved since the last turn, by retrievals.
	given      []source
	retrievals []retrievalRow
	// scopes are those of an agent's retrievals in other conversations.
	scopes []labels.Label
	// incomplete is set if a restore may have lost some of what it was given.
	incomplete bool
}

type retrievalRow struct {
	ID          int64
	Compartment labels.Compartment
	Items       []int64
	Modes       []string
	Withheld    use.Modes
}

// thread loads a conversation for its asker. also may add reads to the same trip.
func (l *Library) thread(ctx context.Context, c *compartments.Caller, id uuid.UUID, also func(*pgx.Batch)) (*thread, error) {
	var found []conversationRow
	var retrieved []source
	var last []struct {
		source
		Position int32
	}
	t := new(thread)
	err := c.Load(ctx, func(b *pgx.Batch) {
		database.Into(b.Queue(selectConversation, c.Tenant(), id), &found)
		// A turn stored between these reads takes over the retrievals, so in this order nothing is missed.
		database.Into(b.Queue(`select id, compartment, items, modes, withheld from retrievals where conversation = $1 order by id`, id), &t.retrievals)
		database.Into(b.Queue(`select `+sourceColumns+` from (select distinct unnest(items) seq from retrievals where conversation = $1) r,
			lateral (select * from items where seq = r.seq limit 1) i`, id), &retrieved)
		database.Into(b.Queue(`select i.seq, i.wall, i.conversation, i.id, i.erased, i.gated, '', case when i.conversation = $1 then i.position + 1 else 0 end
			from items i where i.seq = coalesce((select seq from items where conversation = $1 order by position desc limit 1),
				(select fork_from from conversations where id = $1))`, id), &last)
		if also != nil {
			also(b)
		}
	})
	if err != nil {
		return nil, err
	}
	walls := column(retrieved, source.wallID)
	for _, turn := range last {
		t.last, t.position, walls = []source{turn.source}, turn.Position, append(walls, turn.Wall)
	}
	if err := l.walls.Load(ctx, l.pool, c.Tenant(), append(walls, column(found, conversationRow.wallID)...)...); err != nil {
		return nil, err
	}
	if t.conversationRow, err = l.owned(c, found); err != nil {
		return nil, err
	}
	t.incomplete = c.PredatesRestore(t.CreatedAt)
	bySeq := make(map[int64]source, len(retrieved))
	for _, s := range retrieved {
		bySeq[s.Seq] = s
	}
	for _, r := range t.retrievals {
		for i, seq := range r.Items {
			s, ok := bySeq[seq]
			if !ok {
				return nil, compartments.ErrStale
			}
			s.mode = r.Modes[i]
			t.given = append(t.given, s)
		}
	}
	return t, nil
}

// asked returns the labels that count as sources of the next turn.
func (t *thread) asked() []labels.Label {
	asked := slices.Clone(t.scopes)
	if t.Label != nil {
		asked = append(asked, *t.Label)
	}
	for _, r := range t.retrievals {
		if r.Compartment != "" {
			asked = append(asked, labels.Label{Compartment: r.Compartment})
		}
	}
	return asked
}

// sealed reports whether the asker has lost access to anything in the conversation, or may have.
func (l *Library) sealed(c *compartments.Caller, t *thread) bool {
	return t.incomplete || slices.ContainsFunc(slices.Concat(t.last, t.given), func(s source) bool { return !l.reads(c, s.Wall) }) ||
		slices.ContainsFunc(t.asked(), func(label labels.Label) bool { return c.MayName("", label) != nil })
}

// unlabelled is how a question counts, for what may be sent to a model, when nothing says otherwise.
const unlabelled = labels.Confidential

// held is how the conversation's next question counts, for what may be sent to a model: as its label says,
// and no lower than anything that it has been given.
func (l *Library) held(t *thread) labels.Classification {
	held := cmp.Or(cmp.Or(t.Label, &labels.Label{}).Classification, unlabelled)
	for _, s := range slices.Concat(t.last, t.given) {
		held = max(held, l.walls.Get(s.Wall).Classification)
	}
	return held
}

func (t *thread) errSealed() error {
	about := newSourceList(slices.Concat(t.last, t.given)...).list
	why := "you can no longer read everything in this conversation"
	if t.incomplete {
		why = "the server was restored from a backup, which may lack some of what this conversation was given"
	}
	return refusal.New(refusal.Conflict, "conversation_sealed", "%s; open a new one, with fork_from to carry on from a turn that you can read", why).
		About(column(about[:min(len(about), MaxIDs)], func(s source) uuid.UUID { return s.ID })...)
}

// unsealed returns a conversation in which the caller may retrieve. Whatever joins a conversation is
// readable when it does, so one that was open stays open until access changes.
func (l *Library) unsealed(ctx context.Context, c *compartments.Caller, id uuid.UUID) (conversationRow, error) {
	type key struct {
		id    uuid.UUID
		epoch int64
	}
	return remember(c, key{id, c.Head().Epoch}, func() (conversationRow, error) {
		t, err := l.thread(ctx, c, id, nil)
		if err != nil {
			return conversationRow{}, err
		}
		if l.sealed(c, t) {
			return conversationRow{}, t.errSealed()
		}
		return t.conversationRow, nil
	})
}
