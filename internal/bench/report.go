package bench

import (
	"encoding/json"
	"fmt"
	"io"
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
