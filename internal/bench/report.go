package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Cell is one named value of a table's row.
type Cell struct{ Column, Value string }

// Row is a result that can be shown in a table. Every row of a table has the
// same columns.
type Row interface{ Cells() []Cell }

// Report writes rows as a table, or as a JSON list.
func Report[R Row](w io.Writer, rows []R, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(append([]R{}, rows...))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, row := range rows {
		var columns, values []string
		for _, cell := range row.Cells() {
			columns, values = append(columns, cell.Column), append(values, cell.Value)
		}
		if i == 0 {
			fmt.Fprintln(table, strings.Join(columns, "\t"))
		}
		fmt.Fprintln(table, strings.Join(values, "\t"))
	}
	return table.Flush()
}

// figure formats a number, and leaves zero, which is one not measured, blank.
func figure(format string, x float64) string {
	if x == 0 {
		return ""
	}
	return fmt.Sprintf(format, x)
}

// Cells returns the timing's columns.
func (t Timing) Cells() []Cell {
	return []Cell{
		{"clients", fmt.Sprint(t.Clients)},
		{"qps", figure("%.1f", t.QPS)},
		{"p50 ms", figure("%.2f", t.P50)},
		{"p99 ms", figure("%.2f", t.P99)},
	}
}

// Cells returns the row's columns, without its Costs.
func (r SearchRow) Cells() []Cell {
	cells := append([]Cell{{"reader", r.Reader}, {"mode", r.Mode}}, r.Timing.Cells()...)
	return append(cells, Cell{"recall", fmt.Sprintf("%.3f", r.Recall)}, Cell{"ratio", figure("%.1fx", r.Ratio)}, Cell{"system", r.System})
}

// ReportCosts writes, in words, the Costs that the table leaves out.
func ReportCosts(w io.Writer, rows []SearchRow) {
	for i, r := range rows {
		if r.Costs == nil {
			continue
		}
		if i == 0 {
			fmt.Fprintf(w, "\nRingfence was ready %.1f s after a restart. After the searches it held %d bytes a passage, Postgres aside.\n",
				r.RestartSeconds, r.BytesPerPassage)
		}
		if r.IngestQPS > 0 {
			fmt.Fprintf(w, "While it stored %.0f passages a second, %s search for %s kept %.0f%% of its rate.\n",
				r.IngestRate, r.Mode, r.Reader, 100*r.IngestQPS/r.QPS)
		}
	}
}

// heat is the rows of one reader, mode and number of clients, as a line of the Qdrant table.
type heat []SearchRow

func (h heat) Cells() []Cell {
	builtIn, peer, moved := rowOf(h, ours), rowOf(h, qdrantPeer), rowOf(h, onQdrant)
	return []Cell{
		{"mode", h[0].Mode}, {"reader", h[0].Reader}, {"clients", fmt.Sprint(h[0].Clients)},
		{"built-in", figure("%.0f", builtIn.QPS)}, {"peer", figure("%.0f", peer.QPS)},
		{"on Qdrant", figure("%.0f", moved.QPS)}, {"bare", figure("%.0f", rowOf(h, bareQdrant).QPS)},
		{"built-in/peer", figure("%.2fx", builtIn.QdrantRatio)}, {"on Qdrant/peer", figure("%.2fx", moved.QdrantRatio)},
		{"built-in recall", figure("%.3f", builtIn.Recall)}, {"peer recall", figure("%.3f", max(peer.Recall, rowOf(h, bareQdrant).Recall))},
		{"on Qdrant recall", figure("%.3f", moved.Recall)},
	}
}

// ReportQdrant writes the table of the systems that use Qdrant, if any was timed.
func ReportQdrant(w io.Writer, rows []SearchRow) error {
	if !slices.ContainsFunc(rows, func(r SearchRow) bool { return needsQdrant(r.Side) }) {
		return nil
	}
	var heats []heat
	for i, r := range rows {
		if i == 0 || r.Reader != rows[i-1].Reader || r.Mode != rows[i-1].Mode || r.Clients != rows[i-1].Clients {
			heats = append(heats, nil)
		}
		heats[len(heats)-1] = append(heats[len(heats)-1], r)
	}
	slices.SortStableFunc(heats, func(a, b heat) int {
		return cmp.Or(b[0].Clients-a[0].Clients, cmp.Compare(b[0].Mode, a[0].Mode))
	})
	fmt.Fprintln(w, `
Searches a second. The peer is Qdrant with a Postgres look-up, log row and text; bare is its query alone.
Its keyword recall is below 1 because it weighs words by the whole collection, hidden passages included.`)
	return Report(w, heats, false)
}
