package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

const (
	sourcesPerTurn = 20
	shortTurns     = 50  // in a conversation that is reloaded
	longTurns      = 497 // in one that is about to reach turn 500
	turnSpread     = 5   // turns timed around the 5th, and around the 500th
	askers         = 20  // each with a matter of their own
	turnBytes      = 4 << 10
)

// Turns compares storing and reloading turns in Ringfence with a plain HTTP
// handler that inserts and selects the same text. Ringfence runs with no
// embedder, since the plain handler has none.
type Turns struct {
	Setup
	Corpus string
	// Stored is roughly how many turns there are before timing starts.
	Stored           int
	Clients          []int
	Duration         time.Duration
	Reload, LoadOnly bool

	text *corpus.Text
}

// TurnsRow is one system's speed at one operation.
type TurnsRow struct {
	Operation string `json:"operation"`
	System    string `json:"system"`
	Timing
	// Cost is the mean time of a request over the plain handler's, or for turn
	// 500 over that of turn 5.
	Cost float64 `json:"cost,omitempty"`
}

// Cells returns the row's columns.
func (r TurnsRow) Cells() []Cell {
	return slices.Concat([]Cell{{"operation", r.Operation}, {"system", r.System}}, r.Timing.Cells(), []Cell{{"cost", figure("%.2fx", r.Cost)}})
}

// chambers is what was loaded. Conversation i belongs to asker i mod askers.
type chambers struct {
	Documents   [askers][]string
	Short, Long []string
}

func asker(i int) string { return fmt.Sprintf("asker-%d", i%askers) }

func turnsPath(conversation string) string { return "/v1/conversations/" + conversation + "/turns" }

// turn is the body of a question and its answer, drawn from an asker's matter.
type turn struct {
	Question string   `json:"question"`
	Answer   string   `json:"answer"`
	Sources  []string `json:"sources"`
	Cited    []string `json:"cited"`
}

// turn makes the nth turn of conversation i.
func (t *Turns) turn(c *chambers, i, n int) turn {
	random := rand.New(rand.NewPCG(uint64(i), uint64(n)))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	var sources []string
	for len(sources) < sourcesPerTurn {
		if id := pick(c.Documents[i%askers]); !slices.Contains(sources, id) {
			sources = append(sources, id)
		}
	}
	return turn{pick(t.text.Queries) + "?", pick(t.text.Passages) + "\n\n" + pick(t.text.Passages), sources, sources[:3]}
}

// Run loads the turns if they are not cached, and times both systems.
func (t Turns) Run(ctx context.Context) (rows []TurnsRow, err error) {
	if err := checkLoad(t.Clients, t.Duration); err != nil {
		return nil, err
	}
	if t.Stored < 1000 {
		return nil, errors.New("--turns must be at least 1000")
	}
	if t.text, err = corpus.Open(t.Corpus, t.Cache); err != nil {
		return nil, err
	}
	scratch, err := t.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	kept := filepath.Join(t.text.Cache, fmt.Sprintf("turns-%d", t.Stored))
	postgres, flags := postgresFor("", t.Stored*turnBytes), []string{"--embedder", "none"}
	const record = "bench.json"
	err = t.keepLoaded(ctx, kept, t.Reload, postgres, flags, func(server *Server) error {
		_, err := corpus.Cached(filepath.Join(server.data, record), func() (*chambers, error) { return t.load(ctx, server) })
		return err
	})
	if err != nil || t.LoadOnly {
		return nil, err
	}
	c, err := corpus.Cached(filepath.Join(kept, record), func() (*chambers, error) { return nil, fmt.Errorf("%s is damaged: run again with --reload", kept) })
	if err != nil {
		return nil, err
	}
	server, err := t.serveCopy(ctx, kept, filepath.Join(scratch, ours), postgres, flags)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	plainAddr, stop, err := t.servePlain(ctx, filepath.Join(scratch, "plain"), postgres, c)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	people := make([]Client, askers)
	for i := range people {
		if people[i], err = server.As(ctx, asker(i)); err != nil {
			return nil, err
		}
	}
	if rows, err = t.againstPlain(ctx, c, people, plainAddr); err != nil {
		return nil, err
	}
	ends, err := t.earlyAndLate(ctx, c, people)
	return append(rows, ends...), err
}

