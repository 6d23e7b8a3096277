package api

import (
	"context"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/review"
)

func (a *API) reviewRoutes() {
	type labelScope struct {
		Compartment string `query:"compartment" doc:"Only items that are, or ever were, in this compartment."`
	}
	handle(a, route{pattern: "GET /v1/reviews/exposure", id: "list_exposure", summary: "List who was shown what, oldest first"},
		func(ctx context.Context, c caller, f review.ExposureFilter, _ none) (database.Page[review.Exposure], error) {
			return a.Reviews.Exposure(ctx, c, f)
		})
	handle(a, route{pattern: "GET /v1/reviews/report", id: "get_report", summary: "Review a compartment or an item over a period"},
		func(ctx context.Context, c caller, ask review.Request, _ none) (*review.Report, error) {
			return a.Reviews.Report(ctx, c, ask)
		})
	handle(a, route{pattern: "GET /v1/reviews/report.csv", id: "get_report_csv", summary: "The report as one table"},
		func(ctx context.Context, c caller, ask review.Request, _ none) (download, error) {
			report, err := a.Reviews.Report(ctx, c, ask)
			return download{contentType: "text/csv; charset=utf-8", name: "review.csv", write: report.WriteCSV}, err
		})
	handle(a, route{pattern: "GET /v1/reviews/report.html", id: "get_report_html", summary: "The report as a printable page"},
		func(ctx context.Context, c caller, ask review.Request, _ none) (download, error) {
			report, err := a.Reviews.Report(ctx, c, ask)
			return download{contentType: "text/html; charset=utf-8", write: report.WriteHTML}, err
		})
	handle(a, route{pattern: "GET /v1/reviews/labels", id: "check_labels", summary: "Work out every stored label again, and list those that disagree"},
		func(ctx context.Context, c caller, p labelScope, _ none) (review.LabelCheck, error) {
			return a.Reviews.CheckLabels(ctx, c, p.Compartment)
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
