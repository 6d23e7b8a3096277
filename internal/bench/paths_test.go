package bench

import (
	"slices"
	"strings"
	"testing"
)

func TestARouteThatNoFeatureCallsIsNamed(t *testing.T) {
	routes := []string{"POST /v1/items/batch", "GET /v1/items/{id}", "PATCH /v1/items/{id}", "GET /v1/items/{id}/history", "GET /v1/models"}
	if got, want := uncalled(routes, features), []string{"GET /v1/items/{id}/history", "PATCH /v1/items/{id}"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheTableMarksGrowthAndSumsUpMinorFeatures(t *testing.T) {
	var out strings.Builder
	err := ReportPaths(&out, []*PathRow{
		{Feature: "Import", Via: "rest", Median: [2]float64{2, 50}},
		{Feature: "Import", Via: "cli", Median: [2]float64{30, 90}},
		{Feature: "quick", Via: "rest", Minor: true, Median: [2]float64{1, 1}},
		{Feature: "slower", Via: "rest", Minor: true, Median: [2]float64{1, 2}},
		{Feature: "slow", Via: "cli", Minor: true, Median: [2]float64{100, 200}},
		{Feature: "failed", Via: "rest", Median: [2]float64{1, 0}},
	})
	const want = `| Median ms, usual→ten times | REST | CLI |
| --- | --- | --- |
| Import | **2.0→50 (25.0x)** | 30→90 (3.0x) |
| slow | | 100→200 (2.0x) |
| The slowest of 2 others | 1.0→2.0 (2.0x) | |
`
	if got := out.String(); err != nil || !strings.HasPrefix(got, want) || !strings.Contains(got, "behind REST at ten times:** Import, by cli, 40 ms.") {
		t.Errorf("%v\n%s", err, got)
	}
}
