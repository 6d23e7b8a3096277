package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const serveEnv = "LOCALPG_TEST_SERVE"

// TestMain lets the test binary stand in for a server that can be killed. It
// prints the URL, and at each Ctrl-C whether its database still answers.
func TestMain(m *testing.M) {
	dir := os.Getenv(serveEnv)
	if dir == "" {
		os.Exit(m.Run())
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	s, err := Start(context.Background(), dir, quick)
	if err != nil {
		panic(err)
	}
	fmt.Println(s.URL())
	go func() {
		for range interrupts {
			fmt.Println(ask(s.URL(), "SELECT 'up'"))
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// serve starts that stand-in, in a process group of its own as a shell would.
func serve(t *testing.T, dir string) (cmd *exec.Cmd, nextLine func() string) {
	t.Helper()
	cmd = exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), serveEnv+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	lines := bufio.NewScanner(out)
	return cmd, func() string {
		lines.Scan()
		return lines.Text()
	}
}

func TestEndings(t *testing.T) {
	// Short enough for the socket to go inside it, with a space in its name.
	dir, err := os.MkdirTemp("/tmp", "local pg")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	cluster := filepath.Join(dir, clusterName)
	gone := func() bool {
		presence, err := tryPresence(cluster)
		must(t, err)
		return presence != nil && presence.Close() == nil
	}
	const stored = "SELECT word FROM kept"

	t.Run("Ctrl-C spares Postgres and kill -9 does not", func(t *testing.T) {
		server, nextLine := serve(t, dir)
		url := nextLine()
		want(t, url, "CREATE TABLE kept AS SELECT 'kept' AS word", "")
		pid := readPostmaster(cluster).pid
		must(t, syscall.Kill(-server.Process.Pid, syscall.SIGINT))
		if got := nextLine(); got != "up <nil>" || readPostmaster(cluster).pid != pid {
			t.Errorf("after Ctrl-C: %s", got)
		}
		must(t, syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		eventually(t, "Postgres stops", gone)
	})
	t.Run("a killed Postgres is started again", func(t *testing.T) {
		s := mustStart(t, dir, quick)
		pid := readPostmaster(cluster).pid
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		eventually(t, "a new Postgres is ready", func() bool {
			pm := readPostmaster(cluster)
			return pm.ready && pm.pid != pid
		})
		want(t, s.URL(), stored, "kept")
	})
	t.Run("a leftover postmaster is replaced", func(t *testing.T) {
		old := &Server{dataDir: dir, progress: io.Discard}
		must(t, old.prepare(t.Context(), quick, accountsForRoot))
		p, err := old.launch(t.Context())
		must(t, err)
		want(t, mustStart(t, dir, quick).URL(), stored, "kept")
		<-p.ended
	})
	t.Run("a stale pid file may name an innocent process", func(t *testing.T) {
		bystander := exec.Command("sleep", "600")
		must(t, bystander.Start())
		s := mustStart(t, dir, quick)
		pidFile := filepath.Join(cluster, pidFileName)
		content, err := os.ReadFile(pidFile)
		must(t, err)
		must(t, s.Stop())
		_, rest, _ := strings.Cut(string(content), "\n")
		must(t, os.WriteFile(pidFile, []byte(strconv.Itoa(bystander.Process.Pid)+"\n"+rest), 0o600))

		_, err = URL(dir)
		wantError(t, err, "no database is running")
		want(t, mustStart(t, dir, quick).URL(), stored, "kept")
		must(t, bystander.Process.Kill())
		wantError(t, bystander.Wait(), "killed")
	})
}
