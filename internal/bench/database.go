package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/localpg"
)

// postgresFor is the configuration that both sides of a comparison get: room
// for all their data in shared buffers, and no WAL kept for replicas.
func postgresFor(bin string, dataBytes int) localpg.Options {
	return localpg.Options{Bin: bin, Settings: map[string]string{
		"shared_buffers":  fmt.Sprintf("%dMB", 256+dataBytes>>20),
		"wal_level":       "minimal",
		"max_wal_senders": "0",
	}}
}

// settle leaves a database as a long-running one would be: vacuumed, analysed,
// in memory, and with nothing left to write out.
func settle(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range []string{
		"VACUUM (ANALYZE)",
		"CREATE EXTENSION IF NOT EXISTS pg_prewarm",
		`SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 'i', 't') AND oid >= 16384`,
		"CHECKPOINT",
	} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// connect reaches the server's own Postgres, for data that would take too long to load through the API.
func (s *Server) connect(ctx context.Context) (*pgx.Conn, error) {
	url, err := localpg.URL(s.data)
	if err != nil {
		return nil, err
	}
	return pgx.Connect(ctx, url)
}

func (s *Server) settle(ctx context.Context) error {
	url, err := localpg.URL(s.data)
	if err != nil {
		return err
	}
	return settle(ctx, url)
}

// keepLoaded makes sure that kept is a loaded data folder. It is loaded under
// another name, so one that exists is complete.
func (s *Setup) keepLoaded(ctx context.Context, kept string, reload bool, postgres localpg.Options, flags []string, load func(*Server) error) error {
	if _, err := os.Stat(kept); err == nil && !reload {
		return nil
	}
	draft := kept + ".draft"
	if err := errors.Join(os.RemoveAll(kept), os.RemoveAll(draft)); err != nil {
		return err
	}
	// Loading is not timed, and a draft that is interrupted is thrown away.
	postgres.Settings = maps.Clone(postgres.Settings)
	postgres.Settings["synchronous_commit"] = "off"
	server, err := s.Serve(ctx, draft, postgres, flags...)
	if err != nil {
		return err
	}
	if err = load(server); err == nil {
		err = server.settle(ctx)
	}
	if err := errors.Join(err, server.Stop()); err != nil {
		return err
	}
	return os.Rename(draft, kept)
}

// serveCopy serves a copy of a kept folder, so that every run starts alike
// whatever the last one wrote.
func (s *Setup) serveCopy(ctx context.Context, kept, data string, postgres localpg.Options, flags []string) (*Server, error) {
	if err := copyFolder(ctx, kept, data); err != nil {
		return nil, err
	}
	return s.serveSettled(ctx, kept, data, postgres, flags)
}

func copyFolder(ctx context.Context, from, to string) error {
	_, err := output(exec.CommandContext(ctx, "cp", "-Rp", from, to))
	// Otherwise the copy would be written out while commits are being timed.
	syscall.Sync()
	return err
}

// serveSettled serves data, which came from the kept folder.
func (s *Setup) serveSettled(ctx context.Context, kept, data string, postgres localpg.Options, flags []string) (*Server, error) {
	server, err := s.Serve(ctx, data, postgres, flags...)
	if err != nil {
		return nil, fmt.Errorf("%w\nIf another version loaded %s, run again with --reload", err, kept)
	}
	if err := server.settle(ctx); err != nil {
		return nil, errors.Join(err, server.Stop())
	}
	return server, nil
}
