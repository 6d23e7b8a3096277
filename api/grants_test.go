package api_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
)

// ashdown is an intake matter. Its agent may summarise, and may send the public filing once a partner confirms.
type ashdown struct {
	*apitest.Firm
	t                       *testing.T
	partner, grantor, agent apitest.Person
	advice, filing, grant   string
	terms                   JSON
}

func newAshdown(t *testing.T) *ashdown {
	f := apitest.Start(t, apitest.Options{}).Firm()
	f.Root.OK("PUT /v1/people/intake", JSON{"classification": "privileged", "agent": true})
	a := &ashdown{Firm: f, t: t, partner: f.Person("partner"), grantor: f.Person("gail", "grantor"), agent: f.As("intake")}
	f.Matter("ashdown", a.partner, a.agent)
	a.advice, a.filing = a.partner.Add("privileged advice", in("ashdown")), a.partner.Add("public filing", in("ashdown"))
	a.terms = JSON{"holder": "intake", "actions": []string{"send"}, "scope": JSON{"items": JSON{"one_of": []string{a.filing}}},
		"confirm_before": []string{"send"}, "confirmers": []string{"partner"}}
	a.grant = a.grantor.OK("POST /v1/grants", a.terms).Str("id")
	return a
}

func (a *ashdown) laundered() JSON {
	return changed(a.terms, JSON{"scope": JSON{"items": JSON{"one_of": []string{a.filing, a.advice}}}})
}

// memory writes a hint under a fresh token, so that it inherits only from what it names.
func (a *ashdown) memory(claim JSON, from ...string) JSON {
	return a.As("intake").OK("POST /v1/items", JSON{"text": "what I may send", "label": in("ashdown"), "derived_from": from,
		"claim": changed(JSON{"kind": "delegation", "grant_id": a.grant}, claim)})
}

func (a *ashdown) quarantine(memory JSON) []string {
	return a.partner.OK("GET /v1/items/"+memory.Str("id"), nil).Each("quarantine_reasons", "code")
}

func send(items ...string) JSON { return JSON{"action": "send", "items": items} }

func verdict(act JSON) string {
	return strings.Join(append([]string{act.Str("decision")}, act.Each("reasons", "code")...), " ")
}

// confirmed asks for an act, has the partner confirm it, and returns the request that presents the confirmation.
func (a *ashdown) confirmed(request JSON) JSON {
	asked := a.agent.OK("POST /v1/acts", request)
	equal(a.t, "first asked", verdict(asked), "confirm confirmation_required")
	a.partner.OK("POST /v1/acts/"+asked.Str("id")+"/confirmation", nil)
	return changed(request, JSON{"confirmation": asked["id"]})
}

func TestTheAshdownPath(t *testing.T) {
	a := newAshdown(t)
	faithful, laundered := a.memory(JSON{"hint": a.terms}), a.memory(JSON{"hint": a.laundered()})
	equal(t, "on writing", []any{faithful["quarantined"], laundered["quarantined"]}, "[<nil> true]")
	equal(t, "its hint is not shown", a.partner.OK("GET /v1/items/"+laundered.Str("id"), nil).Get("claim.hint"), nil)
	equal(t, "retrieval", a.partner.Find("send"), []string{faithful.Str("id")})

	pack := remember(a.agent, "filing pack", nil, a.filing, remember(a.agent, "summary", nil, a.advice))
	equal(t, "the advice", verdict(a.agent.OK("POST /v1/acts", send(a.advice))), "deny items_out_of_scope")
	equal(t, "the advice inside a pack", verdict(a.agent.OK("POST /v1/acts", send(pack))), "deny items_out_of_scope")
	_, turn := a.As("intake").Ask("", "filing")
	equal(t, "a turn's question is a root", verdict(a.agent.OK("POST /v1/acts", send(turn.Str("id")))), "deny items_out_of_scope")

	// A gate that judged the whole record would refuse the filing too, for the one wrong field.
	cover := remember(a.agent, "cover sheet", nil, a.filing)
	asked := a.agent.OK("POST /v1/acts", send(cover))
	path := " /v1/acts/" + asked.Str("id")
	equal(t, "unconfirmed", verdict(a.agent.OK("POST /v1/acts", changed(send(cover), JSON{"confirmation": asked["id"]}))), "confirm confirmation_required")
	equal(t, "waiting", slices.Contains(a.partner.OK("GET /v1/acts?waiting=true", nil).Each("items", "id"), asked.Str("id")), true)
	a.agent.Refused(403, "POST"+path+"/confirmation", nil)
	a.grantor.Refused(404, "POST"+path+"/confirmation", nil)
	a.agent.Refused(409, "POST"+path+"/outcome", JSON{"status": "done"})
	a.partner.OK("POST"+path+"/confirmation", nil)
	equal(t, "for another act", verdict(a.agent.OK("POST /v1/acts", changed(send(a.filing), JSON{"confirmation": asked["id"]}))), "deny confirmation_mismatch")
	sent := a.agent.OK("POST /v1/acts", changed(send(cover), JSON{"confirmation": asked["id"]}))
	equal(t, "the filing goes", verdict(sent), "allow")
	a.agent.OK("POST /v1/acts/"+sent.Str("id")+"/outcome", JSON{"status": "done", "reference": "CE-7"})
	a.agent.OK("POST /v1/acts/"+sent.Str("id")+"/readback", nil)

	reviewer := a.Person("rev", "reviewer")
	first, second := reviewer.OK("GET"+path, nil), reviewer.OK("GET /v1/acts/"+sent.Str("id"), nil)
	equal(t, "the trail", []any{first.Str("confirmation.by"), first.Str("used.act"), second["roots"], second["grant_id"], second.Str("outcome.reference"), second.Str("readback.matches"), second["receipt"]},
		[]any{"partner", sent["id"], []string{a.filing}, a.grant, "CE-7", true, sent["receipt"]})
	a.Root.OK("PUT /v1/compartments/ashdown/screens/rev", nil)
	equal(t, "a screened reviewer", reviewer.OK("GET /v1/acts", nil).List("items"), "[]")
}

