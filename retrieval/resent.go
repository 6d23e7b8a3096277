package retrieval

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Resent is a question and answer from a history that a front end keeps and sends back.
type Resent struct{ Question, Answer string }

// Resumption says how to carry on from a resent history.
type Resumption struct {
	// ConversationID continues, or has been forked from, the last turn that was recognised. It is "" if none was.
	ConversationID string
	// Sources are recognised turns that the conversation does not already inherit.
	Sources []string
	// Unmatched is what is not in the store, and so can only be the asker's own. What they have lost is in neither list.
	Unmatched []Resent
}

// echo is the hash by which a question or answer is recognised, whatever a front end does to its white space.
func echo(c *compartments.Caller, part, text string) []byte {
	return fingerprint(strconv.Itoa(int(c.Tenant())), part, strings.Join(strings.Fields(text), " "))[:16]
}

func storeEchoes(tx *compartments.Tx, c *compartments.Caller, e *entry) {
	if strings.TrimSpace(e.text) != "" {
		tx.Queue(`insert into echoes values ($1, $2, false)`, echo(c, "answer", e.text), e.seq)
	}
	if e.answering != nil { // the front end may have been sent only part of the answer
		tx.Queue(`insert into echoes values ($1, $2, true)`, echo(c, "question", e.title), e.seq)
	}
}

// candidate is a stored turn that has the same answer, or the same question, as something resent.
type candidate struct {
	record
	Key      []byte
	Previous int64
	Question string
	Last     bool
}

func (turn candidate) follows(before *candidate) bool {
	return (before == nil && turn.Previous == 0) || (before != nil && turn.Previous == before.Seq)
}

// Resume matches a resent history to stored turns. A colleague's turn that the caller cannot read is no match,
// so that resending a guess reveals nothing.
func (l *Library) Resume(ctx context.Context, c *compartments.Caller, history []Resent) (r Resumption, err error) {
	if err := refusal.Count("messages", len(history), MaxIDs); err != nil || len(history) == 0 {
		return r, err
	}
	var keys [][]byte
	for _, h := range history {
		keys = append(keys, echo(c, "answer", h.Answer), echo(c, "question", h.Question))
	}
	var last *candidate
	err = c.Attempt(ctx, "chat.resume", func() error {
		found, err := query[candidate](ctx, l, l.pool, c, `select `+recordColumns+`, e.key, coalesce(i.previous, 0),
				coalesce((select title from contents where item = i.seq), ''),
				not exists (select from items where conversation = i.conversation and position > i.position)
				and not exists (select from retrievals where conversation = i.conversation)
			from (select distinct unnest($2::bytea[]) key) k, lateral (select * from echoes where key = k.key offset 0) e,
				lateral (select * from items where seq = e.item and tenant = $1 limit 1) i
			where i.author = $3 or (select shared from conversations where id = i.conversation) order by i.seq desc`, keys, c.ID())
		if err != nil {
			return err
		}
		byKey := map[string][]candidate{}
		for _, turn := range found {
			if turn.isBy(c) || l.reads(c, turn.Wall) {
				byKey[string(turn.Key)] = append(byKey[string(turn.Key)], turn)
			}
		}
		r, last = Resumption{}, nil
		dropped := audit.Event{Outcome: audit.Refused, Detail: map[string]string{"code": Withheld}}
		for i, h := range history {
			answered, asked := byKey[string(keys[2*i])], byKey[string(keys[2*i+1])]
			if match := l.bestMatch(c, answered, h, last); match != nil {
				if last != nil && match.Previous != last.Seq {
					r.Sources = append(r.Sources, last.ID.String())
				}
				if last = match; !sameWords(match.Question, h.Question) && h.Question != "" {
					r.Unmatched = append(r.Unmatched, Resent{Question: h.Question})
				}
				continue
			}
			// An answer that was edited or cut short still comes from the turn that had its question.
			asked = slices.DeleteFunc(slices.Clone(asked), func(turn candidate) bool { return !turn.isBy(c) })
			if lost := slices.DeleteFunc(slices.Concat(answered, asked), func(turn candidate) bool { return l.reads(c, turn.Wall) }); len(lost) > 0 {
				dropped.Items = append(dropped.Items, lost[0].ID)
				continue
			}
			r.Unmatched = append(r.Unmatched, h)
			if slices.ContainsFunc(asked, func(turn candidate) bool { return turn.follows(last) }) {
				asked = slices.DeleteFunc(asked, func(turn candidate) bool { return !turn.follows(last) })
			}
			for _, turn := range asked { // it could be any of them
				r.Sources = append(r.Sources, turn.ID.String())
			}
		}
		if dropped.Items == nil {
			return nil
		}
		return c.Record(ctx, dropped, database.Statement{})
	})
	if err != nil || last == nil {
		return r, err
	}
	conversation := last.Conversation
	if !last.Last || !last.isBy(c) || c.PredatesRestore(last.CreatedAt) {
		fork, err := l.OpenConversation(ctx, c, NewConversation{ForkFrom: last.ID.String()})
		if conversation = fork.ID; err != nil {
			return r, err
		}
	}
	r.ConversationID = conversation.String()
	return r, nil
}

func sameWords(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// bestMatch chooses among the readable turns with an answer: one with the same question, then one that follows
// the turn before, then the newest.
func (l *Library) bestMatch(c *compartments.Caller, answered []candidate, h Resent, before *candidate) (best *candidate) {
	most := -1
	for i, turn := range answered {
		score := 0
		if sameWords(turn.Question, h.Question) {
			score += 2
		}
		if turn.follows(before) {
			score++
		}
		if score > most && l.reads(c, turn.Wall) {
			best, most = &answered[i], score
		}
	}
	return best
}
