package bench

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// Plot draws, as SVG, Ringfence's rate over the peer's for each mode and reader
// at the largest number of clients. The scale is logarithmic, so half as fast
// lies as far from par as twice as fast.
func Plot(rows []SearchRow) ([]byte, error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r SearchRow) bool { return r.Ratio == 0 })
	if len(rows) == 0 {
		return nil, errors.New("there is nothing to plot unless both ringfence and peer are timed")
	}
	clients := slices.MaxFunc(rows, func(a, b SearchRow) int { return a.Clients - b.Clients }).Clients
	rows = slices.DeleteFunc(rows, func(r SearchRow) bool { return r.Clients != clients })
	slices.SortStableFunc(rows, func(a, b SearchRow) int { return cmp.Compare(b.Mode, a.Mode) })

	const left, right, top, pitch = 150.0, 560.0, 62.0, 24.0
	low, high := 1.0, 10.0
	for _, r := range rows {
		low, high = min(low, r.Ratio), max(high, r.Ratio)
	}
	x := func(ratio float64) float64 { return left + (right-left)*math.Log(ratio/low)/math.Log(high/low) }

	var bars strings.Builder
	y := top
	for i, r := range rows {
		if i == 0 || r.Mode != rows[i-1].Mode {
			y += pitch / 2
			fmt.Fprintf(&bars, `<text x="16" y="%g" font-weight="bold">%s</text>`+"\n", y+13, html.EscapeString(r.Mode))
		}
		from, to := min(x(1), x(r.Ratio)), max(x(1), x(r.Ratio))
		fmt.Fprintf(&bars, `<text x="%g" y="%g" text-anchor="end">%s</text>`+"\n", left-10, y+13, html.EscapeString(r.Reader))
		fmt.Fprintf(&bars, `<rect x="%.1f" y="%g" width="%.1f" height="17" fill="#2b6c8f"/>`+"\n", from, y, to-from)
		fmt.Fprintf(&bars, `<text x="%.1f" y="%g"><tspan font-weight="bold">%.1f×</tspan><tspan dx="6" fill="#666">%.0f against %.1f a second</tspan></text>`+"\n",
			to+6, y+13, r.Ratio, r.QPS, r.QPS/r.Ratio)
		y += pitch
	}

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 %g" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">Searches a second: Ringfence over Postgres at its best</text>
<text x="16" y="46" fill="#666">%d passages, %d clients, top 10 with text and a durable record</text>
`, y+32, rows[0].Passages, clients)
	for decade := math.Pow(10, math.Floor(math.Log10(low))); decade <= high; decade *= 10 {
		for _, tick := range []float64{decade, 2 * decade, 5 * decade} {
			if low <= tick && tick <= high {
				fmt.Fprintf(&svg, `<path d="M%.1f %g V%g" stroke="#ddd"/><text x="%.1[1]f" y="%[4]g" text-anchor="middle" fill="#666">%.4g×</text>`+"\n",
					x(tick), top+4, y+2, y+18, tick)
			}
		}
	}
	return []byte(svg.String() + bars.String() + "</svg>\n"), nil
}