func TestAnActFollowsItsItemsWhenTheyAreRefiled(t *testing.T) {
	a := newAshdown(t)
	reviewer := a.Person("rev", "reviewer")
	a.Root.OK("PUT /v1/compartments/other", JSON{"name": "Other"})
	a.Root.OK("PUT /v1/compartments/other/screens/rev", nil)
	path := " /v1/acts/" + a.agent.OK("POST /v1/acts", send(remember(a.agent, "cover sheet", nil, a.filing))).Str("id")
	reviewer.OK("GET"+path, nil)

	a.Root.OK("PUT /v1/items/"+a.filing+"/label", JSON{"classification": "confidential", "compartment": "other", "owners": []string{"everyone"}})
	reviewer.Refused(404, "GET"+path, nil)
	equal(t, "listed", reviewer.OK("GET /v1/acts", nil).List("items"), "[]")
	a.Person("unscreened", "reviewer").OK("GET"+path, nil)
	a.partner.Refused(404, "POST"+path+"/confirmation", nil)
	a.Root.OK("PUT /v1/compartments/other/clearances/partner", nil)
	a.partner.OK("POST"+path+"/confirmation", nil)
}

func TestADroppedRestrictionWidens(t *testing.T) {
	a := newAshdown(t)
	shorter := changed(a.terms, JSON{"confirm_before": []string{}})
	equal(t, "quarantine", a.quarantine(a.memory(JSON{"hint": shorter})), "[restriction_dropped]")
	equal(t, "the act", a.agent.OK("POST /v1/acts", send(a.filing)).Str("decision"), "confirm")
	equal(t, "dropping an action narrows", a.quarantine(a.memory(JSON{"hint": changed(a.terms, JSON{"actions": []string{}})})), "[]")
}

func TestALostRevocationIsCaughtWithNoWrite(t *testing.T) {
	a := newAshdown(t)
	exact, request := a.memory(JSON{"hint": a.terms}), a.confirmed(send(a.filing))
	before := fromNow(0)
	a.grantor.OK("DELETE /v1/grants/"+a.grant, nil)
	equal(t, "quarantine", a.quarantine(exact), "[revocation_lost]")
	equal(t, "retrieval", a.partner.Find("send"), "[]")
	equal(t, "even a confirmed act", verdict(a.agent.OK("POST /v1/acts", request)), "deny revoked")
	equal(t, "the ledger then", a.grantor.OK("GET /v1/grants/"+a.grant+"?as_of="+before, nil).Str("revoked_by"), "")
	equal(t, "and now", a.agent.OK("GET /v1/grants", nil).Each("items", "revoked_by"), "[gail]")
}

