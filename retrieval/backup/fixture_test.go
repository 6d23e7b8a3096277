package backup_test

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/migrations"
)

var fixtureFrom = flag.String("fixture-from", "", "add the fixture of this ringfence binary's schema to testdata")

const fixtureModel = "fixture"

// fixture is what a release said of its own database. Its secrets open that database alone.
type fixture struct {
	Chambers   *chambers         `json:"chambers"`
	Sights     map[string]string `json:"sights"`
	Receipt    string            `json:"receipt"`
	ActReceipt string            `json:"act_receipt"`
	Checkpoint string            `json:"checkpoint"`
	Key        string            `json:"key"`
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	if *fixtureFrom != "" {
		addFixture(t, *fixtureFrom)
	}
	files := must(filepath.Glob("testdata/schema-*.backup"))
	equal(t, "there are fixtures", len(files) > 0, true)
	for _, name := range files {
		t.Run(filepath.Base(name), func(t *testing.T) {
			var was fixture
			equal(t, "reading", json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(name, "backup")+"json")), &was), nil)
			s, _ := restored(t, must(os.ReadFile(name)), final, apitest.Options{Embedder: apitest.StartEmbeddings(t).Model(fixtureModel)})
			was.Chambers.t = t
			was.holdsOn(t, s)
		})
	}
}

func (was fixture) holdsOn(t *testing.T, s *apitest.Server) {
	c := was.Chambers.on(s)
	root, ann, bob, rita := c.as("root"), c.as("ann"), c.as("bob"), c.as("rita")
	memory := c.as("intake").OK("POST /v1/items", JSON{"text": "t", "label": everyone})
	equal(t, "an agent's earlier reads", memory.Str("label.compartment"), "ashdown")
	equal(t, "an idempotency key", ann.Once("note").OK("POST /v1/items", c.note())["id"], c.IDs["note"])
	sights := c.sights()
	sameSights(t, sights, was.Sights)
	equal(t, "Bob finds", sights["bob finds"], "address archive balance circular defence digest guide letter memo minutes precedent")
	equal(t, "Ann's opinion, to her team and to the other side", []string{sights["cat: opinion"], sights["bob: opinion"]},
		"[stored It is zqopinion privileged ashdown [everyone] ]")
	equal(t, "by vector", ann.OK("POST /v1/retrieve", JSON{"query": "advice zqadvice", "mode": "vector", "limit": 1}).Each("results", "item_id"), []string{c.IDs["advice"]})
	equal(t, "erased", c.as("feed").Refused(409, "POST /v1/items", JSON{"text": "t", "external_id": "misfiled"})["code"], "erased")
	equal(t, "held", root.Refused(409, "POST /v1/erasures", in("birch"))["code"], "legal_hold")
	equal(t, "opposed", root.Refused(409, "PUT /v1/compartments/ashdown/clearances/bob", nil)["code"], "opposing_side")
	equal(t, "a retrieval that awaited its turn", ann.OK("POST /v1/conversations/"+c.IDs["tip conversation"]+"/turns", JSON{"question": "And?"}).Each("sources", "title"), "[guide]")

	var keys token.Keys
	equal(t, "receipt keys", json.Unmarshal([]byte(bob.Call("GET /v1/receipt-keys", nil).Body), &keys), nil)
	for _, receipt := range []string{was.Receipt, was.ActReceipt} {
		_, err := keys.Open(receipt)
		equal(t, "an old receipt", err, nil)
	}
	earlier := must(audit.OpenCheckpoint(was.Checkpoint, was.Key))
	verdict := must(audit.Verify(strings.NewReader(rita.Call("GET /v1/audit/export", nil).Body), &earlier, was.Key))
	equal(t, "the export, by the old key: "+verdict.Problem, verdict.Verified, true)

	root.OK("PUT /v1/compartments/ashdown/screens/cat", nil)
	c.as("cat").Refused(404, "GET "+c.Paths["opinion"], nil)
	root.OK("POST /v1/erasures", in("ashdown"))
	equal(t, "erasing old items", s.TablesHolding("zqfork"), "[]")
	c.isSound(was.Checkpoint)
}

// addFixture has a binary make a database, and backs it up at that binary's schema.
func addFixture(t *testing.T, binary string) {
	url := pgtest.Database(t)
	command := func(args ...string) *exec.Cmd { return exec.Command(binary, append(args, "--database-url", url)...) }
	run := func(args ...string) string { return strings.TrimSpace(string(must(command(args...).Output()))) }
	run("tenant", "create", "chambers", "--admin", "root")
	server := command("serve", "--listen", "127.0.0.1:0", "--embedder", apitest.StartEmbeddings(t).URL, "--embedder-model", fixtureModel)
	log := must(server.StderrPipe())
	equal(t, "starting", server.Start(), nil)
	defer func() { _ = server.Process.Signal(syscall.SIGTERM); _ = server.Wait() }()
	var address string
	for lines := bufio.NewScanner(log); address == "" && lines.Scan(); {
		_, address, _ = strings.Cut(lines.Text(), "msg=ready url=")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()

	c := found(t, address, func(person string) string {
		return run("token", "--tenant", "chambers", "--person", person, "--ttl", "876000h")
	})
	checkpoint := c.as("rita").OK("GET /v1/audit/checkpoint", nil)
	made := fixture{Chambers: c, Checkpoint: checkpoint.Str("note"), Key: checkpoint.Str("key"), Sights: c.sights(),
		Receipt:    c.as("ann").OK("POST /v1/uses", JSON{"items": []string{c.IDs["address"]}, "use": quoting}).Str("receipt"),
		ActReceipt: c.as("rita").OK("GET "+c.Paths["act"], nil).Str("receipt")}

	pool := open(t, url)
	for _, table := range must(database.Column[string](t.Context(), pool, `select tablename::text from pg_tables where schemaname = 'public' and tablename !~ '^qdrant_'`)) {
		if !must(database.Exists(t.Context(), pool, `select from `+pgx.Identifier{table}.Sanitize()+` limit 1`)) {
			t.Errorf("the fixture has nothing in the table %s: add something to found", table)
		}
	}
	name := fmt.Sprintf("testdata/schema-%04d.", must(migrations.Version(t.Context(), pool)))
	if _, err := os.Stat(name + "backup"); err == nil || t.Failed() {
		t.Fatalf("%sbackup is not written: it exists, or would be incomplete", name)
	}
	equal(t, "writing", os.WriteFile(name+"backup", take(t, pool), 0o644), nil)
	equal(t, "writing", os.WriteFile(name+"json", append(must(json.Marshal(made, json.Deterministic(true), jsontext.WithIndent(" "))), '\n'), 0o644), nil)
}
