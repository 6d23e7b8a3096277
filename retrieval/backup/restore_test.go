package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/dump"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/migrations"
)

func start(t *testing.T) (*apitest.Firm, *chambers) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	return f, found(t, f.URL, func(person string) string { return f.As(person).Token })
}

func rotate(t *testing.T, f *apitest.Firm, purpose keyring.Purpose, retire ...string) {
	must(f.Directory.AlterKeys(t.Context(), func(ring keyring.Ring) ([]keyring.Purpose, keyring.Ring, error) {
		return []keyring.Purpose{purpose}, slices.DeleteFunc(slices.Clone(ring), func(k keyring.Key) bool { return !slices.Contains(retire, k.ID()) }), nil
	}))
}

func TestAReplayReopensNothing(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	leaked := f.Root.Token
	rotate(t, f, keyring.Token)
	c := found(t, f.URL, func(person string) string { return f.As(person).Token })
	c.Bearers["leaked"] = leaked
	root, ann, rita, feed := c.as("root"), c.as("ann"), c.as("rita"), c.as("feed")
	other := f.Firm()
	gone := other.Root.Add("zqelsewhere", nil)
	root.OK("PUT /v1/compartments/ashdown/waivers/eve", JSON{"reason": "zqreason"})
	root.OK("PUT /v1/holds/lifted", JSON{"items": []string{c.IDs["letter"]}})
	kept, before := rita.OK("GET /v1/audit/checkpoint", nil).Str("note"), c.sights()
	file := take(t, f.Pool)
	balance := JSON{"items": []string{c.IDs["balance"]}, "use": quoting}

	// People and walls.
	root.OK("PUT /v1/compartments/ashdown/screens/cat", JSON{"reason": "zqreason"})
	root.OK("DELETE /v1/compartments/ashdown/clearances/intake", nil)
	root.OK("PUT /v1/compartments/birch/clearances/bob", JSON{"valid_until": time.Now().Add(-time.Minute)})
	root.OK("DELETE /v1/keys/set/holders/bob", nil)
	root.OK("DELETE /v1/compartments/ashdown/waivers/eve", nil)
	root.OK("PUT /v1/compartments/birch/clearances/eve", nil)
	root.OK("DELETE /v1/compartments/birch/clearances/eve", nil)
	root.OK("PUT /v1/compartments/commons", JSON{"open": false})
	root.OK("PUT /v1/compartments/ashdown", JSON{"dispute": "d", "side": "claimant"})
	root.OK("PUT /v1/people/dan", JSON{"classification": "confidential"})
	root.OK("PUT /v1/people/eve", JSON{"classification": "privileged", "active": false})
	root.OK("PUT /v1/people/new", JSON{"name": "zqname", "classification": "privileged"})
	root.OK("PUT /v1/compartments/cedar", JSON{"name": "zqname"})
	root.OK("PUT /v1/compartments/cedar/clearances/ann", nil)
	root.OK("PUT /v1/keys/circle", JSON{"name": "zqname"})
	root.OK("PUT /v1/keys/circle/holders/new", nil)
	root.OK("DELETE /v1/credentials/"+c.IDs["credential"], nil)
	rotate(t, f, keyring.Receipt, "token-1")
	// Items and conversations.
	root.OK("PUT "+c.Paths["precedent"]+"/label", JSON{"classification": "confidential", "compartment": "cedar", "owners": []string{"everyone"}})
	root.OK("DELETE "+c.Paths["minutes"]+"?reason=zqreason", nil)
	root.OK("DELETE "+c.Paths["circular"]+"?keep_derived=true", nil)
	root.OK("POST "+c.Paths["retracted"]+"/restore", nil)
	ann.OK("PATCH /v1/conversations/"+c.IDs["tip conversation"], JSON{"shared": false})
	newer := feed.OK("POST /v1/items", JSON{"text": "zqnewer", "external_id": "memo"}).Str("id")
	// Erasures and holds.
	root.OK("DELETE /v1/holds/lifted", nil)
	root.OK("PUT /v1/holds/memo", JSON{"items": []string{newer, ann.Add("zqlost", nil)}, "reason": "zqreason"})
	fleeting := JSON{"text": "zqfleeting", "external_id": "fleeting", "label": everyone}
	erased := []string{c.IDs["letter"], feed.OK("POST /v1/items", fleeting).Str("id")}
	ann.Ask("", "zqfleeting")
	erasure := root.OK("POST /v1/erasures", JSON{"items": erased, "reason": "zqreason"}).Str("id")
	root.OK("PUT "+c.Paths["rota"]+"/label", JSON{"classification": "confidential", "compartment": "old", "owners": []string{"everyone"}})
	c.keep("erasure of a matter", "/v1/erasures/", root.OK("POST /v1/erasures", in("old")))
	other.Root.OK("POST /v1/erasures", JSON{"items": []string{gone}})
	// Authority.
	confirmed := JSON{"action": "pay", "confirmation": c.IDs["act"]}
	equal(t, "the confirmed act", c.as("intake").OK("POST /v1/acts", confirmed)["decision"], "allow")
	rita.OK("DELETE "+c.Paths["consent"], nil)
	rita.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"file"}, "supersedes": c.IDs["grant"]})
	root.OK("PUT /v1/origins/registry", nil)
	root.OK("PUT /v1/policy", JSON{"other_purposes": "material"})
	feed.OK("POST /v1/items", JSON{"text": "t", "label": everyone, "claim": JSON{"supersedes": c.IDs["balance"]}})
	root.OK("PUT /v1/people/feed", JSON{"classification": "privileged"})
	late := f.Firm()

	list, after := decisions(t, f.Pool), c.sights()
	equal(t, "text in the list", bytes.Contains(list, []byte("zq")), false)
	s, report := restored(t, file, list, apitest.Options{})
	r := c.on(s)
	root, ann, rita, feed = r.as("root"), r.as("ann"), r.as("rita"), r.as("feed")
	sameSights(t, r.sights(), after)
	for _, closed := range []string{"cat: advice", "cat: opinion", "cat: note", "intake: advice", "bob: defence", "bob: minutes", "ann: minutes", "dan: advice",
		"eve finds", "credential finds", "leaked finds", "bob: precedent", "bob: digest", "bob: tip", "ann: letter", "ann: rota", "ann: archive"} {
		_, was := before[closed]
		_, is := after[closed]
		equal(t, closed+", before and after", []bool{was, is}, "[true false]")
	}
	for _, marker := range []string{"zqletter", "zqaside", "zqrota", "zqfork", "zqarchive", "zqelsewhere"} {
		equal(t, "tables holding "+marker, s.TablesHolding(marker), "[]")
	}
	for _, external := range []string{"letter", "fleeting", "misfiled"} {
		equal(t, external, feed.Refused(409, "POST /v1/items", JSON{"text": "t", "external_id": external, "label": everyone})["code"], "erased")
	}
	staysClosed := func(s *apitest.Server) {
		ann := c.on(s).as("ann")
		ann.OK("POST /v1/chat/completions", JSON{"model": "ringfence", "messages": []JSON{{"role": "user", "content": "zqfleeting?"},
			{"role": "assistant", "content": "On zqfleeting"}, {"role": "user", "content": "laches"}}})
		equal(t, "an erased answer that is sent back", s.TablesHolding("zqfleeting"), "[]")
		equal(t, "a superseded claim", ann.OK("POST /v1/uses", balance).Each("decisions", "mode"), "[deny]")
	}
	staysClosed(s)
	equal(t, "the receipt", root.OK("GET /v1/erasures/"+erasure, nil)["items"], erased)
	equal(t, "holds", root.OK("GET /v1/holds", nil).Each("items", "id"), "[claim memo]")
	equal(t, "on an earlier version", root.Refused(409, "POST /v1/erasures", JSON{"items": []string{c.IDs["memo"]}})["code"], "legal_hold")
	equal(t, "a past side", root.Refused(409, "PUT /v1/compartments/ashdown/clearances/eve", nil)["code"], "opposing_side")
	r.as("dan").Refused(403, "PUT /v1/compartments/ashdown/clearances/new", nil)
	equal(t, "names are kept", root.OK("GET /v1/people/dan", nil)["name"], "zqname dan (fictional)")
	equal(t, "the act again", r.as("intake").OK("POST /v1/acts", confirmed).Each("reasons", "code"), c.as("intake").OK("POST /v1/acts", confirmed).Each("reasons", "code"))
	equal(t, "its confirmation", rita.OK("GET "+c.Paths["act"], nil).Str("used.by"), "intake")
	equal(t, "consent", ann.OK("POST /v1/uses", JSON{"items": []string{c.IDs["address"]}, "use": quoting}).Each("decisions", "mode"), "[deny]")
	equal(t, "policy and origin", []any{root.OK("GET /v1/policy", nil)["other_purposes"], root.OK("GET /v1/origins/registry", nil)["writers"]}, "[material []]")
	equal(t, "receipt keys", len(ann.OK("GET /v1/receipt-keys", nil).List("keys")), 2)
	r.isSound(kept)
	rita.OK("GET /v1/reviews/report?compartment=ashdown", nil)

	said := strings.Join(report.Shortfalls, "\n")
	for _, part := range []string{"3 people, keys or compartments", "2 items were replaced", `"memo" names 1 items`, late.Name, "receipt-2"} {
		equal(t, part+" in "+said, strings.Contains(said, part), true)
	}
	equal(t, "reported", strings.Contains(fmt.Sprint(report.Replayed), "{"+f.Name+" item.erase 2}"), true)
	equal(t, "logged", strings.Contains(rita.Call("GET /v1/audit/export", nil).Body, `"person":"","action":"backup.restore"`), true)

	// A restored deployment's own list, on its own backup, has nothing to add; and on the first backup it closes as much.
	again := take(t, s.Pool)
	_, report = restored(t, again, decisions(t, s.Pool), apitest.Options{})
	equal(t, "replayed twice", report.Replayed, "[]")
	s, _ = restored(t, file, decisions(t, s.Pool), apitest.Options{})
	sameSights(t, c.on(s).sights(), after)
	c.on(s).as("feed").Refused(409, "POST /v1/items", fleeting)
	staysClosed(s)
	c.on(s).as("root").OK("POST "+c.Paths["balance"]+"/restore", nil)
	equal(t, "once an admin restores it", c.on(s).as("ann").OK("POST /v1/uses", balance).Each("decisions", "mode"), "[verify]")
}

