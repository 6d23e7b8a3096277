package localpg

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRootRunsPostgresUnderAClosedFolder(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can try root's ways of running Postgres")
	}
	parent := t.TempDir()
	must(t, os.Chmod(parent, 0o700))
	dir := filepath.Join(parent, "data")
	_, err := start(t.Context(), dir, quick, func(owner) []account { return nil })
	wantError(t, err, "ordinary user")

	// The cluster moves, as if into a container, from each way to the next.
	first := mustStart(t, dir, quick)
	want(t, first.URL(), "CREATE TABLE kept AS SELECT 'kept' AS word", "")
	must(t, first.Stop())
	for _, a := range accountsForRoot(owner{})[1:] {
		t.Run(a.name, func(t *testing.T) {
			if err := run(t.Context(), a, "/bin/sh", "-c", ":"); err != nil {
				t.Skipf("this system forbids it: %v", err)
			}
			s, err := start(t.Context(), dir, quick, func(owner) []account { return []account{a} })
			want(t, stopAtEnd(t, s, err).URL(), "SELECT word FROM kept", "kept")
		})
	}
	for _, path := range []string{parent, dir} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s was opened up: %v, %v", path, info, err)
		}
	}
}
