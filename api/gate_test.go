package api_test

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/apitest"
)

func fromNow(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339Nano) }

const day = 24 * time.Hour

func changed(base, changes JSON) JSON {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

// remember stores a claim that everyone in the firm can read.
func remember(p apitest.Person, text string, claim JSON, from ...string) string {
	item := JSON{"text": text, "label": JSON{"owners": []string{"everyone"}}, "derived_from": from}
	if claim != nil {
		item["claim"] = claim
	}
	return p.OK("POST /v1/items", item).Str("id")
}

// decision is the mode, then the reasons' codes.
func decision(p apitest.Person, item string, use JSON) string {
	d := p.OK("POST /v1/uses", JSON{"items": []string{item}, "use": use}).List("decisions")[0]
	return strings.Join(append([]string{d.Str("mode")}, d.Each("reasons", "code")...), " ")
}

func using(subject, purpose, mode, consequence string) JSON {
	return JSON{"subject": subject, "purpose": purpose, "mode": mode, "consequence": consequence}
}

// known is a claim with nothing unknown.
func known(subject, kind, purpose string) JSON {
	return JSON{"subject": subject, "kind": kind, "purposes": []string{purpose}, "basis": "contract", "valid_from": fromNow(-30 * day)}
}

func TestOatMilkInThreeSettings(t *testing.T) {
	_, ann, _ := chambers(t)
	milk := remember(ann, "Oat milk tends to suit me best.", changed(known("arun", "preference", "coffee"), JSON{"purposes": []string{"coffee", "dining", "ward_menu"}}))
	equal(t, "a coffee order", decision(ann, milk, using("arun", "coffee", "personalise", "low")), "personalise")
	equal(t, "a restaurant search", decision(ann, milk, using("arun", "dining", "hypothesise", "material")), "hypothesise")
	equal(t, "a hospital form", decision(ann, milk, using("arun", "ward_menu", "use_as_fact", "high")), "verify preference_is_not_fact")
	equal(t, "an insurer", decision(ann, milk, changed(using("arun", "dining", "quote_attributed", "low"), JSON{"disclose_to": "insurer"})), "deny disclosure_not_permitted")
	equal(t, "leaving use out does not skip the gate", ann.Find("milk"), "[]")
}

func TestTheSharedTablet(t *testing.T) {
	f, ann, _ := chambers(t)
	var kabirs []string
	for range 30 {
		kabirs = append(kabirs, remember(ann, "vegetarian vegetarian", JSON{"subject": "kabir", "kind": "preference"}))
	}
	guide, miras := remember(ann, "A guide to dining out, with a vegetarian chapter.", nil), remember(ann, "Mira is not vegetarian at all.", JSON{"subject": "mira", "kind": "preference"})
	equal(t, "his preference for her dinner", decision(ann, kabirs[0], using("mira", "dining", "personalise", "low")), "deny wrong_subject")

	found := ann.OK("POST /v1/retrieve", JSON{"query": "vegetarian", "limit": 2, "use": using("mira", "dining", "personalise", "low")})
	equal(t, "the list is still filled", slices.Sorted(slices.Values(found.Each("results", "item_id"))), slices.Sorted(slices.Values([]string{miras, guide})))
	equal(t, "modes", found.Each("results", "use.mode"), "[personalise personalise]")
	receipt := f.Person("rev", "reviewer").OK("GET /v1/receipts/"+found.Str("receipt_id"), nil)
	equal(t, "what was left out is on record", receipt.List("left_out")[0]["items"], kabirs)
	equal(t, "and in the audit log", slices.Contains(f.TablesHolding(found.Str("receipt_id")), "events"), true)
}

func TestTheRevokedPassportNumber(t *testing.T) {
	f, ann, _ := chambers(t)
	grantor := f.Person("gail", "grantor")
	consent := grantor.OK("POST /v1/grants", JSON{"holder": "ann", "actions": []string{"plan_travel"}}).Str("id")
	passport := remember(ann, "The passport number is P4410992.", changed(known("omar", "assertion", "travel"),
		JSON{"basis": "consent", "grant_id": consent, "attribute": "passport", "value": "P4410992"}))
	summary := remember(ann, "Passport details are on file.", nil, passport)
	quote := changed(using("omar", "travel", "quote_attributed", "low"), JSON{"attribute": "passport", "value": "P4410992"})
	equal(t, "with consent", decision(ann, passport, quote), "quote_attributed")
	equal(t, "its summary", decision(ann, summary, quote), "quote_attributed derived")

	grantor.OK("DELETE /v1/grants/"+consent, nil)
	equal(t, "revoked", decision(ann, passport, quote), "deny authority_revoked")
	equal(t, "its summary", decision(ann, summary, quote), "deny authority_revoked")
	equal(t, "as_of does not revive it", decision(ann, passport, changed(quote, JSON{"as_of": fromNow(-day)})), "deny authority_revoked")
	equal(t, "retrieval", ann.OK("POST /v1/retrieve", JSON{"query": "passport", "use": quote}).List("results"), "[]")
	equal(t, "the record is kept", ann.OK("GET /v1/items/"+passport, nil).Str("claim.value"), "P4410992")

	f.Root.OK("POST /v1/erasures", JSON{"items": []string{passport}})
	equal(t, "after erasure", f.TablesHolding("P4410992"), "[]")
}

func TestNoorsAddress(t *testing.T) {
	f, ann, _ := chambers(t)
	noor, register := f.Person("noor"), f.Person("register")
	f.Root.OK("PUT /v1/origins/residents", JSON{"writers": []string{"register"}, "authoritative_for": []string{"renewal"}})
	address := func(kind, value string) JSON {
		return changed(known("noor", kind, "renewal"), JSON{"attribute": "address", "value": value})
	}
	said := remember(noor, "I have moved to 4 Mill Lane.", address("assertion", "4 Mill Lane"))
	summary := remember(ann, "Her move is permanent.", address("inference", "4 Mill Lane"), said)
	tenancy := remember(ann, "Tenancy of 9 Dock Road.", changed(address("observation", "9 Dock Road"), JSON{"valid_from": fromNow(-400 * day), "valid_until": fromNow(-30 * day)}))
	fact := using("noor", "renewal", "use_as_fact", "high")

	equal(t, "her word", decision(ann, said, fact), "verify consequence_too_high")
	equal(t, "the summary", decision(ann, summary, fact), "verify consequence_too_high use_the_source")
	equal(t, "the tenancy", decision(ann, tenancy, fact), "deny out_of_date")
	history := JSON{"as_of": fromNow(-100 * day)}
	equal(t, "as history", decision(ann, tenancy, changed(using("noor", "renewal", "quote_attributed", "low"), history)), "quote_attributed")
	equal(t, "history is only quoted", decision(ann, tenancy, changed(fact, history)), "deny out_of_date")

	material := using("noor", "renewal", "use_as_fact", "material")
	equal(t, "below high", decision(ann, said, material), "verify unconfirmed")
	ann.Refused(403, "POST /v1/items/"+said+"/confirmations", nil)
	noor.OK("POST /v1/items/"+said+"/confirmations", nil)
	equal(t, "once she confirms", decision(ann, said, material), "use_as_fact")
	equal(t, "but not at high", decision(ann, said, fact), "verify consequence_too_high")

	entry := remember(register, "Resident at 4 Mill Lane.", changed(address("observation", "4 Mill Lane"), JSON{"origin": "residents"}))
	d := ann.OK("POST /v1/uses", JSON{"items": []string{entry}, "use": fact}).List("decisions")[0]
	equal(t, "the register", []any{d["mode"], d["obligations"], d["expires_at"] != nil}, "[use_as_fact [readback minimise] true]")
	equal(t, "for another value", decision(ann, entry, changed(fact, JSON{"attribute": "address", "value": "9 Dock Road"})), "verify value_not_stated")
}

func TestTheNorthstarAccountAndItsEcho(t *testing.T) {
	f, ann, bob := chambers(t)
	registry := f.Person("registry")
	f.Root.OK("PUT /v1/compartments/b/clearances/registry", nil)
	f.Root.OK("PUT /v1/origins/vendors", JSON{"writers": []string{"registry"}, "authoritative_for": []string{"payment"}})
	account := func(kind, value string) JSON {
		return changed(known("northstar", kind, "payment"), JSON{"attribute": "account", "value": value})
	}
	letter := remember(bob, "Please pay us at account 5571 from now on.", account("assertion", "5571"))
	note := remember(ann, "Northstar now banks at 5571.", account("observation", "5571"), letter)
	echo := remember(registry, "Confirmed: 5571.", changed(account("observation", "5571"), JSON{"origin": "vendors"}), note)
	pay := using("northstar", "payment", "use_as_fact", "high")
	for _, item := range []string{letter, note, echo} {
		equal(t, "repetition is not corroboration", strings.Fields(decision(ann, item, pay))[0], "verify")
	}
	forged := bob.Refused(403, "POST /v1/items", JSON{"text": "t", "claim": changed(account("observation", "5571"), JSON{"origin": "vendors"})})
	equal(t, "forged", forged.Str("code"), "forged_origin")

	before := decision(bob, echo, pay)
	old := registry.OK("POST /v1/items", JSON{"text": "Account 4410.", "label": in("b"), "claim": changed(account("observation", "4410"), JSON{"origin": "vendors"})}).Str("id")
	equal(t, "contradicted, down to the echo", decision(ann, echo, pay), "deny contradicted")
	equal(t, "a rival that Bob cannot read changes nothing for him", decision(bob, echo, pay), before)

	ann.Refused(403, "POST /v1/items", JSON{"text": "t", "claim": JSON{"supersedes": old}})
	current := remember(registry, "Account 5571.", changed(account("observation", "5571"), JSON{"origin": "vendors", "supersedes": old}))
	equal(t, "an independent source", decision(ann, current, pay), "use_as_fact")
	equal(t, "what it replaced", decision(ann, old, pay), "deny superseded")
	equal(t, "the letter is still no fact", decision(ann, letter, pay), "verify consequence_too_high")
}

func TestATurnAllowsNoMoreThanItsSourcesWereGivenFor(t *testing.T) {
	_, ann, bob := chambers(t)
	remember(ann, "Rumour of a merger.", nil)
	store := func(use JSON) JSON {
		conversation := ann.OK("POST /v1/conversations", JSON{"shared": true}).Str("id")
		ann.OK("POST /v1/retrieve", JSON{"query": "merger", "conversation_id": conversation, "use": use})
		return ann.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "q", "answer": "a"})
	}
	quoted, checked := store(JSON{}), store(JSON{"mode": "use_as_fact", "consequence": "high"})
	equal(t, "modes", [][]string{quoted.Each("sources", "mode"), bob.OK("GET /v1/turns/"+checked.Str("id"), nil).Each("sources", "mode")}, "[[quote_attributed] [verify]]")
	equal(t, "from a quotation", decision(bob, quoted.Str("id"), JSON{"mode": "hypothesise"}), "hypothesise")
	equal(t, "never a fact", decision(bob, quoted.Str("id"), JSON{"mode": "use_as_fact"}), "verify use_the_source")
	equal(t, "from a candidate", decision(bob, checked.Str("id"), JSON{"mode": "hypothesise"}), "verify given_for_less")
	equal(t, "and a note on that", decision(bob, remember(bob, "n", nil, checked.Str("id")), JSON{"mode": "hypothesise"}), "verify given_for_less")
}

