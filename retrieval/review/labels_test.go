package review_test

import (
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

// tamper does what the database's owner can. {name} stands for the id of an item.
func (c *chambers) tamper(sql string) {
	c.t.Helper()
	for id, name := range c.names {
		sql = strings.ReplaceAll(sql, "{"+name+"}", "'"+id+"'")
	}
	if _, err := c.Pool.Exec(c.t.Context(), `begin; set local session_replication_role = replica; `+sql+`; commit`); err != nil {
		c.t.Fatal(err)
	}
}

func TestEveryOrdinaryOperationLeavesLabelsInAgreement(t *testing.T) {
	c := newChambers(t)
	advice, lease, will := c.add("advice", "ashdown"), c.add("lease", "ashdown"), c.add("codicil", "birchall")
	conversation, first := c.ask(c.ann, "first", "advice")
	c.ann.Ask(conversation, "lease")
	c.bob.Ask(c.bob.OK("POST /v1/conversations", JSON{"fork_from": first}).Str("id"), "lease")
	c.ann.Ask(c.ann.OK("POST /v1/retrieve", JSON{"query": "codicil"}).Str("conversation_id"), "advice")
	note := c.ann.OK("POST /v1/items", JSON{"text": "note", "derived_from": []string{first, will}}).Str("id")
	for _, text := range []string{"draft", "final"} {
		c.ann.OK("POST /v1/items", JSON{"text": text, "external_id": "x"})
	}
	for _, step := range []func(){
		func() { c.ann.OK("PATCH /v1/conversations/"+conversation, JSON{"shared": false}) },
		func() { c.ann.OK("DELETE /v1/items/"+note+"?keep_derived=true", nil) },
		func() { c.Root.OK("DELETE /v1/items/"+advice, nil); c.refile(advice, "birchall", "") },
		func() { c.Root.OK("POST /v1/items/"+advice+"/restore", nil); c.Root.OK("DELETE /v1/items/"+first, nil) },
		func() { c.Root.OK("POST /v1/erasures", JSON{"items": []string{lease}}) },
	} {
		step()
		equal(t, "all", c.rita.OK("GET /v1/reviews/labels", nil), JSON{"checked": 10, "disagreements": []any{}})
		equal(t, "one matter", c.rita.OK("GET /v1/reviews/labels?compartment=ashdown", nil), JSON{"checked": 7, "disagreements": []any{}})
	}
}

func TestALabelAlteredInTheDatabaseIsCaught(t *testing.T) {
	const (
		other  = `(select wall from items where id = {codicil})`
		source = `(select seq from items where id = {advice})`
	)
	server := start(t)
	for _, x := range []struct{ what, sql, want string }{
		{"wall", `update items set wall = ` + other + ` where id = {advice}`, "advice [wall] birchall ashdown"},
		{"fixed", `update items set fixed = ` + other + ` where id = {advice}`, "advice [label] ashdown ashdown"},
		{"both", `update items set (wall, fixed) = (` + other + `, ` + other + `) where id = {advice}`, "advice [label wall] birchall ashdown"},
		{"both, on a turn", `update items set (wall, fixed) = (select wall, fixed from items where id = {unrelated}) where id = {answer}`,
			"answer [label wall] birchall ashdown"},
		{"into the matter", `update items set (wall, fixed) = (select wall, fixed from items where id = {advice}) where id = {codicil}`,
			"codicil [label wall] ashdown birchall"},
		{"definition", `update walls set definition = replace(definition, 'confidential', 'public') where id = (select wall from items where id = {advice})`,
			"advice [definition]"},
		{"sources", `update items set sources = '{}' where id = {answer}`, "answer [sources] ashdown ashdown"},
		{"derivations", `delete from derivations where source = ` + source, "answer [derivations] ashdown ashdown"},
		{"shared", `update conversations set shared = false where id = (select conversation from items where id = {answer})`, "answer [sharing] ashdown ashdown"},
		{"author", `update items set author = 'bob' where id = {answer}`, "answer [origin] ashdown ashdown"},
		{"withdrawn", `update items set withdrawn = true where id = {advice}`, "advice [withdrawal] ashdown ashdown"},
		{"removed", `delete from items where id = {answer}`, "answer [missing] ashdown"},
		{"unlogged", `delete from events where action = 'turn.add' and items[1] = {answer}`, "answer [unlogged] ashdown ashdown"},
	} {
		c := chambersOn(t, server)
		c.add("advice", "ashdown")
		c.add("codicil", "birchall")
		c.ask(c.ann, "answer", "advice")
		c.ask(c.ann, "unrelated", "codicil")
		c.tamper(x.sql)
		report := c.rita.OK("GET /v1/reviews/report?compartment=ashdown", nil)
		equal(t, x.what+" held", report.Str("summary.held"), false)
		equal(t, x.what, c.rows(report, "labels.disagreements", "item_id", "faults", "stored.compartment", "expected.compartment"), x.want)
		equal(t, x.what+", in the whole tenant", c.rita.OK("GET /v1/reviews/labels", nil).Get("disagreements"), report.Get("labels.disagreements"))
	}
}

func TestAnAlteredDefinitionHidesNoDisclosureWhetherOrNotItWasCached(t *testing.T) {
	c := newChambers(t)
	c.add("advice", "ashdown")
	c.ask(c.bob, "answer", "advice")
	c.report("compartment=ashdown")
	c.tamper(`update walls set definition = replace(definition, 'ashdown', 'birchall') where id = (select wall from items where id = {advice})`)
	for _, server := range []*apitest.Server{c.Server, start(t)} {
		report := c.rita.On(server).OK("GET /v1/reviews/report?compartment=ashdown", nil)
		equal(t, "disagreements", c.rows(report, "labels.disagreements", "item_id", "faults"), "advice [definition]")
		equal(t, "shown", c.rows(report, "shown", "person", "item_id"), "bob advice; bob answer")
	}
}

func TestAnAgentsWorkIsNeitherABreachNorADisagreement(t *testing.T) {
	c := newChambers(t)
	c.add("advice", "ashdown")
	c.Root.OK("PUT /v1/people/bot", JSON{"classification": "privileged", "agent": true})
	c.Root.OK("PUT /v1/compartments/ashdown/clearances/bot", nil)
	bot := c.Acting("bot", "ann")
	bot.Add("memo", JSON{"compartment": "ashdown"})
	bot.Ask(bot.OK("POST /v1/conversations", JSON{}).Str("id"), "advice")
	message := "From: a@example.org\r\nSubject: Papers\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nSee attached.\r\n" +
		"--b\r\nContent-Type: text/plain\r\nContent-Disposition: attachment; filename=a.txt\r\n\r\nThe schedule.\r\n--b--\r\n"
	for _, p := range []apitest.Person{bot, c.ann} {
		equal(t, "attachments", len(p.OK("POST /v1/files?compartment=ashdown", []byte(message)).List("attachments")), 1)
	}
	r := c.report("compartment=ashdown")
	equal(t, "labels", r.Get("labels"), JSON{"checked": 7, "disagreements": []any{}})
	equal(t, "findings", []string{r.Str("summary.held"), c.rows(r, "people", "id", "direct", "derived")}, "[true ann 1 1; bob 0 0; bot 1 1]")
	equal(t, "changes", c.rows(r, "changes", "action"), "compartment.put; clearance.put; clearance.put; clearance.put")
}
