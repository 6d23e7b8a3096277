package review_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"
)

func (c *chambers) report(query string) JSON { return c.rita.OK("GET /v1/reviews/report?"+query, nil) }

func TestAReportOfALateScreen(t *testing.T) {
	c := newChambers(t)
	advice := c.add("advice", "ashdown")
	c.ask(c.bob, "answer", "advice")
	c.bob.Find("advice")
	c.Root.OK("PUT /v1/compartments/ashdown/screens/bob", JSON{"reason": "married a witness"})
	c.bob.Refused(404, "GET /v1/items/"+advice, nil)
	c.bob.Refused(404, "POST /v1/retrieve", JSON{"query": "advice", "compartment": "ashdown"})
	c.bob.Refused(404, "GET /v1/items/"+c.add("codicil", "birchall"), nil)
	c.Root.OK("PUT /v1/items/"+advice+"/label?reason=published", JSON{"classification": "internal", "compartment": "ashdown", "owners": []string{"everyone"}})
	c.ann.Find("advice")
	c.Root.OK("PUT /v1/people/ann", JSON{"classification": "privileged", "active": false})

	r := c.report("compartment=ashdown&verify_log=true")
	equal(t, "summary", r.Get("summary"), JSON{"held": true, "disclosures": 4, "breaches": 0, "outside": 0, "before_screen": 2,
		"refusals": 2, "waivers": 0, "widenings": 1, "disagreements": 0})
	equal(t, "access", c.rows(r, "access", "person", "access", "began.action", "began.by", "began.reason", "ended.action"),
		"ann cleared clearance.put root person.put; bob cleared clearance.put root screen.put; bob screened screen.put root married a witness")
	equal(t, "shown", c.rows(r, "shown", "person", "item_id", "via", "times", "label.classification", "before_screen"),
		"ann advice direct 1 internal; bob advice direct 2 confidential true; bob answer derived 1 confidential true")
	equal(t, "people", c.rows(r, "people", "id", "direct", "derived", "refusals"), "ann 1 0 0; bob 1 1 2")
	equal(t, "refusals", c.rows(r, "refusals", "person", "action", "code", "items"), "bob item.read not_found [advice]; bob retrieve not_found")
	equal(t, "changes", c.rows(r, "changes", "action", "person", "items", "widened", "reason"),
		"compartment.put; clearance.put ann; clearance.put bob; screen.put bob married a witness; item.relabel [advice] true published")
	equal(t, "log", r.Str("log.verified"), true)

	later := c.report("compartment=ashdown&from=" + r.List("access")[2].Str("from"))
	equal(t, "from the screen", c.rows(later, "access", "person", "access")+" | "+c.rows(later, "shown", "person"), "ann cleared; bob screened | ann")
	equal(t, "reviews on record", strings.Count(c.rita.Call("GET /v1/audit/export", nil).Body, `"person":"rita","action":"review.report"`), 2)

	c.tamper(`update events set person = 'ann' where outcome = 'refused'`)
	equal(t, "with an edited log", c.report("compartment=ashdown&verify_log=true").Str("summary.held"), false)
	c.Root.Refused(403, "GET /v1/reviews/report?compartment=ashdown", nil)
	c.rita.Refused(422, "GET /v1/reviews/report", nil)
	c.rita.Refused(422, "GET /v1/reviews/report.html?for_client=true&item="+advice, nil)
}

func TestAMisfiledItemIsTracedOutsideItsWall(t *testing.T) {
	c := newChambers(t)
	will := c.add("codicil", "ashdown")
	conversation, _ := c.ask(c.ann, "answer", "codicil")
	c.bob.OK("GET /v1/conversations/"+conversation, nil)
	c.refile(will, "birchall", "misfiled")
	for query, access := range map[string]string{"item=" + will: "ann ashdown; bob ashdown; ann birchall", "compartment=birchall": "ann birchall"} {
		r := c.report(query)
		equal(t, query, c.rows(r, "shown", "person", "item_id", "outside", "breach"), "ann codicil; ann answer; bob answer true")
		equal(t, query, []string{r.Str("summary.held"), c.rows(r, "access", "person", "compartment")}, []string{"false", access})
	}
	equal(t, "the wall that it was wrongly behind", c.report("compartment=ashdown").Str("summary.held"), true)
}

