package qdrant

import (
	"context"
	"sync"
	"time"
)

// A bell wakes one loop. A ring while the loop is busy is kept for its next wait.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func (b bell) wait(ctx context.Context, atMost time.Duration) {
	select {
	case <-b:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
}

// news wakes everyone who is waiting for it.
type news struct {
	mu   sync.Mutex
	next chan struct{}
}

// awaited is closed at the next announcement. Call it before looking at what may change.
func (n *news) awaited() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

func (n *news) announce() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}
