package qdrant

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// ErrNoVectors means that keywords can be searched, but the collection for the query's model is not ready.
var ErrNoVectors = refusal.New(refusal.Unavailable, "index_behind", "Qdrant does not hold this model's vectors yet; try again, or use keyword")

var (
	errBehind = refusal.New(refusal.Unavailable, "index_behind", "the index in Qdrant has not caught up with what is stored; try again shortly")
	errDown   = refusal.New(refusal.Unavailable, "index_unavailable", "the index in Qdrant cannot be reached, or must be rebuilt; try again shortly")
)

// refuse turns a failure of Qdrant's into a refusal.
func refuse(err error) error {
	if _, fromQdrant := errors.AsType[failure](err); fromQdrant {
		return errDown
	}
	return err
}

// choose returns the tenant's newest feed that is serving, or else the newest that will be. With a model, only
// its feeds count; other then says whether one for another model is serving.
func (x *Index) choose(tenant int32, model string) (chosen *feed, other bool) {
	for _, f := range (*x.feeds.Load())[tenant] {
		switch state := f.progress.Load().state; {
		case model != "" && f.model != model:
			other = other || state == serving
		case state == serving:
			return f, false
		case state == building && chosen == nil:
			chosen = f
		}
	}
	return chosen, other
}

// await returns a feed whose collection has every write up to rev. It gives up as soon as a step that began
// after since has failed.
func (x *Index) await(ctx context.Context, tenant int32, model string, rev int64, since time.Time, patience time.Duration) (*feed, error) {
	var deadline <-chan time.Time
	var woken *feed
	for {
		var changed <-chan struct{}
		if deadline != nil {
			changed = x.changed.awaited()
		}
		f, other := x.choose(tenant, model)
		if f != nil {
			p := f.progress.Load()
			if p.state == serving && p.applied >= rev && !errors.Is(p.failed, errWrongMark) {
				return f, nil
			} else if p.failed != nil && p.state != retired && p.began.After(since) {
				return nil, refuse(p.failed)
			}
		}
		switch {
		case other && f != nil && time.Since(f.met) > x.patience: // too large to wait for
			return nil, ErrNoVectors
		case other && f == nil && x.surveyed.Load() > since.UnixNano(): // the deployment has moved to another model
			return nil, ErrNoVectors
		case deadline == nil:
			if deadline = time.After(time.Until(since.Add(patience))); f == nil {
				x.wakeSurvey.ring()
			}
			continue
		case f != nil && f != woken:
			woken = f
			f.wake.ring()
		}
		select {
		case <-changed:
		case <-deadline:
			if other {
				return nil, ErrNoVectors
			}
			return nil, errBehind
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Wake has a write that was just committed sent at once, rather than within a second.
func (x *Index) Wake(tenant int32) {
	for _, f := range (*x.feeds.Load())[tenant] {
		f.wake.ring()
	}
}

// Busy reports whether the tenant's feed is in the middle of more than a moment's work.
func (x *Index) Busy(tenant int32) bool {
	f, _ := x.choose(tenant, "")
	if f == nil {
		return false
	}
	p := f.progress.Load()
	return !p.busy.IsZero() && time.Since(p.busy) > 500*time.Millisecond
}

// CatchUp waits until the tenant's collection has every write up to rev, for much longer than a search would.
// It does not wait for a Qdrant that is down, or for a collection that is still being built. Time counts from when
// the feed last caught up or moved, so one that is stuck delays few writes.
func (x *Index) CatchUp(ctx context.Context, tenant int32, rev int64) {
	if f, _ := x.choose(tenant, ""); f != nil {
		if p := f.progress.Load(); p.state == serving && p.failed == nil {
			since := slices.MaxFunc([]time.Time{cmp.Or(p.busy, time.Now()), p.moved}, time.Time.Compare)
			_, _ = x.await(ctx, tenant, "", rev, since, 8*x.patience) // a search will say what is wrong
		}
	}
}