func TestASupersededClaimStaysDeniedWhicheverSuccessorIsLost(t *testing.T) {
	f, c := start(t)
	supersede := func(c *chambers, derived ...string) string {
		return c.as("feed").OK("POST /v1/items", JSON{"text": "t", "label": everyone, "derived_from": derived,
			"claim": JSON{"subject": "noor", "kind": "observation", "supersedes": c.IDs["balance"]}}).Str("id")
	}
	denied := func(c *chambers, id string) bool {
		return c.as("ann").OK("POST /v1/uses", JSON{"items": []string{id}, "use": quoting}).Each("decisions", "mode")[0] == "deny"
	}
	first := supersede(c)
	file := take(t, f.Pool)
	c.as("root").OK("POST /v1/erasures", JSON{"items": []string{first}})
	supersede(c, c.IDs["balance"])
	s, _ := restored(t, file, decisions(t, f.Pool), apitest.Options{})
	c = c.on(s)
	equal(t, "with another successor in the backup", denied(c, c.IDs["balance"]), true)

	file = take(t, s.Pool)
	again := supersede(c, c.IDs["balance"])
	equal(t, "the note that is sent again, and its source", []bool{denied(c, again), denied(c, c.IDs["balance"])}, "[false true]")
	c.as("root").OK("POST "+c.Paths["balance"]+"/restore", nil)
	s, _ = restored(t, file, decisions(t, s.Pool), apitest.Options{})
	equal(t, "after a second restore", denied(c.on(s), c.IDs["balance"]), true)
}

