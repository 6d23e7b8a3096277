package bench

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Caller is one client's connection to the system being timed.
type Caller struct {
	// Call makes the nth request of the workload and waits for the whole reply.
	Call  func(n int) error
	Close func() error
}

// Load is a closed loop: each client sends a request when its last is answered.
type Load struct {
	Clients int
	// Duration is how long requests are begun for, after a fifth as long to warm up.
	Duration time.Duration
	Connect  func() (Caller, error)
}

// Timing is the outcome of a Load.
type Timing struct {
	Clients  int     `json:"clients"`
	Requests int     `json:"requests"`
	QPS      float64 `json:"qps"`
	P50      float64 `json:"p50_ms"`
	P99      float64 `json:"p99_ms"`
}

func checkLoad(clients []int, d time.Duration) error {
	if d <= 0 || len(clients) == 0 || slices.Min(clients) < 1 || slices.Max(clients) > 64 {
		return errors.New("--duration must be positive, and --clients from 1 to 64")
	}
	return nil
}

// Run applies the load. Any failed request fails the run.
func (l Load) Run(ctx context.Context) (t Timing, err error) {
	callers := make([]Caller, l.Clients)
	for i := range callers {
		if callers[i], err = l.Connect(); err != nil {
			return t, err
		}
		defer func() { err = errors.Join(err, callers[i].Close()) }()
	}
	if _, err := drive(ctx, callers, warmUpFrom, l.Duration/5); err != nil {
		return t, err
	}
	return drive(ctx, callers, 0, l.Duration)
}

// Every system is timed from request 0, so the warm-up uses others.
const warmUpFrom = 1<<20 + 12_345

// drive waits for the requests under way at the end, and counts them: leaving
// them out would leave out the slowest.
func drive(ctx context.Context, callers []Caller, first int64, d time.Duration) (Timing, error) {
	var next atomic.Int64
	latencies := make([][]time.Duration, len(callers))
	clients, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i, c := range callers {
		clients.Go(func() error {
			for sent := time.Now(); ctx.Err() == nil; {
				if err := c.Call(int(first + next.Add(1) - 1)); err != nil {
					return err
				}
				answered := time.Now()
				latencies[i] = append(latencies[i], answered.Sub(sent))
				if sent = answered; sent.Sub(began) >= d {
					return nil
				}
			}
			return ctx.Err()
		})
	}
	if err := clients.Wait(); err != nil {
		return Timing{}, err
	}
	return summarise(slices.Concat(latencies...), len(callers)), nil
}

// summarise takes the rate from the time that clients spent waiting, so one
// slow last request does not count as idleness for the others.
func summarise(latencies []time.Duration, clients int) Timing {
	slices.Sort(latencies)
	var waited time.Duration
	for _, l := range latencies {
		waited += l
	}
	n := len(latencies)
	percentile := func(p int) float64 { return latencies[(n*p+99)/100-1].Seconds() * 1000 }
	return Timing{Clients: clients, Requests: n, QPS: float64(n*clients) / waited.Seconds(), P50: percentile(50), P99: percentile(99)}
}

// Each calls do(0) to do(n-1), several at a time, and stops at the first error.
func Each(ctx context.Context, n, workers int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
