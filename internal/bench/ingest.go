package bench

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/bench/peer"
	"github.com/ringfence/ringfence/internal/localpg"
)

// IngestRow is how fast one system takes in passages whose vectors are supplied.
type IngestRow struct {
	System string  `json:"system"`
	Rate   float64 `json:"passages_per_s"`
	Ratio  float64 `json:"ratio,omitempty"`
}

// Cells returns the row's columns.
func (r IngestRow) Cells() []Cell {
	return []Cell{{"system", r.System}, {"passages a second", figure("%.0f", r.Rate)}, {"ratio", figure("%.1fx", r.Ratio)}}
}

// Ingest stores the passages in an empty Ringfence and an empty pgvector, two batches at a time, and times
// each until all are searchable.
func (s Search) Ingest(ctx context.Context) (rows []IngestRow, err error) {
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	source := &vectorSource{firm: s.firm}
	addr, stop, err := listen(source)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	var ourTime time.Duration
	err = s.onEmptyServer(ctx, func(server *Server, admin Client) error {
		as, err := server.Enrol(ctx, admin, loader, loader)
		if err := errors.Join(err, s.importWalls(ctx, admin)); err != nil {
			return err
		}
		began := time.Now()
		err = s.inBatches(ctx, func(ctx context.Context, first, end int) error { return source.store(ctx, as, first, end) })
		// A search waits for the index to hold every write.
		err = errors.Join(err, as.Do(ctx, http.MethodPost, retrievePath, Object{"query": "any", "mode": keyword}, nil))
		ourTime = time.Since(began)
		return err
	}, "--embedder", "http://"+addr+"/v1", "--postgres-bin", s.PeerBin)
	if err != nil {
		return nil, err
	}
	theirTime, err := s.insertIntoPeer(ctx)
	rate := func(d time.Duration) float64 { return float64(s.Passages) / d.Seconds() }
	return []IngestRow{{ours, rate(ourTime), rate(ourTime) / rate(theirTime)}, {"pgvector with HNSW and GIN", rate(theirTime), 0}}, err
}

func (s *Search) inBatches(ctx context.Context, store func(ctx context.Context, first, end int) error) error {
	return Each(ctx, (s.Passages+batchSize-1)/batchSize, 2, func(ctx context.Context, batch int) error {
		return store(ctx, batch*batchSize, min((batch+1)*batchSize, s.Passages))
	})
}

func (s *Search) insertIntoPeer(ctx context.Context) (took time.Duration, err error) {
	scratch, err := s.Scratch(ctx)
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	server, err := localpg.Start(ctx, filepath.Join(scratch, theirs), postgresFor(s.PeerBin, emptyServerBytes))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	pool, err := pgxpool.New(ctx, server.URL())
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	if err := peer.PrepareInserts(ctx, pool); err != nil {
		return 0, err
	}
	began := time.Now()
	err = s.inBatches(ctx, func(ctx context.Context, first, end int) error { return peer.Insert(ctx, pool, s.firm, first, end) })
	return time.Since(began), err
}
