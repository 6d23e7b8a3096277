package api_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/oidctest"
	"github.com/ringfence/ringfence/internal/refusal"
)

func succeeds[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func refusalCode[T any](_ T, err error) string {
	if r := refusal.As(err); r != nil {
		return r.Code
	}
	return "no refusal"
}

func vouched(f *apitest.Firm, broker apitest.Person, person string) apitest.Person {
	return f.Bearer(broker.OK("POST /v1/tokens", JSON{"person": person}).Str("token"))
}

func TestABrokeredTokenReadsAndAsksAndNoMore(t *testing.T) {
	f, ann, bob := chambers(t)
	front := f.Person("front", "broker")
	f.Person("ann", "admin", "broker")
	f.Root.OK("PUT /v1/compartments/a", JSON{"managers": []string{"ann"}})
	advice := ann.Add("zqadvice", in("b"))
	user := vouched(f, front, "ann")
	equal(t, "what it finds", user.Find("zqadvice"), []string{advice})
	equal(t, "what Bob's finds", vouched(f, front, "bob").Find("zqadvice"), "[]")
	_, turn := user.Ask("", "zqadvice")
	ann.OK("GET /v1/turns/"+turn.Str("id"), nil)
	bob.Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)
	equal(t, "events that name the broker", succeeds(database.Column[string](t.Context(), f.Pool, `select distinct outcome from events
		where person = 'ann' and detail like '%"via_broker":"front"%' order by 1`))(t), "[changed disclosed]")

	claim := ann.OK("POST /v1/items", JSON{"text": "I moved", "claim": JSON{"subject": "ann", "kind": "assertion"}}).Str("id")
	f.Person("grantor", "grantor").OK("POST /v1/grants", JSON{"holder": "bob", "actions": []string{"pay"}, "confirm_before": []string{"pay"}, "confirmers": []string{"ann"}})
	act := bob.OK("POST /v1/acts", JSON{"action": "pay"}).Str("id")
	for request, body := range map[string]any{
		"PUT /v1/people/eve": nil, "PUT /v1/compartments/a/clearances/grantor": nil,
		"POST /v1/tokens": JSON{"person": "bob"}, "POST /v1/credentials": JSON{"name": "mine"}, "GET /v1/credentials": nil,
		"POST /v1/items/" + claim + "/confirmations": nil, "POST /v1/acts/" + act + "/confirmation": nil,
	} {
		user.Refused(403, request, body)
		ann.OK(request, body)
	}

	bob.Refused(403, "POST /v1/tokens", JSON{"person": "ann"})
	front.Refused(403, "POST /v1/tokens", JSON{"person": "nobody"})
	front.Refused(403, "POST /v1/tokens", JSON{"person": "ann", "agent": "bob"})
	for _, bad := range []JSON{{}, {"person": "a\x00"}, {"person": "ann", "ttl_seconds": 0}, {"person": "ann", "ttl_seconds": 3601}} {
		front.Refused(422, "POST /v1/tokens", bad)
	}
	f.Root.OK("PUT /v1/people/intake", JSON{"agent": true, "classification": "privileged"})
	agent := f.Bearer(front.OK("POST /v1/tokens", JSON{"person": "ann", "agent": "intake"}).Str("token"))
	equal(t, "an agent without the clearance", agent.Find("zqadvice"), "[]")
}

