//go:build linux

package faulttest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
)

type JSON = apitest.JSON

var equal = apitest.Equal

// binaryVariable names a program to test in place of this checkout's.
const binaryVariable = "RINGFENCE_BINARY"

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // much of the time goes in waiting for the server's own timeouts
	if os.Getenv(binaryVariable) == "" {
		dir, err := os.MkdirTemp("", "faulttest-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary := filepath.Join(dir, "ringfence")
		if said, err := exec.Command("go", "build", "-o", binary, "../../cmd/ringfence").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %s", err, said))
		}
		_ = os.Setenv(binaryVariable, binary)
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience bounds a request. It is far more than any needs on a busy machine.
const patience = 3 * time.Minute

// eventually also gives up once a client has failed the test.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if apitest.Eventually(t, what, func() bool { return t.Failed() || done() }); t.Failed() {
		t.FailNow()
	}
}

// server is "ringfence serve", which can be killed and started again on the same data.
type server struct {
	t         *testing.T
	data, log string
	// env holds the flags, so that the other commands get them too.
	env []string
	cmd *exec.Cmd
	url atomic.Pointer[string]
}

// serve starts a server with an empty tenant whose admin is "root".
func serve(t *testing.T, data string, env ...string) *server {
	s := &server{t: t, data: data, log: filepath.Join(t.TempDir(), "log")}
	s.env = slices.Concat(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RINGFENCE_") }),
		[]string{"RINGFENCE_DATA=" + data, "RINGFENCE_TENANT=firm", "RINGFENCE_EMBEDDER=none"}, env)
	t.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		if err := s.cmd.Wait(); err != nil {
			t.Errorf("the server ended with %v", err)
		}
		said := s.said()
		equal(t, "the log has content", strings.Contains(said, "zq"), false)
		if t.Failed() {
			t.Log(said[max(0, len(said)-6000):])
		}
	})
	s.start()
	s.run("tenant", "create", "firm", "--admin", "root")
	return s
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Getenv(binaryVariable), args...)
	cmd.Env = s.env
	return cmd
}

func (s *server) run(args ...string) string {
	s.t.Helper()
	var complaint strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%v: %v: %s", args, err, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func (s *server) said() string {
	said, _ := os.ReadFile(s.log)
	return string(said)
}

var readyLine = regexp.MustCompile(`ready.*(http://127\.0\.0\.1:\d+)`)

func (s *server) start() {
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(s.t, err)
	defer log.Close()
	before := len(s.said())
	s.cmd = s.command("serve", "--listen", "127.0.0.1:0")
	s.cmd.Stderr = log
	must(s.t, s.cmd.Start())
	eventually(s.t, "the server is ready", func() bool {
		if status(s.cmd.Process.Pid, "State") == "Z" {
			s.t.Fatal("the server did not start")
		}
		found := readyLine.FindStringSubmatch(s.said()[before:])
		if found != nil {
			s.url.Store(&found[1])
		}
		return found != nil
	})
}

// crash is kill -9, and what a service manager does next.
func (s *server) crash() {
	must(s.t, s.cmd.Process.Kill())
	s.url.Store(new("")) // the port is no longer ours
	_ = s.cmd.Wait()
	s.start()
}

// bearer calls the server where it listens now, and reports to t.
func (s *server) bearer(t testing.TB, token string) apitest.Person {
	return apitest.Server{URL: *s.url.Load()}.For(t).Bearer(token)
}

// status is the first word of a line of a process's status, or "".
func status(pid int, name string) string {
	all, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var value string
	_, rest, _ := strings.Cut(string(all), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}

// postmaster is the first process of the Postgres that runs in a test's data folder.
func postmaster(t *testing.T, data string) (pid int) {
	content, err := os.ReadFile(filepath.Join(data, "postgres", "postmaster.pid"))
	must(t, err)
	_, err = fmt.Sscan(string(content), &pid)
	must(t, err)
	return pid
}

func children(parent int) (pids []int) {
	all, _ := os.ReadDir("/proc")
	for _, entry := range all {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && status(pid, "PPid") == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}
