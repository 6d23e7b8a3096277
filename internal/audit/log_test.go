package audit_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/migrations"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var equal = apitest.Equal

// fixture is a database with tenants 1 and 2, and no sequencer but the test.
type fixture struct {
	*audit.Log
	t    *testing.T
	pool *pgxpool.Pool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) fixture {
	f := fixture{t: t, pool: must(database.Open(t.Context(), pgtest.Database(t)))}
	t.Cleanup(f.pool.Close)
	if err := migrations.Apply(t.Context(), f.pool); err != nil {
		t.Fatal(err)
	}
	f.exec(`insert into tenants (name) values ('Gray + Co'), ('other')`)
	must(keyring.Open(t.Context(), f.pool))
	f.Log = f.instance()
	return f
}

func (f fixture) instance() *audit.Log {
	return must(audit.NewLog(f.pool, make([]byte, 32)))
}

func (f fixture) exec(sql string, args ...any) { must(f.pool.Exec(f.t.Context(), sql, args...)) }

// tamper does what the database's owner can.
func (f fixture) tamper(sql string) {
	f.exec(`begin; set local session_replication_role = replica; ` + sql + `; commit`)
}

const insert = `insert into events (tenant, at, person, action, outcome, compartment, items, walls, detail)
	select $1, now(), 'p' || n, 'retrieve', 'disclosed', '', array[gen_random_uuid()], array[gen_random_uuid()], '' from generate_series(1, $2) n`

func (f fixture) checkpoint(tenant int32) audit.Checkpoint {
	return must(f.Checkpoint(f.t.Context(), tenant))
}

func (f fixture) export(withhold func(*audit.Entry) bool) []string {
	var out strings.Builder
	if err := f.Export(f.t.Context(), &out, 1, f.checkpoint(1), withhold); err != nil {
		f.t.Fatal(err)
	}
	return slices.Collect(strings.Lines(out.String()))
}

func nothing(*audit.Entry) bool { return false }

func verify(lines []string, earlier audit.Checkpoint) audit.Verdict {
	return must(audit.Verify(strings.NewReader(strings.Join(lines, "")), &earlier, earlier.Key))
}

func wantProblem(t *testing.T, what string, v audit.Verdict, problem string) {
	t.Helper()
	if v.Verified != (problem == "") || !strings.Contains(v.Problem, problem) {
		t.Errorf("%s: verified is %v, with problem %q; want %q", what, v.Verified, v.Problem, problem)
	}
}

func TestAnAlteredExportIsCaught(t *testing.T) {
	f := newFixture(t)
	f.exec(insert, 1, 3)
	f.exec(insert, 2, 2)
	old := f.export(nothing)
	f.exec(insert, 1, 2)
	earlier := f.checkpoint(1)
	f.exec(insert, 1, 2)
	good := f.export(nothing)
	equal(t, "lines", len(good), 1+7)

	edited := strings.Replace(good[2], `"p2"`, `"p9"`, 1)
	_, leaf, _ := strings.Cut(strings.TrimSuffix(edited, "}\n"), `"entry":`)
	rehashed := `{"hash":"` + tlog.RecordHash([]byte(leaf)).String() + `","entry":` + leaf + "}\n"
	with := func(i, j int, lines ...string) []string { return slices.Replace(slices.Clone(good), i, j, lines...) }
	for _, c := range []struct {
		what    string
		lines   []string
		problem string
	}{
		{"untouched", good, ""},
		{"edited", with(2, 3, edited), "entry 1 was edited"},
		{"edited and hashed again", with(2, 3, rehashed), "not those of the earlier checkpoint"},
		{"edited under the cover of withholding", with(2, 3, strings.Replace(edited, `"entry"`, `"withheld":true,"entry"`, 1)), "entry 1 was edited"},
		{"removed", with(2, 3), "entry 2 stands where entry 1 should"},
		{"reordered", with(2, 4, good[3], good[2]), "entry 2 stands where entry 1 should"},
		{"truncated", good[:7], "there are 6 entries, but the checkpoint covers 7"},
		{"cut within a line", with(7, 8, good[7][:80]), "entry 6 is damaged"},
		{"an older export", old, "the earlier checkpoint covers 5"},
		{"a smaller size claimed", with(0, 1, strings.Replace(good[0], `\n7\n`, `\n6\n`, 1))[:7], "damaged or forged"},
	} {
		wantProblem(t, c.what, verify(c.lines, earlier), c.problem)
	}

	partial := f.export(func(e *audit.Entry) bool { return e.Person == "p2" })
	wantProblem(t, "withheld", verify(partial, earlier), "")
	equal(t, "withheld", verify(partial, earlier).Withheld, 3)
	equal(t, "names what is withheld", strings.Contains(strings.Join(partial, ""), `"p2"`), false)
	wantProblem(t, "another tenant's key", verify(good, f.checkpoint(2)), "was not signed by the key")
}

