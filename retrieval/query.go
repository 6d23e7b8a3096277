package retrieval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// The ways of ranking.
const (
	Hybrid  = "hybrid"
	Keyword = "keyword"
	Vector  = "vector"
)

const (
	defaultResults = 10
	maxDimensions  = 4096
)

// Query asks for passages.
type Query struct {
	Query          string             `json:"query"`
	ConversationID string             `json:"conversation_id,omitzero" doc:"Without one, a new conversation is opened."`
	Limit          *int               `json:"limit,omitzero" minimum:"1" maximum:"200" doc:"10 by default."`
	Mode           string             `json:"mode,omitzero" enum:"hybrid,keyword,vector" doc:"hybrid by default."`
	Vector         Embedding          `json:"vector,omitzero" doc:"The query's embedding, if you have it from the server's own model."`
	Kinds          []Kind             `json:"kinds,omitzero" doc:"Documents and notes by default."`
	Compartment    labels.Compartment `json:"compartment,omitzero" doc:"Search this matter and uncompartmented know-how. The answer is filed in it."`
	Audience       labels.Owner       `json:"audience,omitzero" doc:"Retrieve only items that keep this owner on the answer."`
	Use            *use.Use           `json:"use,omitzero" doc:"What the results are for. By default, an attributed quotation at low consequence."`

	// ceiling, if set, leaves out what is above it. held is the least that the query itself counts as.
	ceiling, held labels.Classification
}

// Embedding is a vector. It reads itself from JSON in half the time that reflection takes.
type Embedding []float32

// UnmarshalJSON reads a list of numbers. The decoder has already checked the syntax.
func (e *Embedding) UnmarshalJSON(raw []byte) error {
	list, isList := bytes.CutPrefix(raw, []byte("["))
	if !isList && string(raw) == "null" {
		return nil
	}
	*e = make(Embedding, 0, min(bytes.Count(list, []byte(","))+1, maxDimensions))
	for number := range bytes.SplitSeq(bytes.TrimSuffix(list, []byte("]")), []byte(",")) {
		value, err := strconv.ParseFloat(string(bytes.TrimSpace(number)), 32)
		if err != nil || !isList {
			return errors.New("must be a list of numbers")
		}
		*e = append(*e, float32(value))
	}
	return nil
}

// check also fills in the defaults, and scales a supplied vector to unit length.
func (q *Query) check() error {
	limit, err := database.Limit(q.Limit, defaultResults)
	q.Limit, q.Mode = &limit, cmp.Or(q.Mode, Hybrid)
	err = cmp.Or(refusal.Required("query", q.Query, MaxQuery), err, checkAudience(q.Audience),
		checkLabel("", &labels.Label{Compartment: q.Compartment}), refusal.Count("vector", len(q.Vector), maxDimensions), refusal.Check("use.", cmp.Or(q.Use, &use.Use{})))
	switch {
	case err != nil:
		return err
	case q.Mode != Hybrid && q.Mode != Keyword && q.Mode != Vector:
		return refusal.Bad("mode", "must be one of hybrid, keyword, vector")
	case q.Kinds == nil:
		q.Kinds = []Kind{Document, Note}
	case len(q.Kinds) == 0:
		return refusal.Bad("kinds", "must not be empty; leave it out for documents and notes")
	case slices.Contains(q.Kinds, ""):
		return refusal.Bad("kinds", "must not hold null")
	}
	if q.Vector == nil {
		return nil
	}
	var squares float64
	for _, v := range q.Vector {
		squares += float64(v) * float64(v)
	}
	length := math.Sqrt(squares)
	if length == 0 || math.IsInf(length, 0) || math.IsNaN(length) {
		return refusal.Bad("vector", "must be finite and not all zero")
	}
	q.Vector = column(q.Vector, func(v float32) float32 { return float32(float64(v) / length) })
	return nil
}

// filter is what a retrieval leaves out, beyond what the caller cannot read. It is comparable, to key a cache.
type filter struct {
	documents, notes, turns bool
	compartment             labels.Compartment
	ceiling                 labels.Classification
	audiences               [2]labels.Owner
}

func (q *Query) filter(conversation conversationRow) filter {
	f := filter{documents: slices.Contains(q.Kinds, Document), notes: slices.Contains(q.Kinds, Note), turns: slices.Contains(q.Kinds, TurnKind),
		compartment: q.Compartment, ceiling: cmp.Or(q.ceiling, labels.Privileged), audiences: [2]labels.Owner{q.Audience, conversation.Audience}}
	if f.compartment == "" && conversation.Label != nil {
		f.compartment = conversation.Label.Compartment
	}
	return f
}

func (f filter) admits(w *lineage.Wall) bool {
	kind := (f.documents && w.Kind == Document) || (f.notes && w.Kind == Note) || (f.turns && w.Kind == TurnKind)
	if !kind || w.Classification > f.ceiling || (f.compartment != "" && !w.Within(f.compartment)) {
		return false
	}
	for _, audience := range f.audiences {
		if audience != "" && (!w.Keeps(audience) || !w.Within(f.compartment)) {
			return false
		}
	}
	return true
}

// vectorFor settles the query's vector, and turns a hybrid query that cannot have one into a keyword query.
func (l *Library) vectorFor(ctx context.Context, c *compartments.Caller, s *search, q *Query) error {
	held := labels.Wall{Classification: unlabelled}
	if q.ConversationID != "" && s.embedder != nil && s.ceiling < labels.Privileged {
		t, err := l.thread(ctx, c, database.ParseID(q.ConversationID), nil)
		if err != nil {
			return err
		}
		held.Classification = l.held(t)
	}
	held.Classification = max(held.Classification, q.held)
	var why error
	switch {
	case q.Mode == Keyword:
		q.Vector = nil
	case s.embedder == nil:
		why = refusal.New(refusal.Invalid, "no_embedder", "this server has no embedding model in use; use keyword").At("mode")
	case q.Vector != nil && len(q.Vector) != s.dimensions:
		return refusal.Bad("vector", "must have %d dimensions, like the server's model", s.dimensions)
	case q.Vector != nil:
	case !s.mayEmbed(held):
		why = refusal.New(refusal.Invalid, "above_embedder_ceiling", "a %s query may not go to the embedder; use keyword, or send a vector", held.Classification).At("mode")
	case s.silent.Load():
		why = errNoVector()
	default:
		var err error
		if q.Vector, err = s.embedder.EmbedQuery(ctx, q.Query); err != nil {
			l.log.WarnContext(ctx, "could not embed a query", "error", err)
			if why = errNoVector(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
				s.silent.Store(true)
			}
		}
	}
	if why != nil && q.Mode == Hybrid {
		q.Mode, q.Vector = Keyword, nil
		return ctx.Err()
	}
	return why
}

func errNoVector() error {
	return refusal.New(refusal.Unavailable, "embedder_unavailable", "the embedder did not answer; try again, or use keyword")
}
