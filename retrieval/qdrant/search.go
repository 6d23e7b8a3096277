package qdrant

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/qdrant/go-client/qdrant"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ringfence/ringfence/retrieval/index"
)

// Load runs short reads of Postgres.
type Load func(context.Context, func(*pgx.Batch)) error

// A Query asks for the best passages in a scope. With both Text and Vector it is hybrid.
type Query struct {
	Tenant int32
	// Rev is the last write that the search must see.
	Rev    int64
	Scope  *Scope
	Text   string
	Vector []float32
	// Model made the vector.
	Model string
	Limit int
	Load  Load
}

// Search returns the best passages, best first. If the scope has Limit matches it returns Limit.
func (x *Index) Search(ctx context.Context, q Query) ([]index.Hit, error) {
	if q.Vector == nil {
		q.Model = ""
	}
	for started := time.Now(); ; {
		f, err := x.await(ctx, q.Tenant, q.Model, q.Rev, started, x.patience)
		if err != nil {
			return nil, err
		}
		hits, err := f.search(ctx, q)
		if err == nil {
			return hits, nil
		}
		if missing := errors.Is(err, errReplaced) || status.Code(err) == codes.NotFound; !missing {
			f.complain(err)
			return nil, refuse(err)
		}
		// Another instance may have put a new collection in its place.
		changed := x.changed.awaited()
		f.wake.ring()
		select {
		case <-changed:
		case <-time.After(time.Until(started.Add(x.patience))):
			return nil, errDown
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// complain logs why Qdrant failed a search, at most once a second.
func (x *Index) complain(err error) {
	if _, fromQdrant := errors.AsType[failure](err); fromQdrant {
		if now := time.Now().Unix(); x.complained.Swap(now) != now {
			x.log.Warn("a search failed", "error", err)
		}
	}
}

func (f *feed) search(ctx context.Context, q Query) ([]index.Hit, error) {
	s := q.Scope.look(f.catalogue)
	if s.filter == nil { // Qdrant takes an empty filter for no restriction
		return nil, nil
	}
	p, err := f.plan(ctx, q.Scope, s)
	if err != nil {
		return nil, err
	}
	if q.Text == "" {
		return f.nearest(ctx, p, q.Vector, q.Limit)
	}
	keywords := index.ReadKeywords(q.Text)
	if q.Vector == nil {
		return f.matching(ctx, q.Load, s, p, keywords, q.Limit)
	}
	var near, matched []index.Hit
	both, searching := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		near, err = f.nearest(searching, p, q.Vector, index.HybridDepth(q.Limit))
		return err
	})
	both.Go(func() (err error) {
		matched, err = f.matching(searching, q.Load, s, p, keywords, index.HybridDepth(q.Limit))
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	leaders, err := f.leaders(ctx, q.Load, append(near, matched...))
	if err != nil {
		return nil, err
	}
	return keywords.Fuse(q.Vector, leaders, q.Limit)
}

func (f *feed) matching(ctx context.Context, load Load, s *sight, p *plan, k *index.Keywords, limit int) ([]index.Hit, error) {
	if err := f.weigh(ctx, load, s, k); err != nil {
		return nil, err
	}
	indices, weights := sparse(f.disguise, k.Weights())
	if len(indices) == 0 {
		return nil, nil
	}
	return f.best(ctx, &qdrant.QueryPoints{Query: qdrant.NewQuerySparse(indices, weights), Using: new(sparseVector),
		Filter: p.filterFor(scannedTerms), Params: exactly}, limit, k.Unit())
}

// exactly reads whole vectors, and asks each shard for the whole limit.
var exactly = &qdrant.SearchParams{Exact: new(true)}

func (f *feed) nearest(ctx context.Context, p *plan, vector []float32, limit int) ([]index.Hit, error) {
	rotated, err := index.Rotate(vector)
	if err != nil {
		return nil, err
	}
	request := &qdrant.QueryPoints{Query: qdrant.NewQueryDense(append(rotated, make([]float32, pins)...)), Using: new(denseVector), Filter: p.filterFor(scannedPoints)}
	if request.Params = p.approximately(limit); request.Params != nil {
		// Hidden points can cut a walk off from the rest.
		if hits, err := f.best(ctx, request, limit, 1); err != nil || len(hits) == limit {
			return hits, err
		}
	}
	request.Params = exactly
	return f.best(ctx, request, limit, 1)
}

// mostTies bounds what is fetched to settle a tie.
const mostTies = 50_000

// best asks for a few more than limit, and for more again until it has all that tie for the last place. Qdrant
// breaks ties by where points lie, which hidden ones affect.
func (f *feed) best(ctx context.Context, request *qdrant.QueryPoints, limit int, unit float64) ([]index.Hit, error) {
	request.CollectionName = f.name
	for asked := limit + 6; ; asked = min(8*asked, max(mostTies, limit+6)) {
		request.Limit = new(uint64(asked))
		reply, err := call(ctx, f.nodes, readTimeout, func(ctx context.Context, c *qdrant.GrpcClient) (*qdrant.QueryResponse, error) {
			return c.Points().Query(ctx, request)
		})
		if err != nil {
			return nil, err
		}
		points := reply.GetResult()
		if len(points) == asked && asked < mostTies && points[asked-1].GetScore() == points[limit-1].GetScore() {
			continue
		}
		hits := make([]index.Hit, len(points))
		for i, p := range points {
			hits[i] = hitOf(p, unit)
		}
		slices.SortFunc(hits, index.CompareHits)
		return hits[:min(limit, len(hits))], nil
	}
}

// leaders reads the terms and vectors of hits, once each.
func (f *feed) leaders(ctx context.Context, load Load, hits []index.Hit) (leaders []index.Leader, err error) {
	var items []int64
	var ordinals []int32
	seen := make(map[index.Hit]bool, len(hits))
	for _, h := range hits {
		if h.Score = 0; !seen[h] {
			seen[h], items, ordinals = true, append(items, h.Item), append(ordinals, int32(h.Ordinal))
		}
	}
	err = load(ctx, func(b *pgx.Batch) {
		b.Queue(`select p.* from unnest($1::bigint[], $2::integer[]) h(item, ordinal), lateral (
			select item, ordinal, terms, case when model = $3 then vector end from passages where item = h.item and ordinal = h.ordinal limit 1) p`,
			items, ordinals, f.model).Query(func(rows pgx.Rows) error {
			var l index.Leader
			_, err := pgx.ForEachRow(rows, []any{&l.Item, &l.Ordinal, &l.Terms, &l.Vector}, func() error { leaders = append(leaders, l); return nil })
			return err
		})
	})
	return leaders, err
}