func TestAFeedsLabelsMeanTheSameAfterARestore(t *testing.T) {
	f, c := start(t)
	send := func(c *chambers, name, classification string) any {
		label := JSON{"classification": classification, "owners": []string{"everyone"}}
		c.as("feed").OK("POST /v1/items", JSON{"text": name, "external_id": "zq" + name, "label": label})
		return c.as("ann").OK("POST /v1/retrieve", JSON{"query": name}).List("results")[0].Get("label.classification")
	}
	send(c, "corrected", "confidential")
	send(c, "narrowed", "public")
	file := take(t, f.Pool)
	send(c, "corrected", "public")
	send(c, "narrowed", "internal")
	c.as("feed").OK("PUT /v1/items/"+c.as("ann").Find("narrowed")[0]+"/label", JSON{"classification": "privileged", "owners": []string{"everyone"}})

	s, _ := restored(t, file, decisions(t, f.Pool), apitest.Options{})
	equal(t, "a label that is put right", send(c.on(s), "corrected", "confidential"), "confidential")
	equal(t, "a label that is repeated", send(c.on(s), "narrowed", "internal"), "privileged")
}

func TestAListIsRefusedForABackupThatARestoreLeftBehind(t *testing.T) {
	f, c := start(t)
	older := take(t, f.Pool)
	doomed := c.as("ann").Add("zqdoomed", nil)
	newer := take(t, f.Pool)
	c.as("root").OK("POST /v1/erasures", JSON{"items": []string{doomed}})
	list := decisions(t, f.Pool)
	s, _ := restored(t, older, list, apitest.Options{})
	for range 5 {
		c.on(s).as("ann").Add("later work", nil)
	}
	for name, pair := range map[string][2][]byte{"the restored deployment's list": {newer, decisions(t, s.Pool)}, "the first one's": {take(t, s.Pool), decisions(t, f.Pool)}} {
		_, err := restore(t, open(t, pgtest.Database(t)), pair[0], pair[1])
		equal(t, name, strings.Contains(fmt.Sprint(err), "a restore has parted"), true)
	}
	s, _ = restored(t, newer, list, apitest.Options{})
	equal(t, "with the list from before", s.TablesHolding("zqdoomed"), "[]")
}