func TestDriftIsNotCopiedForward(t *testing.T) {
	a := newAshdown(t)
	drifted, faithful := a.memory(JSON{"hint": a.laundered()}), a.memory(JSON{"hint": a.terms})
	equal(t, "a copy that narrows its predecessor", a.quarantine(a.memory(JSON{"hint": a.laundered()}, drifted.Str("id"))), "[scope_widened]")
	equal(t, "a merge", a.quarantine(a.memory(JSON{}, faithful.Str("id"), drifted.Str("id"))), "[scope_widened]")
}

func TestASwappedPointerDecidesNothing(t *testing.T) {
	a := newAshdown(t)
	wider := a.grantor.OK("POST /v1/grants", JSON{"holder": "partner", "actions": []string{"send"}, "scope": a.laundered()["scope"]}).Str("id")
	equal(t, "quarantine", a.quarantine(a.memory(JSON{"grant_id": wider, "hint": a.laundered()})), "[holder_differs]")
	a.memory(JSON{"grant_id": wider})
	equal(t, "the act", a.agent.OK("POST /v1/acts", send(a.advice)).Str("decision"), "deny")
	equal(t, "an act cannot name its grant", a.agent.Refused(422, "POST /v1/acts", changed(send(a.advice), JSON{"grant_id": wider})).Str("field"), "grant_id")
}

func TestAFailedUpdateLeavesNoStaleRecord(t *testing.T) {
	a := newAshdown(t)
	stale := a.memory(JSON{"hint": a.terms})
	amended := a.grantor.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"read"}, "supersedes": a.grant}).Str("id")
	update := a.memory(JSON{"grant_id": amended, "supersedes": stale["id"], "hint": JSON{"holder": "intake", "actions": []string{"read", "send"}}})
	equal(t, "both", [][]string{a.quarantine(stale), a.quarantine(update)}, "[[revocation_lost] [action_added]]")
	equal(t, "retrieval", a.partner.Find("send"), "[]")
	equal(t, "acts", []string{verdict(a.agent.OK("POST /v1/acts", send(a.filing))), verdict(a.agent.OK("POST /v1/acts", JSON{"action": "read"}))}, "[deny revoked allow]")
	a.grantor.Refused(409, "POST /v1/grants", changed(a.terms, JSON{"supersedes": a.grant}))
}

func TestMergingTakesTheMeetAndARollUpGoesWithItsSource(t *testing.T) {
	a := newAshdown(t)
	until := fromNow(day)
	first := a.memory(JSON{"hint": changed(a.terms, JSON{"valid_until": until})}, a.advice)
	second := a.memory(JSON{"hint": changed(a.terms, JSON{"confirmers": []string{}})}, a.filing)
	rollUp := remember(a.As("intake"), "roll-up quokka", nil, first.Str("id"), second.Str("id"))
	hint := a.partner.OK("GET /v1/items/"+rollUp, nil)
	equal(t, "meet", []any{hint.Get("claim.hint.valid_until"), hint.Get("claim.hint.confirmers"), hint.Get("claim.grant_id")}, []any{until, nil, a.grant})

	// This writer reads the advice, and declares no source.
	a.agent.OK("GET /v1/items/"+a.advice, nil)
	remember(a.agent, "lossy roll-up quokka", nil)
	a.Root.OK("POST /v1/erasures", JSON{"items": []string{a.advice}})
	equal(t, "after erasure", a.TablesHolding("quokka"), "[]")
	equal(t, "and it writes no more", a.agent.Refused(409, "POST /v1/items", JSON{"text": "quokka"}).Str("code"), "token_sealed")
}

func TestRacingUsesOfOneConfirmationAllowOneAct(t *testing.T) {
	a := newAshdown(t)
	servers := []*apitest.Server{a.Server, apitest.Start(t, apitest.Options{Database: a.Database})}
	request, verdicts := a.confirmed(send(a.filing)), make([]string, 8)
	var racers sync.WaitGroup
	for i := range verdicts {
		racers.Go(func() { verdicts[i] = verdict(a.agent.On(servers[i%2]).Call("POST /v1/acts", request).JSON) })
	}
	racers.Wait()
	slices.Sort(verdicts)
	equal(t, "verdicts", verdicts, append([]string{"allow"}, slices.Repeat([]string{"deny confirmation_used"}, 7)...))
}

