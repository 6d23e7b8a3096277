package retrieval

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// NewTurn is a question and its answer. Everything retrieved in the conversation is a source, whether or not it is named here.
type NewTurn struct {
	Question string        `json:"question"`
	Answer   string        `json:"answer" required:"false"`
	Cited    []string      `json:"cited,omitzero" doc:"Ids of the items that the answer cites."`
	Sources  []string      `json:"sources,omitzero" doc:"Ids of items that the model was given other than by retrieval."`
	Label    *labels.Label `json:"label,omitzero" doc:"Counts as one more source, so it can only narrow."`

	Answering *Answering `json:"-"`
}

func (n NewTurn) check() error {
	return cmp.Or(refusal.Required("question", n.Question, MaxQuestion), refusal.Text("answer", n.Answer, MaxAnswer),
		refusal.Count("cited", len(n.Cited), MaxIDs), refusal.Count("sources", len(n.Sources), MaxIDs), checkLabel("label.", n.Label))
}

// AddTurn stores a turn under the label that it inherits. If the asker has lost access to something in the
// conversation, the turn is stored all the same and comes back as a stub.
func (l *Library) AddTurn(ctx context.Context, c *compartments.Caller, conversation string, n NewTurn) (turn Turn, err error) {
	if err := n.check(); err != nil {
		return turn, err
	}
	passages := split("", n.Question+"\n\n"+n.Answer)
	var earlier []uuid.UUID
	err = c.Write(ctx, "turn.add", func(tx *compartments.Tx) error {
		if earlier, _ = tx.Earlier(); earlier != nil {
			return nil
		}
		e := &entry{id: uuid.New(), conversation: database.ParseID(conversation), title: n.Question, text: n.Answer, passages: passages, answering: n.Answering}
		t, err := l.planTurn(ctx, c, e, n)
		if err != nil {
			return err
		}
		storeDerived(tx, c, e)
		storeEchoes(tx, c, e)
		if len(t.retrievals) > 0 {
			tx.Queue(`delete from retrievals where conversation = $1 and id = any($2)`, t.ID, column(t.retrievals, func(r retrievalRow) int64 { return r.ID }))
		}
		var previous uuid.UUID
		for _, last := range t.last {
			previous = last.ID
		}
		event := audit.Event{Items: []uuid.UUID{e.id}, Walls: []uuid.UUID{e.wall.ID}, Detail: e.derivation(c, previous)}
		turn = l.show(c, turnRow{ID: e.id, Wall: e.wall.ID, Conversation: e.conversation, CreatedAt: e.createdAt, Question: e.title, Answer: e.text,
			Answering:    e.answering,
			SourceIDs:    column(e.sources, func(s source) uuid.UUID { return s.ID }),
			SourceTitles: column(e.sources, func(s source) string { return s.Title }),
			SourceModes:  column(e.sources, func(s source) string { return s.mode }),
			Cited:        column(e.sources, func(s source) bool { return s.cited })})
		if turn.Status == Stored {
			event.Outcome = audit.Disclosed // the reply has the sources' titles
		}
		tx.Record(event)
		tx.Made(e.id)
		return nil
	})
	switch {
	case err != nil:
		return Turn{}, err
	case earlier != nil:
		return l.Turn(ctx, c, earlier[0].String())
	}
	return turn, nil
}

// planTurn works out a turn's place, sources and label. It takes no lock: a concurrent turn collides on the
// position, and a change of access on the epoch.
func (l *Library) planTurn(ctx context.Context, c *compartments.Caller, e *entry, n NewTurn) (*thread, error) {
	added, cited := database.ParseIDs(n.Sources), database.ParseIDs(n.Cited)
	var named []source
	t, err := l.thread(ctx, c, e.conversation, func(b *pgx.Batch) {
		if len(added)+len(cited) > 0 {
			database.Into(b.Queue(selectSources, c.Tenant(), slices.Concat(added, cited)), &named)
		}
		b.Queue(`select nextval('item_seq')`).QueryRow(func(row pgx.Row) error { return row.Scan(&e.seq) })
	})
	if err != nil {
		return nil, err
	}
	if err := lineage.Of(ctx, l.walls, l.pool, c.Tenant(), named, source.wallID); err != nil {
		return nil, err
	}
	if err := l.addTokenReads(ctx, c, t); err != nil {
		return nil, err
	}
	if t.incomplete || slices.ContainsFunc(slices.Concat(t.last, t.given), func(s source) bool { return s.Erased }) {
		return nil, t.errSealed()
	}
	// A turn in a sealed conversation is stored for the record, so it may still name what the conversation was given.
	var inherited map[int64]bool
	sealed := l.sealed(c, t)
	if sealed {
		if inherited, err = l.inherited(ctx, t); err != nil {
			return nil, err
		}
	}
	may := func(s source) bool { return l.reads(c, s.Wall) || inherited[s.Seq] }
	sources := newSourceList(t.given...)
	if err := cmp.Or(sources.name("sources", added, named, may), sources.name("cited", cited, named, may)); err != nil {
		return nil, err
	}
	for _, id := range added {
		sources.list[sources.at[id]].named = true
	}
	for _, id := range cited {
		sources.list[sources.at[id]].cited = true
	}
	e.sources, e.position, e.createdAt = sources.list, t.position, database.Now()
	for _, last := range t.last {
		e.previous = last.Seq
	}
	for _, r := range t.retrievals {
		e.withheld |= r.Withheld
	}
	if len(t.last)+len(e.sources) == 0 { // it is the model's own invention
		e.withheld |= use.SetOf(use.Personalise)
	}
	l.derive(c, e, TurnKind, t.Shared, t.asked(), t.last...)
	if n.Label == nil {
		return t, nil
	}
	beyond := *n.Label
	if sealed && e.fixed.DrewOn(beyond.Compartment) {
		beyond.Compartment = ""
	}
	if sealed && beyond.Classification <= e.fixed.Classification {
		beyond.Classification = 0
	}
	l.derive(c, e, TurnKind, t.Shared, append(t.asked(), *n.Label), t.last...)
	return t, c.MayName("label.", beyond)
}

// addTokenReads gives an agent's turn whatever the agent has read elsewhere under its token.
func (l *Library) addTokenReads(ctx context.Context, c *compartments.Caller, t *thread) error {
	read, scopes, err := l.readUnderToken(ctx, l.pool, c)
	if t.scopes = scopes; err != nil || len(read) == 0 {
		return err
	}
	inherited, err := l.inherited(ctx, t)
	t.given = append(t.given, slices.DeleteFunc(read, func(s source) bool { return inherited[s.Seq] })...)
	return err
}

// inherited returns the conversation's earlier turns, through any forks, and the sources that they added.
func (l *Library) inherited(ctx context.Context, t *thread) (map[int64]bool, error) {
	seqs, err := database.Column[int64](ctx, l.pool, `with recursive chain as (
			select seq, previous, sources from items where seq = any($1)
			union all select i.seq, i.previous, i.sources from chain join items i on i.seq = chain.previous)
		select distinct unnest(sources || seq) from chain`, column(t.last, func(s source) int64 { return s.Seq }))
	inherited := make(map[int64]bool, len(seqs))
	for _, seq := range seqs {
		inherited[seq] = true
	}
	return inherited, err
}
