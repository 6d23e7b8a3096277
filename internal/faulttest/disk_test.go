//go:build linux

package faulttest

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/localpg"
)

// diskVariable tells the test that it has a mount namespace to itself, and where to mount the disk.
const diskVariable = "FAULTTEST_DISK"

const noDisk = "a full disk was NOT tested: this user cannot mount a tmpfs in a private namespace"

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	disk := os.Getenv(diskVariable)
	if disk == "" {
		inOwnNamespace(t)
		return
	}
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); err != nil {
		t.Skipf("%s: %v", noDisk, err)
	}
	f := newFirm(t, filepath.Join(disk, "data"), withModel(t))
	whileFull := func(t *testing.T, meanwhile func(*load)) {
		f.underLoad(t, func(l *load) {
			ballast, err := os.Create(filepath.Join(disk, "ballast"))
			must(t, err)
			defer func() { must(t, errors.Join(ballast.Close(), os.Remove(ballast.Name()))) }()
			_, err = io.Copy(ballast, filler('x'))
			equal(t, "the disk is full", errors.Is(err, syscall.ENOSPC), true)
			meanwhile(l)
			l.turnedAway()
		})
	}
	t.Run("tables cannot grow", func(t *testing.T) { whileFull(t, func(*load) {}) })
	t.Run("the write-ahead log cannot grow, and Postgres cannot start", func(t *testing.T) {
		url, err := localpg.URL(f.data)
		must(t, err)
		conn, err := pgx.Connect(t.Context(), url)
		must(t, err)
		defer conn.Close(t.Context())
		whileFull(t, func(*load) {
			// Each switch leaves a file of the log behind, as 16 MB of writes would.
			eventually(t, "Postgres stops", func() bool {
				_, _ = conn.Exec(t.Context(), `select pg_logical_emit_message(true, '', ''), pg_switch_wal()`)
				return conn.IsClosed()
			})
			eventually(t, "a start fails", func() bool { return strings.Contains(f.said(), "did not start") })
		})
	})
}

// inOwnNamespace runs the test again where its mount is seen by nothing else, and goes when it ends.
func inOwnNamespace(t *testing.T) {
	var said strings.Builder
	again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), diskVariable+"="+t.TempDir()), &said, &said
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		again.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := again.Start(); err != nil {
		t.Skipf("%s: %v", noDisk, err)
	}
	if err := again.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &said)
	}
	if strings.Contains(said.String(), noDisk) {
		t.Skip(noDisk)
	}
}

// filler is one byte, without end.
type filler byte

func (f filler) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(f)
	}
	return len(p), nil
}
