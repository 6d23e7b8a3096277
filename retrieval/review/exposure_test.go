package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

// chambers is a fictional set. Ann is on "ashdown" and "birchall", Bob on "ashdown", and Rita reviews.
type chambers struct {
	*apitest.Firm
	t              *testing.T
	ann, bob, rita apitest.Person
	names          map[string]string // id → what the test calls the item
}

// sharedDatabase saves each test from migrating one. Each has its own tenant.
var sharedDatabase string

func start(t *testing.T) *apitest.Server {
	s := apitest.Start(t, apitest.Options{Database: sharedDatabase})
	sharedDatabase = s.Database
	return s
}

func newChambers(t *testing.T) *chambers { return chambersOn(t, start(t)) }

func chambersOn(t *testing.T, s *apitest.Server) *chambers {
	c := &chambers{Firm: s.Firm(), t: t, names: map[string]string{}}
	c.ann, c.bob, c.rita = c.Person("ann"), c.Person("bob"), c.Person("rita", "reviewer")
	c.Matter("ashdown", c.ann, c.bob)
	c.Matter("birchall", c.ann)
	return c
}

// add files a document as Ann. Its title and text are its name.
func (c *chambers) add(name, compartment string) string {
	id := c.ann.Add(name, JSON{"compartment": compartment})
	c.names[id] = name
	return id
}

func (c *chambers) ask(p apitest.Person, name, query string) (conversation, turn string) {
	conversation, stored := p.Ask("", query)
	c.names[stored.Str("id")] = name
	return conversation, stored.Str("id")
}

func (c *chambers) refile(id, compartment, reason string) {
	c.Root.OK("PUT /v1/items/"+id+"/label?reason="+reason, JSON{"classification": "confidential", "compartment": compartment, "owners": []string{"everyone"}})
}

// rows prints some fields of each entry of a list, with items by name.
func (c *chambers) rows(reply JSON, list string, fields ...string) string {
	var rows []string
	for _, entry := range reply.List(list) {
		var cells []string
		for _, field := range fields {
			cells = append(cells, entry.Str(field))
		}
		rows = append(rows, strings.Join(strings.Fields(strings.Join(cells, " ")), " "))
	}
	text := strings.Join(rows, "; ")
	for id, name := range c.names {
		text = strings.ReplaceAll(text, id, name)
	}
	return text
}

func (c *chambers) exposure(query string) string {
	return c.rows(c.rita.OK("GET /v1/reviews/exposure?"+query, nil), "items", "person", "item_id", "via", "label.compartment")
}

func TestExposureFollowsAMisfiledDocument(t *testing.T) {
	c := newChambers(t)
	advice := c.add("advice", "ashdown")
	c.add("lease", "ashdown")
	conversation, _ := c.ask(c.ann, "answer", "advice")
	c.bob.OK("GET /v1/conversations/"+conversation, nil)
	c.bob.Find("lease")
	c.refile(advice, "birchall", "misfiled")
	c.ann.OK("GET /v1/items/"+advice, nil)

	before := "ann advice direct ashdown; ann answer derived ashdown; bob answer derived ashdown; "
	equal(t, "where it was", c.exposure("compartment=ashdown"), before+"bob lease direct ashdown")
	equal(t, "where it is", c.exposure("compartment=birchall"), before+"ann advice direct birchall")
	equal(t, "the item", c.exposure("item="+advice), before+"ann advice direct birchall")
	equal(t, "one person", c.exposure("person=bob&item="+advice), "bob answer derived ashdown")

	times := c.rita.OK("GET /v1/reviews/exposure", nil).Each("items", "at")
	equal(t, "a period", c.exposure("from="+times[1]+"&until="+times[2]), "ann answer derived ashdown")
	equal(t, "a date includes its day", c.exposure("person=bob&until="+times[4][:10]), "bob answer derived ashdown; bob lease direct ashdown")

	c.Root.OK("PUT /v1/compartments/birchall/screens/rita", JSON{"reason": "conflict"})
	equal(t, "a screened reviewer", c.exposure(""), "bob lease direct ashdown")
	for hidden, madeUp := range map[string]string{"compartment=birchall": "compartment=nothing", "item=" + advice: "item=nothing"} {
		equal(t, hidden, c.rita.Refused(404, "GET /v1/reviews/exposure?"+hidden, nil), c.rita.Refused(404, "GET /v1/reviews/exposure?"+madeUp, nil))
	}
}

func TestExposureCoversVersionsAndAClientsMatters(t *testing.T) {
	c := newChambers(t)
	c.Matter("oakley")
	c.Root.OK("PUT /v1/compartments/ashdown", JSON{"client": "oakley"})
	var ids []string
	for _, text := range []string{"draft", "final"} {
		id := c.ann.OK("POST /v1/items", JSON{"text": text, "external_id": "x", "label": JSON{"compartment": "ashdown"}}).Str("id")
		c.names[id], ids = text, append(ids, id)
		c.bob.Find(text)
	}
	for _, query := range []string{"item=" + ids[0], "item=" + ids[1], "compartment=oakley"} {
		equal(t, query, c.exposure(query), "bob draft direct ashdown; bob final direct ashdown")
	}
}

func TestExposurePagesThroughOneRetrieval(t *testing.T) {
	c := newChambers(t)
	for i := range 5 {
		c.add(fmt.Sprint("lease ", i), "ashdown")
	}
	c.bob.Find("lease")
	c.ann.Find("lease")
	var pages []string
	for cursor := ""; len(pages) == 0 || cursor != ""; {
		page := c.rita.OK("GET /v1/reviews/exposure?limit=2&cursor="+cursor, nil)
		pages, cursor = append(pages, c.rows(page, "items", "person", "item_id", "via", "label.compartment")), page.Str("next_cursor")
	}
	equal(t, "pages", len(pages), 5)
	equal(t, "all pages", strings.Join(pages, "; "), c.exposure(""))
}

func TestExposureRefuses(t *testing.T) {
	c := newChambers(t)
	c.Root.Refused(403, "GET /v1/reviews/exposure", nil)
	c.rita.Refused(404, "GET /v1/reviews/exposure?person=nobody", nil)
	for _, query := range []string{"from=yesterday", "from=2026-02-03&until=2026-01-01", "cursor=eA", "limit=201", "matter=ashdown"} {
		c.rita.Refused(422, "GET /v1/reviews/exposure?"+query, nil)
	}
}
