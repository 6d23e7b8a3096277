package api_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

var raceRounds = flag.Int("rounds", 1, "how often each revocation is raced")

// contest is one reader's own matter, key and document, and a colleague's answer from it.
type contest struct {
	name, marker                 string
	reader, author               apitest.Person
	document, conversation, turn string
}

// revocations each take a contest's document from its reader.
var revocations = map[string]func(c contest) (request string, body any){
	"screen": func(c contest) (string, any) { return "PUT /v1/compartments/" + c.name + "/screens/" + c.name, nil },
	"clearance": func(c contest) (string, any) {
		return "DELETE /v1/compartments/" + c.name + "/clearances/" + c.name, nil
	},
	"key":     func(c contest) (string, any) { return "DELETE /v1/keys/" + c.name + "/holders/" + c.name, nil },
	"ceiling": func(c contest) (string, any) { return "PUT /v1/people/" + c.name, JSON{"classification": "internal"} },
	"relabel": func(c contest) (string, any) {
		return "PUT /v1/items/" + c.document + "/label", whole("confidential", c.name, "person:author")
	},
	"withdrawal": func(c contest) (string, any) { return "DELETE /v1/items/" + c.document, nil },
	"erasure":    func(c contest) (string, any) { return "POST /v1/erasures", JSON{"items": []string{c.document}} },
}

// The contests share a tenant and run together, so each is also overtaken by the others' changes.
func TestNoRequestBegunAfterARevocationGetsTheContent(t *testing.T) {
	o := apitest.Options{Embedder: apitest.StartEmbeddings(t).Model("words")}
	f := apitest.Start(t, o).Firm()
	o.Database = f.Database
	instances := []*apitest.Server{f.Server, apitest.Start(t, o)}
	author := f.Person("author")
	for round := range *raceRounds {
		var contests sync.WaitGroup
		start := make(chan struct{})
		for kind, revocation := range revocations {
			c := contest{name: fmt.Sprint(kind, round), marker: fmt.Sprint("zq", kind, round, "q"), author: author}
			c.reader = f.Person(c.name)
			f.Matter(c.name, c.reader, author)
			f.Key(c.name, c.reader, author)
			c.document = author.OK("POST /v1/files?name="+c.marker+".txt&compartment="+c.name+"&owner=key:"+c.name, []byte(c.marker)).Str("id")
			conversation, turn := author.Ask("", c.marker)
			c.conversation, c.turn = conversation, turn.Str("id")
			contests.Go(func() {
				<-start
				made := c.race(t, instances, func() {
					request, body := revocation(c)
					equal(t, c.name, f.Root.On(instances[round%2]).Call(request, body).Status/100, 2)
				})
				for _, id := range made {
					equal(t, c.name+": what was stored in the race can be read", c.reader.Call("GET /v1/items/"+id, nil).Status, 404)
				}
			})
		}
		close(start)
		contests.Wait()
		equal(t, "tables with what was erased", f.TablesHolding(fmt.Sprint("zqerasure", round, "q")), "[]")
	}
}

// race revokes while reads and writes are under way on each instance, and returns the ids of what was stored.
// Each racer goes through its requests once before the revocation, and once more after it.
func (c contest) race(t *testing.T, instances []*apitest.Server, revoke func()) (made []string) {
	var revoked atomic.Bool
	var mu sync.Mutex
	var warm, racers sync.WaitGroup
	for _, instance := range instances {
		reader, author := c.reader.On(instance), c.author.On(instance)
		own := reader.Call("POST /v1/conversations", JSON{"fork_from": c.turn}).Str("id")
		type request struct {
			who  apitest.Person
			line string
			body any
		}
		for _, requests := range [][]request{{
			{reader, "POST /v1/retrieve", JSON{"query": c.marker, "kinds": everyKind}},
			{reader, "GET /v1/items/" + c.document, nil},
			{reader, "GET /v1/items", nil},
			{reader, "GET /v1/conversations/" + c.conversation, nil},
			{reader, "GET /v1/conversations", nil},
			{reader, "GET /v1/items/" + c.document + "/file", nil},
		}, {
			{reader, "POST /v1/retrieve", JSON{"query": c.marker, "conversation_id": own, "mode": "keyword"}},
			{reader, "POST /v1/conversations/" + own + "/turns", JSON{"question": c.marker}},
			{author, "POST /v1/conversations/" + c.conversation + "/turns", JSON{"question": c.marker}},
			{author, "POST /v1/items", JSON{"text": c.marker, "derived_from": []string{c.turn}, "label": in(c.name)}},
		}} {
			warm.Add(1)
			racers.Go(func() {
				for pass, last := 0, false; !last; pass++ {
					last = revoked.Load()
					for _, r := range requests {
						late := revoked.Load()
						reply := r.who.Call(r.line, r.body)
						got := r.who.ID == c.name && strings.Contains(reply.Body, c.marker)
						if reply.Status >= 500 || late && got || pass == 0 && (reply.Status >= 300 || r.who.ID == c.name && !got) {
							t.Errorf("%s: %s, pass %d, revoked %t: %d %s", c.name, r.line, pass, late, reply.Status, reply.Body)
						}
						if reply.Status == 201 {
							mu.Lock()
							made = append(made, reply.Str("id"))
							mu.Unlock()
						}
					}
					if pass == 0 {
						warm.Done()
					}
				}
			})
		}
	}
	warm.Wait()
	revoke()
	revoked.Store(true)
	racers.Wait()
	return made
}
