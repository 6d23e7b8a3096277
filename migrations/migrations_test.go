package migrations_test

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/migrations"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func open(t *testing.T, url string) *pgxpool.Pool {
	pool, err := database.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func TestInstancesThatStartTogetherAllSucceed(t *testing.T) {
	url := pgtest.Database(t)
	var instances errgroup.Group
	for range 3 {
		pool := open(t, url)
		instances.Go(func() error { return migrations.Apply(t.Context(), pool) })
	}
	if err := instances.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	pool := open(t, pgtest.Database(t))
	if err := migrations.Apply(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	if _, err := pool.Exec(t.Context(), `insert into schema_versions (version_id, is_applied) values (9999, true)`); err != nil {
		t.Fatal(err)
	}
	if err := migrations.Apply(t.Context(), pool); err == nil || !strings.Contains(err.Error(), "newer Ringfence") {
		t.Errorf("got %v, want a refusal of the newer schema", err)
	}
}

func TestAnUnfinishedRestoreIsNeverServed(t *testing.T) {
	pool, nothing := open(t, pgtest.Database(t)), func() error { return nil }
	died := func() error {
		if err := migrations.Apply(t.Context(), pool); err == nil || !strings.Contains(err.Error(), "interrupted") {
			t.Errorf("starting a server: got %v, want a refusal", err)
		}
		if err := migrations.Rebuild(t.Context(), pool, 9, nothing, nothing); err == nil || !strings.Contains(err.Error(), "another restore") {
			t.Errorf("a second restore: got %v, want a refusal", err)
		}
		runtime.Goexit() // like a killed process, it clears nothing up
		return nil
	}
	var first sync.WaitGroup
	first.Go(func() { _ = migrations.Rebuild(t.Context(), pool, 9, nothing, died) })
	first.Wait()
	if _, err := migrations.Version(t.Context(), pool); err == nil {
		t.Error("the database passes for whole")
	}
	if err := errors.Join(migrations.Rebuild(t.Context(), pool, 9, nothing, nothing), migrations.Apply(t.Context(), pool)); err != nil {
		t.Errorf("restoring again: %v", err)
	}
}

func TestACommandMigratesOnlyWhereNoServerRuns(t *testing.T) {
	url := pgtest.Database(t)
	server, command := open(t, url), open(t, url)
	older, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(server), os.DirFS("."), goose.WithTableName(migrations.VersionTable))
	if err == nil {
		_, err = older.UpTo(t.Context(), 9)
	}
	if err := errors.Join(err, older.Close()); err != nil {
		t.Fatal(err)
	}
	refused := migrations.ApplyUnlessServed(t.Context(), command)
	if version, _ := migrations.Version(t.Context(), command); !errors.Is(refused, migrations.ErrServed) || version != 9 {
		t.Errorf("beside a server: got %v and version %d, want a refusal and 9", refused, version)
	}
	server.Close()
	var commands errgroup.Group
	for _, pool := range []*pgxpool.Pool{command, open(t, url)} {
		commands.Go(func() error { return migrations.ApplyUnlessServed(t.Context(), pool) })
	}
	err = commands.Wait()
	if version, _ := migrations.Version(t.Context(), command); err != nil || version != migrations.Latest() {
		t.Errorf("two commands, with no server: got %v and version %d", err, version)
	}
}
