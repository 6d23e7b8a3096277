//go:build linux

package faulttest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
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

// The test stands in for whatever starts an external Postgres again.
func TestCrashesWithAnExternalPostgres(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	postgres, err := localpg.Start(t.Context(), data, localpg.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, postgres.Stop()) })
	crashes(t, newFirm(t, t.TempDir(), withModel(t), impatient, "RINGFENCE_DATABASE_URL="+postgres.URL()), data)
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
		first := postmaster(l.t, data)
		signal := func(s syscall.Signal) {
			for _, pid := range children(first) {
				_ = syscall.Kill(pid, s) // it may have just ended
			}
		}
		must(l.t, syscall.Kill(first, syscall.SIGSTOP))
		defer func() {
			signal(syscall.SIGCONT)
			must(l.t, syscall.Kill(first, syscall.SIGCONT))
		}()
		eventually(l.t, "the postmaster stops", func() bool { return status(first, "State") == "T" })
		signal(syscall.SIGSTOP)
		l.turnedAway()
		nobody := f.bearer(l.t, "")
		nobody.OK("GET /healthz", nil)
		nobody.Refused(503, "GET /readyz", nil)
		f.as(l.t, "dan").Refused(503, "GET /v1/items/"+f.advice, nil)
	})
}

// ended waits for the rest of a Postgres to follow one of its processes.
func ended(t *testing.T, pids []int) {
	for _, pid := range pids {
		eventually(t, "the old Postgres has gone", func() bool { state := status(pid, "State"); return state == "" || state == "Z" })
	}
}