func (t *Turns) load(ctx context.Context, server *Server) (*chambers, error) {
	admin, err := server.CreateTenant(ctx)
	if err != nil {
		return nil, err
	}
	if err := openMatters(ctx, admin, askers); err != nil {
		return nil, err
	}
	long := max(1, t.Stored/5/longTurns)
	c := &chambers{Long: make([]string, long), Short: make([]string, (t.Stored-long*longTurns+shortTurns-1)/shortTurns)}
	people := make([]Client, askers)
	for i := range people {
		if people[i], err = server.Enrol(ctx, admin, asker(i)); err != nil {
			return nil, err
		}
		if err := clearFor(ctx, admin, asker(i), i); err != nil {
			return nil, err
		}
		items := make([]Object, max(2*sourcesPerTurn, t.Stored/100))
		for n := range items {
			text := t.text.Passages[(i*len(items)+n)%len(t.text.Passages)]
			items[n] = Object{"title": strings.Join(strings.Fields(text)[:5], " "), "text": text, "label": Object{"compartment": matterID(i)}}
		}
		if c.Documents[i], err = people[i].AddItems(ctx, items); err != nil {
			return nil, err
		}
	}
	bar := corpus.Bar(t.Progress, "Storing turns", len(c.Long)*longTurns+len(c.Short)*shortTurns)
	for length, ids := range c.byLength() {
		err := Each(ctx, len(ids), 8, func(ctx context.Context, i int) (err error) {
			ids[i], err = t.converse(ctx, c, people, i, length)
			_ = bar.Add(length)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *chambers) byLength() map[int][]string {
	return map[int][]string{shortTurns: c.Short, longTurns: c.Long}
}

// converse opens conversation i and stores its first turns.
func (t *Turns) converse(ctx context.Context, c *chambers, people []Client, i, turns int) (string, error) {
	var opened struct{ ID string }
	err := people[i%askers].Do(ctx, http.MethodPost, "/v1/conversations", Object{}, &opened)
	for n := 0; n < turns && err == nil; n++ {
		err = people[i%askers].Do(ctx, http.MethodPost, turnsPath(opened.ID), t.turn(c, i, n), nil)
	}
	return opened.ID, err
}

// againstPlain sends the same bytes to both systems. It reloads first, while
// the conversations still have 50 turns.
func (t *Turns) againstPlain(ctx context.Context, c *chambers, people []Client, plainAddr string) (rows []TurnsRow, err error) {
	reloadPath := func(i int) string { return fmt.Sprintf("/v1/conversations/%s?limit=%d", c.Short[i], shortTurns) }
	for _, addr := range []string{people[0].Addr, plainAddr} {
		var reply struct{ Turns []struct{ Answer string } }
		if err := (Client{addr, people[0].Token}).Do(ctx, http.MethodGet, reloadPath(0), nil, &reply); err != nil {
			return nil, err
		}
		if len(reply.Turns) != shortTurns || slices.Contains(reply.Turns, struct{ Answer string }{}) {
			return nil, fmt.Errorf("a reload did not give %d answers", shortTurns)
		}
	}
	bodies := make([][]byte, 10*len(c.Short))
	for n := range bodies {
		bodies[n] = Encode(t.turn(c, n%len(c.Short), shortTurns+n))
	}
	for _, operation := range []struct {
		name string
		call func(w *Wire, n int) error
	}{
		{"reload 50 turns", func(w *Wire, n int) error {
			i := n % len(c.Short)
			return w.Send(people[i%askers], http.MethodGet, reloadPath(i), nil, nil)
		}},
		{"store a turn", func(w *Wire, n int) error {
			i := n % len(c.Short)
			return w.Send(people[i%askers], http.MethodPost, turnsPath(c.Short[i]), bodies[n%len(bodies)], nil)
		}},
	} {
		for _, clients := range t.Clients {
			var timings [2]Timing
			for side, addr := range []string{people[0].Addr, plainAddr} {
				if timings[side], err = (Load{clients, t.Duration, OverHTTP(addr, operation.call)}).Run(ctx); err != nil {
					return nil, err
				}
			}
			rows = append(rows, TurnsRow{operation.name, ours, timings[0], timings[1].QPS / timings[0].QPS}, TurnsRow{operation.name, "plain", timings[1], 0})
		}
	}
	return rows, nil
}

// earlyAndLate times turns 3 to 7 of new conversations, alternating with turns
// 498 to 502 of the long ones so that both meet the same conditions.
func (t *Turns) earlyAndLate(ctx context.Context, c *chambers, people []Client) ([]TurnsRow, error) {
	w, err := Dial(people[0].Addr)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	var latencies [2][]time.Duration
	for i, long := range c.Long {
		young, err := t.converse(ctx, c, people, i, 2)
		if err != nil {
			return nil, err
		}
		for n := range turnSpread {
			body := Encode(t.turn(c, i, longTurns+n))
			for age, conversation := range []string{young, long} {
				sent := time.Now()
				if err := w.Send(people[i%askers], http.MethodPost, turnsPath(conversation), body, nil); err != nil {
					return nil, err
				}
				latencies[age] = append(latencies[age], time.Since(sent))
			}
		}
	}
	early, late := summarise(latencies[0], 1), summarise(latencies[1], 1)
	return []TurnsRow{{"store turn 5", ours, early, 0}, {"store turn 500", ours, late, early.QPS / late.QPS}}, nil
}
