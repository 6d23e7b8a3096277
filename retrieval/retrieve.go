package retrieval

import (
	"context"
	"encoding/json/v2"
	"slices"
	"strconv"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
)

// Results are the passages found, best first. They are now sources of the conversation's next turn.
type Results struct {
	ConversationID uuid.UUID `json:"conversation_id"`
	Mode           string    `json:"mode" enum:"hybrid,keyword,vector" doc:"How they were ranked. Hybrid becomes keyword when the query has no vector."`
	Results        []Result  `json:"results"`
	ReceiptID      uuid.UUID `json:"receipt_id,omitzero" doc:"Of the gate's decisions, when a use was given or a claim was involved."`
	ValueSalt      string    `json:"value_salt,omitzero" doc:"Keep this to prove later which value the receipt was for."`
}

// Result is one passage.
type Result struct {
	ItemID    uuid.UUID    `json:"item_id"`
	PassageID string       `json:"passage_id"`
	Kind      Kind         `json:"kind"`
	Page      *int32       `json:"page"`
	Paragraph string       `json:"paragraph,omitzero" doc:"The number of the paragraph in which the passage begins."`
	Title     string       `json:"title"`
	URL       string       `json:"url"`
	Text      string       `json:"text"`
	Score     float64      `json:"score"`
	Label     labels.Label `json:"label"`
	Use       use.Decision `json:"use"`

	seq  int64
	wall uuid.UUID
}

func (r Result) wallID() uuid.UUID { return r.wall }

// Retrieve ranks the passages that the caller may read and that the gate does not deny, and adds the results
// to a conversation's sources.
func (l *Library) Retrieve(ctx context.Context, c *compartments.Caller, q Query) (found Results, err error) {
	if err := q.check(); err != nil {
		return found, err
	}
	err = c.Attempt(ctx, "retrieve", func() (err error) {
		conversation := conversationRow{ID: uuid.New()}
		if q.ConversationID != "" {
			if conversation, err = l.unsealed(ctx, c, database.ParseID(q.ConversationID)); err != nil {
				return err
			}
		}
		if err := c.MayName("", labels.Label{Compartment: q.Compartment}); err != nil {
			return err
		}
		r, err := l.rank(ctx, c, &q, conversation)
		if err != nil {
			return err
		}
		found = Results{ConversationID: conversation.ID, Mode: q.Mode, Results: r.results}
		return r.record(ctx, c, &q, &found)
	})
	return found, err
}

// derivedModes are the modes that a turn can be used in, and so those that its sources can withhold from it.
var derivedModes = use.SetOf(use.Personalise, use.Quote, use.Hypothesise)

// record commits the disclosure, the conversation's new sources and the gate's receipt, in one statement.
func (r *ranking) record(ctx context.Context, c *compartments.Caller, q *Query, found *Results) (err error) {
	event := audit.Event{Outcome: audit.Disclosed, Compartment: string(r.filter.compartment)}
	detail := gateDetail{Conversation: found.ConversationID, Denied: r.denied}
	seqs, modes, withheld := []int64{}, []string{}, use.Modes(0)
	for _, result := range r.results {
		if !slices.Contains(seqs, result.seq) {
			event.Add(result.ItemID, result.wall)
			seqs, modes = append(seqs, result.seq), append(modes, string(result.Use.Mode))
			withheld |= derivedModes &^ use.SetOf(result.Use.Allowed...)
		}
	}
	var also rider
	also.insert(`retrievals (conversation, compartment, items, modes, withheld) select`, found.ConversationID, string(q.Compartment), seqs, modes, int16(withheld))
	if q.ConversationID == "" {
		also.insert(`conversations (tenant, created_at, asker, id, agent) select tenant, $2, $3,`, found.ConversationID, c.Asker().Agent)
	}
	if q.Use != nil || r.sitting.Claimed() {
		receipt := r.sitting.Receipt()
		longest := receipt.ExpiresAt
		for i, result := range r.results {
			if receipt.Add(result.ItemID, result.Use); q.Use != nil {
				r.results[i].Use = expiring(result.Use, longest)
			}
		}
		for _, d := range r.leftOut {
			if d.ItemID != uuid.Nil() {
				receipt.LeaveOut(d.ItemID, d.Decision)
			}
		}
		if detail.Receipt, err = json.Marshal(receipt); err != nil {
			return err
		}
		also.keep(receipt.ID, detail.Receipt)
		found.ReceiptID, found.ValueSalt = receipt.ID, receipt.Salt
	}
	event.Detail = detail
	return c.Record(ctx, event, also.Statement)
}

// rider is the inserts that happen with the record of an event, or not at all. See audit.Insert: the event's
// time is $2, its person is $3, and a rider's own arguments begin at $11.
type rider struct{ database.Statement }

// insert adds "insert into " + start, with args as the remaining columns.
func (r *rider) insert(start string, args ...any) {
	r.SQL += ", rider" + strconv.Itoa(len(r.Args)) + " as (insert into " + start
	for i, arg := range args {
		if i > 0 {
			r.SQL += ","
		}
		r.SQL, r.Args = r.SQL+" $"+strconv.Itoa(11+len(r.Args)), append(r.Args, arg)
	}
	r.SQL += " from event)"
}

func (r *rider) keep(receipt uuid.UUID, body []byte) {
	r.insert(`receipts (tenant, id, body) select tenant,`, receipt, string(body))
}
