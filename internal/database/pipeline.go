package database

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	maxShared       = 64
	pipelineTimeout = 30 * time.Second
)

var errClosed = errors.New("the server is shutting down")

// Pipeline lets concurrent requests share a round trip and a commit. Statements are sent after Do is
// called, so they see every earlier commit. They must be short and must not wait for locks.
type Pipeline struct {
	pool    *pgxpool.Pool
	jobs    chan job
	closed  chan struct{}
	workers sync.WaitGroup
}

type job struct {
	queue func(*pgx.Batch)
	done  chan error
}

// genericPlans stops Postgres planning a statement again for each set of arguments, which for a short
// statement costs more than running it.
const genericPlans = `plan_cache_mode = force_generic_plan`

// NewPipeline starts a pipeline on connections of its own, so that slow queries cannot starve it. Close stops it.
func NewPipeline(ctx context.Context, like *pgxpool.Pool) (*Pipeline, error) {
	config, workers := like.Config(), min(max(1, runtime.GOMAXPROCS(0)/2), 8)
	prepare := config.AfterConnect
	config.MinConns, config.MaxConns = 0, int32(workers)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `set `+genericPlans)
		return errors.Join(err, prepare(ctx, conn))
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{pool: pool, jobs: make(chan job), closed: make(chan struct{})}
	for range workers {
		p.workers.Go(p.work)
	}
	return p, nil
}

// Do sends the statements that queue adds, and returns once they are committed. An error in one
// request's statements or callbacks fails every request that shares the trip.
func (p *Pipeline) Do(ctx context.Context, queue func(*pgx.Batch)) error {
	j := job{queue, make(chan error, 1)}
	select {
	case p.jobs <- j:
		return <-j.done
	case <-ctx.Done():
		return ctx.Err()
	case <-p.closed:
		return errClosed
	}
}

// Close waits for the trips under way.
func (p *Pipeline) Close() {
	close(p.closed)
	p.workers.Wait()
	p.pool.Close()
}

func (p *Pipeline) work() {
	for {
		select {
		case first := <-p.jobs:
			p.send(p.gather(first))
		case <-p.closed:
			return
		}
	}
}

func (p *Pipeline) gather(first job) []job {
	jobs := []job{first}
	for len(jobs) < maxShared {
		select {
		case j := <-p.jobs:
			jobs = append(jobs, j)
		default:
			return jobs
		}
	}
	return jobs
}

func (p *Pipeline) send(jobs []job) {
	ctx, cancel := context.WithTimeout(context.Background(), pipelineTimeout)
	defer cancel()
	var batch pgx.Batch
	for _, j := range jobs {
		j.queue(&batch)
	}
	err := p.pool.SendBatch(ctx, &batch).Close()
	for _, j := range jobs {
		j.done <- err
	}
}
