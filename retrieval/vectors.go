package retrieval

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

const (
	// embedBudget is how long a write waits for vectors. Whatever is left is filled in afterwards.
	embedBudget = 20 * time.Second
	// fillStep is about how many passages are embedded between commits.
	fillStep = 128
	// retryAlone is how long an item waits after failing by itself.
	retryAlone = 5 * time.Second
)

// mayEmbed reports whether the text of an item behind w may go to the embedder.
func (s *search) mayEmbed(w labels.Wall) bool {
	return s.embedder != nil && !w.Closed && w.Classification <= s.ceiling
}

// mayFill is mayEmbed for a stored item. A turn holds a question, which is confidential even if no source is.
func (s *search) mayFill(w *lineage.Wall) bool {
	return s.mayEmbed(w.Wall) && (w.Kind != TurnKind || s.ceiling >= labels.Confidential)
}

func embeddedText(title, text string) string {
	if title == "" {
		return text
	}
	return title + "\n" + text
}

// embedNow gives passages their vectors, as far as time and the embedder allow.
func (l *Library) embedNow(ctx context.Context, s *search, passages []*passage) {
	ctx, cancel := context.WithTimeout(ctx, embedBudget)
	defer cancel()
	for step := 16; len(passages) > 0 && !s.silent.Load(); {
		started := time.Now()
		some := passages[:min(step, len(passages))]
		texts := make([]string, len(some))
		for i, p := range some {
			texts[i] = embeddedText(p.title, p.text)
		}
		vectors, err := s.embedder.Embed(ctx, texts)
		if err != nil {
			if ctx.Err() == nil {
				l.log.WarnContext(ctx, "could not embed; the vectors will be filled in later", "error", err)
			}
			return
		}
		for i, p := range some {
			p.vector, p.model = index.Pack(vectors[i]), s.model
		}
		if passages = passages[len(some):]; time.Since(started) < embedBudget/100 {
			step *= 4
		}
	}
}

// pick returns unembedded items that want accepts, with about limit passages between them.
func (l *Library) pick(s *shelf, limit int, want func(*lineage.Wall) bool) (seqs []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for seq, b := range s.unembedded {
		switch w := l.walls.Get(b.wall); {
		case !s.mayFill(w) || !want(w) || b.retry.After(now):
		case b.retry.IsZero():
			if seqs, limit = append(seqs, seq), limit-b.passages; limit <= 0 {
				return seqs
			}
		case seqs == nil:
			return []int64{seq}
		}
	}
	return seqs
}

// setAside keeps a text that the embedder always refuses from holding up the others.
func (s *shelf) setAside(seqs []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seq := range seqs {
		if b, waiting := s.unembedded[seq]; waiting {
			if b.retry = time.Now(); len(seqs) == 1 {
				b.retry = b.retry.Add(retryAlone)
			}
			s.unembedded[seq] = b
		}
	}
}

func (l *Library) fillSome(ctx context.Context, s *search) (more bool, err error) {
	s.shelves.Range(func(_, value any) bool {
		shelf := value.(*shelf)
		if seqs := l.pick(shelf, fillStep, func(*lineage.Wall) bool { return true }); len(seqs) > 0 {
			failed := l.fill(ctx, shelf, seqs)
			if failed == nil && l.qdrant != nil {
				l.qdrant.Wake(shelf.tenant)
			}
			more, err = more || failed == nil, errors.Join(err, failed)
		}
		return true
	})
	return more, err
}

var errOutvoted = errors.New("another instance has since started with a different embedder; restart this one with the one that you want")

