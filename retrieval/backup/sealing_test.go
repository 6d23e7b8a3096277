package backup_test

import (
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/retrieval"
)

func TestWhatWasReadAfterTheBackupCannotBeStoredOutsideItsWalls(t *testing.T) {
	f, c := start(t)
	intake := token.Identity{Tenant: f.Name, Person: "intake"}
	c.Bearers["agent's token"] = f.As("intake").Token
	c.Bearers["agent's credential"] = must(f.Directory.IssueCredential(t.Context(), intake, compartments.NewCredential{Name: "intake"})).Secret
	agents := []string{"agent's token", "agent's credential"}
	file := take(t, f.Pool)

	conversation := c.IDs["aside conversation"]
	search := JSON{"query": "zqadvice", "mode": "keyword", "conversation_id": conversation}
	c.as("ann").OK("POST /v1/retrieve", search)
	for _, agent := range agents {
		c.as(agent).OK("GET "+c.Paths["advice"], nil)
	}

	s, _ := restored(t, file, decisions(t, f.Pool), apitest.Options{})
	r := c.on(s)
	ann, turn, note := r.as("ann"), JSON{"question": "And?", "answer": "zqcarried"}, JSON{"text": "zqcarried", "label": everyone}
	equal(t, "a turn", ann.Refused(409, "POST /v1/conversations/"+conversation+"/turns", turn)["code"], "conversation_sealed")
	equal(t, "a retrieval", ann.Refused(409, "POST /v1/retrieve", search)["code"], "conversation_sealed")
	for _, agent := range agents {
		p := r.as(agent)
		equal(t, agent+": an item", p.Refused(409, "POST /v1/items", note)["code"], "token_sealed")
		opened := p.OK("POST /v1/conversations", shared).Str("id")
		equal(t, agent+": a turn", p.Refused(409, "POST /v1/conversations/"+opened+"/turns", turn)["code"], "token_sealed")
	}
	model := must(s.Directory.Authenticate(t.Context(), ann.Token))
	model.HandToModel()
	_, err := s.Library.AddItem(t.Context(), model, retrieval.NewItem{Text: "zqcarried"})
	equal(t, "a model with a person's token", refusal.As(err).Code, "token_sealed")
	equal(t, "what was stored", s.TablesHolding("zqcarried"), "[]")

	// Each of them can carry on.
	ann.Add("her own", nil)
	r.ask("ann", "sequel", "memo", JSON{"fork_from": c.IDs["aside"], "shared": true})
	equal(t, "a fork, to a colleague", r.as("cat").OK("GET "+r.Paths["sequel"], nil)["answer"], "It is zqsequel")
	ann.OK("POST /v1/chat/completions", JSON{"model": "ringfence", "messages": []JSON{{"role": "user", "content": "And aside?"},
		{"role": "assistant", "content": "It is zqaside"}, {"role": "user", "content": "laches"}}})
	equal(t, "forks, with the chat's", must(database.Column[int](t.Context(), s.Pool,
		`select count(*) from conversations join items i on seq = fork_from where i.id = $1`, c.IDs["aside"])), "[2]")
	s.Bearer(must(s.Directory.IssueToken(t.Context(), intake, time.Hour))).OK("POST /v1/items", note)
	s.Bearer(must(s.Directory.IssueCredential(t.Context(), intake, compartments.NewCredential{Name: "intake"})).Secret).OK("POST /v1/items", note)

	// A move seals nothing more, and unseals nothing.
	moved, _ := restored(t, take(t, s.Pool), final, apitest.Options{})
	ann = c.on(moved).as("ann")
	ann.Refused(409, "POST /v1/retrieve", search)
	ann.OK("POST /v1/conversations/"+c.IDs["sequel conversation"]+"/turns", turn)
}

func TestARestoreInheritsNoCollection(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	must(f.Pool.Exec(t.Context(), `insert into qdrant_feeds (tenant, collection, owner, secret, model, dimensions, shards, replicas, since)
		select id, owner, owner, '', '', 0, 0, 1, 0 from tenants, unnest('{here,elsewhere}'::text[]) owner`))
	s, _ := restored(t, take(t, f.Pool), final, apitest.Options{})
	equal(t, "strays", must(database.Column[string](t.Context(), s.Pool, `select collection from qdrant_feeds where owner = '' order by 1`)), "[elsewhere here]")
}
