package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	draftPrefix = clusterName + ".draft-"
	pidFileName = "postmaster.pid"
)

// clusterMajor returns the major version that made the cluster, or 0 if there
// is no cluster yet.
func clusterMajor(cluster string) (int, error) {
	if _, err := os.Stat(cluster); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	version, err := os.ReadFile(filepath.Join(cluster, "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("%s is not a usable Postgres cluster: %w", cluster, err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(version)))
	if err != nil {
		return 0, fmt.Errorf("%s has a damaged PG_VERSION file: %w", cluster, err)
	}
	return major, nil
}

// createCluster runs initdb in a draft folder and renames it, so a cluster
// that exists is whole, and a draft that exists never held data.
func (s *Server) createCluster(ctx context.Context, durable bool) error {
	entries, err := os.ReadDir(s.dataDir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), draftPrefix) {
			// An interrupted initdb may still be tidying up; a leftover does no harm.
			_ = os.RemoveAll(filepath.Join(s.dataDir, e.Name()))
		}
	}
	draft, err := os.MkdirTemp(s.dataDir, draftPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := s.account.give(draft); err != nil {
		return err
	}
	args := []string{"--pgdata", draft, "--username", superuser, "--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject"}
	if durable {
		fmt.Fprintf(s.progress, "Creating a database in %s.\n", s.cluster())
		args = append(args, "--data-checksums")
	} else {
		args = append(args, "--no-sync")
	}
	if err := run(ctx, s.account, filepath.Join(s.bin, "initdb"), args...); err != nil {
		return fmt.Errorf("create the database: %w", err)
	}
	if err := os.Rename(draft, s.cluster()); err != nil {
		return err
	}
	// Were the rename lost in a power cut, real data would pass for a draft.
	parent, err := os.Open(s.dataDir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// run waits for a program, and puts its complaint in the error.
func run(ctx context.Context, as account, program string, args ...string) error {
	var complaint bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &complaint
	p, err := spawn(cmd, as)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		_ = p.stop()
		return ctx.Err()
	case <-p.ended:
	}
	if p.err != nil {
		return fmt.Errorf("%w: %s", p.err, bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}

// postmaster is what Postgres says of itself in postmaster.pid.
type postmaster struct {
	pid    int
	socket string
	ready  bool
}

// readPostmaster leaves out whatever is missing or not yet written.
func readPostmaster(cluster string) postmaster {
	content, _ := os.ReadFile(filepath.Join(cluster, pidFileName))
	var lines [8]string
	copy(lines[:], strings.Split(string(content), "\n"))
	pid, _ := strconv.Atoi(lines[0])
	return postmaster{pid: pid, socket: lines[4], ready: strings.TrimSpace(lines[7]) == "ready"}
}

// tryPresence locks the cluster's folder, or returns nil if it is locked. The
// postmaster inherits this lock and hands it to its children, so it is held
// exactly while one of them lives. A process id proves less: it is reused.
func tryPresence(cluster string) (*os.File, error) {
	folder, err := os.Open(cluster)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return folder, nil
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, folder.Close()
	}
	return nil, errors.Join(err, folder.Close())
}

// takeOver ends any Postgres left by an earlier server, clears what a killed
// one leaves behind, and returns the presence lock for the next to inherit.
func takeOver(ctx context.Context, cluster string) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stopPatience)
	defer cancel()
	for asked := false; ; {
		presence, err := tryPresence(cluster)
		if err != nil {
			return nil, err
		}
		pm := readPostmaster(cluster)
		if presence != nil {
			// A Postgres started by hand holds no presence lock, so its pid file
			// is left for Postgres to judge.
			if pm.pid == 0 || isOurSocketDir(pm.socket) {
				_ = os.Remove(filepath.Join(cluster, pidFileName))
			}
			return presence, nil
		}
		if !asked && pm.pid > 0 {
			_ = syscall.Kill(pm.pid, syscall.SIGINT)
			asked = true
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("an earlier Postgres is still running in %s: %w", cluster, ctx.Err())
		case <-time.After(pollEvery):
		}
	}
}
