package api

import (
	"cmp"
	"context"

	"github.com/ringfence/ringfence/compartments/walllist"
)

func (a *API) wallListRoutes() {
	handle(a.withRoom(3, walllist.MaxFile), route{pattern: "POST /v1/walls/import", id: "import_walls", summary: "Preview or apply a CSV or XLSX list of people and walls", maxBody: walllist.MaxFile},
		func(ctx context.Context, c caller, o walllist.Options, file []byte) (walllist.Report, error) {
			return walllist.Import(ctx, c, file, o)
		})
	handle(a, route{pattern: "GET /v1/walls/export", id: "export_walls", summary: "Download people and walls as CSV or XLSX"},
		func(ctx context.Context, c caller, s walllist.Selection, _ none) (download, error) {
			write, err := walllist.Export(ctx, c, s)
			return download{s.Format.MediaType(), cmp.Or(string(s.List), "walls") + "." + string(cmp.Or(s.Format, walllist.CSV)), write}, err
		})
}
