// Package bench measures Ringfence as its users meet it: a separate process,
// reached over HTTP with a token, and committing durably. Speed is reported
// beside a rival that does the same work on the same machine.
package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ringfence/ringfence/internal/localpg"
	"github.com/ringfence/ringfence/internal/porttest"
)

const (
	tenant = "bench"
	admin  = "admin"
)

// Setup is what every benchmark needs to know.
type Setup struct {
	// Binary is the ringfence program. If it is empty, this checkout is built.
	Binary string
	// Cache keeps vectors and loaded databases between runs.
	Cache string
	// Progress is told what is happening.
	Progress io.Writer
}

// Checkout returns the root of the module that the working directory is in.
func Checkout(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/ringfence/ringfence").Output()
	if err != nil {
		return "", fmt.Errorf("run this in a checkout of Ringfence, or give --binary and --corpus: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Scratch makes a folder for one run, on the cache's disk because /tmp may be
// in memory. It builds the program there if none was named. The caller
// removes the folder.
func (s *Setup) Scratch(ctx context.Context) (string, error) {
	if err := os.MkdirAll(s.Cache, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(s.Cache, "run-")
	if err != nil || s.Binary != "" {
		return dir, err
	}
	root, err := Checkout(ctx)
	if err == nil {
		s.Binary = filepath.Join(dir, "bin", "ringfence")
		_, err = output(exec.CommandContext(ctx, "go", "build", "-C", root, "-o", s.Binary, "./cmd/ringfence"))
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func (s *Setup) say(format string, args ...any) { fmt.Fprintf(s.Progress, format+"\n", args...) }

func output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

// Server is a running ringfence serve.
type Server struct {
	Addr string
	// Startup is the time from launch until it was ready to search.
	Startup time.Duration

	binary, data string
	cmd          *exec.Cmd
	stop         func() error
}

// Serve starts Ringfence on a data folder and waits until it is ready. Its
// output goes to a file beside that folder.
func (s *Setup) Serve(ctx context.Context, data string, postgres localpg.Options, flags ...string) (*Server, error) {
	port, err := porttest.Spare()
	if err != nil {
		return nil, err
	}
	server := &Server{Addr: "127.0.0.1:" + port, binary: s.Binary, data: data}
	if err := os.MkdirAll(data, 0o700); err != nil {
		return nil, err
	}
	args := append([]string{"serve", "--data", data, "--listen", server.Addr}, flags...)
	if postgres.Bin != "" {
		args = append(args, "--postgres-bin", postgres.Bin)
	}
	for name, value := range postgres.Settings {
		args = append(args, "--postgres-setting", name+"="+value)
	}
	log, err := os.Create(data + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server.cmd = server.command(context.WithoutCancel(ctx), args...)
	server.cmd.Stdout, server.cmd.Stderr = log, log

	began := time.Now()
	if err := server.cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() {
		err := server.cmd.Wait()
		if err != nil {
			said, _ := os.ReadFile(log.Name())
			err = fmt.Errorf("ringfence serve: %w: %s", err, said[max(0, len(said)-2000):])
		}
		ended <- err
	}()
	server.stop = sync.OnceValue(func() error {
		_ = server.cmd.Process.Signal(syscall.SIGTERM)
		return <-ended
	})
	for (Client{Addr: server.Addr}).Do(ctx, http.MethodGet, "/readyz", nil, nil) != nil {
		select {
		case err := <-ended:
			return nil, errors.Join(errors.New("the server ended before it was ready"), err)
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), server.Stop())
		case <-time.After(50 * time.Millisecond):
		}
	}
	server.Startup = time.Since(began)
	return server, nil
}

// command leaves out the user's RINGFENCE_DATABASE_URL and the like, so that a
// benchmark never writes to a real database. The embedder's variables pass.
func (s *Server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "RINGFENCE_") && !strings.HasPrefix(v, "RINGFENCE_EMBEDDER")
	})
	return cmd
}

// Stop shuts the server down and waits for it. It may be called more than once.
func (s *Server) Stop() error { return s.stop() }

// CreateTenant makes the benchmark's tenant and returns its administrator.
func (s *Server) CreateTenant(ctx context.Context) (Client, error) {
	if _, err := output(s.command(ctx, "tenant", "create", tenant, "--admin", admin, "--data", s.data)); err != nil {
		return Client{}, err
	}
	return s.As(ctx, admin)
}

// As returns a client that calls as the person.
func (s *Server) As(ctx context.Context, person string) (Client, error) {
	token, err := output(s.command(ctx, "token", "--tenant", tenant, "--person", person, "--data", s.data))
	return Client{Addr: s.Addr, Token: token}, err
}

// Enrol adds a person with the highest ceiling, and returns their client.
func (s *Server) Enrol(ctx context.Context, admin Client, person string, roles ...string) (Client, error) {
	body := Object{"name": person, "classification": "privileged", "roles": append([]string{}, roles...)}
	if err := admin.Do(ctx, http.MethodPut, "/v1/people/"+person, body, nil); err != nil {
		return Client{}, err
	}
	return s.As(ctx, person)
}

// Memory returns the server's resident bytes. Its Postgres is not counted.
func (s *Server) Memory(ctx context.Context) (int, error) {
	out, err := output(exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(s.cmd.Process.Pid)))
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.Atoi(out)
	return kilobytes << 10, err
}