func TestABrokerTakesItsOwnLimitsAlong(t *testing.T) {
	f, ann, _ := chambers(t)
	front := f.Person("front", "broker")
	advice := ann.Add("zqadvice", in("b"))
	user := vouched(f, front, "ann")
	broker := succeeds(f.Directory.Authenticate(t.Context(), front.Token))(t)
	stream := succeeds(broker.OnBehalfOf(t.Context(), "ann"))(t)
	equal(t, "before the screen", []any{stream.ID(), stream.Cleared("b")}, "[ann true]")
	equal(t, "nobody", refusalCode(broker.OnBehalfOf(t.Context(), "")), "invalid")
	equal(t, "a stranger", refusalCode(broker.OnBehalfOf(t.Context(), "eve")), "forbidden")
	equal(t, "in a chain", refusalCode(stream.OnBehalfOf(t.Context(), "bob")), "forbidden")

	f.Root.OK("PUT /v1/compartments/b/screens/front", nil)
	equal(t, "through a screened broker", user.Find("zqadvice"), "[]")
	user.Refused(404, "GET /v1/compartments/b", nil)
	equal(t, "in person", ann.Find("zqadvice"), []string{advice})
	equal(t, "mid-stream", []any{stream.Refresh(t.Context()), stream.Cleared("b"), stream.Cleared("a")}, "[<nil> false true]")

	for _, change := range []JSON{{"roles": []string{}}, {"roles": []string{"broker"}, "active": false}} {
		f.Root.OK("PUT /v1/people/front", change)
		user.Refused(401, "GET /v1/me", nil)
		equal(t, "the stream", refusalCode(0, stream.Refresh(t.Context())), "unauthenticated")
	}
}

func TestACredentialEndsEverywhereAtOnce(t *testing.T) {
	f, ann, bob := chambers(t)
	second := apitest.Start(t, apitest.Options{Database: f.Database})
	front := f.Person("front", "broker")
	made := front.Once("k").OK("POST /v1/credentials", JSON{"name": "chat"})
	front.Once("k").Refused(409, "POST /v1/credentials", JSON{"name": "chat"})
	service, revoke := second.Bearer(made.Str("secret")), "DELETE /v1/credentials/"+made.Str("id")
	equal(t, "who it is", service.OK("GET /v1/me", nil)["id"], "front")
	service.Refused(403, "POST /v1/credentials", JSON{"name": "spare"})
	f.Root.Refused(422, "POST /v1/credentials", JSON{"name": "hers", "person": "ann"})
	ann.Refused(422, "POST /v1/credentials", JSON{"name": "old", "expires_at": "2001-01-01T00:00:00Z"})
	user := vouched(f, service, "ann")
	user.OK("GET /v1/me", nil)
	stream := succeeds(second.Directory.Authenticate(t.Context(), service.Token))(t)

	for p, want := range map[*apitest.Person]int{&front: 1, &f.Root: 1, &bob: 0} {
		equal(t, "listed for "+p.ID, len(p.OK("GET /v1/credentials", nil).List("items")), want)
	}
	bob.Refused(403, "GET /v1/credentials?person=front", nil)
	bob.Refused(404, revoke, nil)
	f.Firm().Root.Refused(404, revoke, nil)
	f.Root.OK(revoke, nil)
	service.Refused(401, "GET /v1/me", nil)
	user.Refused(401, "GET /v1/me", nil)
	equal(t, "a stream", refusalCode(0, stream.Refresh(t.Context())), "unauthenticated")
	f.Bearer(service.Token+"0").Refused(401, "GET /v1/me", nil)
	secret := strings.TrimPrefix(service.Token, "ringfence_")
	equal(t, "where the secret is kept", []any{f.TablesHolding(secret), strings.Contains(f.Logs()+second.Logs(), secret)}, "[[] false]")

	f.Root.OK("PUT /v1/people/intake", JSON{"agent": true})
	forAnn := succeeds(f.Directory.IssueCredential(t.Context(), token.Identity{Tenant: f.Name, Person: "ann", Agent: "intake"}, compartments.NewCredential{Name: "n"}))(t)
	equal(t, "the operator's", f.Bearer(forAnn.Secret).OK("GET /v1/me", nil)["acting_agent"], "intake")
	f.As("intake").Refused(403, "POST /v1/credentials", JSON{"name": "a clean slate"})
	succeeds(f.Pool.Exec(t.Context(), `update credentials set expires_at = now() - interval '1 second'`))(t)
	f.Bearer(forAnn.Secret).Refused(401, "GET /v1/me", nil)
}