// fill embeds the passages of some items that lack a vector, and puts them in the index.
func (l *Library) fill(ctx context.Context, s *shelf, seqs []int64) error {
	type pending struct {
		Item        int64
		Ordinal     int32
		Wall        uuid.UUID
		Title, Text string
	}
	if ours, err := database.Exists(ctx, l.pool, `select from embedding_model where model = $1`, s.model); !ours {
		return cmp.Or(err, errOutvoted)
	}
	var rev int64
	for len(seqs) > 0 {
		rows, err := database.All[pending](ctx, l.pool, `select p.item, p.ordinal, i.wall, case when i.kind = 'turn' then '' else c.title end, p.text
			from passages p join items i on i.seq = p.item join contents c on c.item = p.item
			where p.item = any($1) and p.model is distinct from $2 limit $3`, seqs, s.model, fillStep)
		if err != nil {
			return err
		}
		if err := lineage.Of(ctx, l.walls, l.pool, s.tenant, rows, func(p pending) uuid.UUID { return p.Wall }); err != nil {
			return err
		}
		// The wall that Postgres holds decides, not the one that the shelf saw.
		rows = slices.DeleteFunc(rows, func(p pending) bool { return !s.mayFill(l.walls.Get(p.Wall)) })
		var vectors [][]float32
		if len(rows) > 0 {
			if vectors, err = s.embedder.Embed(ctx, column(rows, func(p pending) string { return embeddedText(p.Title, p.Text) })); err != nil {
				s.setAside(seqs)
				return err
			}
		}
		// An item is announced to the indexes in the commit that gives it its last vector.
		var batch pgx.Batch
		var finished []int64
		batch.Queue(`update heads set rev = rev + 1 where tenant = $1`, s.tenant)
		batch.Queue(`update passages p set model = $1, vector = u.vector from unnest($2::bigint[], $3::integer[], $4::bytea[]) u(item, ordinal, vector)
			where p.item = any($2) and p.item = u.item and p.ordinal = u.ordinal`, s.model,
			column(rows, func(p pending) int64 { return p.Item }), column(rows, func(p pending) int32 { return p.Ordinal }), column(vectors, index.Pack))
		batch.Queue(`with finished as (update items i set rev = h.rev, content_rev = h.rev from heads h where h.tenant = $1 and seq = any($2)
				and not exists (select from passages where item = i.seq and model is distinct from $3 offset 0) returning seq, kind)
			update heads set document_rev = case when $4 and exists (select from finished where kind <> 'turn') then rev else document_rev end
			where tenant = $1 returning rev, array(select seq from finished)`, s.tenant, seqs, s.model, l.qdrant == nil,
		).QueryRow(func(row pgx.Row) error { return row.Scan(&rev, &finished) })
		if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if seqs = slices.DeleteFunc(seqs, func(seq int64) bool { return slices.Contains(finished, seq) }); len(rows) == 0 {
			break
		}
	}
	return l.follow(ctx, s, rev, rev)
}

// embedTurns embeds turns that a search is about to look through. Storing a turn does not wait for its
// vectors, since turns are searched only on request.
func (l *Library) embedTurns(ctx context.Context, s *shelf, admits func(*lineage.Wall) bool) error {
	seqs := l.pick(s, fillStep, func(w *lineage.Wall) bool { return w.Kind == TurnKind && admits(w) })
	if len(seqs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, embedBudget)
	defer cancel()
	return l.fill(ctx, s, seqs)
}

// IndexState says how far vector search has got with the caller's items.
type IndexState struct {
	Vectors        bool `json:"vectors" doc:"Whether an embedder is in use."`
	VectorsPending int  `json:"vectors_pending" doc:"Passages that you can read, or loaded, which only keyword search finds so far."`
}

// IndexState counts the passages that await vectors.
func (l *Library) IndexState(ctx context.Context, c *compartments.Caller) (IndexState, error) {
	s, err := l.shelfFor(ctx, c, true)
	if err != nil {
		return IndexState{}, err
	}
	s.mu.Lock()
	waiting := slices.Collect(maps.Values(s.unembedded))
	s.mu.Unlock()
	state := IndexState{Vectors: s.embedder != nil}
	for _, b := range waiting {
		if w := l.walls.Get(b.wall); s.mayFill(w) && (c.Reads(w.Wall) || loads(c, b.author, w)) {
			state.VectorsPending += b.passages
		}
	}
	// Filling does not make searches wait for Qdrant, so it must have the vectors before they are said to be done.
	return state, l.announce(ctx, s.tenant)
}
