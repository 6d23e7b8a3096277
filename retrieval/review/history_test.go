package review_test

import (
	"strings"
	"testing"
)

func (c *chambers) pageHas(query, text string) bool {
	return strings.Contains(c.rita.Call("GET /v1/reviews/report.html?"+query, nil).Body, text)
}

func TestAnItemsReportWatchesEveryCompartmentThatItHasHad(t *testing.T) {
	c := newChambers(t)
	will := c.add("codicil", "ashdown")
	c.bob.Find("codicil")
	c.refile(will, "birchall", "misfiled")
	c.Root.OK("PUT /v1/compartments/ashdown/screens/bob", nil)
	r := c.report("item=" + will)
	equal(t, "filed in", r["filed_in"], "[ashdown birchall]")
	equal(t, "shown", c.rows(r, "shown", "person", "before_screen"), "bob true")
	equal(t, "the page", []bool{c.pageHas("item="+will, "Nobody else"), c.pageHas("item="+will, "(ashdown, birchall)")}, "[false true]")

	loose := "item=" + c.ann.Add("precedent", JSON{"owners": []string{"everyone"}})
	equal(t, "in no compartment", []bool{c.pageHas(loose, "Nobody else"), c.pageHas(loose, "has been in no compartment.")}, "[false true]")

	c.Root.OK("PUT /v1/compartments/ashdown/screens/rita", nil)
	equal(t, "for a screened reviewer", strings.Contains(c.rita.Call("GET /v1/reviews/report?item="+will, nil).Body, "ashdown"), false)
}

func TestNobodyIsClearedBetweenTheRowsOfAnImport(t *testing.T) {
	c := newChambers(t)
	c.Matter("oakley", c.ann, c.bob)
	c.Root.OK("PUT /v1/compartments/library", JSON{"open": true})
	c.Root.OK("POST /v1/walls/import?apply=true", []byte("list,matter,person,client\nperson,,cy,\nscreen,library,cy,\nmatter,lease,,oakley\nscreen,lease,bob,\n"))
	equal(t, "a new matter", c.rows(c.report("compartment=lease"), "access", "person", "access", "began.action"),
		"ann cleared compartment.put; bob screened screen.put")
	equal(t, "a new person", c.rows(c.report("compartment=library"), "access", "person", "access"), "ann cleared; bob cleared; cy screened; rita cleared; root cleared")
}

func TestWhatABrokerReadIsShownAsSuch(t *testing.T) {
	c := newChambers(t)
	c.Person("retired", "broker")
	c.Person("retired")
	front := c.Person("front", "broker")
	c.add("advice", "ashdown")
	c.bob.Find("advice")
	c.Bearer(front.OK("POST /v1/tokens", JSON{"person": "bob"}).Str("token")).Find("advice")
	r := c.report("compartment=ashdown")
	equal(t, "shown", c.rows(r, "shown", "person", "broker", "times"), "bob 1; bob front 1")
	equal(t, "exposure", c.rows(c.rita.OK("GET /v1/reviews/exposure", nil), "items", "person", "broker"), "bob; bob front")
	equal(t, "brokers", []any{r["brokers"], c.report("compartment=ashdown&from=" + r.List("shown")[0].Str("first"))["brokers"]}, "[[front retired] [front]]")
	equal(t, "the page", c.pageHas("compartment=ashdown", "through front"), true)
	equal(t, "the table", strings.Contains(c.rita.Call("GET /v1/reviews/report.csv?compartment=ashdown", nil).Body, "broker: front"), true)
}

func TestAFormerClientsLaterDecisionsAreLeftOut(t *testing.T) {
	c := newChambers(t)
	c.Person("cy")
	c.Matter("first")
	c.Matter("second")
	c.Root.OK("PUT /v1/compartments/birchall", JSON{"client": "first"})
	c.Root.OK("PUT /v1/compartments/first/screens/bob", nil)
	c.Root.OK("PUT /v1/compartments/birchall", JSON{"client": "second"})
	c.Root.OK("PUT /v1/compartments/first/clearances/cy", nil)
	c.Root.OK("PUT /v1/compartments/first/screens/ann", nil)
	for _, version := range []string{"false", "true"} {
		equal(t, "for the client: "+version, c.rows(c.report("compartment=birchall&for_client="+version), "changes", "action", "person"),
			"compartment.put; clearance.put ann; compartment.put; screen.put bob; compartment.put")
	}
}

