package api

import (
	"context"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/review"
)

func (a *API) reviewRoutes() {
	desk := review.New(a.Pool)
	handle(a, route{pattern: "GET /v1/reviews/exposure", id: "list_exposure", summary: "List who was shown what, oldest first"},
		func(ctx context.Context, c caller, f review.ExposureFilter, _ none) (database.Page[review.Exposure], error) {
			return desk.Exposure(ctx, c, f)
		})
}