func TestAnAlteredDatabaseIsCaught(t *testing.T) {
	f := newFixture(t)
	f.exec(insert, 1, 5)
	earlier := f.checkpoint(1)
	for _, sql := range []string{`update events set person = ''`, `delete from events`, `truncate events`, `update log_runs set first = 1`, `delete from log_runs`} {
		_, err := f.pool.Exec(t.Context(), sql)
		equal(t, sql, database.Code(err), "42501")
	}
	both := func(what, problem string) {
		t.Helper()
		wantProblem(t, what, must(f.Check(t.Context(), 1, f.checkpoint(1), &earlier)), problem)
		wantProblem(t, what+", exported", verify(f.export(nothing), earlier), problem)
	}
	both("untouched", "")
	f.exec(`insert into events overriding system value select -1, tenant, at, person, action, outcome, compartment, items, walls, detail from events limit 1`)
	wantProblem(t, "slipped in", must(f.Check(t.Context(), 1, f.checkpoint(1), nil)), "not in the log: 1")
	f.tamper(`delete from events where id in (-1, 4)`)
	both("removed", "entry 3 was removed")
	f.tamper(`update events set at = at + '1 microsecond' where id = 2`)
	both("edited", "entry 1 was edited")
	f.tamper(`delete from log_runs; delete from log_gaps; insert into log_gaps values (1, 9223372036854775807)`)
	both("numbered afresh", "the log was cut short")
	f.exec(insert, 1, 5)
	both("numbered afresh and grown", "the log was rewritten")
	f.exec(`update signing_keys set secret = sha256(secret)`)
	wantProblem(t, "signed with another key", verify(f.export(nothing), earlier), "was not signed by the key")
}

func TestALateCommitIsNeitherAwaitedNorLost(t *testing.T) {
	f := newFixture(t)
	slow, abandoned := must(f.pool.Begin(t.Context())), must(f.pool.Begin(t.Context()))
	must(abandoned.Exec(t.Context(), insert, 1, 1))
	must(slow.Exec(t.Context(), insert, 1, 2))
	must(abandoned.Exec(t.Context(), insert, 1, 1))
	f.exec(insert, 1, 3)
	earlier := f.checkpoint(1)
	equal(t, "before the commit", earlier.Size, 3)
	equal(t, "ending the transactions", []error{slow.Commit(t.Context()), abandoned.Rollback(t.Context())}, []error{nil, nil})
	f.exec(`update log_gaps set noticed = now() - interval '1 year'`)
	f.exec(insert, 1, 1)
	equal(t, "after the commit", f.checkpoint(1).Size, 6)
	wantProblem(t, "export", verify(f.export(nothing), earlier), "")
	equal(t, "gaps", must(database.Column[int64](t.Context(), f.pool, `select first from log_gaps order by 1`)), []int{1, 4, 9})
}

func TestInstancesShareOneLog(t *testing.T) {
	f := newFixture(t)
	f.exec(insert, 1, 5000) // more than one run
	var checkpoints [4]audit.Checkpoint
	var instances sync.WaitGroup
	for i := range checkpoints {
		instances.Go(func() {
			for range 10 {
				f.exec(insert, 1+i%2, 7)
				checkpoints[i] = must(f.instance().Checkpoint(t.Context(), 1))
			}
		})
	}
	instances.Wait()
	equal(t, "sizes", []int64{f.checkpoint(1).Size, f.checkpoint(2).Size}, []int{5140, 140})
	for _, earlier := range checkpoints {
		wantProblem(t, "each instance's checkpoint", must(f.Check(t.Context(), 1, f.checkpoint(1), &earlier)), "")
	}
}