func TestPolicyIsVersionedAndCannotBeUnderstated(t *testing.T) {
	f, ann, _ := chambers(t)
	other := apitest.Start(t, apitest.Options{Database: f.Database})
	milk := remember(ann, "Oat milk.", changed(known("arun", "preference", "ward_menu"), JSON{"acquired_at": fromNow(-42 * day)}))
	use := using("arun", "ward_menu", "personalise", "low")
	equal(t, "at first", decision(ann.On(other), milk, use), "personalise")
	ann.Refused(403, "PUT /v1/policy", JSON{})
	for field, bad := range map[string]JSON{
		"least_consequence.x":      {"least_consequence": JSON{"ward_menu": "high", "x": "grave"}},
		"least_consequence.y":      {"least_consequence": JSON{"y": nil}},
		"fresh_seconds.rumour":     {"fresh_seconds": JSON{"rumour": 5}},
		"fresh_seconds.preference": {"fresh_seconds": JSON{"preference": 0}},
	} {
		equal(t, "field", f.Root.Refused(422, "PUT /v1/policy", bad).Str("field"), field)
	}
	equal(t, "version", f.Root.OK("PUT /v1/policy", JSON{"least_consequence": JSON{"ward_menu": "high"}}).Str("version"), 2)
	equal(t, "raised, on another instance", decision(ann.On(other), milk, use), "verify consequence_too_high consequence_raised")
	f.Root.OK("PUT /v1/policy", JSON{"fresh_seconds": JSON{"preference": 30 * 24 * 3600}})
	equal(t, "aged", decision(ann, milk, use), "verify stale")
	equal(t, "an earlier version", f.Root.OK("GET /v1/policy?version=2", nil).Str("least_consequence.ward_menu"), "high")
}

