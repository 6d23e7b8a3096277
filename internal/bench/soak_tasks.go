package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
)

// soakTasks are drawn by weight.
var soakTasks = []struct {
	name   string
	weight int
	run    func(*soakTask)
}{
	{"search", 30, (*soakTask).search}, {"converse", 12, (*soakTask).converse}, {"browse", 10, (*soakTask).browse},
	{"ask", 8, (*soakTask).ask}, {"chat", 5, (*soakTask).chat}, {"mcp", 6, (*soakTask).useMCP},
	{"item", 8, (*soakTask).addItem}, {"file", 4, (*soakTask).addFile}, {"rely", 6, (*soakTask).rely},
	{"pages", 8, (*soakTask).visitPages}, {"relabel", 2, (*soakTask).relabel}, {"screen", 1, (*soakTask).screen},
}

// work is one client. It finishes the task under way once told to end.
func (f *soakFirm) work(ctx context.Context, end <-chan struct{}, n int) {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	var draw []int
	for i, task := range soakTasks {
		for range task.weight {
			draw = append(draw, i)
		}
	}
	for me := f.people[n%len(f.people)]; ; {
		select {
		case <-end:
			return
		default:
		}
		task := soakTasks[draw[random.IntN(len(draw))]]
		t := &soakTask{soakFirm: f, ctx: ctx, random: random, me: me, matter: me.matters[random.IntN(len(me.matters))]}
		task.run(t)
		f.tally.done(task.name, t.err)
		if expired := f.tally.store(t.made...); expired != nil {
			_, _, err := f.call(ctx, f.admin, "POST /v1/erasures", Object{"items": expired})
			if errors.Is(err, errOvertaken) {
				err = errors.New("it was refused, so the store is not steady")
			}
			f.tally.done("erase", err)
		}
	}
}

// soakTask is a few requests by one person about one of their matters. After an error it sends no more.
type soakTask struct {
	*soakFirm
	ctx    context.Context
	random *rand.Rand
	me     soakPerson
	matter int
	made   []string
	err    error
}

func (t *soakTask) as(who soakPerson, request string, body any) (reply []byte) {
	if t.err == nil {
		_, reply, t.err = t.call(t.ctx, who, request, body)
	}
	return reply
}

func (t *soakTask) send(request string, body any) []byte { return t.as(t.me, request, body) }

// expect fails the task unless a reply holds some text.
func (t *soakTask) expect(reply []byte, text string) {
	if t.err == nil && !bytes.Contains(reply, []byte(text)) {
		t.err = fmt.Errorf("a reply lacks %s: %.200s", text, reply)
	}
}

// hidden fails the task unless a request gets 404.
func (t *soakTask) hidden(from soakPerson, request string) {
	if t.err != nil {
		return
	}
	if status, _, err := t.call(t.ctx, from, request, nil); err == nil {
		t.err = fmt.Errorf("LEAK: %s was answered", from.id)
	} else if status != http.StatusNotFound {
		t.err = err
	}
}

func soakID(reply []byte) string {
	var made struct{ ID string }
	_ = json.Unmarshal(reply, &made)
	return made.ID
}

// keep notes something that was stored, so that it is erased in its turn.
func (t *soakTask) keep(id string) string {
	if id != "" {
		t.made = append(t.made, id)
	}
	return id
}

var (
	streamedTurn = regexp.MustCompile(`event: turn\ndata: (.*)`)
	chatTurn     = regexp.MustCompile(`"turn_id":"([^"]+)"`)
)

func firstGroup(pattern *regexp.Regexp, reply []byte) []byte {
	if found := pattern.FindSubmatch(reply); found != nil {
		return found[1]
	}
	return nil
}

// query is about any matter, so that most of its best matches are hidden.
func (t *soakTask) query() string {
	return fmt.Sprintf("topic%d word%d word%d", t.random.IntN(soakMatters), t.random.IntN(300), t.random.IntN(300))
}

func (t *soakTask) paper() string { return t.papers[t.matter][t.random.IntN(soakPapers)] }

func (t *soakTask) label() Object { return Object{"compartment": matterID(t.matter)} }

func (t *soakTask) search() {
	kinds := [][]string{{"document"}, {"document", "note"}, {"document", "note", "turn"}}[t.random.IntN(3)]
	t.send("POST /v1/retrieve", Object{"query": t.query(), "mode": []string{"hybrid", "keyword", "vector"}[t.random.IntN(3)], "kinds": kinds})
}

