package oracletest_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first history's seed")
	seeds     = flag.Uint64("seeds", 3, "how many histories to run")
	steps     = flag.Int("steps", 180, "operations in each history")
)

func TestMain(m *testing.M) { apitest.OnBothIndexes(m) }

type JSON = apitest.JSON

const agent = "bot"

var (
	people = []string{"ann", "bob", "cat", "dan"}
	// tied are those who can hold keys and clearances: the people, and an agent that only reads for them.
	tied    = append(slices.Clone(people), agent)
	keys    = []string{"circle", "set"}
	matters = []string{"a", "b", "c"}
	walled  = append(slices.Clone(matters), "client")
	topics  = []string{"laches", "estoppel", "venue", "costs", "waste", "bailment"}
)

// history drives one tenant, on two instances, and keeps the oracle's world in step with it.
type history struct {
	*oracle.World
	t               *testing.T
	seed            uint64
	rand            *rand.Rand
	firm            *apitest.Firm
	instances       []*apitest.Server
	contract        func(request string, r apitest.Reply) error
	shown           []disclosure
	callers, agents map[string]apitest.Person
	byID            map[string]*oracle.Item
	// threads are the conversations that operations choose from; the rest were opened by checks.
	threads []*oracle.Conversation
	texts   int
	journal []string
	// met counts the situations that the history has reached, for whoever tunes the weights.
	met map[string]int
}

// operation is a kind of step, drawn in proportion to its weight.
type operation struct {
	weight int
	run    func(*history)
}

var (
	onPeople = []operation{
		{2, (*history).putPerson}, {3, (*history).changeKey}, {4, (*history).putCompartment},
		{6, (*history).changeClearance}, {4, (*history).changeScreen}, {3, (*history).changeWaiver}, {1, (*history).replaceTeam},
	}
	onItems = []operation{
		{7, (*history).addDocument}, {2, (*history).upload}, {4, (*history).addVersion}, {5, (*history).addNote},
		{6, (*history).relabel}, {2, (*history).withdraw}, {2, (*history).restore}, {1, (*history).erase},
		{7, (*history).openConversation}, {3, (*history).share}, {8, (*history).retrieve}, {14, (*history).addTurn}, {3, (*history).ask}, {1, (*history).chat},
	}
)

// histories runs one history a seed, each in a tenant of its own on the same two instances.
func histories(t *testing.T, count uint64, length int, operations []operation, after func(h *history, step int)) {
	o := apitest.Options{Embedder: apitest.StartEmbeddings(t).Model("words")}
	first := apitest.Start(t, o)
	o.Database = first.Database
	second := apitest.Start(t, o)
	contract := first.Contract()
	var deck []func(*history)
	for _, op := range operations {
		deck = append(deck, slices.Repeat([]func(*history){op.run}, op.weight)...)
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed, contract, first.For(t), second)
			for step := 1; step <= length; step++ {
				pick(h, deck)(h)
				after(h, step)
			}
			t.Log(h.met)
		})
	}
}

func TestEveryReadPathAgreesWithTheOracle(t *testing.T) {
	histories(t, *seeds, *steps, slices.Concat(onPeople, onItems), func(h *history, step int) {
		if step%60 == 0 || step == *steps {
			h.sweep()
		} else {
			h.glance()
		}
		if step == *steps {
			h.checkContentless()
		}
	})
}

// Who has ever been on a side fills up quickly, so these histories are many and short.
func TestClientsSidesAndWaiversAgreeWithTheOracle(t *testing.T) {
	histories(t, 4**seeds, *steps/4, onPeople, func(h *history, _ int) {
		for _, person := range where(people, func(person string) bool { return h.People[person].Active }) {
			h.checkMe(h.Now(), person)
		}
	})
}

