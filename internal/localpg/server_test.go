package localpg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var quick = Options{Settings: map[string]string{"fsync": "off"}}

func mustStart(t *testing.T, dir string, o Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), dir, o)
	return stopAtEnd(t, s, err)
}

func stopAtEnd(t *testing.T, s *Server, err error) *Server {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

// ask runs one statement and returns its first value, if it has one.
func ask(url, sql string, args ...any) (value string, err error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	if err := conn.QueryRow(ctx, sql, args...).Scan(&value); !errors.Is(err, pgx.ErrNoRows) {
		return value, err
	}
	return "", nil
}

func want(t *testing.T, url, sql, value string) {
	t.Helper()
	if got, err := ask(url, sql); err != nil || got != value {
		t.Fatalf("%s: got %q, %v; want %q", sql, got, err, value)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(pollEvery) {
		if time.Now().After(limit) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func TestACluster(t *testing.T) {
	t.Setenv("PGPORT", "1")
	dir := filepath.Join(t.TempDir(), "a firm's data")
	draft := filepath.Join(dir, draftPrefix+"1")
	must(t, os.MkdirAll(draft, 0o700))
	must(t, os.WriteFile(filepath.Join(draft, "PG_VERSION"), []byte("15\n"), 0o600))
	must(t, mustStart(t, dir, quick).Stop())
	s := mustStart(t, dir, Options{Settings: map[string]string{"work_mem": "5MB"}})

	t.Run("replaces an interrupted initdb", func(t *testing.T) {
		if _, err := os.Stat(draft); err == nil {
			t.Error("the draft is still there")
		}
	})
	t.Run("is durable and tuned", func(t *testing.T) {
		for name, value := range map[string]string{
			"fsync": "on", "synchronous_commit": "on", "server_encoding": "UTF8", "jit": "off", "shared_buffers": "128MB", "work_mem": "5MB",
		} {
			want(t, s.URL(), "SHOW "+name, value)
		}
		want(t, s.URL(), "SELECT datcollate FROM pg_database WHERE datname = current_database()", "C")
		want(t, s.URL(), "SELECT (setting = 'lz4' OR NOT 'lz4' = ANY (enumvals))::text FROM pg_settings WHERE name = 'default_toast_compression'", "true")
	})
	t.Run("is private", func(t *testing.T) {
		want(t, s.URL(), "SHOW listen_addresses", "")
		for _, path := range []string{s.socket, filepath.Join(s.socket, socketName), s.cluster(), filepath.Join(dir, logName)} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is open to others: %v, %v", path, info, err)
			}
		}
	})
	t.Run("is found by a second process but not started twice", func(t *testing.T) {
		if url, err := URL(dir); err != nil || url != s.URL() {
			t.Errorf("URL: %q, %v", url, err)
		}
		_, err := Start(t.Context(), dir, quick)
		wantError(t, err, "in use")
		want(t, s.URL(), "SELECT 'up'", "up")
	})
	t.Run("logs no content", func(t *testing.T) {
		want(t, s.URL(), "CREATE TABLE notes (text text PRIMARY KEY)", "")
		want(t, s.URL(), "INSERT INTO notes VALUES ('zanzibar')", "")
		for _, sql := range []string{"INSERT INTO notes VALUES ($1)", "SELECT $1::text::int", "SELECT $1 zanzibar zanzibar"} {
			_, err := ask(s.URL(), sql, "zanzibar")
			wantError(t, err, "SQLSTATE")
		}
		// Postgres would quote the statement that a killed session was running.
		_, err := ask(s.URL(), "COPY (SELECT 'zanzibar') TO PROGRAM 'kill -9 $PPID'")
		wantError(t, err, "")
		var log []byte
		eventually(t, "Postgres recovers", func() bool {
			log, _ = os.ReadFile(filepath.Join(dir, logName))
			_, err := ask(s.URL(), "SELECT ''")
			return err == nil && strings.Contains(string(log), "terminated by signal 9")
		})
		if strings.Contains(string(log), "zanzibar") {
			t.Errorf("the log holds content:\n%s", log)
		}
	})
	t.Run("stops", func(t *testing.T) {
		must(t, s.Stop())
		_, err := URL(dir)
		wantError(t, err, "no database is running")
	})
	t.Run("names a bad setting", func(t *testing.T) {
		for name, phrase := range map[string]string{"no_such_thing": "no_such_thing", "listen_addresses": "private", "Log-Statement": "lower case"} {
			_, err := Start(t.Context(), dir, Options{Settings: map[string]string{name: "all"}})
			wantError(t, err, phrase)
		}
	})
	t.Run("needs its own major version", func(t *testing.T) {
		must(t, os.WriteFile(filepath.Join(s.cluster(), "PG_VERSION"), []byte("99\n"), 0o600))
		for _, bin := range []string{"", s.bin} {
			_, err := Start(t.Context(), dir, Options{Bin: bin})
			wantError(t, err, "made by Postgres 99")
		}
		_, err := Start(t.Context(), dir, Options{Bin: dir})
		wantError(t, err, "no Postgres server in")
	})
}

func TestAPathTooLongForASocket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long, spaced ", 12))
	s := mustStart(t, dir, quick)
	url, err := URL(dir)
	must(t, err)
	want(t, url, "SELECT 'up'", "up")
	must(t, s.Stop())
	if _, err := os.Stat(s.socket); err == nil {
		t.Error("the socket's folder was left behind")
	}
}
