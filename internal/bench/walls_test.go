package bench

import (
	"io"
	"testing"
)

// Run checks its own outcomes, so this fails when the schema moves away from the rows that it writes in SQL.
func TestWallsThroughARealServer(t *testing.T) {
	rows, err := Walls{Cache: t.TempDir(), Progress: io.Discard, Turns: fewTurns, Descendants: 200, Repeats: 1}.Run(t.Context())
	if err != nil || len(rows) != 6 || rows[5].Operation != "erase a source of 200" {
		t.Errorf("got %+v, %v", rows, err)
	}
}
