// Package localpg runs a private Postgres inside a data folder.
//
// The database listens only on a Unix socket that no other user can reach. It
// stops when the process that started it ends, however that happens, and is
// started again if it dies first. Its log holds no statement, parameter or
// row. An existing cluster is never deleted or upgraded.
package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	clusterName = "postgres"
	logName     = "postgres.log"
	lockName    = "postgres.lock"

	pollEvery = 10 * time.Millisecond
)

// Options adjusts Start. The zero value is right for production.
type Options struct {
	// Bin is the folder that holds postgres and initdb. If it is empty, an
	// installed Postgres is found, or else one is downloaded.
	Bin string
	// Settings override the tuning. Those that keep the database and its log
	// private are refused.
	Settings map[string]string
	// Progress is told of downloads, first-time set-up and restarts.
	Progress io.Writer
}

// Server is a running Postgres.
type Server struct {
	dataDir  string
	bin      string
	account  account
	socket   string
	args     []string
	progress io.Writer
	owner    *flock.Flock
	stop     func() error
}

// Start runs the cluster in dataDir/postgres, creating it on first use, and
// returns once it accepts connections. ctx bounds only the start.
func Start(ctx context.Context, dataDir string, o Options) (*Server, error) {
	return start(ctx, dataDir, o, accountsForRoot)
}

func start(ctx context.Context, dataDir string, o Options, forRoot func(owner) []account) (*Server, error) {
	if err := checkSettings(o.Settings); err != nil {
		return nil, err
	}
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	s := &Server{dataDir: dataDir, progress: o.Progress, owner: flock.New(filepath.Join(dataDir, lockName))}
	if s.progress == nil {
		s.progress = io.Discard
	}
	held, err := s.owner.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the database in %s: %w", dataDir, err)
	}
	if !held {
		return nil, fmt.Errorf("the database in %s is in use by another server", dataDir)
	}
	if err := s.prepare(ctx, o, forRoot); err != nil {
		return nil, errors.Join(err, s.release())
	}
	p, err := s.launch(ctx)
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- s.supervise(life, p) }()
	s.stop = sync.OnceValue(func() error {
		cancel()
		return errors.Join(<-stopped, s.release())
	})
	return s, nil
}

// URL returns the connection string. It holds no secret, and stays the same
// when Postgres is started again.
func (s *Server) URL() string { return socketURL(s.socket) }

// Stop ends open sessions, shuts Postgres down and waits for it. It may be
// called more than once.
func (s *Server) Stop() error { return s.stop() }

func (s *Server) cluster() string { return filepath.Join(s.dataDir, clusterName) }

func (s *Server) prepare(ctx context.Context, o Options, forRoot func(owner) []account) error {
	major, err := clusterMajor(s.cluster())
	if err != nil {
		return err
	}
	if s.bin, err = findBinaries(ctx, o.Bin, major, s.progress); err != nil {
		return err
	}
	if err := s.chooseAccount(ctx, forRoot); err != nil {
		return err
	}
	if major == 0 {
		if err := s.createCluster(ctx, o.Settings["fsync"] != "off"); err != nil {
			return err
		}
	}
	if s.socket, err = makeSocketDir(s.dataDir); err != nil {
		return err
	}
	if err := s.account.give(s.socket); err != nil {
		return err
	}
	s.args = s.arguments(ctx, o.Settings)
	return nil
}

func (s *Server) release() error {
	return errors.Join(os.RemoveAll(s.socket), s.owner.Unlock())
}

// launch starts the postmaster and waits until it accepts connections.
func (s *Server) launch(ctx context.Context) (*process, error) {
	presence, err := takeOver(ctx, s.cluster())
	if err != nil {
		return nil, err
	}
	defer presence.Close()
	// No Postgres is running, so whatever this lock file says is stale.
	_ = os.Remove(filepath.Join(s.socket, socketName+".lock"))
	log, err := os.OpenFile(filepath.Join(s.dataDir, logName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	cmd := exec.Command(filepath.Join(s.bin, "postgres"), s.args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{presence}
	p, err := spawn(cmd, s.account)
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	for {
		if pm := readPostmaster(s.cluster()); pm.ready && pm.pid == cmd.Process.Pid {
			return p, nil
		}
		select {
		case <-p.ended:
			said, _ := io.ReadAll(io.NewSectionReader(log, logStart, 4096))
			return nil, fmt.Errorf("the database did not start (%v): %s", cmd.ProcessState, bytes.TrimSpace(said))
		case <-ctx.Done():
			_ = p.stop()
			return nil, ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// supervise keeps Postgres running until ctx ends, then stops it.
func (s *Server) supervise(ctx context.Context, p *process) error {
	for {
		select {
		case <-ctx.Done():
			return p.stop()
		case <-p.ended:
		}
		fmt.Fprintf(s.progress, "Postgres ended (%v); starting it again.\n", p.cmd.ProcessState)
		if p = s.relaunch(ctx); p == nil {
			return nil
		}
	}
}

// relaunch tries until Postgres is up. It returns nil if ctx ends first.
func (s *Server) relaunch(ctx context.Context) *process {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		p, err := s.launch(ctx)
		if err == nil || ctx.Err() != nil {
			return p
		}
		fmt.Fprintln(s.progress, err)
	}
}