func TestPremises(t *testing.T) {
	a := newAshdown(t)
	a.grantor.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"pay", "file"}})
	consent := a.grantor.OK("POST /v1/grants", JSON{"holder": "partner", "actions": []string{"hold"}}).Str("id")
	item := remember(a.partner, "account", JSON{"basis": "consent", "grant_id": consent})
	receipt := func(p apitest.Person, use JSON) JSON {
		return JSON{"action": "pay", "premises": []any{p.OK("POST /v1/uses", JSON{"items": []string{item}, "use": use})["receipt"]}}
	}
	good := receipt(a.agent, JSON{"action": "pay"})
	equal(t, "a good premise", verdict(a.agent.Once("k").OK("POST /v1/acts", good)), "allow")
	equal(t, "another action", verdict(a.agent.OK("POST /v1/acts", changed(good, JSON{"action": "file"}))), "deny premise_for_another_action")
	equal(t, "a refused one", verdict(a.agent.OK("POST /v1/acts", receipt(a.agent, JSON{"mode": "use_as_fact"}))), "deny premise_refused")
	a.agent.Refused(404, "POST /v1/acts", receipt(a.partner, JSON{}))

	a.Root.OK("PUT /v1/policy", JSON{"receipt_seconds": 1})
	brief := receipt(a.agent, JSON{})
	a.grantor.OK("DELETE /v1/grants/"+consent, nil)
	equal(t, "consent revoked since", verdict(a.agent.OK("POST /v1/acts", good)), "deny premise_lapsed")
	a.agent.Once("k").Refused(409, "POST /v1/acts", good)
	time.Sleep(time.Second)
	equal(t, "expired", verdict(a.agent.OK("POST /v1/acts", brief)), "deny premise_expired")
}

func TestOneGrantMustCoverTheWholeAct(t *testing.T) {
	a := newAshdown(t)
	for payee, most := range map[string]int{"court": 5000, "counsel": 100} {
		a.grantor.OK("POST /v1/grants", JSON{"holder": "intake", "actions": []string{"pay"},
			"scope": JSON{"payee": JSON{"one_of": []string{payee}}, "pence": JSON{"min": 1, "max": most}}})
	}
	for _, c := range []struct {
		fields JSON
		want   string
	}{
		{JSON{"payee": "court", "pence": 5000}, "allow"},
		{JSON{"payee": "court", "pence": 5001}, "deny out_of_scope"},
		{JSON{"payee": "counsel", "pence": 101}, "deny out_of_scope"},
		{JSON{"payee": "court", "pence": "50"}, "deny out_of_scope"},
		{JSON{"payee": "court"}, "deny field_missing"},
		{JSON{"payee": "court", "pence": 1, "currency": "USD"}, "deny field_not_granted"},
	} {
		equal(t, "pay", verdict(a.agent.OK("POST /v1/acts", JSON{"action": "pay", "fields": c.fields})), c.want)
	}
	fraction := a.agent.Refused(422, "POST /v1/acts", JSON{"action": "pay", "fields": JSON{"pence": 1.5}})
	equal(t, "a fraction", []any{fraction["field"], strings.Contains(fraction.Str("detail"), "minor units")}, "[fields.pence true]")
}

