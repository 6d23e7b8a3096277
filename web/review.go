package web

import (
	"encoding/json/v2"
	"io"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/retrieval/review"
)

func (p *Pages) reviewRoutes() {
	desk := p.api.Reviews
	p.handle("GET /review", (*visit).reviewPage)
	p.handle("GET /review/report", (*visit).downloadReport)
	p.handle("GET /review/exposure", func(v *visit) error {
		shown, err := desk.Exposure(v.ctx, v.c, review.ExposureFilter{Subject: v.subject(), Person: v.Get("person"), Paging: v.paging("cursor", 100)})
		if err != nil {
			return err
		}
		return v.show("exposure", shown)
	})
	p.handle("GET /review/lineage", func(v *visit) error {
		if v.Get("item") == "" {
			return v.show("lineage", nil)
		}
		ancestry, err := p.api.Library.ReviewAncestry(v.ctx, v.c, v.Get("item"))
		if err != nil {
			return err
		}
		return v.show("lineage", v.drawLineage(ancestry, true))
	})
	p.handle("GET /review/audit", func(v *visit) error { return v.show("audit", nil) })
	p.handle("POST /review/audit", func(v *visit) error {
		var earlier review.Verification
		if note := v.Get("checkpoint"); note != "" {
			earlier.Checkpoint = note + "\n" // a signed note ends with a line break
		}
		verdict, err := desk.Verify(v.ctx, v.c, earlier)
		if err != nil {
			return err
		}
		return v.show("audit", verdict)
	})
	p.handle("GET /review/audit/checkpoint", func(v *visit) error {
		checkpoint, err := desk.Checkpoint(v.ctx, v.c)
		if err != nil {
			return err
		}
		return v.download("text/plain; charset=utf-8", "checkpoint.txt", func(w io.Writer) error { return errorOf(io.WriteString(w, checkpoint.Note)) })
	})
	p.handle("GET /review/audit/log", func(v *visit) error {
		write, err := desk.Export(v.ctx, v.c)
		if err != nil {
			return err
		}
		return v.download("application/jsonl", "audit-log.jsonl", write)
	})
}

func (f *form) subject() review.Subject {
	return review.Subject{Compartment: f.Get("matter"), Item: f.Get("item"), From: f.Get("from"), Until: f.Get("until")}
}

func (v *visit) reviewPage() error {
	if !v.Has(compartments.Reviewer) {
		return v.redirect("/review/confirmations")
	}
	if s := v.subject(); s.Compartment == "" && s.Item == "" {
		return v.show("review", nil)
	}
	report, err := v.api.Reviews.Report(v.ctx, v.c, review.Request{Subject: v.subject()})
	if err != nil {
		return err
	}
	return v.show("review", data{"Report": report, "Changes": report.Changes[max(0, len(report.Changes)-maxListed):]})
}

func (v *visit) downloadReport() error {
	report, err := v.api.Reviews.Report(v.ctx, v.c, review.Request{Subject: v.subject(), ForClient: v.ticked("for_client"), VerifyLog: v.ticked("verify_log")})
	if err != nil {
		return err
	}
	switch v.Get("format") {
	case "csv":
		return v.download("text/csv; charset=utf-8", "review.csv", report.WriteCSV)
	case "json":
		return v.download("application/json", "review.json", func(w io.Writer) error { return json.MarshalWrite(w, report, json.Deterministic(true)) })
	}
	return v.download("text/html; charset=utf-8", "review.html", report.WriteHTML)
}
