// Package retrieval stores documents, notes and turns, and shows each caller only what they may read.
//
// Every exported method that returns content takes the caller, checks the wall that Postgres holds for each
// item, and commits a record of the disclosure before it returns. Any error denies. What a caller cannot
// read changes nothing that they are given.
package retrieval

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/embed"
	"github.com/ringfence/ringfence/retrieval/gate"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

// Kind is what an item is.
type Kind = lineage.Kind

// The kinds of item.
const (
	Document = lineage.Document
	Note     = lineage.Note
	TurnKind = lineage.Turn
)

// Library holds every tenant's items and conversations.
type Library struct {
	pool     *pgxpool.Pool
	log      *slog.Logger
	walls    *lineage.Walls
	registry *gate.Registry
	search   atomic.Pointer[search]
	openings sync.Map // tenant → *openings
	// qdrant is nil when the index is the built-in one.
	qdrant      *qdrant.Index
	unconfirmed atomic.Int64
	// reopen is set while the embedder is out of reach.
	reopen func(context.Context) error
}

// search is the indexes for one embedder. They are replaced together, so two models' vectors never meet.
type search struct {
	embedder   embed.Embedder // nil for keyword search alone
	model      string
	dimensions int
	ceiling    labels.Classification
	// silent is set from when the embedder lets a query time out until it answers again. No request waits for it meanwhile.
	silent  atomic.Bool
	shelves sync.Map // tenant → *shelf
}

const probeText = "ringfence"

// New returns a library that searches by keyword until it is given an embedder. Its index is in Qdrant, or if that
// is nil, in memory.
func New(pool *pgxpool.Pool, log *slog.Logger, inQdrant *qdrant.Index) *Library {
	l := &Library{pool: pool, log: log, walls: new(lineage.Walls), registry: gate.NewRegistry(pool), qdrant: inQdrant}
	l.search.Store(new(search))
	return l
}

// Load builds every tenant's index for an embedder, which may be nil, and then switches to it. Nothing
// above ceiling is ever given to the embedder. Run fills in the vectors that the model has yet to make.
func (l *Library) Load(ctx context.Context, embedder embed.Embedder, ceiling labels.Classification) error {
	s := &search{embedder: embedder, ceiling: ceiling}
	if embedder != nil {
		probe, err := embedder.EmbedQuery(ctx, probeText)
		if err != nil {
			return err
		}
		if len(probe) > maxDimensions {
			return fmt.Errorf("the model's vectors have %d dimensions, and at most %d can be indexed", len(probe), maxDimensions)
		}
		s.model, s.dimensions = embedder.ID(), len(probe)
		if _, err := l.pool.Exec(ctx, `insert into embedding_model (model, dimensions) values ($1, $2)
			on conflict (single) do update set model = $1, dimensions = $2`, s.model, s.dimensions); err != nil {
			return err
		}
	}
	if err := l.followAll(ctx, s); err != nil {
		return err
	}
	l.search.Store(s)
	return nil
}

// Open is Load for a model that may be out of reach. If it is, the library searches by keyword, and Run
// keeps trying.
func (l *Library) Open(ctx context.Context, model embed.Config, ceiling labels.Classification) error {
	open := func(ctx context.Context) error {
		embedder, err := embed.Open(ctx, model)
		if err != nil {
			return err
		}
		return l.Load(ctx, embedder, ceiling)
	}
	err := open(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	l.log.Warn("the embedding model cannot be had: serving keyword search, and filling in vectors once it can", "error", err)
	l.reopen = open
	return l.Load(ctx, nil, 0)
}

// Run keeps the indexes close to Postgres and fills in missing vectors, until ctx ends. Searches do not
// depend on its pace for correctness: each has its index brought up to date first.
func (l *Library) Run(ctx context.Context) {
	var loops sync.WaitGroup
	if l.qdrant != nil {
		loops.Go(func() { l.qdrant.Run(ctx) })
	} else if unfed, _ := qdrant.InUse(ctx, l.pool); unfed {
		l.log.Warn(`this database has collections in Qdrant, which this instance does not feed; unless another does, ` +
			`erasures stay incomplete until "ringfence reindex --built-in" drops them`)
	}
	loops.Go(func() {
		l.repeat(ctx, "follow the database", func() (bool, error) { return false, l.followAll(ctx, l.search.Load()) })
	})
	loops.Go(func() {
		l.repeat(ctx, "fill in vectors", func() (bool, error) {
			if l.reopen != nil {
				if err := l.reopen(ctx); err != nil {
					return false, err
				}
				l.reopen = nil
				l.log.Info("the embedding model is now in use")
			}
			return l.fillSome(ctx, l.search.Load())
		})
	})
	loops.Go(func() {
		l.repeat(ctx, "reach the embedder", func() (bool, error) {
			if s := l.search.Load(); s.silent.Load() {
				_, err := s.embedder.EmbedQuery(ctx, probeText)
				s.silent.Store(errors.Is(err, context.DeadlineExceeded))
			}
			return false, nil
		})
	})
	loops.Wait()
}

// repeat runs step at once while it has more to do, each second otherwise, and less often while it fails.
func (l *Library) repeat(ctx context.Context, what string, step func() (more bool, err error)) {
	pause := time.Second
	for ctx.Err() == nil {
		more, err := step()
		switch {
		case more:
			pause = time.Second
			continue
		case err != nil && ctx.Err() == nil:
			l.log.Warn("could not "+what+"; will try again", "error", database.Redact(err))
			pause = min(2*pause, time.Minute)
		default:
			pause = time.Second
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (l *Library) followAll(ctx context.Context, s *search) error {
	heads, err := database.All[struct {
		Tenant int32
		Rev    int64
	}](ctx, l.pool, `select tenant, rev from heads`)
	if err != nil {
		return err
	}
	for _, head := range heads {
		if err := l.follow(ctx, l.shelf(s, head.Tenant), head.Rev, head.Rev); err != nil {
			return err
		}
	}
	return nil
}
