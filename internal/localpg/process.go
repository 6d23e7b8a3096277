package localpg

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// stopPatience is how long a clean shutdown may take. Cutting one short loses
// nothing: the next start replays the write-ahead log.
const stopPatience = time.Minute

// process is a Postgres program that cannot outlive this one.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
	err   error // set before ended is closed
}

// spawn starts cmd in a session of its own, out of reach of the terminal's
// Ctrl-C, beside a watchdog. The watchdog reads a pipe that only this process
// can write to, so the kernel wakes it even after kill -9.
func spawn(cmd *exec.Cmd, as account) (*process, error) {
	cmd.Dir = "/"
	// PGPORT, PGDATA and the like are meant for some other database.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	// On macOS a postmaster with no valid locale aborts.
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	if err := as.start(cmd); err != nil {
		return nil, err
	}
	watchdog := exec.Command("/bin/sh", "-c", `read -r _; kill -INT "$1"`, "postgres-watchdog", strconv.Itoa(cmd.Process.Pid))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	p := &process{cmd: cmd, ended: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
		close(p.ended)
	}()
	return p, nil
}

// stop asks for Postgres's "fast" shutdown, and failing that its "immediate" one.
func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGINT)
	select {
	case <-p.ended:
	case <-time.After(stopPatience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		<-p.ended
	}
	if p.err != nil {
		return fmt.Errorf("stop Postgres: %w", p.err)
	}
	return nil
}
