package api

import (
	"context"
	"net/http"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/extract"
)

func (a *API) fileRoutes() {
	handle(a.withRoom(4, extract.MaxFile), route{pattern: "POST /v1/files", id: "add_file", summary: "Add a PDF, Word, Excel, mail, HTML or text file, with its attachments",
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
		func(ctx context.Context, c caller, f retrieval.FeedFilter, _ none) (database.Page[retrieval.FeedEntry], error) {
			return a.Library.Feed(ctx, c, f)
		})
}