func TestAHoldIsInTheReviewOfWhatItCovers(t *testing.T) {
	c := newChambers(t)
	c.Matter("oakley")
	c.Root.OK("PUT /v1/compartments/ashdown", JSON{"client": "oakley"})
	c.Root.OK("PUT /v1/holds/h", JSON{"compartments": []string{"ashdown", "birchall"}, "reason": "claim"})
	c.Root.OK("PUT /v1/holds/h", JSON{"compartments": []string{"birchall"}, "reason": "narrowed"})
	c.Root.OK("PUT /v1/holds/wide", JSON{"compartments": []string{"oakley"}, "reason": "inquiry"})
	c.Root.OK("DELETE /v1/holds/wide?reason=over", nil)
	holds := func() string {
		_, rows, _ := strings.Cut(c.rows(c.report("compartment=ashdown"), "changes", "action", "compartment", "reason"), "hold.")
		return "hold." + rows
	}
	equal(t, "holds", holds(), "hold.put ashdown claim; hold.delete ashdown narrowed; hold.put oakley inquiry; hold.delete oakley over")
	c.Root.OK("PUT /v1/compartments/birchall/screens/rita", nil)
	equal(t, "for a screened reviewer", holds(), "hold.put oakley inquiry; hold.delete oakley over")
}

func TestALeaverWhoIsScreenedLaterWasShownItBeforeTheScreen(t *testing.T) {
	c := newChambers(t)
	c.add("advice", "ashdown")
	c.bob.Find("advice")
	c.Root.OK("PUT /v1/people/bob", JSON{"active": false})
	c.Root.OK("PUT /v1/compartments/ashdown/screens/bob", nil)
	equal(t, "shown", c.rows(c.report("compartment=ashdown"), "shown", "person", "before_screen"), "bob true")
}

func TestAPeriodThatCanHoldNothingIsRefused(t *testing.T) {
	c := newChambers(t)
	for _, period := range []string{"from=2999-01-01", "from=0000-01-01T00:00:00%2B01:00", "from=2026-02-03&until=2026-02-02"} {
		c.rita.Refused(422, "GET /v1/reviews/report?compartment=ashdown&"+period, nil)
	}
	c.report("compartment=ashdown&until=9999-12-31")
}

func TestAnExportHidesAnItemThatARetrievalLeftOut(t *testing.T) {
	c := newChambers(t)
	denied := c.ann.OK("POST /v1/items", JSON{"text": "vegetarian", "label": JSON{"compartment": "birchall"},
		"claim": JSON{"subject": "kabir", "kind": "preference"}}).Str("id")
	c.ann.OK("POST /v1/retrieve", JSON{"query": "vegetarian", "use": JSON{"subject": "mira", "purpose": "dining", "mode": "personalise", "consequence": "low"}})
	equal(t, "left out", strings.Contains(c.rita.Call("GET /v1/audit/export", nil).Body, "left_out"), true)
	c.Root.OK("PUT /v1/compartments/birchall/screens/rita", nil)
	equal(t, "once screened", strings.Contains(c.rita.Call("GET /v1/audit/export", nil).Body, denied), false)
}

func TestAWallThatOnlyAnEarlierShowingHadIsJudgedOnItsOwnClearances(t *testing.T) {
	c := newChambers(t)
	c.Matter("oakley", c.ann)
	c.add("lease", "ashdown")
	elsewhere := c.add("lease too", "birchall")
	_, turn := c.ask(c.ann, "answer", "lease")
	c.refile(elsewhere, "oakley", "moved")
	c.ann.OK("GET /v1/turns/"+turn, nil)
	c.refile(elsewhere, "birchall", "returned")
	equal(t, "shown", c.rows(c.report("compartment=ashdown"), "shown", "item_id", "breach"), "lease; answer; answer")
}
