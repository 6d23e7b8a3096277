// Package pgtest gives tests a real Postgres, started the way the server
// starts its own, and a database of their own in it. It never skips a test:
// if Postgres cannot start, the package fails.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/localpg"
)

var server *localpg.Server

// Main runs a package's tests beside one private Postgres. Call it from
// TestMain; it exits the process.
func Main(m interface{ Run() int }) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m interface{ Run() int }) (code int, err error) {
	dir, err := os.MkdirTemp("", "pgtest-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err = localpg.Start(context.Background(), dir, localpg.Options{
		Progress: os.Stderr,
		Settings: map[string]string{"fsync": "off", "full_page_writes": "off", "max_connections": "300"},
	})
	if err != nil {
		return 0, err
	}
	return m.Run(), server.Stop()
}

// Database returns the URL of a new, empty database. It lasts until the
// package's tests end, because dropping a database forces a checkpoint.
func Database(t testing.TB) string {
	t.Helper()
	if server == nil {
		t.Fatal("pgtest: TestMain must call pgtest.Main")
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	name := "test_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE template0")
	if err := errors.Join(err, conn.Close(ctx)); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	u, err := url.Parse(server.URL())
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	u.Path = "/" + name
	return u.String()
}
