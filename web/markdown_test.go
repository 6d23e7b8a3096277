package web

import (
	"strings"
	"testing"
)

func TestAVastTableIsShownAsText(t *testing.T) {
	table := func(size int) string { return "a\n" + strings.Repeat("-|", size) + "\n" + strings.Repeat("a\n", size) }
	if page := string(renderAnswer(table(3), nil)); !strings.Contains(page, "<table>") {
		t.Errorf("a small table is not formatted: %s", page)
	}
	if page := string(renderAnswer(table(300), nil)); strings.Contains(page, "<td>") {
		t.Error("a table of 90,000 cells was built")
	}
}
