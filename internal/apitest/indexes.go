package apitest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/internal/qdranttest"
	"github.com/ringfence/ringfence/retrieval/qdrant"
)

// suiteIndex is nil while a package's tests run on the built-in index.
var suiteIndex *qdrant.Config

// OnBothIndexes makes a package's tests part of the conformance suite: it runs them on the built-in index, and again
// on the Qdrant at QDRANT_URL (with QDRANT_API_KEY), or else on one started from PATH. Call it from TestMain.
func OnBothIndexes(m *testing.M) { pgtest.Main(twice{m}) }

type twice struct{ *testing.M }

func (m twice) Run() int {
	if code := m.M.Run(); code != 0 {
		return code
	}
	code, err := m.onQdrant()
	if err != nil {
		fmt.Println("FAIL on Qdrant:", err)
		return 1
	}
	return code
}

func (m twice) onQdrant() (code int, err error) {
	suiteIndex = &qdrant.Config{URLs: []string{os.Getenv("QDRANT_URL")}, APIKey: os.Getenv("QDRANT_API_KEY"), Patience: time.Minute}
	if suiteIndex.URLs[0] == "" {
		program, missing := exec.LookPath("qdrant")
		if missing != nil {
			fmt.Println("SKIPPED on Qdrant: QDRANT_URL is not set, and there is no qdrant on PATH")
			return 0, nil
		}
		dir, err := os.MkdirTemp("", "qdranttest-")
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		server, err := qdranttest.New(program, dir)
		if err == nil {
			err = server.Start(context.Background())
		}
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, server.Kill()) }()
		suiteIndex.URLs[0] = server.URL
	}
	fmt.Println("Again, on Qdrant:")
	return m.M.Run(), nil
}

// openQdrant returns nil for no config. With tidy, the database's collections are dropped when the test ends.
func openQdrant(t testing.TB, pool *pgxpool.Pool, log *slog.Logger, config *qdrant.Config, tidy bool) *qdrant.Index {
	if config == nil {
		return nil
	}
	index, err := qdrant.Open(t.Context(), pool, log, *config)
	must(t, err)
	t.Cleanup(func() {
		defer index.Close()
		if tidy {
			must(t, index.Disown(context.Background()))
			_, _ = index.SettleStrays(context.Background(), true) // one that a test ended too soon for is missing
		}
	})
	return index
}

// Eventually waits for something that the server does in the background.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