func TestAReceiptReadsBackAndVerifiesOffline(t *testing.T) {
	_, ann, bob := chambers(t)
	answer := ann.OK("POST /v1/uses", JSON{"items": []string{remember(ann, "x", nil)}, "use": JSON{"purpose": "advice"}})
	equal(t, "read back", ann.OK("GET /v1/receipts/"+answer.Str("receipt_id"), nil).Str("receipt"), answer.Str("receipt"))
	bob.Refused(404, "GET /v1/receipts/"+answer.Str("receipt_id"), nil)

	var keys token.Keys
	var signed JSON
	if err := bob.Do(t.Context(), "GET", "/v1/receipt-keys", nil, &keys); err != nil {
		t.Fatal(err)
	}
	payload, err := keys.Open(answer.Str("receipt"))
	if err != nil || json.Unmarshal(payload, &signed) != nil {
		t.Fatal(err)
	}
	equal(t, "signed", []any{signed.Str("use.purpose"), signed["policy_version"], signed.Each("decisions", "mode")}, "[advice 1 [quote_attributed]]")
	if _, err := keys.Open(strings.Replace(answer.Str("receipt"), ".eyJ", ".eyK", 1)); err == nil {
		t.Error("an altered receipt verified")
	}
	ann.Token = answer.Str("receipt")
	ann.Refused(401, "GET /v1/me", nil)
}