func TestALinkStartsOneSession(t *testing.T) {
	f, _, _ := chambers(t)
	link := succeeds(f.Directory.IssueLink(t.Context(), f.Name, "ann", time.Minute))(t)
	f.Bearer(link.Secret).Refused(401, "GET /v1/me", nil)
	var tries sync.WaitGroup
	var started atomic.Int32
	var secret atomic.Value
	for range 8 {
		tries.Go(func() {
			if session, err := f.Directory.RedeemLink(t.Context(), link.Secret); err == nil {
				started.Add(1)
				secret.Store(session.Secret)
			}
		})
	}
	tries.Wait()
	equal(t, "sessions", started.Load(), 1)
	session := f.Bearer(secret.Load().(string))
	equal(t, "who", session.OK("GET /v1/me", nil)["id"], "ann")
	equal(t, "a session as a link", refusalCode(f.Directory.RedeemLink(t.Context(), session.Token)), "unauthenticated")
	equal(t, "signing out", f.Directory.SignOut(t.Context(), session.Token), nil)
	session.Refused(401, "GET /v1/me", nil)

	late := succeeds(f.Directory.IssueLink(t.Context(), f.Name, "ann", time.Nanosecond))(t)
	equal(t, "an expired link", refusalCode(f.Directory.RedeemLink(t.Context(), late.Secret)), "unauthenticated")
	equal(t, "for a stranger", refusalCode(f.Directory.IssueLink(t.Context(), f.Name, "eve", time.Minute)), "invalid")
}

func TestAProviderSaysWhoIsCallingAndNothingElse(t *testing.T) {
	f, ann, _ := chambers(t)
	advice := ann.Add("zqadvice", in("b"))
	idp := oidctest.Start(t)
	f.Directory.Trust(idp.Trusted(f.Name, "sub"))
	hers := f.Bearer(idp.Token(JSON{"sub": "ann"}))

	idp.Down.Store(true)
	hers.Refused(503, "GET /v1/me", nil)
	ann.OK("GET /v1/me", nil)
	idp.Down.Store(false)
	equal(t, "hers", hers.Find("zqadvice"), []string{advice})
	boastful := f.Bearer(idp.Token(JSON{"sub": "bob", "groups": []string{"b"}, "roles": []string{"admin"}, "tenant": "another"}))
	equal(t, "his", []any{boastful.Find("zqadvice"), boastful.OK("GET /v1/me", nil)["roles"]}, "[[] []]")
	for _, claims := range []JSON{
		{}, {"sub": "eve"}, {"sub": "a\x00"}, {"sub": 7}, {"sub": "ann", "aud": "payroll"}, {"sub": "ann", "aud": nil}, {"sub": "ann", "iss": "another"},
		{"sub": "ann", "exp": nil}, {"sub": "ann", "exp": time.Now().Unix() - 1}, {"sub": "ann", "nbf": time.Now().Unix() + 600},
		{"sub": "ann", "act": "intake"}, {"sub": "ann", "act": JSON{"sub": "bob"}}, {"sub": "ann", "cnf": JSON{"jkt": "k"}},
	} {
		f.Bearer(idp.Token(claims)).Refused(401, "GET /v1/me", nil)
	}
	equal(t, "fetches so far", idp.Fetches.Load(), 1)

	f.Root.OK("PUT /v1/people/intake", JSON{"agent": true, "classification": "privileged"})
	f.Root.OK("PUT /v1/compartments/b/clearances/intake", nil)
	agent := f.Bearer(idp.Token(JSON{"sub": "ann", "act": JSON{"sub": "intake"}}))
	agent.Find("zqadvice")
	equal(t, "an agent's note, under a token with no jti", agent.OK("POST /v1/items", JSON{"text": "gist"}).Str("label.compartment"), "b")

	idToken := idp.Token(JSON{"sub": "ann", "aud": "pages", "nonce": "n"})
	equal(t, "another sign-in's token", refusalCode(f.Directory.SignIn(t.Context(), idToken, "pages", "m")), "unauthenticated")
	equal(t, "her session", f.Bearer(succeeds(f.Directory.SignIn(t.Context(), idToken, "pages", "n"))(t).Secret).OK("GET /v1/me", nil)["id"], "ann")

	idp.Rotate()
	f.Bearer(idp.Token(JSON{"sub": "ann"})).OK("GET /v1/me", nil)
	hers.Refused(401, "GET /v1/me", nil)
}