func TestAClearanceForgedInTheDatabaseShowsAsABreach(t *testing.T) {
	c := newChambers(t)
	c.add("codicil", "birchall")
	c.tamper(`insert into ties select tenant, 'clearance', 'birchall', 'bob', null, null, '', 'root', now() from items where id = {codicil};
		update heads set roster = roster + 1`)
	c.bob.Find("codicil")
	equal(t, "shown", c.rows(c.report("compartment=birchall"), "shown", "person", "item_id", "breach"), "bob codicil not_cleared")
}

func TestWhatWasReadUnderAForgedLabelIsReported(t *testing.T) {
	c := newChambers(t)
	will := c.add("codicil", "birchall")
	c.add("advice", "ashdown")
	c.tamper(`update items set wall = (select wall from items where id = {advice}) where id = {codicil}`)
	c.bob.OK("GET /v1/items/"+will, nil)
	equal(t, "shown", c.rows(c.report("compartment=birchall"), "shown", "person", "item_id", "outside"), "bob codicil true")
}

func TestADisclosureThatRacedAScreenIsNoBreach(t *testing.T) {
	c := newChambers(t)
	c.add("advice", "ashdown")
	c.bob.Find("advice")
	c.Root.OK("PUT /v1/compartments/ashdown/screens/bob", JSON{"reason": "conflict"})
	c.ann.Find("advice")
	c.tamper(`update events set at = now() where person = 'bob'`) // as an instance with a fast clock would have written it
	equal(t, "shown", c.rows(c.report("compartment=ashdown"), "shown", "person", "breach", "before_screen"), "ann; bob true")
}

func TestTheTimelineFollowsDatesClientsAndOpening(t *testing.T) {
	c := newChambers(t)
	c.Matter("oakley", c.Person("cy"))
	from, until := time.Now().Add(700*time.Millisecond).UTC(), time.Now().Add(900*time.Millisecond).UTC()
	c.Root.OK("PUT /v1/compartments/birchall/clearances/bob", JSON{"valid_from": from, "valid_until": until, "reason": "cover"})
	c.Root.OK("PUT /v1/compartments/birchall", JSON{"client": "oakley"})
	time.Sleep(time.Until(until))
	c.Root.OK("PUT /v1/compartments/birchall", JSON{"open": true})
	r := c.report("compartment=birchall")
	equal(t, "bob's dates", r.List("access")[1].Str("until"), until.Truncate(time.Microsecond).Format(time.RFC3339Nano))
	equal(t, "access", c.rows(r, "access", "person", "began.reason", "ended.action"), "ann; bob cover date; bob; cy; rita; root")
	equal(t, "widenings", r.Str("summary.widenings"), 1)
}

// entangled puts the name of another matter, "birchall", wherever it can reach from "ashdown".
func entangled(t *testing.T) *chambers {
	c := newChambers(t)
	dee := c.Person("dee")
	c.Matter("birchall-group")
	c.Key("birchall-circle", c.ann)
	c.Root.OK("PUT /v1/compartments/birchall/waivers/ann", JSON{"reason": "birchall agreed"})
	c.Root.OK("PUT /v1/compartments/birchall/clearances/dee", nil)
	c.Root.OK("PUT /v1/compartments/ashdown", JSON{"name": "<script>Ashdown", "client": "birchall-group", "dispute": "ashdown-v-birchall", "side": "anti-birchall"})
	c.Root.OK("PUT /v1/compartments/birchall", JSON{"name": "Birchall", "sensitivity": 9, "dispute": "ashdown-v-birchall", "side": "birchall"})
	c.Root.OK("PUT /v1/compartments/birchall-group/screens/bob", JSON{"reason": "=birchall();\n@x"})
	advice := c.ann.OK("POST /v1/items", JSON{"title": "zymurgy", "text": "zymurgy", "label": JSON{"compartment": "ashdown", "owners": []string{"key:birchall-circle"}}}).Str("id")
	c.names[advice] = "advice"
	c.add("codicil", "birchall")
	lease := c.add("lease", "birchall")
	c.ask(c.ann, "both", "zymurgy codicil")
	dee.Find("lease")
	c.refile(lease, "ashdown", "not+birchall")
	dee.Refused(404, "GET /v1/items/"+advice, nil)
	c.tamper(`update items set wall = (select wall from items where id = {codicil}) where id = {lease}; update items set fixed = wall where id = {both}`)
	return c
}

