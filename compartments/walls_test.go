package compartments_test

import (
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

const put, remove = "PUT /v1/compartments/", "DELETE /v1/compartments/"

var why = JSON{"reason": "both clients consent"}

func firm(t *testing.T) *apitest.Firm { return apitest.Start(t, apitest.Options{}).Firm() }

func cleared(p apitest.Person) any { return p.OK("GET /v1/me", nil)["compartments"] }

func side(name string) JSON { return JSON{"dispute": "suit", "side": name} }

func sideFor(client, name string) JSON {
	return JSON{"dispute": "suit", "side": name, "client": client}
}

func TestNobodyWidensTheirOwnAccess(t *testing.T) {
	f := firm(t)
	f.Root.OK("PUT /v1/people/sam", JSON{"classification": "internal", "roles": []string{"admin"}})
	sam := f.As("sam")
	f.Key("set")
	f.Matter("a")
	f.Matter("acme", sam)
	f.Matter("b", sam)
	f.Root.OK(put+"b/screens/sam", nil)
	for request, body := range map[string]JSON{
		"PUT /v1/people/sam":           {"classification": "privileged", "roles": []string{"admin"}},
		"PUT /v1/keys/set/holders/sam": {},
		put + "a/clearances/sam":       {},
		put + "a/clearances":           {"members": []JSON{{"person": "sam"}}},
		put + "a/waivers/sam":          why,
		put + "a":                      {"client": "acme"},
		remove + "b/screens/sam":       {},
		put + "b":                      {"open": true},
	} {
		sam.Refused(403, request, body)
	}
	sam.Refused(403, "PUT /v1/people/sam", JSON{"roles": []string{"admin", "broker"}})
	equal(t, "cleared", cleared(sam), "[acme]")
}

func TestEachChangeNeedsItsRole(t *testing.T) {
	f := firm(t)
	f.Key("set")
	f.Matter("a")
	ann := f.Person("ann", "loader", "reviewer", "grantor", "broker")
	for _, request := range []string{"PUT /v1/people/bob", "PUT /v1/keys/k", "PUT /v1/keys/set/holders/root", put + "b",
		put + "a/clearances/root", put + "a/screens/root", remove + "a/screens/root", remove + "a/waivers/root"} {
		ann.Refused(403, request, nil)
	}
	bob := f.Person("bob")
	for _, list := range []string{"people", "keys", "keys/set/holders", "compartments/a/clearances", "compartments/a/screens"} {
		ann.OK("GET /v1/"+list, nil)
		bob.Refused(403, "GET /v1/"+list, nil)
	}
	equal(t, "the last admin", f.Root.Refused(409, "PUT /v1/people/root", nil)["code"], "last_admin")
}

func TestOneSidesClerkCannotChangeTheOtherSidesTeam(t *testing.T) {
	f := firm(t)
	clerk, ann, bob := f.Person("clerk"), f.Person("ann"), f.Person("bob")
	f.Root.OK(put+"claimant", JSON{"dispute": "suit", "side": "claimant", "managers": []string{"clerk"}})
	f.Root.OK(put+"defendant", side("defendant"))
	f.Root.OK(put+"defendant/clearances/bob", nil)
	clerk.OK(put+"claimant/clearances/ann", nil)
	for _, request := range []string{put + "defendant/clearances/ann", remove + "defendant/clearances/bob", "GET /v1/compartments/defendant/clearances",
		put + "claimant/clearances/clerk", put + "claimant/screens/ann", put + "claimant/waivers/bob", put + "claimant"} {
		clerk.Refused(403, request, nil)
	}
	clerk.Refused(403, put+"defendant/clearances", JSON{"members": []JSON{}})
	clerk.Refused(409, put+"claimant/clearances", JSON{"members": []JSON{{"person": "root"}, {"person": "bob"}}})
	equal(t, "a refused replacement changes nobody", []any{cleared(ann), cleared(bob), cleared(f.Root), cleared(clerk)}, "[[claimant] [defendant] [] []]")
	f.Root.OK(put+"claimant/screens/clerk", nil)
	clerk.Refused(403, remove+"claimant/clearances/ann", nil)
}

func TestAClientsTiesCoverItsMattersPresentAndFuture(t *testing.T) {
	f := firm(t)
	ann, bob := f.Person("ann"), f.Person("bob")
	f.Matter("acme", ann)
	f.Root.OK(put+"acme/screens/bob", nil)
	f.Root.OK(put+"later", JSON{"client": "acme", "open": true})
	f.Root.OK(put+"later/clearances/bob", nil)
	f.Root.OK(put+"closed", JSON{"client": "acme"})
	equal(t, "cleared", []any{cleared(ann), cleared(bob)}, "[[acme closed later] []]")
}

func TestAScreenedAdminCannotOpenTheMatterThroughItsClient(t *testing.T) {
	f := firm(t)
	sam, ann := f.Person("sam", "admin"), f.Person("ann")
	f.Matter("acme")
	f.Root.OK(put+"a", JSON{"client": "acme"})
	f.Root.OK(put+"a/screens/sam", nil)
	sam.Refused(403, put+"acme/clearances/ann", nil)
	sam.Refused(403, put+"acme", JSON{"managers": []string{"ann"}})
	f.Root.OK(put+"acme/clearances/ann", nil)
	sam.OK(put+"acme/screens/ann", nil)
	sam.Refused(403, remove+"acme/screens/ann", nil)
	equal(t, "cleared", cleared(ann), "[]")
}

func TestWhoeverHasBeenOnOneSideNeedsAWaiverForAnother(t *testing.T) {
	s := apitest.Start(t, apitest.Options{})
	type step struct {
		request string
		body    any
		status  int
		cleared string
	}
	for name, steps := range map[string][]step{
		"after the clearance has gone": {
			{put + "a/clearances/ann", nil, 200, "[a]"}, {remove + "a/clearances/ann", nil, 204, "[]"},
			{put + "b/clearances/ann", nil, 409, "[]"},
			{put + "b/waivers/ann", why, 200, "[]"}, {put + "b/clearances/ann", nil, 200, "[b]"}, {remove + "b/waivers/ann", nil, 204, "[]"},
		},
		"through a client, once a waiver on the first side has let her in": {
			{put + "a/clearances/ann", nil, 200, "[a]"}, {put + "acme/clearances/ann", nil, 200, "[a acme]"},
			{put + "b", sideFor("acme", "defendant"), 200, "[a acme]"},
			{put + "a/waivers/ann", why, 200, "[a acme b]"}, {remove + "a/waivers/ann", nil, 204, "[acme]"},
		},
		"having been in it while it was open": {
			{put + "a", JSON{"open": true}, 200, "[a]"}, {put + "a/screens/ann", nil, 200, "[]"},
			{put + "a", side("claimant"), 200, "[]"}, {put + "b/clearances/ann", nil, 409, "[]"},
		},
		"when a clearance for the other side has yet to begin": {
			{put + "a/clearances/ann", JSON{"valid_from": "2900-01-01T00:00:00Z"}, 200, "[]"}, {put + "b/clearances/ann", nil, 409, "[]"},
			{put + "acme/clearances/ann", nil, 200, "[acme]"}, {put + "b", sideFor("acme", "defendant"), 200, "[acme b]"},
			{remove + "acme/clearances/ann", nil, 204, "[]"}, {put + "a/clearances/ann", nil, 409, "[]"},
		},
		"but not for a clearance that was removed before it began": {
			{put + "a/clearances/ann", JSON{"valid_from": "2900-01-01T00:00:00Z"}, 200, "[]"}, {remove + "a/clearances/ann", nil, 204, "[]"},
			{put + "b/clearances/ann", nil, 200, "[b]"},
		},
	} {
		f := s.Firm()
		ann := f.Person("ann")
		f.Matter("acme")
		f.Root.OK(put+"a", side("claimant"))
		f.Root.OK(put+"b", side("defendant"))
		for _, step := range steps {
			equal(t, name+": "+step.request, []any{f.Root.Call(step.request, step.body).Status, cleared(ann)}, []any{step.status, step.cleared})
		}
	}
}

func TestADatedTieHoldsFromItsStartUntilJustBeforeItsEnd(t *testing.T) {
	from := time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	until := from.Add(time.Hour)
	tie := compartments.Tie{ValidFrom: &from, ValidUntil: &until}
	s := compartments.Standing{Ties: map[compartments.Link]compartments.Tie{{Kind: compartments.Clearance, Target: "a"}: tie, {Kind: compartments.Holder, Target: "set"}: tie}}
	for at, want := range map[time.Time]bool{from.Add(-1): false, from: true, until.Add(-1): true, until: false} {
		reader := s.Reader(compartments.Chart{"a": {ID: "a"}}, at)
		equal(t, at.String(), []bool{reader.Cleared("a"), reader.Holds["key:set"]}, []bool{want, want})
	}
}

func TestCachedAccessEndsAtADatedBoundaryWithNoWrite(t *testing.T) {
	f := firm(t)
	ann, loader := f.Person("ann"), f.Person("loader", "loader")
	f.Matter("ending")
	f.Matter("starting")
	ending, starting := loader.Add("advice", JSON{"compartment": "ending"}), loader.Add("advice", JSON{"compartment": "starting"})
	boundary := time.Now().Add(time.Second).Truncate(time.Microsecond)
	f.Root.OK(put+"ending/clearances/ann", JSON{"valid_until": boundary})
	f.Root.OK(put+"starting/clearances/ann", JSON{"valid_from": boundary})
	if found := ann.Find("advice"); time.Now().Before(boundary) {
		equal(t, "before", found, []string{ending})
	}
	time.Sleep(time.Until(boundary))
	equal(t, "after", ann.Find("advice"), []string{starting})
	ann.Refused(404, "GET /v1/items/"+ending, nil)
}