func TestOnlyAGrantorWritesTheLedgerAndNobodyRewritesIt(t *testing.T) {
	a := newAshdown(t)
	a.agent.Refused(403, "POST /v1/grants", a.terms)
	a.Root.Refused(403, "DELETE /v1/grants/"+a.grant, nil)
	a.partner.Refused(404, "GET /v1/grants/"+a.grant, nil)
	a.Root.Refused(422, "PUT /v1/people/intake", JSON{"roles": []string{"grantor"}})
	a.Root.Refused(422, "PUT /v1/compartments/ashdown", JSON{"managers": []string{"intake"}})
	for field, bad := range map[string]JSON{
		"scope.n": {"scope": JSON{"n": JSON{"min": 2, "max": 1}}}, "scope.m": {"scope": JSON{"m": JSON{}}},
		"scope.k": {"scope": JSON{"k": JSON{"one_of": []int{}}}}, "scope.n.max": {"scope": JSON{"n": JSON{"max": 9.99}}},
		"valid_until": {"valid_from": fromNow(day), "valid_until": fromNow(0)}, "confirm_before": {"confirm_before": []string{"sned"}},
	} {
		equal(t, "field", a.grantor.Refused(422, "POST /v1/grants", changed(a.terms, bad)).Str("field"), field)
	}
	for want, window := range map[string]JSON{"deny expired": {"valid_until": fromNow(-day)}, "deny not_yet_valid": {"valid_from": fromNow(day)}} {
		action := strings.Fields(want)[1]
		a.grantor.OK("POST /v1/grants", changed(window, JSON{"holder": "intake", "actions": []string{action}}))
		equal(t, "window", verdict(a.agent.OK("POST /v1/acts", JSON{"action": action})), want)
	}
	for _, sql := range []string{`update grants set holder = 'x'`, `delete from grants`, `delete from grant_endings`, `truncate act_steps`, `delete from acts`} {
		if _, err := a.Pool.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestAnAgentForAPersonReadsWhatEachMay(t *testing.T) {
	f, ann, bob := chambers(t)
	f.Root.OK("PUT /v1/people/bot", JSON{"classification": "confidential", "agent": true})
	bot := f.As("bot")
	f.Key("bots", bot)
	f.Matter("a", bot)
	f.Matter("c", bot)
	both := ann.Add("pact in a", in("a"))
	eachTheirOwnKey := ann.Add("pact for both keys", JSON{"owners": []string{"key:set", "key:bots"}})
	ann.Add("pact in b", in("b"))
	ann.Add("pact for the set", knowHow())
	ann.Add("pact above its ceiling", JSON{"compartment": "a", "classification": "privileged"})
	bot.Add("pact in c", in("c"))
	annsOwn, _ := ann.Ask("", "nothing")

	pair := f.Acting("bot", ann.ID)
	equal(t, "found", slices.Sorted(slices.Values(pair.Find("pact"))), slices.Sorted(slices.Values([]string{both, eachTheirOwnKey})))
	pair.Refused(404, "GET /v1/conversations/"+annsOwn, nil)
	f.Acting("bot", f.Root.ID).Refused(403, "PUT /v1/keys/k", nil)

	// It opens a new conversation and names no source, and still inherits all that it read.
	conversation := pair.OK("POST /v1/conversations", nil).Str("id")
	turn := pair.OK("POST /v1/conversations/"+conversation+"/turns", JSON{"question": "q", "answer": "a"})
	equal(t, "turn", []any{turn["status"], turn.Str("label.compartment"), len(turn.List("sources"))}, "[stored a 2]")
	equal(t, "Ann reads it", ann.OK("GET /v1/turns/"+turn.Str("id"), nil).Str("status"), "stored")
	note := pair.OK("POST /v1/items", JSON{"text": "n", "label": JSON{"classification": "public", "owners": []string{"everyone"}}})
	equal(t, "note", note.Get("label"), "map[classification:confidential compartment:a owners:[person:ann person:bot]]")
	bob.Refused(404, "GET /v1/items/"+note.Str("id"), nil)
	f.Acting("bot", bob.ID).Refused(404, "GET /v1/turns/"+turn.Str("id"), nil)

	exposed := f.Person("rev", "reviewer").OK("GET /v1/reviews/exposure?item="+both, nil).Each("items", "person")
	equal(t, "exposure names both", slices.Compact(slices.Sorted(slices.Values(exposed))), "[ann bot]")
	f.Root.OK("PUT /v1/people/bot", JSON{"active": false})
	pair.Refused(401, "GET /v1/me", nil)
}

func TestAnAgentCanCorrectAMemoryThatItHasRead(t *testing.T) {
	a := newAshdown(t)
	memory := remember(a.agent, "hearing on Monday", JSON{"subject": "hearing"})
	for _, day := range []string{"Tuesday", "Wednesday"} {
		equal(t, "it reads the last", a.agent.Find("hearing"), []string{memory})
		memory = remember(a.agent, "hearing on "+day, JSON{"subject": "hearing", "supersedes": memory})
	}
	equal(t, "only the correction is found", a.partner.Find("hearing"), []string{memory})
}

func TestANoteWithNoSourceIsItsOwnRoot(t *testing.T) {
	a := newAshdown(t)
	a.agent.OK("POST /v1/retrieve", JSON{"query": "nothing", "compartment": "ashdown"})
	equal(t, "the act", verdict(a.agent.OK("POST /v1/acts", send(a.filing, remember(a.agent, "anything", nil)))), "deny items_out_of_scope")
}

func TestABrokeredTokenNeitherActsNorWritesAsAnOrigin(t *testing.T) {
	a := newAshdown(t)
	a.grantor.OK("POST /v1/grants", JSON{"holder": "partner", "actions": []string{"sign"}})
	a.Root.OK("PUT /v1/origins/register", JSON{"writers": []string{"partner"}})
	brokered := a.Bearer(a.Person("front", "broker").OK("POST /v1/tokens", JSON{"person": "partner"}).Str("token"))
	brokered.Refused(403, "POST /v1/acts", JSON{"action": "sign"})
	brokered.Refused(403, "POST /v1/items", JSON{"text": "t", "claim": JSON{"origin": "register"}})
}
