package migrations_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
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
