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

// NewPipeline starts a pipeline. Close stops it.
func NewPipeline(pool *pgxpool.Pool) *Pipeline {
	p := &Pipeline{pool: pool, jobs: make(chan job), closed: make(chan struct{})}
	for range min(max(1, runtime.GOMAXPROCS(0)/2), 8) {
		p.workers.Go(p.work)
	}
	return p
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
