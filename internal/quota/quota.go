// Package quota keeps one caller from taking the server from the others. Whether a caller is refused or made to wait
// depends on their own requests alone, so it tells them nothing of anyone else's. Memory follows the number of
// callers who are busy, not the number ever seen.
package quota

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Limits hold for each caller. Zero is no limit.
type Limits struct {
	// Rate is requests a second. A second's worth may come at once.
	Rate int
	// Concurrent is how many requests are worked on at once. A few times as many may wait their turn, briefly.
	Concurrent int
}

const (
	waitingPerSlot = 4
	patience       = 10 * time.Second
	firstSweep     = 1024
)

// Caller is whom a request counts against. An agent has its own allowance, so that one which runs wild does not
// shut out the person it acts for.
type Caller struct {
	Tenant        int32
	Person, Agent string
}

// Quota admits requests.
type Quota struct {
	limits Limits
	bodies int64

	mu       sync.Mutex
	accounts map[Caller]*account
	sweepAt  int
}

type account struct {
	present int // requests at work or waiting; guarded by Quota.mu
	rate    *rate.Limiter
	slots   *semaphore.Weighted
	bodies  *semaphore.Weighted
}

// New returns a quota that also lets each caller have so many bytes of large bodies in memory.
func New(limits Limits, bodies int64) *Quota {
	return &Quota{limits: limits, bodies: bodies, accounts: map[Caller]*account{}, sweepAt: firstSweep}
}

// Seat is one admitted request. It is not safe for concurrent use.
type Seat struct {
	quota   *Quota
	account *account
	held    int64
}

// Admit seats a request, which must then Leave, or refuses it.
func (q *Quota) Admit(ctx context.Context, who Caller) (*Seat, error) {
	a, err := q.arrive(who, time.Now())
	if err != nil {
		return nil, err
	}
	if a.slots != nil && !a.slots.TryAcquire(1) {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if a.slots.Acquire(waiting, 1) != nil {
			q.depart(a)
			return nil, refusal.First(ctx.Err(), q.tooManyAtOnce())
		}
	}
	return &Seat{quota: q, account: a}, nil
}

func (q *Quota) tooManyAtOnce() error {
	return refusal.New(refusal.RateLimited, "too_many_at_once", "you may have %d requests under way at once; try again when some have finished", q.limits.Concurrent)
}

func (q *Quota) arrive(who Caller, now time.Time) (*account, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.accounts[who]
	if a == nil {
		a = q.open(who, now)
	}
	switch {
	case a.slots != nil && a.present >= (1+waitingPerSlot)*q.limits.Concurrent:
		return nil, q.tooManyAtOnce()
	case a.rate != nil && !a.rate.AllowN(now, 1):
		return nil, refusal.New(refusal.RateLimited, "rate_limited", "you may make %d requests a second; try again shortly", q.limits.Rate)
	}
	a.present++
	return a, nil
}

// open makes an account. Each time their number has doubled, it drops those that are no different from a new one.
func (q *Quota) open(who Caller, now time.Time) *account {
	if len(q.accounts) >= q.sweepAt {
		for caller, a := range q.accounts {
			if a.present == 0 && (a.rate == nil || a.rate.TokensAt(now) >= float64(q.limits.Rate)) {
				delete(q.accounts, caller)
			}
		}
		q.sweepAt = max(firstSweep, 2*len(q.accounts))
	}
	a := &account{bodies: semaphore.NewWeighted(q.bodies)}
	if q.limits.Rate > 0 {
		a.rate = rate.NewLimiter(rate.Limit(q.limits.Rate), q.limits.Rate)
	}
	if q.limits.Concurrent > 0 {
		a.slots = semaphore.NewWeighted(int64(q.limits.Concurrent))
	}
	q.accounts[who] = a
	return a
}

func (q *Quota) depart(a *account) {
	q.mu.Lock()
	defer q.mu.Unlock()
	a.present--
}

// Hold waits until the caller has room for a body of up to size bytes. It takes the whole size at the first call,
// since bodies that each held a part could wait on one another for ever.
func (s *Seat) Hold(ctx context.Context, size int64) error {
	if s.held > 0 {
		return nil
	}
	size = min(size, s.quota.bodies)
	if err := s.account.bodies.Acquire(ctx, size); err != nil {
		return err
	}
	s.held = size
	return nil
}

// Leave gives back all that the request held.
func (s *Seat) Leave() {
	if s.held > 0 {
		s.account.bodies.Release(s.held)
	}
	if s.account.slots != nil {
		s.account.slots.Release(1)
	}
	s.quota.depart(s.account)
}
