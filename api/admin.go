package api

import (
	"context"
	"encoding/json/v2"
	"io"

	"github.com/ringfence/ringfence/retrieval"
)

func (a *API) adminRoutes() {
	type access struct {
		byID
		Person string `path:"person"`
	}
	handle(a, route{pattern: "GET /v1/items/{id}/access/{person}", id: "explain_access", summary: "Say why a person can or cannot read an item"},
		func(ctx context.Context, c caller, p access, _ none) (retrieval.Explanation, error) {
			return a.Library.Explain(ctx, c, p.ID, p.Person)
		})
	handle(a, route{pattern: "POST /v1/previews", id: "preview_changes", summary: "Say what changes would hide or open, without making them"},
		func(ctx context.Context, c caller, _ none, p retrieval.Proposal) (retrieval.Preview, error) {
			return a.Library.Preview(ctx, c, p)
		})
	handle(a, route{pattern: "GET /v1/me/export", id: "export_own", summary: "Download everything of your own that you can read, as JSON Lines"},
		func(ctx context.Context, c caller, _, _ none) (download, error) {
			return download{contentType: "application/jsonl", name: "ringfence-export.jsonl", write: func(w io.Writer) error {
				return a.Library.Export(ctx, c, func(entry retrieval.Exported) error {
					line, err := json.Marshal(entry)
					if err == nil {
						_, err = w.Write(append(line, '\n'))
					}
					return err
				})
			}}, nil
		})
}
