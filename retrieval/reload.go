package retrieval

import (
	"context"
	"encoding/hex"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// A turn's status.
const (
	Stored   = "stored"
	Withheld = "withheld"
)

// Turn is a stored question and answer or, when withheld, a stub that only its asker sees.
type Turn struct {
	ID        uuid.UUID `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Status    string    `json:"status" enum:"stored,withheld"`
	*TurnContent
}

// TurnContent is the part of a turn that a stub lacks.
type TurnContent struct {
	ConversationID uuid.UUID      `json:"conversation_id" required:"false"`
	Question       string         `json:"question" required:"false"`
	Answer         string         `json:"answer" required:"false"`
	Label          labels.Label   `json:"label" required:"false"`
	Notice         *labels.Notice `json:"notice" required:"false"`
	Sources        TurnSources    `json:"sources" required:"false" doc:"What this turn added to the conversation's sources."`
	*Answering
}

// TurnSource is an item that a turn was given.
type TurnSource struct {
	ID    uuid.UUID `json:"id"`
	Title string    `json:"title"`
	Cited bool      `json:"cited"`
	Mode  string    `json:"mode,omitzero" doc:"The mode in which a retrieval gave it."`
}

// TurnSources is what a turn added.
type TurnSources []TurnSource

// MarshalJSONTo writes what reflection would, in a fraction of the time. A reload can hold thousands of sources.
func (all TurnSources) MarshalJSONTo(out *jsontext.Encoder) (err error) {
	list := append(out.AvailableBuffer(), '[')
	for i, s := range all {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(appendID(append(list, `{"id":"`...), s.ID), `","title":`...)
		if list, err = jsontext.AppendQuote(list, s.Title); err != nil {
			return err
		}
		if list = strconv.AppendBool(append(list, `,"cited":`...), s.Cited); s.Mode != "" {
			list = strconv.AppendQuote(append(list, `,"mode":`...), s.Mode)
		}
		list = append(list, '}')
	}
	return out.WriteValue(append(list, ']'))
}

// appendID is id.String without its allocation.
func appendID(text []byte, id uuid.UUID) []byte {
	text = hex.AppendEncode(text, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return text
}

type turnRow struct {
	ID, Wall, Conversation uuid.UUID
	Asker, Agent           string
	CreatedAt              time.Time
	Position               int
	Question, Answer       string
	SourceIDs              pgtype.FlatArray[uuid.UUID]
	SourceTitles           []string
	Cited                  []bool
	SourceModes            []string
	Answering              *Answering
}

// selectTurns keeps an erased turn, which has no content, so that its asker gets a stub.
const selectTurns = `select i.id, i.wall, i.conversation, i.author, i.agent, i.created_at, i.position, coalesce(c.title, ''), coalesce(c.text, ''),
	c.source_ids, c.source_titles, c.cited, c.source_modes, c.answering from items i left join lateral (select * from contents where item = i.seq limit 1) c on true
	where i.tenant = $1 and i.kind = 'turn' and `

func (r turnRow) wallID() uuid.UUID { return r.Wall }

// show returns the turn, or its stub if the caller may not read it.
func (l *Library) show(c *compartments.Caller, r turnRow) Turn {
	turn := Turn{ID: r.ID, CreatedAt: r.CreatedAt, Status: Withheld}
	if w := l.walls.Get(r.Wall); c.Reads(w.Wall) {
		turn.Status = Stored
		turn.TurnContent = &TurnContent{ConversationID: r.Conversation, Question: r.Question, Answer: r.Answer,
			Answering: r.Answering, Label: c.Label(w.Wall), Notice: w.Notice(), Sources: make([]TurnSource, len(r.SourceIDs))}
		for i, id := range r.SourceIDs {
			turn.Sources[i] = TurnSource{id, r.SourceTitles[i], r.Cited[i], r.SourceModes[i]}
		}
	}
	return turn
}

// showAll returns turns and stubs, once both what was shown and what was withheld are on record.
func (l *Library) showAll(ctx context.Context, c *compartments.Caller, rows []turnRow) ([]Turn, error) {
	shown, withheld := audit.Event{Outcome: audit.Disclosed}, audit.Event{Outcome: audit.Refused, Detail: map[string]string{"code": Withheld}}
	turns := make([]Turn, len(rows))
	for i, r := range rows {
		if turns[i] = l.show(c, r); turns[i].Status == Stored {
			shown.Add(r.ID, r.Wall)
		} else {
			withheld.Items = append(withheld.Items, r.ID)
		}
	}
	for _, event := range []audit.Event{withheld, shown} {
		if len(event.Items) > 0 {
			if err := c.Record(ctx, event, database.Statement{}); err != nil {
				return nil, err
			}
		}
	}
	return turns, nil
}

func (l *Library) hidden(c *compartments.Caller, r turnRow) bool {
	return !c.Is(labels.Asker{Person: r.Asker, Agent: r.Agent}) && !l.reads(c, r.Wall)
}

// Turn returns one turn, checked against today's permissions.
func (l *Library) Turn(ctx context.Context, c *compartments.Caller, id string) (turn Turn, err error) {
	err = c.Attempt(ctx, "turn.read", func() error {
		rows, err := query[turnRow](ctx, l, l.pool, c, selectTurns+`i.id = $2`, database.ParseID(id))
		if err != nil {
			return err
		}
		if len(rows) == 0 || l.hidden(c, rows[0]) {
			return absent("turn", database.ParseID(id))
		}
		turns, err := l.showAll(ctx, c, rows)
		if err == nil {
			turn = turns[0]
		}
		return err
	})
	return turn, err
}

// Transcript is a conversation with a page of its turns, oldest first.
type Transcript struct {
	Conversation
	Turns      []Turn  `json:"turns"`
	NextCursor *string `json:"next_cursor"`
}

// Reload returns a conversation's turns, checked against today's permissions.
func (l *Library) Reload(ctx context.Context, c *compartments.Caller, id string, paging database.Paging) (transcript Transcript, err error) {
	limit, cursor, err := paging.After()
	if err != nil {
		return transcript, err
	}
	after := int64(-1)
	if cursor != "" {
		if after, err = strconv.ParseInt(cursor, 10, 32); err != nil {
			return transcript, database.BadCursor()
		}
	}
	err = c.Attempt(ctx, "conversation.reload", func() error {
		var found []conversationRow
		var rows []turnRow
		var batch pgx.Batch
		database.Into(batch.Queue(selectConversation, c.Tenant(), database.ParseID(id)), &found)
		database.Into(batch.Queue(selectTurns+`i.conversation = $2 and i.position > $3 order by i.position limit $4`,
			c.Tenant(), database.ParseID(id), after, limit+1), &rows)
		if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if err := l.walls.Load(ctx, l.pool, c.Tenant(), append(column(rows, turnRow.wallID), column(found, conversationRow.wallID)...)...); err != nil {
			return err
		}
		r, err := l.seen(c, found)
		if err != nil {
			return err
		}
		// Each turn is a source of the next, so whatever is hidden comes after whatever is not.
		page := database.Cut(slices.DeleteFunc(rows, func(r turnRow) bool { return l.hidden(c, r) }), limit, func(r turnRow) string { return strconv.Itoa(r.Position) })
		transcript = Transcript{Conversation: r.view(c), NextCursor: page.NextCursor}
		transcript.Turns, err = l.showAll(ctx, c, page.Items)
		return err
	})
	return transcript, err
}

// TurnIDs is a list of turns.
type TurnIDs struct {
	IDs []string `json:"ids"`
}

// CheckTurns returns those of the turns that the caller can still read, in the order given.
func (l *Library) CheckTurns(ctx context.Context, c *compartments.Caller, asked TurnIDs) (readable TurnIDs, err error) {
	if asked.IDs == nil {
		return readable, refusal.Bad("ids", "is required")
	}
	if err := refusal.Count("ids", len(asked.IDs), MaxIDs); err != nil {
		return readable, err
	}
	err = c.Attempt(ctx, "turn.check", func() error {
		found, err := query[source](ctx, l, l.pool, c, selectSources+` where i.kind = 'turn'`, database.ParseIDs(asked.IDs))
		if err != nil {
			return err
		}
		readable = TurnIDs{}
		for _, s := range newSourceList(found...).list {
			if l.reads(c, s.Wall) {
				readable.IDs = append(readable.IDs, s.ID.String())
			}
		}
		return c.Record(ctx, audit.Event{Outcome: audit.Reported}, database.Statement{})
	})
	return readable, err
}
