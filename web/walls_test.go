package web_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestChangesWaitForTheirPreview(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dev, bob := s.visitor("dev"), s.visitor("bob")
	change := func(fields ...string) page {
		t.Helper()
		return dev.confirm(dev.post("/walls/change", fields...).is(http.StatusOK), "apply", "yes").is(http.StatusOK)
	}
	preview := dev.post("/walls/change", "change", "screen.put", "id", "ashdown", "person", "bob").
		has("Screen Bob (fictional) from "+ashdown, "Could no longer read 1 document")
	bob.get("/items/" + s.advice).is(http.StatusOK)
	dev.confirm(preview, "apply", "yes", "reason", "Once advised the supplier").has("Once advised the supplier")
	bob.get("/items/" + s.advice).is(http.StatusNotFound)
	dev.get("/walls?people=bob").has("Bob (fictional) ScreenedCleared").lacks("Cara")

	change("change", "person.put", "id", "e/f&g", "new", "yes", "name", "Efe", "classification", "privileged", "active", "on", "role", "loader").has("Efe", "Reads up to privileged")
	change("change", "person.put", "id", "ann2", "new", "yes", "name", "Ann (fictional)")
	dev.get("/walls/matter?id=ashdown").has("Ann (fictional) (ann)", "Ann (fictional) (ann2)")
	dev.get("/walls/person?id=bob").has(ashdown + " Screened")
	change("change", "key.put", "id", "tax", "new", "yes", "name", "Tax group")
	change("change", "holder.put", "id", "tax", "person", "e/f&g", "until", "2099-12-31").has("Efe", "Until 1 Jan 2100, 00:00 UTC")
	change("change", "compartment.put", "id", "brightwell", "dispute", "cold", "side", "claimant", "managers", "cara\r\n")
	change("change", "compartment.put", "id", "norrow", "new", "yes", "dispute", "cold", "side", "defendant")
	dev.get("/walls?people=ann&matters=norrow").has("Other side")
	dev.post("/walls/change", "change", "clearance.put", "id", "norrow", "person", "ann").is(http.StatusConflict)

	// A manager keeps one matter's clearances, and is shown no screens and no other matter.
	cara := s.visitor("cara")
	cara.get("/walls").has("brightwell").lacks("norrow", "Ashdown")
	cara.confirm(cara.post("/walls/change", "change", "clearance.put", "id", "brightwell", "person", "e/f&g"), "apply", "yes").has("Efe").lacks("Screened", "claimant")
	cara.post("/walls/change", "change", "screen.put", "id", "brightwell", "person", "ann", "apply", "yes").is(http.StatusForbidden)
	s.visitor("e/f&g").get("/items/" + s.conference).is(http.StatusOK)

	// Who is on the other side is a fact about that side.
	change("change", "screen.put", "id", "norrow", "person", "root")
	s.visitor("root").get("/walls").has("brightwell").lacks("norrow")
	s.Root.OK("PUT /v1/compartments/brightwell/screens/dev", nil)
	dev.get("/walls").has("norrow").lacks("Other side", "brightwell")
}

func TestImportAndErasure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dev, cara := s.visitor("dev"), s.visitor("cara")
	advice := "/items/" + s.advice
	dev.upload("/walls/import", "clearances.csv", "matter,person\nashdown,nobody\n").has("row 2")
	preview := dev.upload("/walls/import", "clearances.csv", "matter,person\nashdown,cara\n").has("1 added", "Gains "+ashdown)
	cara.get(advice).is(http.StatusNotFound)
	dev.confirm(preview, "apply", "yes").has("Imported")
	cara.get(advice).has(adviceText)
	dev.get("/walls/export").has("ashdown", "cara")

	cara.ask("", "ashdown", "concealment")
	dev.post("/walls/hold", "id", "costs", "matter", "ashdown").has("costs")
	dev.post("/walls/hold", "id", "costs", "matter", "brightwell").has("is taken")
	dev.post("/walls/erasure", "matter", "ashdown").has("A legal hold is in the way: costs").lacks("Erase for good")
	dev.post("/walls/hold/release", "id", "costs", "reason", "Settled")
	dev.post("/walls/erasure", "confirm", "erase").is(http.StatusUnprocessableEntity)
	dryRun := dev.post("/walls/erasure", "matter", "ashdown").has("would destroy 1 document and 1 answer")
	dev.confirm(dryRun, "confirm", "yes").has("nothing has been erased")
	cara.get(advice).has(adviceText)
	dev.confirm(dryRun, "confirm", "erase").has("Receipt for an erasure", "destroyed 1 document")
	cara.get(advice).is(http.StatusNotFound)
	equal(t, "tables with the erased text", s.TablesHolding("concealment"), []string{})
}

func TestReviewAndGrants(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dev, ann := s.visitor("dev"), s.visitor("ann")
	s.visitor("bob").get("/items/" + s.advice)
	s.dev.OK("PUT /v1/compartments/ashdown/screens/bob", nil)
	dev.get("/review?matter=ashdown").has("nothing disclosed outside the wall", "had already been shown 1 item", "Screened: Bob")
	dev.get("/review/exposure?person=bob").has(s.advice[:8])
	for _, format := range []string{"html", "csv", "json"} {
		report := dev.get("/review/report?matter=ashdown&format=" + format).is(http.StatusOK)
		equal(t, format+" report", strings.Contains(report.html, s.advice[:8]) && strings.HasSuffix(report.Header.Get("Content-Disposition"), "review."+format), true)
	}
	checkpoint := strings.ReplaceAll(dev.get("/review/audit/checkpoint").html, "\n", "\r\n")
	dev.post("/review/audit", "checkpoint", checkpoint).has("The log verifies", "It still begins with")
	_, err := s.Pool.Exec(t.Context(), `set session_replication_role = replica; update events set person = 'ann' where person = 'bob'; reset session_replication_role`)
	must(t, err)
	dev.post("/review/audit").has("The log does not verify")

	grants := dev.post("/review/grants", "holder", "cara", "actions", "pay", "confirm_before", "pay", "confirmers", "ann", "field0", "pence", "max0", "500").has("pence: at most 500", "In force")
	dev.post("/review/grants", "holder", "cara", "actions", "pay", "max0", "500").has("no field's name")
	act := JSON{"action": "pay", "fields": JSON{"pence": 275}}
	act["confirmation"] = s.cara.OK("POST /v1/acts", act).Str("id")
	s.visitor("bob").get("/review").has("Nothing is waiting")
	ann.post(ann.get("/review").has("asks to: pay", "275").find(`action="(/review/confirmations/[^"]+)"`)).has("Confirmed", "Nothing is waiting")
	equal(t, "the confirmed act", s.cara.OK("POST /v1/acts", act).Str("decision"), "allow")
	dev.post(grants.find(`action="([^"]+/revocation)"`)).has("Revoked on")
	s.visitor("cara").get("/review/grants").has("Revoked on").lacks("Issue a grant")
}
