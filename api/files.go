package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/extract"
)

// maxUploading bounds the bytes of files that are in memory at once. Further uploads wait their turn.
const maxUploading = 4 * extract.MaxFile

func (a *API) fileRoutes() {
	uploads := *a
	room := &uploadRoom{free: maxUploading - extract.MaxFile, freed: make(chan struct{})}
	uploads.Mux = a.With(room.admit).(*chi.Mux)
	handle(&uploads, route{pattern: "POST /v1/files", id: "add_file", summary: "Add a PDF, Word, Excel, mail, HTML or text file, with its attachments",
		status: http.StatusCreated, maxBody: extract.MaxFile},
		func(ctx context.Context, c caller, f retrieval.NewFile, data []byte) (retrieval.AddedFile, error) {
			return a.Library.AddFile(ctx, c, f, data)
		})
	handle(a, route{pattern: "GET /v1/items/{id}/file", id: "get_file", summary: "Download the file that an item came from"},
		func(ctx context.Context, c caller, p byID, _ none) (download, error) {
			original, err := a.Library.Original(ctx, c, p.ID)
			// Never its true type: a browser must not run a web page that someone uploaded.
			return download{contentType: "application/octet-stream", name: original.Name, write: original.Write}, err
		})
	handle(a, route{pattern: "GET /v1/feed", id: "list_feed", summary: "List your own external ids, with hashes and labels"},
		func(ctx context.Context, c caller, p database.Paging, _ none) (database.Page[retrieval.FeedEntry], error) {
			return a.Library.Feed(ctx, c, p)
		})
}

// uploadRoom counts the bytes of uploads as they arrive, so that one which stalls holds only what it has sent.
// Uploads that each held a part and waited for more would wait for ever, so the last file's worth of room goes to
// one upload at a time, which can then finish.
type uploadRoom struct {
	mu       sync.Mutex
	free     int64 // apart from that last file's worth; negative while it is in use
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
	room := u.room
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.free += u.held; room.finisher == u {
		room.finisher = nil
	}
	close(room.freed)
	room.freed = make(chan struct{})
}
