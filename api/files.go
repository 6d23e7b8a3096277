package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/extract"
)

// maxUploading bounds the bytes of files that are in memory at once. Further uploads wait their turn.
const maxUploading = 4 * extract.MaxFile

func (a *API) fileRoutes() {
	uploads := *a
	uploads.Mux = a.With(takeTurns(semaphore.NewWeighted(maxUploading))).(*chi.Mux)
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

func takeTurns(room *semaphore.Weighted) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			size := r.ContentLength
			if size < 0 {
				size = extract.MaxFile
			}
			if size <= extract.MaxFile { // a larger one is refused unread
				if room.Acquire(r.Context(), size) != nil {
					return
				}
				defer room.Release(size)
			}
			next.ServeHTTP(w, r)
		})
	}
}
