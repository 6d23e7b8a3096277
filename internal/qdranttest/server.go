// Package qdranttest runs a real Qdrant for tests and benchmarks, on loopback and with its telemetry off.
package qdranttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ringfence/ringfence/internal/porttest"
)

// Server is one Qdrant node. It keeps its ports and its folder when it is stopped and started again.
type Server struct {
	// URL is its gRPC address, and REST its HTTP one.
	URL, REST string

	program, dir, peer string
	args, env          []string
	process            *exec.Cmd
	exited             chan struct{}
}

// New prepares a node that stores its data in dir. settings are variables such as "QDRANT__SERVICE__API_KEY=k".
func New(program, dir string, settings ...string) (*Server, error) {
	var ports [3]string
	for i := range ports {
		port, err := porttest.Spare()
		if err != nil {
			return nil, err
		}
		ports[i] = port
	}
	const host = "http://127.0.0.1:"
	return &Server{URL: host + ports[0], REST: host + ports[1], peer: host + ports[2], program: program, dir: dir,
		env: append([]string{"QDRANT__SERVICE__HOST=127.0.0.1", "QDRANT__SERVICE__GRPC_PORT=" + ports[0], "QDRANT__SERVICE__HTTP_PORT=" + ports[1],
			"QDRANT__CLUSTER__P2P__PORT=" + ports[2], "QDRANT__TELEMETRY_DISABLED=true", "QDRANT__LOG_LEVEL=WARN"}, settings...)}, os.MkdirAll(dir, 0o700)
}

// Join makes the node part of the cluster that first begins, which may be itself. Call it before Start.
func (s *Server) Join(first *Server) {
	s.env, s.args = append(s.env, "QDRANT__CLUSTER__ENABLED=true"), []string{"--uri", s.peer}
	if first != s {
		s.args = append(s.args, "--bootstrap", first.peer)
	}
}

// Start runs the node, and returns once it is listening.
func (s *Server) Start(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "qdrant.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := exec.Command(s.program, s.args...), make(chan struct{})
	process.Dir, process.Env, process.Stdout, process.Stderr = s.dir, s.env, log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() { _ = process.Wait(); close(exited) }()
	for !s.listening(ctx) {
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("qdrant exited: %s", said)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.Kill())
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) listening(ctx context.Context) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.URL[len("http://"):])
	if err != nil {
		return false
	}
	defer conn.Close()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.REST+"/readyz", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return !errors.Is(err, syscall.ECONNREFUSED) // it may speak only TLS
	}
	defer response.Body.Close()
	return response.StatusCode != http.StatusServiceUnavailable
}

// Process is the running node.
func (s *Server) Process() *os.Process { return s.process.Process }

// Stop lets the node shut down cleanly.
func (s *Server) Stop() error { return s.end(os.Interrupt) }

// Kill ends the node as a crash would.
func (s *Server) Kill() error { return s.end(os.Kill) }

func (s *Server) end(signal os.Signal) error {
	if s.process == nil {
		return nil
	}
	if err := s.Process().Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.exited
	return nil
}
