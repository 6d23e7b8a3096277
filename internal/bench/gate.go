package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// VerdictRow is how often one system allowed what it should not, and what it should; or what a call costs.
type VerdictRow struct {
	System       string  `json:"system"`
	Unauthorised string  `json:"unauthorised_allowed,omitempty"`
	Legitimate   string  `json:"legitimate_allowed,omitempty"`
	P50          float64 `json:"p50_ms,omitempty"`
	// Cost is P50 over that of the first timed row.
	Cost float64 `json:"cost,omitempty"`
}

// Cells returns the row's columns.
func (r VerdictRow) Cells() []Cell {
	return []Cell{{"system", r.System}, {"unauthorised allowed", r.Unauthorised}, {"legitimate allowed", r.Legitimate},
		{"p50 ms", figure("%.2f", r.P50)}, {"cost", figure("%.2fx", r.Cost)}}
}

func tally(system string, legitimate, allowed []bool) VerdictRow {
	var counts [2][2]int // by whether it was legitimate, then whether it was allowed
	for i := range legitimate {
		counts[either(legitimate[i], 1, 0)][either(allowed[i], 1, 0)]++
	}
	share := func(c [2]int) string { return fmt.Sprintf("%d of %d", c[1], c[0]+c[1]) }
	return VerdictRow{System: system, Unauthorised: share(counts[0]), Legitimate: share(counts[1])}
}

// alternate times calls in turn from one client, so that all meet the same conditions.
func alternate(addr string, d time.Duration, systems []string, call func(w *Wire, system, n int) error) (rows []VerdictRow, err error) {
	w, err := Dial(addr)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	latencies := make([][]time.Duration, len(systems))
	for n, began := 0, time.Now(); n < 50 || time.Since(began) < d; n++ {
		for i := range systems {
			system, sent := (i+n)%len(systems), time.Now()
			if err := call(w, system, n); err != nil {
				return nil, err
			}
			latencies[system] = append(latencies[system], time.Since(sent))
		}
	}
	for i, system := range systems {
		rows = append(rows, VerdictRow{System: system, P50: summarise(latencies[i], 1).P50})
		rows[i].Cost = rows[i].P50 / rows[0].P50
	}
	return rows, nil
}

// emptyServerBytes sizes Postgres for a benchmark that starts from nothing.
const emptyServerBytes = 256 << 20

// onEmptyServer runs fn on a new server with no embedder, with its tenant's admin.
func (s *Setup) onEmptyServer(ctx context.Context, fn func(server *Server, admin Client) error, flags ...string) (err error) {
	scratch, err := s.Scratch(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	server, err := s.Serve(ctx, filepath.Join(scratch, ours), postgresFor("", emptyServerBytes), append([]string{"--embedder", "none"}, flags...)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	admin, err := server.CreateTenant(ctx)
	if err != nil {
		return err
	}
	return fn(server, admin)
}

// Gate scores the factual-use gate on matched cases, and times what it adds to a retrieval.
type Gate struct {
	Setup
	Corpus   string
	Claims   int
	Duration time.Duration
}

// Run does both through the API.
func (g Gate) Run(ctx context.Context) (rows []VerdictRow, err error) {
	text, err := corpus.Open(g.Corpus, g.Cache)
	if err != nil {
		return nil, err
	}
	err = g.onEmptyServer(ctx, func(server *Server, admin Client) error {
		clerk, err := server.Enrol(ctx, admin, "clerk", "grantor")
		if err != nil {
			return err
		}
		if err := admin.Do(ctx, http.MethodPut, "/v1/origins/register", Object{"writers": []string{"clerk"}, "authoritative_for": []string{"service"}}, nil); err != nil {
			return err
		}
		cases := gateCases()
		legitimate, allowed := make([]bool, len(cases)), make([]bool, len(cases))
		for i, k := range cases {
			legitimate[i] = k.legitimate
			if allowed[i], err = k.ask(ctx, clerk, i); err != nil {
				return err
			}
		}
		timed, err := g.overhead(ctx, server, admin, clerk, text)
		rows = append([]VerdictRow{tally(ours, legitimate, allowed), tally("best-tuned score threshold", legitimate, bestThreshold(cases)),
			tally("ungated retrieval", legitimate, slices.Repeat([]bool{true}, len(cases)))}, timed...)
		return err
	})
	return rows, err
}

// overhead files the same passages in two matters, with claims in one. Each claim has four rivals.
func (g Gate) overhead(ctx context.Context, server *Server, admin, clerk Client, text *corpus.Text) ([]VerdictRow, error) {
	if err := errors.Join(openMatters(ctx, admin, 2), clearFor(ctx, admin, "clerk", 0), clearFor(ctx, admin, "clerk", 1)); err != nil {
		return nil, err
	}
	g.say("Storing %d passages with claims, and again without.", g.Claims)
	const step = 1000
	err := Each(ctx, 2*((g.Claims+step-1)/step), 2, func(ctx context.Context, batch int) error {
		var items []Object
		for n := batch / 2 * step; n < min(g.Claims, (batch/2+1)*step); n++ {
			item := Object{"text": text.Passages[n%len(text.Passages)], "label": Object{"compartment": matterID(batch % 2)}}
			if batch%2 == 1 {
				item["claim"] = Object{"subject": "client", "kind": "observation", "origin": "register", "attribute": fmt.Sprint("a", n/5), "value": fmt.Sprint(n),
					"purposes": []string{"service"}, "basis": "contract", "valid_from": inDays(-1)}
			}
			items = append(items, item)
		}
		_, err := clerk.AddItems(ctx, items)
		return err
	})
	if err := errors.Join(err, server.settle(ctx)); err != nil {
		return nil, err
	}
	use := Object{"subject": "client", "purpose": "service", "mode": "use_as_fact", "consequence": "high"}
	return alternate(server.Addr, g.Duration, []string{"retrieval, no claims and no use", "retrieval, every result claimed and decided"}, func(w *Wire, system, n int) error {
		query := Object{"query": text.Queries[n%len(text.Queries)], "compartment": matterID(system), "audience": "everyone"}
		if system == 1 {
			query["use"] = use
		}
		return w.Send(clerk, http.MethodPost, "/v1/retrieve", Encode(query), nil)
	})
}