func TestABackupUnderLoadIsOneSnapshot(t *testing.T) {
	f, c := start(t)
	kept, before := c.as("rita").OK("GET /v1/audit/checkpoint", nil).Str("note"), c.sights()
	large := bytes.Repeat([]byte("Fictional.\n"), 30_000)
	large = append(large, bytes.Repeat([]byte(" "), 3<<20)...)
	id := c.as("ann").OK("POST /v1/files?name=large.txt", large).Str("id")
	load, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for _, name := range []string{"dan", "eve"} {
		writers.Go(func() {
			for load.Err() == nil {
				source := c.as(name).Call("POST /v1/items", JSON{"text": "busy"}).Str("id")
				c.as(name).Call("POST /v1/items", JSON{"text": "busy", "derived_from": []string{source}})
			}
		})
	}
	last := c.as("ann").Add("the last that was acknowledged", nil)
	file := take(t, f.Pool)
	stop()
	writers.Wait()

	s, _ := restored(t, file, nil, apitest.Options{})
	r := c.on(s)
	sameSights(t, r.sights(), before)
	equal(t, "the last write", r.as("ann").Find("acknowledged"), []string{last})
	equal(t, "a file of several frames", r.as("ann").Call("GET /v1/items/"+id+"/file", nil).Body == string(large), true)
	r.as("ann").Ask("", "laches")
	s.Firm().Root.Add("in a new tenant", nil)
	r.isSound(kept)
	const shape = `select indexdef from pg_indexes where schemaname = 'public'
		union all select conname || pg_get_constraintdef(oid) from pg_constraint where connamespace = 'public'::regnamespace order by 1`
	equal(t, "indexes and constraints", must(database.Column[string](t.Context(), s.Pool, shape)), must(database.Column[string](t.Context(), f.Pool, shape)))
}

func TestARefusedRestoreLeavesNothing(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	stale := decisions(t, f.Pool)
	for range 3 { // enough that damage near the end is met after tables have been loaded
		f.Root.Add(strings.Repeat("laches ", 100), nil)
	}
	must(f.Pool.Exec(t.Context(), `create table theirs as select sha256(n::text::bytea) from generate_series(1, 20000) n`))
	file, list := take(t, f.Pool), decisions(t, f.Pool)
	flipped := func(b []byte, at int) []byte { b = slices.Clone(b); b[at] ^= 1; return b }
	target := open(t, pgtest.Database(t))
	cases := map[string]struct {
		file, list []byte
		want       string
	}{
		"empty":             {nil, nil, "not a Ringfence backup"},
		"cut early":         {file[:40], nil, dump.ErrDamaged.Error()},
		"cut late":          {file[:len(file)-1], nil, dump.ErrDamaged.Error()},
		"altered":           {flipped(file, len(file)*3/4), nil, dump.ErrDamaged.Error()},
		"added to":          {append(slices.Clone(file), file[19:]...), nil, dump.ErrDamaged.Error()},
		"no list":           {file, file, "not a list"},
		"an altered list":   {file, flipped(list, len(list)/2), "altered or cut short"},
		"an older list":     {file, stale, "does not follow the backup"},
		"a stranger's list": {file, decisions(t, apitest.Start(t, apitest.Options{}).Pool), "another deployment"},
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		if _, err := restore(t, target, cases[name].file, cases[name].list); err == nil || !strings.Contains(err.Error(), cases[name].want) {
			t.Errorf("%s: got %v, want %q", name, err, cases[name].want)
		}
		equal(t, name+" left", must(database.Column[string](t.Context(), target, `select relname::text from pg_class where relnamespace = 'public'::regnamespace`)), "[]")
	}
	report, err := restore(t, target, file, list)
	equal(t, "then a good one", []any{report.Shortfalls, err}, `[[the table "theirs" is not Ringfence's, and was left out] <nil>]`)
	for _, full := range []string{f.Database, target.Config().ConnString()} {
		_, err = restore(t, open(t, full), file, list)
		equal(t, "over data", errors.Is(err, migrations.ErrNotEmpty), true)
	}
	equal(t, "which is still there", len(f.Root.Find("laches")), 3)

	_, err = must(f.Directory.Authenticate(t.Context(), f.Root.Token)).ReplayDirectory(t.Context(), compartments.Decisions{})
	equal(t, "an admin's replay", err, "only a restore replays decisions")
}
