package bench

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// noticeable is the time in ms, at ten times the size, above which a minor feature gets a row of its own.
	noticeable  = 100
	worstListed = 5
)

func (r *PathRow) growth() float64 { return r.Median[1] / r.Median[0] }

func milliseconds(ms float64) string {
	if ms < 9.95 {
		return strconv.FormatFloat(ms, 'f', 1, 64)
	}
	return strconv.Itoa(int(math.Round(ms)))
}

// cell is bold if the time grew faster than the size.
func (r *PathRow) cell() string {
	if r == nil {
		return ""
	}
	cell := fmt.Sprintf("%s→%s (%.1fx)", milliseconds(r.Median[0]), milliseconds(r.Median[1]), r.growth())
	if r.growth() > float64(scales[1]) {
		return "**" + cell + "**"
	}
	return cell
}

// ReportPaths writes a Markdown table of medians, with a row for each feature, and then lists the worst.
func ReportPaths(w io.Writer, rows []*PathRow) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *PathRow) bool { return r.Median[0] == 0 || r.Median[1] == 0 })
	if len(rows) == 0 {
		return nil
	}
	var features []string
	cells, others, minor := map[[2]string]*PathRow{}, map[string]*PathRow{}, map[string]bool{}
	for _, r := range rows {
		cells[[2]string{r.Feature, r.Via}] = r
		if (!r.Minor || r.Median[1] > noticeable) && !slices.Contains(features, r.Feature) {
			features = append(features, r.Feature)
		}
	}
	for _, r := range rows {
		if slices.Contains(features, r.Feature) {
			continue
		}
		if minor[r.Feature] = true; others[r.Via] == nil || r.Median[1] > others[r.Via].Median[1] {
			others[r.Via] = r
		}
	}
	var out strings.Builder
	line := func(first string, cell func(way) string) {
		out.WriteString("| " + first + " |")
		for _, way := range ways {
			if slices.ContainsFunc(rows, func(r *PathRow) bool { return r.Via == way.name }) {
				out.WriteString(strings.TrimRight(" "+cell(way), " ") + " |")
			}
		}
		out.WriteString("\n")
	}
	line("Median ms, usual→ten times", func(w way) string { return w.heading })
	line("---", func(way) string { return "---" })
	for _, feature := range features {
		line(feature, func(w way) string { return cells[[2]string{feature, w.name}].cell() })
	}
	if len(minor) > 0 {
		line(fmt.Sprintf("The slowest of %d others", len(minor)), func(w way) string { return others[w.name].cell() })
	}

	worst := func(heading, format string, by func(*PathRow) float64) {
		slices.SortStableFunc(rows, func(a, b *PathRow) int { return cmp.Compare(by(b), by(a)) })
		var named, entries []string
		for _, r := range rows {
			if len(named) < worstListed && by(r) > 0 && !slices.Contains(named, r.Feature) {
				named, entries = append(named, r.Feature), append(entries, fmt.Sprintf("%s, by %s, "+format, r.Feature, r.Via, by(r)))
			}
		}
		if entries != nil {
			fmt.Fprintf(&out, "- **%s:** %s.\n", heading, strings.Join(entries, "; "))
		}
	}
	out.WriteString("\n")
	worst("Slowest at ten times", "%.0f ms", func(r *PathRow) float64 { return r.Median[1] })
	worst("Grew most", "%.1fx", (*PathRow).growth)
	worst("Furthest behind REST at ten times", "%.0f ms", func(r *PathRow) float64 {
		return r.Median[1] - cmp.Or(cells[[2]string{r.Feature, "rest"}], r).Median[1]
	})
	_, err := io.WriteString(w, out.String())
	return err
}