func newHistory(t *testing.T, seed uint64, contract func(string, apitest.Reply) error, instances ...*apitest.Server) *history {
	h := &history{World: oracle.NewWorld(), t: t, seed: seed,
		rand: rand.New(rand.NewPCG(seed, 0)), firm: instances[0].Firm(),
		instances: instances,
		contract:  contract, met: map[string]int{}, callers: map[string]apitest.Person{}, byID: map[string]*oracle.Item{}}
	h.callers["root"], h.People["root"] = h.firm.Root, oracle.Person{Ceiling: 3, Active: true, Roles: []string{"admin"}}
	h.callers["rita"], h.People["rita"] = h.firm.Person("rita", "reviewer"), oracle.Person{Ceiling: 3, Active: true}
	for id, roles := range map[string][]string{"ann": nil, "bob": nil, "cat": {"loader"}, "dan": {"admin"}} {
		h.callers[id], h.People[id] = h.firm.Person(id, roles...), oracle.Person{Ceiling: 3, Active: true, Roles: roles}
	}
	h.firm.Root.OK("PUT /v1/people/"+agent, JSON{"classification": "confidential", "agent": true})
	h.callers[agent], h.People[agent], h.agents = h.firm.As(agent), oracle.Person{Ceiling: 2, Active: true}, map[string]apitest.Person{}
	for _, person := range people {
		h.agents[person] = h.firm.Acting(agent, person)
	}
	density := pick(h, []int{30, 75, 90})
	some := func(ties map[oracle.Tie]oracle.Period, to string) (chosen []apitest.Person) {
		for _, person := range tied {
			if h.chance(density) {
				ties[oracle.Tie{To: to, Person: person}], chosen = oracle.Current, append(chosen, h.callers[person])
			}
		}
		return chosen
	}
	for _, key := range keys {
		h.firm.Key(key, some(h.Holders, key)...)
	}
	for _, matter := range matters {
		h.firm.Matter(matter, some(h.Clearances, matter)...)
		h.Compartments[matter] = oracle.Compartment{}
	}
	h.firm.Matter("client")
	h.Compartments["client"] = oracle.Compartment{}
	h.Remember()
	for len(h.Items) < 4 {
		h.addDocument()
	}
	return h
}

func pick[T any](h *history, from []T) T { return from[h.rand.IntN(len(from))] }

func (h *history) chance(percent int) bool { return h.rand.IntN(100) < percent }

// mostly picks something that want accepts, so that most operations succeed and histories grow deep.
func mostly[T any](h *history, from []T, want func(T) bool) T {
	if wanted := where(from, want); len(wanted) > 0 && h.chance(88) {
		return pick(h, wanted)
	}
	return pick(h, from)
}

func where[T any](from []T, want func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(from), func(v T) bool { return !want(v) })
}

func each[T, V any](from []T, convert func(T) V) []V {
	values := make([]V, len(from))
	for i, v := range from {
		values[i] = convert(v)
	}
	return values
}

func ids(items []*oracle.Item) []string {
	return each(items, func(i *oracle.Item) string { return i.ID })
}

// rule is a status that a request gets when a condition holds. The first that holds applies.
type rule struct {
	holds  bool
	status int
}

func statusOf(success int, rules ...rule) int {
	for _, r := range rules {
		if r.holds {
			return r.status
		}
	}
	return success
}

// call sends a request to either instance, and holds its status to one of those wanted.
func (h *history) call(person, request string, body any, want ...int) apitest.Reply {
	h.t.Helper()
	if !h.People[person].Active {
		want = []int{401}
	}
	r := h.callers[person].On(pick(h, h.instances)).Call(request, body)
	if !slices.Contains(want, r.Status) {
		h.fail("%s %v as %s: %d %s, want %v", request, body, person, r.Status, r.Body, want)
	}
	if err := h.contract(request, r); err != nil {
		h.fail("%s: %s is not as documented: %v", request, r.Body, err)
	}
	return r
}

// write is call for a step of the history. It reports whether the step took effect.
func (h *history) write(person, request string, body any, want ...int) (JSON, bool) {
	h.t.Helper()
	r := h.call(person, request, body, want...)
	h.journal = append(h.journal, fmt.Sprintf("%s: %s %v => %d %s", person, request, body, r.Status, r.Str("id")))
	h.met[cmp.Or(r.Str("code"), "done")]++
	return r.JSON, r.Status < 300
}

func (h *history) same(what string, got, want any) {
	h.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.fail("%s: got %v, want %v", what, got, want)
	}
}

func (h *history) fail(format string, args ...any) {
	h.t.Helper()
	h.t.Fatalf("after %d writes:\n%s\nDISAGREEMENT: %s", len(h.journal), strings.Join(h.journal, "\n"), fmt.Sprintf(format, args...))
}
