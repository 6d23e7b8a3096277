//go:build linux

package faulttest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/localpg"
)

// impatient shortens the wait before a silent Postgres is given up on.
const impatient = "PGCONNECT_TIMEOUT=5"

// withModel gives a server a model whose answers repeat nothing of the question.
func withModel(t *testing.T) string { return "RINGFENCE_MODEL_URL=" + apitest.NewModel(t).URL }

func TestCrashesWithAPrivatePostgres(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	crashes(t, newFirm(t, data, withModel(t), impatient), data)
}

func TestCrashesWithAnExternalPostgres(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	crashes(t, newFirm(t, t.TempDir(), withModel(t), impatient, "RINGFENCE_DATABASE_URL="+external(t, data)), data)
}

// external runs a Postgres, and stands in for whatever would start it again. It returns the URL.
func external(t *testing.T, data string) string {
	postgres, err := localpg.Start(t.Context(), data, localpg.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, postgres.Stop()) })
	return postgres.URL()
}

// crashes takes the folder that Postgres runs in.
func crashes(t *testing.T, f *firm, data string) {
	fault := func(name string, happen func(*load)) { t.Run(name, func(t *testing.T) { f.underLoad(t, happen) }) }
	fault("kill -9 of the server", func(*load) { f.crash() })
	fault("kill -9 of the postmaster", func(l *load) {
		first := postmaster(l.t, data)
		orphans := children(first)
		must(l.t, syscall.Kill(first, syscall.SIGKILL))
		ended(l.t, orphans)
	})
	fault("kill -9 of a backend", func(l *load) {
		var backends []int
		for _, pid := range children(postmaster(l.t, data)) {
			if title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(title), "[local]") {
				backends = append(backends, pid)
			}
		}
		must(l.t, syscall.Kill(backends[0], syscall.SIGKILL))
		ended(l.t, backends)
	})
	fault("Postgres frozen", func(l *load) {
		defer freeze(l.t, data)()
		l.turnedAway()
		nobody := f.bearer(l.t, "")
		nobody.OK("GET /healthz", nil)
		nobody.Refused(503, "GET /readyz", nil)
		f.as(l.t, "dan").Refused(503, "GET /v1/items/"+f.advice, nil)
	})
}

// A request that is past its first read waits on a statement that has no deadline.
func TestASlowStatementIsAwaitedAndAFrozenOneIsNot(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	pool, err := database.Open(t.Context(), external(t, data)+"&connect_timeout=5")
	must(t, err)
	defer pool.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	tx, err := pool.Begin(ctx)
	must(t, err)
	defer tx.Rollback(ctx)
	_, err = tx.Exec(ctx, `select pg_sleep(8)`)
	must(t, err)

	thaw := sync.OnceFunc(freeze(t, data))
	defer thaw()
	_, err = tx.Exec(ctx, `select`)
	equal(t, "it failed as an outage, and by itself", []any{database.Unavailable(err), ctx.Err()}, "[true <nil>]")
	thaw()
	eventually(t, "the pool works again", func() bool { return pool.Ping(ctx) == nil })
}

// freeze stops every process of a Postgres.
func freeze(t *testing.T, data string) (thaw func()) {
	first := postmaster(t, data)
	signalChildren := func(s syscall.Signal) {
		for _, pid := range children(first) {
			_ = syscall.Kill(pid, s) // it may have just ended
		}
	}
	thaw = func() {
		signalChildren(syscall.SIGCONT)
		_ = syscall.Kill(first, syscall.SIGCONT)
	}
	must(t, syscall.Kill(first, syscall.SIGSTOP))
	for status(first, "State") != "T" { // until then it could start another child
		time.Sleep(time.Millisecond)
	}
	signalChildren(syscall.SIGSTOP)
	return thaw
}

// ended waits for the rest of a Postgres to follow one of its processes.
func ended(t *testing.T, pids []int) {
	for _, pid := range pids {
		eventually(t, "the old Postgres has gone", func() bool { state := status(pid, "State"); return state == "" || state == "Z" })
	}
}