func TestTheClientsVersionNamesNoOtherMatter(t *testing.T) {
	c := entangled(t)
	for _, form := range []string{"", ".csv", ".html"} {
		for query, named := range map[string]bool{"false": true, "true": false} {
			reply := c.rita.Call("GET /v1/reviews/report"+form+"?compartment=ashdown&for_client="+query, nil)
			body := strings.ToLower(reply.Body)
			equal(t, form+" for client "+query, []any{reply.Status, strings.Contains(body, "birchall"), strings.Contains(body, "zymurgy")}, []any{200, named, false})
			if form == ".html" {
				equal(t, "markup from a name", strings.Contains(body, "<script"), false)
				equal(t, "the page is whole", strings.HasSuffix(body, "</html>\n"), true)
			}
		}
	}
	full, client := c.report("compartment=ashdown"), c.report("compartment=ashdown&for_client=true")
	equal(t, "the same findings", client.Get("summary"), full.Get("summary"))
	equal(t, "waivers", full.Str("summary.waivers"), 1)
	equal(t, "in full", c.rows(full, "access", "person", "access"), "ann cleared; bob cleared; bob screened; dee opposing_side")
	equal(t, "for the client", c.rows(client, "access", "person", "access"), "ann cleared; bob cleared; bob screened")
	equal(t, "labels", c.rows(client, "shown", "item_id", "label.compartment"), "advice ashdown; both ashdown; lease")
}

func TestAScreenedReviewersReportOmitsTheCompartment(t *testing.T) {
	c := entangled(t)
	c.Root.OK("PUT /v1/compartments/birchall/screens/rita", JSON{"reason": "conflict"})
	c.rita.Refused(404, "GET /v1/reviews/report?compartment=birchall", nil)
	c.rita.Refused(404, "GET /v1/reviews/labels?compartment=birchall", nil)
	r := c.rita.Call("GET /v1/reviews/report?compartment=ashdown", nil)
	equal(t, "names it", strings.Contains(r.Body, `"birchall"`), false)
	equal(t, "what is left", []string{r.Str("partial"), c.rows(r.JSON, "shown", "item_id"), c.rows(r.JSON, "access", "person")}, "[true advice ann; bob; bob]")
	equal(t, "labels", c.rita.OK("GET /v1/reviews/labels", nil), JSON{"checked": 1, "disagreements": []any{}})
}

func TestNoCellIsAFormula(t *testing.T) {
	c := entangled(t)
	c.Root.OK("PUT /v1/people/ann", JSON{"name": " +cmd", "classification": "privileged"})
	rows, err := csv.NewReader(strings.NewReader(c.rita.Call("GET /v1/reviews/report.csv?compartment=ashdown", nil).Body)).ReadAll()
	equal(t, "reading", err, nil)
	guarded, sections := map[string]bool{}, map[string]bool{}
	for _, row := range rows[1:] {
		sections[row[0]] = true
		for _, cell := range row {
			if strings.ContainsAny(cell, "=+@") && !strings.HasPrefix(cell, "root: ") {
				guarded[cell] = true
			}
		}
	}
	equal(t, "cells", guarded, map[string]bool{"' +cmd": true, "'=birchall();\n'@x": true})
	equal(t, "sections", len(sections), 8)
}
