package api

import (
	"context"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/review"
)

func (a *API) reviewRoutes() {
	handle(a, route{pattern: "GET /v1/reviews/exposure", id: "list_exposure", summary: "List who was shown what, oldest first"},
		func(ctx context.Context, c caller, f review.ExposureFilter, _ none) (database.Page[review.Exposure], error) {
			return a.Reviews.Exposure(ctx, c, f)
		})
	handle(a, route{pattern: "GET /v1/audit/checkpoint", id: "get_checkpoint", summary: "Sign the audit log as it stands"},
		func(ctx context.Context, c caller, _, _ none) (audit.Checkpoint, error) {
			return a.Reviews.Checkpoint(ctx, c)
		})
	handle(a, route{pattern: "GET /v1/audit/export", id: "export_log", summary: "Download the audit log as JSON lines, for verifying offline"},
		func(ctx context.Context, c caller, _, _ none) (download, error) {
			write, err := a.Reviews.Export(ctx, c)
			return download{contentType: "application/jsonl", name: "audit-log.jsonl", write: write}, err
		})
	handle(a, route{pattern: "POST /v1/audit/verify", id: "verify_log", summary: "Hash the audit log again, and hold it to an earlier checkpoint"},
		func(ctx context.Context, c caller, _ none, v review.Verification) (audit.Verdict, error) {
			return a.Reviews.Verify(ctx, c, v)
		})
}
