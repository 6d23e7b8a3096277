// Package answer retrieves, gates, calls a model and stores the labelled turn.
//
// A model is given only what the asker may read, the gate allows and its ceiling admits. Text is passed on only
// while the asker still has access, and whatever was passed on is stored, unless the asker has been
// deactivated or a source erased meanwhile.
package answer

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval"
)

const (
	modelPassages  = 6
	quotedPassages = 3
	// recheck is how often access is read again while the model is silent.
	recheck      = 250 * time.Millisecond
	storeTimeout = 30 * time.Second
)

// Answerer answers questions from a library.
type Answerer struct {
	Library *retrieval.Library
	// Model is nil to answer with quotations.
	Model *Model
}

// Question is something to answer.
type Question struct {
	Question       string             `json:"question"`
	ConversationID string             `json:"conversation_id,omitzero" doc:"Without one, a new conversation is opened."`
	Compartment    labels.Compartment `json:"compartment,omitzero" doc:"Search this matter and uncompartmented know-how."`
	Audience       labels.Owner       `json:"audience,omitzero" doc:"Use only items that keep this owner on the answer."`
	Label          *labels.Label      `json:"label,omitzero" doc:"Counts as one more source, so it can only narrow."`
	Use            *use.Use           `json:"use,omitzero"`
	Limit          *int               `json:"limit,omitzero" minimum:"1" maximum:"200" doc:"Passages to use: 6 with a model, 3 without."`

	// Sources are more items that the turn inherits from. Those that are turns join the history.
	Sources []string `json:"-"`
	// Pasted is text that a front end sent with the question. The caller must set a Label that suits it.
	Pasted string `json:"-"`
}

// Listener follows an answer as it is made. An error from either function interrupts it.
type Listener struct {
	// Begin is called once, before any text.
	Begin func(retrieval.Outlook) error
	Text  func(string) error
}

// Ask answers a question and stores the turn. If the answer is interrupted, what there was is stored and
// returned along with the cause; if the asker lost access, that turn is a stub. listener may be nil.
func (a Answerer) Ask(ctx context.Context, c *compartments.Caller, q Question, listener *Listener) (retrieval.Turn, error) {
	if turn, replay, err := a.Replay(ctx, c, listener); replay || err != nil {
		return turn, err
	}
	return a.Answer(ctx, c, q, listener)
}

// Answer is Ask for a caller who has found that there is nothing to Replay.
func (a Answerer) Answer(ctx context.Context, c *compartments.Caller, q Question, listener *Listener) (retrieval.Turn, error) {
	ceiling, limit := labels.Privileged, quotedPassages
	if a.Model != nil {
		ceiling, limit = a.Model.ceiling, modelPassages
	}
	turn := retrieval.NewTurn{Question: q.Question, Sources: q.Sources, Label: q.Label}
	briefing, err := a.Library.Brief(ctx, c, retrieval.Query{Query: clip(strings.TrimSpace(q.Question), retrieval.MaxQuery), ConversationID: q.ConversationID,
		Compartment: q.Compartment, Audience: q.Audience, Use: q.Use, Limit: cmp.Or(q.Limit, &limit)}, turn, ceiling)
	if err != nil {
		return retrieval.Turn{}, err
	}
	writing, stop := context.WithCancel(ctx)
	defer stop()
	pieces, made, err := a.begin(writing, q, briefing)
	if err != nil {
		return retrieval.Turn{}, err
	}
	text, cause := a.relay(ctx, c, briefing.Outlook, pieces, listener)
	stop()
	if listener == nil && text == "" && cause != nil && !lostAccess(cause) {
		return retrieval.Turn{}, cause
	}
	made.Interrupted, made.Citations = cause != nil, citations(text, briefing.Passages, made.Quotations)
	turn.Answer, turn.Answering = text, &made
	for _, citation := range made.Citations {
		turn.Cited = append(turn.Cited, citation.ItemID.String())
	}
	storing, done := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer done()
	stored, err := a.Library.AddTurn(storing, c, briefing.ConversationID.String(), turn)
	if err == nil && lostAccess(cause) {
		return stored, nil
	}
	return stored, cmp.Or(err, cause)
}