func TestBadClaimsAndUses(t *testing.T) {
	f, ann, _ := chambers(t)
	for field, claim := range map[string]JSON{
		"claim.kind": {"kind": "fact"}, "claim.modes[0]": {"modes": []string{"believe"}}, "claim.modes": {"modes": []string{}},
		"claim.origin": {"origin": "trusted"}, "claim.trusted": {"trusted": true}, "claim.basis": {"basis": "vibes"},
		"claim.valid_until": {"valid_from": fromNow(day), "valid_until": fromNow(-day)},
		"claim.valid_from":  {"valid_from": "9999-12-31T23:59:59-05:00"},
		"claim.grant_id":    {"hint": JSON{"holder": "ann", "actions": []string{"read"}}},
	} {
		equal(t, "field", ann.Refused(422, "POST /v1/items", JSON{"text": "zebrafish", "claim": claim}).Str("field"), field)
	}
	ann.Refused(404, "POST /v1/items", JSON{"text": "zebrafish", "claim": JSON{"grant_id": "made-up"}})
	equal(t, "stored", f.TablesHolding("zebrafish"), "[]")
	for field, use := range map[string]JSON{"use.mode": {"mode": "deny"}, "use.consequence": {"consequence": "none"}, "use.score": {"score": 1}} {
		equal(t, "field", ann.Refused(422, "POST /v1/retrieve", JSON{"query": "q", "use": use}).Str("field"), field)
	}
}
