package compartments_test

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/keyring"
)

func alterKeys(t *testing.T, f *apitest.Firm, rotate []keyring.Purpose, retire ...string) keyring.Change {
	t.Helper()
	change, err := f.Directory.AlterKeys(t.Context(), func(ring keyring.Ring) (_ []keyring.Purpose, retired keyring.Ring, _ error) {
		for _, id := range retire {
			k, _ := ring.Find(id)
			retired = append(retired, k)
		}
		return rotate, retired, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return change
}

func TestTokenKeysChangeOnEveryInstanceAtOnce(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	other := apitest.Start(t, apitest.Options{Database: f.Database})
	first := f.Root.On(other)
	first.OK("GET /v1/me", nil)

	alterKeys(t, f, keyring.Purposes)
	second := f.As("root").On(other)
	second.OK("GET /v1/me", nil)
	first.OK("GET /v1/me", nil)

	apitest.Equal(t, "an earlier key", alterKeys(t, f, nil, "token-1"), "{[] [token-1]}")
	first.Refused(401, "GET /v1/me", nil)
	second.OK("GET /v1/me", nil)

	apitest.Equal(t, "the current key", alterKeys(t, f, nil, "token-2"), "{[token-3] [token-2]}")
	second.Refused(401, "GET /v1/me", nil)
	f.As("root").On(other).OK("GET /v1/me", nil)
	apitest.Equal(t, "again", alterKeys(t, f, nil, "token-2"), "{[] []}")
}

func TestReceiptsAndCheckpointsOutlastRotation(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	rita := f.Person("rita", "reviewer")
	asked := apitest.JSON{"items": []string{rita.Add("laches", nil)}, "use": apitest.JSON{"mode": "quote_attributed", "consequence": "low"}}
	opens := func(receipt string) bool {
		var keys token.Keys
		apitest.Equal(t, "keys", json.Unmarshal([]byte(rita.Call("GET /v1/receipt-keys", nil).Body), &keys), nil)
		_, err := keys.Open(receipt)
		return err == nil
	}
	old, kept := rita.OK("POST /v1/uses", asked), rita.OK("GET /v1/audit/checkpoint", nil)
	exportVerifies := func(key string) bool {
		earlier, err := audit.OpenCheckpoint(kept.Str("note"), kept.Str("key"))
		apitest.Equal(t, "the kept checkpoint", err, nil)
		verdict, err := audit.Verify(strings.NewReader(rita.Call("GET /v1/audit/export", nil).Body), &earlier, key)
		return err == nil && verdict.Verified
	}

	alterKeys(t, f, keyring.Purposes)
	fresh, now := rita.OK("POST /v1/uses", asked).Str("receipt"), rita.OK("GET /v1/audit/checkpoint", nil)
	apitest.Equal(t, "both receipts", []bool{opens(old.Str("receipt")), opens(fresh)}, "[true true]")
	apitest.Equal(t, "keys", now["keys"], []any{now["key"], kept["key"]})
	apitest.Equal(t, "by either key", []bool{exportVerifies(kept.Str("key")), exportVerifies(now.Str("key"))}, "[true true]")

	alterKeys(t, f, nil, "receipt-1", "checkpoint-1")
	again := rita.OK("GET /v1/receipts/"+old.Str("receipt_id"), nil).Str("receipt")
	apitest.Equal(t, "old, new and read back", []bool{opens(old.Str("receipt")), opens(fresh), opens(again)}, "[false true true]")
	apitest.Equal(t, "by either key", []bool{exportVerifies(kept.Str("key")), exportVerifies(now.Str("key"))}, "[false true]")
	apitest.Equal(t, "on the server", rita.OK("POST /v1/audit/verify", apitest.JSON{"checkpoint": kept["note"]})["verified"], true)
}

func TestRecordsExpireOnlyOnceTheyCannotMatter(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	f.Root.OK("PUT /v1/people/intake", apitest.JSON{"classification": "privileged", "agent": true})
	who := token.Identity{Tenant: f.Name, Person: "intake"}
	credential, err := f.Directory.IssueCredential(t.Context(), who, compartments.NewCredential{Name: "intake"})
	apitest.Equal(t, "credential", err, nil)
	long, err := f.Directory.IssueToken(t.Context(), who, 1000*24*time.Hour)
	apitest.Equal(t, "token", err, nil)
	document := apitest.JSON{"text": "laches", "label": apitest.JSON{"owners": []string{"everyone"}}}
	id := f.Root.Once("k").OK("POST /v1/items", document).Str("id")
	for _, agent := range []apitest.Person{f.As("intake"), f.Bearer(long), f.Bearer(credential.Secret)} {
		agent.OK("GET /v1/items/"+id, nil)
	}
	readsAfter := func(days int) []int {
		apitest.Equal(t, "expiring", f.Directory.Expire(t.Context(), time.Now().AddDate(0, 0, days)), nil)
		count, _ := database.Column[int](t.Context(), f.Pool, `select count(*) from agent_reads`)
		return count
	}
	apitest.Equal(t, "after a day", readsAfter(1), "[3]")
	apitest.Equal(t, "after three", readsAfter(3), "[2]")
	apitest.Equal(t, "the credential's alone", readsAfter(2000), "[1]")
	apitest.Equal(t, "an idempotency key, which never expires", f.Root.Once("k").OK("POST /v1/items", document)["id"], id)
	apitest.Equal(t, "revoking", f.Directory.RevokeCredential(t.Context(), f.Name, credential.ID.String()), nil)
	apitest.Equal(t, "once it is revoked", []any{readsAfter(0), readsAfter(2)}, "[[1] [0]]")
}
