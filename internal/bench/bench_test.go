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
	row := func(reader, system string, qps float64, rival bool) SearchRow {
		return SearchRow{Reader: reader, System: system, Mode: keyword, Timing: Timing{Clients: 8, QPS: qps}, rival: rival}
	}
	rows := compare(
		[]SearchRow{row("team", ours, 900, false)},
		[]SearchRow{row("broad", "any", 1, true), row("team", "any", 300, true), row("team", "all", 600, false)})
	if len(rows) != 3 || rows[0].Ratio != 3 {
		t.Fatalf("got %+v", rows)
	}
	svg, err := Plot(rows)
	if err != nil || xml.Unmarshal(svg, new(struct{})) != nil || !strings.Contains(string(svg), "3.0×") || strings.Contains(string(svg), "%!") {
		t.Errorf("plot: %v\n%s", err, svg)
	}
}
