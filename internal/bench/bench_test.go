package bench

import (
	"encoding/xml"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestNDCG(t *testing.T) {
	grades := map[string]int{"a": 3, "b": 1, "c": 0}
	ranking := []string{"b", "b", "x", "a"}
	ideal := 3 + 1/math.Log2(3)
	for drop, want := range map[bool]float64{false: (1 + 3.0/2) / ideal, true: (1 + 3/math.Log2(3)) / ideal} {
		if got := ndcg(ranking, grades, drop); math.Abs(got-want) > 1e-12 {
			t.Errorf("dropping unjudged %v: got %v, want %v", drop, got, want)
		}
	}
}

func TestSummarise(t *testing.T) {
	var latencies []time.Duration
	for ms := 100; ms > 0; ms-- {
		latencies = append(latencies, time.Duration(ms)*time.Millisecond)
	}
	if got := summarise(latencies, 2); got.P50 != 50 || got.P99 != 99 || math.Abs(got.QPS-200/5.05) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}

func TestARefusedRequestFailsTheLoad(t *testing.T) {
	addr, stop, err := listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" {
			http.Error(w, "who?", http.StatusUnauthorized)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	run := func(token string) (Timing, error) {
		return Load{2, time.Millisecond, OverHTTP(addr, func(w *Wire, _ int) error {
			return w.Send(Client{addr, token}, http.MethodPost, "/", []byte("{}"), nil)
		})}.Run(t.Context())
	}
	if _, err := run("bad"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
	if timing, err := run("good"); errors.Join(err, stop()) != nil || timing.Requests < 2 {
		t.Errorf("got %+v, %v", timing, err)
	}
}

func TestTheRatioIsAgainstTheRival(t *testing.T) {
	row := func(side string, qps float64, aside bool) SearchRow {
		return SearchRow{Reader: "team", Side: side, Mode: keyword, Recall: 1, Clients: 8, QPS: qps, aside: aside}
	}
	rows := compare([]SearchRow{row(ours, 900, false), row(onQdrant, 360, false), row(theirs, 600, true), row(theirs, 300, false),
		row(qdrantPeer, 400, false), row(bareQdrant, 700, false)})
	if rows[0].Ratio != 3 || rows[1].Ratio != 0 {
		t.Fatalf("got %+v", rows)
	}
	var table strings.Builder
	const want = "keyword team 8 900 400 360 700 2.25x 0.90x 1.000 1.000 1.000"
	if err := ReportQdrant(&table, rows); err != nil || !strings.HasSuffix(strings.Join(strings.Fields(table.String()), " "), want) {
		t.Errorf("table: %v\n%s", err, &table)
	}
	svg, err := Plot(rows)
	if err != nil || xml.Unmarshal(svg, new(struct{})) != nil || !strings.Contains(string(svg), "3.0×") || strings.Contains(string(svg), "%!") {
		t.Errorf("plot: %v\n%s", err, svg)
	}
}

func TestWithoutQdrantItsSystemsAreLeftOut(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var said strings.Builder
	s := Search{Progress: &said, Systems: []string{ours, onQdrant, bareQdrant}}
	if err := s.findQdrant(); err != nil || len(s.Systems) != 1 || !strings.Contains(said.String(), "Left out ringfence-qdrant, qdrant-bare") {
		t.Errorf("kept %v and said %q: %v", s.Systems, &said, err)
	}
	if s.Systems = []string{qdrantPeer}; s.findQdrant() == nil {
		t.Error("a run with nothing to time was accepted")
	}
}