func lostAccess(err error) bool {
	r := refusal.As(err)
	return r != nil && (r.Kind == refusal.Conflict || r.Kind == refusal.NotFound || r.Kind == refusal.Forbidden)
}

// Replay returns the turn that an earlier request with the same idempotency key stored, and gives it to the listener.
func (a Answerer) Replay(ctx context.Context, c *compartments.Caller, listener *Listener) (turn retrieval.Turn, replay bool, err error) {
	var id string
	err = c.Write(ctx, "ask", func(tx *compartments.Tx) error {
		tx.Discard()
		if ids, _ := tx.Earlier(); len(ids) > 0 {
			id = ids[0].String()
		}
		return nil
	})
	if err != nil || id == "" {
		return turn, false, err
	}
	if turn, err = a.Library.Turn(ctx, c, id); err != nil || listener == nil || turn.TurnContent == nil {
		return turn, true, err
	}
	return turn, true, cmp.Or(listener.Begin(turn.Outlook()), listener.Text(turn.Answer))
}

// begin starts the answer. Nothing of a turn that is labelled above the model's ceiling goes to the model.
func (a Answerer) begin(ctx context.Context, q Question, b retrieval.Briefing) (<-chan piece, retrieval.Answering, error) {
	why := "No language model is set up"
	if a.Model != nil {
		if b.Label.Classification <= a.Model.ceiling {
			pieces, err := a.Model.start(ctx, prompt(q, b))
			return pieces, retrieval.Answering{Model: cmp.Or(a.Model.name, "unnamed")}, err
		}
		why = "This conversation is " + b.Label.Classification.String() + ", which the language model may not be sent"
	}
	pieces := make(chan piece, 1)
	pieces <- piece{text: quotations(why, b.Passages)}
	close(pieces)
	return pieces, retrieval.Answering{Quotations: true}, nil
}

// relay passes pieces to the listener for as long as the asker has access. It returns the whole text, and
// why it stopped early.
func (a Answerer) relay(ctx context.Context, c *compartments.Caller, o retrieval.Outlook, pieces <-chan piece, listener *Listener) (_ string, err error) {
	var text strings.Builder
	if listener != nil {
		if err := listener.Begin(o); err != nil {
			return "", err
		}
	}
	tick := time.NewTicker(recheck)
	defer tick.Stop()
	for more := true; more && err == nil; {
		var p piece
		select {
		case p, more = <-pieces:
			p = withWaiting(p, pieces)
		case <-tick.C:
		case <-ctx.Done():
			p.err = ctx.Err()
		}
		fresh := clip(strings.ReplaceAll(p.text, "\x00", ""), retrieval.MaxAnswer-text.Len())
		if text.WriteString(fresh); len(p.text) > 0 && text.Len() > retrieval.MaxAnswer-utf8.UTFMax {
			p.err = errTooLong
		}
		// Without a listener nothing leaves before the turn is stored, and that is checked by itself.
		if more && (listener != nil || p.text == "") && !errors.Is(p.err, context.Canceled) {
			err = a.Library.StillOpen(ctx, c, o)
		}
		if err == nil && listener != nil && fresh != "" {
			err = listener.Text(fresh)
		}
		err = cmp.Or(err, p.err)
	}
	return text.String(), cmp.Or(err, ctx.Err())
}

// withWaiting adds the pieces that have arrived already, so that one check of access covers them all and a fast
// model is not held to the pace of Postgres.
func withWaiting(first piece, pieces <-chan piece) piece {
	texts := []string{first.text}
	for range len(pieces) {
		next := <-pieces
		texts, first.err = append(texts, next.text), next.err // only the last piece has an error
	}
	return piece{strings.Join(texts, ""), first.err}
}

// clip shortens text to at most n bytes, at the end of a character.
func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "")
}