func (t *soakTask) converse() {
	id := soakID(t.send("POST /v1/conversations", Object{"shared": true, "label": t.label()}))
	for range 1 + t.random.IntN(3) {
		t.send("POST /v1/retrieve", Object{"query": t.query(), "conversation_id": id})
		t.keep(soakID(t.send("POST /v1/conversations/"+id+"/turns", Object{"question": t.query(), "answer": soakText(t.random, t.matter, 80)})))
	}
	t.send("GET /v1/conversations/"+id, nil)
	t.as(t.people[t.random.IntN(len(t.people))], "GET /v1/conversations/"+id, nil)
}

func (t *soakTask) browse() {
	t.send("GET /v1/items?limit=10", nil)
	t.send("GET /v1/conversations?limit=10", nil)
	t.expect(t.send("GET /v1/items/"+t.paper(), nil), "zqm")
	t.hidden(t.me, "GET /v1/items/"+t.papers[(t.matter+1)%soakMatters][0])
}

func (t *soakTask) ask() {
	stream := t.random.IntN(2) == 0
	reply := t.send("POST /v1/ask", Object{"question": t.query(), "stream": stream})
	if stream {
		t.streamed(reply)
		reply = firstGroup(streamedTurn, reply)
	}
	t.keep(soakID(reply))
}

// streamed fails the task if a stream ended in what would otherwise have been a 5xx.
func (t *soakTask) streamed(reply []byte) {
	if _, problem, failed := bytes.Cut(reply, []byte("event: error\n")); t.err == nil && failed {
		if t.err = errOvertaken; bytes.Contains(problem, []byte(`"status":5`)) {
			t.err = fmt.Errorf("a stream ended in %.200s", problem)
		}
	}
}

func (t *soakTask) chat() {
	reply := t.send("POST /v1/chat/completions", Object{"model": "ringfence/" + matterID(t.matter), "stream": t.random.IntN(2) == 0,
		"messages": []Object{{"role": "user", "content": t.query()}}})
	t.streamed(reply)
	if !bytes.Contains(reply, []byte(`"content_filter"`)) { // withheld, since a source was relabelled meanwhile
		t.expect(reply, `"turn_id"`)
	}
	t.keep(string(firstGroup(chatTurn, reply)))
}

func (t *soakTask) useMCP() {
	t.expect(t.send("POST /mcp", Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": Object{"name": "retrieve", "arguments": Object{"query": t.query()}}}), `"results"`)
}

func (t *soakTask) addItem() {
	item := Object{"text": soakText(t.random, t.matter, 400), "label": t.label()}
	if t.random.IntN(3) == 0 {
		item["derived_from"] = []string{t.paper()}
	}
	t.keep(soakID(t.send("POST /v1/items", item)))
}

func (t *soakTask) addFile() {
	page := "<html><p>" + soakText(t.random, t.matter, 600) + "</p></html>"
	id := t.keep(soakID(t.send("POST /v1/files?name=paper.html&compartment="+matterID(t.matter), []byte(page))))
	t.expect(t.send("GET /v1/items/"+id+"/file", nil), page)
}

func (t *soakTask) rely() {
	claim := t.keep(soakID(t.send("POST /v1/items", Object{"text": soakText(t.random, t.matter, 10), "label": t.label(),
		"claim": Object{"subject": fmt.Sprint("client-", t.random.Uint64()), "kind": "preference", "attribute": "contact", "value": "email"}})))
	t.expect(t.send("POST /v1/uses", Object{"items": []string{claim, t.paper()}, "use": Object{"mode": "quote_attributed", "consequence": "low"}}), `"receipt"`)
	t.expect(t.send("POST /v1/acts", Object{"action": "file"}), `"allow"`)
}

func (t *soakTask) visitPages() {
	t.send("GET /", nil)
	t.send("POST /library", []byte("query="+strings.ReplaceAll(t.query(), " ", "+")))
	t.expect(t.send("GET /items/"+t.paper(), nil), "zqm")
}

// relabel takes a new document away from its author.
func (t *soakTask) relabel() {
	id := t.keep(soakID(t.send("POST /v1/items", Object{"text": soakText(t.random, t.matter, 100), "label": t.label()})))
	t.as(t.admin, "PUT /v1/items/"+id+"/label", Object{"classification": "privileged", "compartment": matterID(t.matter), "owners": []string{"person:" + t.admin.id}})
	t.hidden(t.me, "GET /v1/items/"+id)
}

func (t *soakTask) screen() {
	pupil := <-t.pupils
	defer func() { t.pupils <- pupil }()
	screen, search := " /v1/compartments/"+matterID(0)+"/screens/"+pupil.id, Object{"query": "topic0"}
	t.as(t.admin, "PUT"+screen, nil)
	t.as(pupil, "POST /v1/retrieve", search)
	t.as(t.admin, "DELETE"+screen, nil)
	unscreened := pupil
	unscreened.matters = []int{0}
	t.expect(t.as(unscreened, "POST /v1/retrieve", search), "zqm0z")
}
