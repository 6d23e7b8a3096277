package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"
)

// withRoom returns the API for routes whose bodies, of up to largest bytes each, may together take up only so many
// times that. Further ones wait their turn. A caller gets one body's worth, so with three or more, one who is slow
// holds up nobody.
func (a *API) withRoom(times, largest int64) *API {
	roomy := *a
	room := &uploadRoom{largest: largest, free: (times - 1) * largest, freed: make(chan struct{})}
	roomy.Mux = a.With(room.admit).(*chi.Mux)
	return &roomy
}

// uploadRoom counts the bytes of uploads as they arrive, so that one which stalls holds only what it has sent.
// Uploads that each held a part and waited for more would wait for ever, so the last body's worth of room goes to
// one upload at a time, which can then finish.
type uploadRoom struct {
	largest int64

	mu       sync.Mutex
	free     int64 // apart from that last body's worth; negative while it is in use
	finisher *upload
	freed    chan struct{} // closed, and replaced, when an upload ends
}

// upload is one request's share of the room. readBody finds it in the request's context.
type upload struct {
	room *uploadRoom
	held int64
}

type uploadKey struct{}

func (room *uploadRoom) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u := &upload{room: room}
		defer u.end()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), uploadKey{}, u)))
	})
}

// hold waits until there is room for n more bytes.
func (u *upload) hold(ctx context.Context, n int64) error {
	for room := u.room; ; {
		room.mu.Lock()
		if n > room.free && room.finisher == nil {
			room.finisher = u
		}
		fits, freed := n <= room.free || room.finisher == u, room.freed
		if fits {
			room.free, u.held = room.free-n, u.held+n
		}
		if room.mu.Unlock(); fits {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (u *upload) end() {
	if u.held == 0 {
		return
	}
	room := u.room
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.free += u.held; room.finisher == u {
		room.finisher = nil
	}
	close(room.freed)
	room.freed = make(chan struct{})
}
