package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ringfence/ringfence/internal/sample"
)

// The partner is an admin, reviewer and grantor who is cleared for every matter, so that each list is as long as it can be.
const (
	partner = "partner"
	junior  = "junior"
	broker  = "broker"
)

// What a firm of the usual size holds. A tenth of its documents and turns are in the matter m0.
const (
	usualMatters   = 200
	usualPeople    = 60
	usualDocuments = 2000
	usualTurns     = 500
	usualGrants    = 20
	usualList      = 20 // of turns in a long conversation, sources, claims or results
	usualAnswer    = 150
	teamSize       = 6
)

// A firm is a server and what has been stored in it, with a way in through each interface.
type firm struct {
	material
	scale         int
	server        *Server
	root, scratch string
	people        map[string]Client
	browsers      map[string]*http.Client
	drivers       map[string]*driver
	// kept has the inputs that are made once.
	kept   map[string]any
	serial atomic.Uint64
}

func (f *firm) random() *rand.Rand { return rand.New(rand.NewPCG(f.serial.Add(1), 0)) }

// inFirm runs fn on a new server that has the three people who call it, and a model that answers at once.
func (p *Paths) inFirm(ctx context.Context, root string, m material, scale int, flags []string, fn func(*firm) error) (err error) {
	f := &firm{material: m, scale: scale, root: root, browsers: map[string]*http.Client{}, drivers: map[string]*driver{}, kept: Object{}}
	model, stop, err := listen(http.HandlerFunc(f.answer))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	setup := p.Setup // a program that is built for one server goes with its folder
	return setup.onEmptyServer(ctx, func(server *Server, first Client) (err error) {
		f.server, f.scratch, f.people = server, filepath.Dir(server.data), map[string]Client{admin: first}
		for person, roles := range map[string][]string{partner: {"admin", "reviewer", "grantor"}, junior: nil, broker: {"broker"}} {
			if f.people[person], err = server.Enrol(ctx, first, person, roles...); err != nil {
				return err
			}
		}
		err = fn(f)
		for _, d := range f.drivers {
			err = errors.Join(err, d.stop())
		}
		return err
	}, append(flags, "--model-url", "http://"+model+"/v1")...)
}

// answer streams a word at a time, as a model does.
func (f *firm) answer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	for word := range strings.SplitAfterSeq(formatAnswer(cutWords(f.random(), f.texts, usualAnswer*f.scale)), " ") {
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%s}}]}`+"\n\n", Encode(word))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// wallList has matters with their teams, as CSV.
func (f *firm) wallList(prefix string, matters int, leader string) string {
	var rows strings.Builder
	rows.WriteString("list,matter,key,person,name,classification,reason\n")
	for i := range matters {
		fmt.Fprintf(&rows, "matter,%s%d,,,Fictional Claimant %[2]d v Fictional Defendant Ltd,,\nclearance,%[1]s%[2]d,,%s,,,\n", prefix, i, leader)
		for member := range teamSize {
			fmt.Fprintf(&rows, "clearance,%s%d,,p%d,,,\n", prefix, i, (i*teamSize+member)%(usualPeople*f.scale))
		}
	}
	return rows.String()
}

func (f *firm) papers(random *rand.Rand, n int, matter func(i int) int) []Object {
	papers := make([]Object, n)
	for i := range papers {
		words := cutWords(random, f.texts, 200)
		papers[i] = Object{"title": strings.Join(words[:6], " "), "text": strings.Join(words, " "), "label": Object{"compartment": fmt.Sprint("m", matter(i))}}
	}
	return papers
}

// matterOf spreads things over the matters, with every tenth in the first.
func (f *firm) matterOf(i int) int { return either(i%10 == 0, 0, (i-i/10)%(usualMatters*f.scale)) }

// fill stores everything through the API.
func (f *firm) fill(ctx context.Context) error {
	var walls strings.Builder
	walls.WriteString(f.wallList("m", usualMatters*f.scale, partner) + "key,,set,,The set,,\nclearance,m0,,junior,,,\nscreen,m1,,p0,,,\nwaiver,m1,,p1,,,agreed\n")
	for i := range usualPeople * f.scale {
		fmt.Fprintf(&walls, "person,,,p%d,Fictional Person %[1]d,privileged,\nholder,,set,p%[1]d,,,\n", i)
	}
	t := f.trial(ctx, admin)
	t.send(http.MethodPost, "/v1/walls/import?apply=true", []byte(walls.String()))
	t.request(`PUT /v1/origins/register {"writers":["partner"],"authoritative_for":["service"]}`)

	t.as = partner
	list := usualList * f.scale
	papers, claims := f.papers(t.random, usualDocuments*f.scale, f.matterOf), f.papers(t.random, list, func(int) int { return 1 })
	for i, paper := range papers {
		paper["external_id"] = fmt.Sprint("paper-", i)
	}
	for i, claim := range claims {
		claim["claim"] = Object{"subject": partner, "kind": "observation", "origin": "register", "attribute": fmt.Sprint("a", i/5), "value": i / 5,
			"purposes": []string{"service"}, "basis": "contract", "valid_from": inDays(-1)}
	}
	ids, claimed := t.add(papers), t.add(claims)
	if t.err != nil {
		return t.err
	}
	var sources []string
	for i := range list {
		sources = append(sources, ids[10*(i+2)])
	}
	f.kept["item"], f.kept["sources"], f.kept["claims"], f.kept["claim"] = ids[0], sources, claimed, claimed[0]

	const shortConversation = 5
	err := Each(ctx, usualTurns*f.scale/shortConversation, 4, func(ctx context.Context, i int) error {
		t := f.trial(ctx, partner)
		t.converse(f.matterOf(i), shortConversation, ids[10], i%10 == 0)
		return t.err
	})
	// One long conversation is read and changed, and the other is added to.
	conversation, turns, _ := t.converse(0, list, ids[0], true)
	_, others, history := t.converse(0, list, ids[10], true)
	f.kept["conversation"], f.kept["turns"], f.kept["turn"], f.kept["other_turn"], f.kept["said"] = conversation, turns, turns[list-1], others[list-1], history
	t.value("grant")
	for range usualGrants * f.scale {
		t.request(recipes["new_grant"].request)
		t.follow(recipes["act"])
	}
	return errors.Join(err, t.err, f.server.settle(ctx))
}

// converse retrieves and stores n turns in a matter. It returns the conversation, the turns and a chat's messages.
func (t *trial) converse(matter, n int, source string, named bool) (conversation string, turns []string, messages []Object) {
	conversation = t.field(t.request("POST /v1/conversations {}"), "id")
	for range n {
		question, answer := strings.Join(cutWords(t.random, t.queries, 8), " "), formatAnswer(cutWords(t.random, t.texts, usualAnswer))
		turn := Object{"question": question, "answer": answer}
		if named {
			turn["sources"], turn["cited"] = []string{source}, []string{source}
		}
		t.send(http.MethodPost, "/v1/retrieve", Encode(Object{"query": question, "conversation_id": conversation, "compartment": fmt.Sprint("m", matter)}))
		turns = append(turns, t.field(t.send(http.MethodPost, turnsPath(conversation), Encode(turn)), "id"))
		messages = append(messages, Object{"role": "user", "content": question}, Object{"role": "assistant", "content": answer})
	}
	return conversation, turns, messages
}

func (t *trial) add(items []Object) []string {
	ids, err := t.people[t.as].AddItems(t.ctx, items)
	t.fail(err)
	return ids
}

// input makes what a name stands for, in proportion to the firm, or returns nil.
func (t *trial) input(name string) any {
	words := func(n int) []string { return cutWords(t.random, t.texts, n*t.scale) }
	papers := func(n int) []Object { return t.papers(t.random, n*t.scale, func(int) int { return 1 }) }
	file := func(name string, content []byte) upload { return upload{{Name: name, Bytes: content}} }
	switch name {
	case "unique":
		return fmt.Sprint("n", t.serial.Add(1))
	case "path":
		return filepath.Join(t.scratch, fmt.Sprint(t.value("unique")))
	case "backup":
		t.kept[name] = filepath.Join(t.scratch, name)
		t.run("backup $backup")
		return t.kept[name]
	case "twenty":
		return usualList * t.scale
	case "hold":
		return Object{"compartments": []string{"m0"}}
	case "query":
		return strings.Join(cutWords(t.random, t.queries, 8*t.scale), " ")
	case "answer":
		return formatAnswer(words(usualAnswer))
	case "history":
		return append(slices.Clone(t.value("said").([]Object)), Object{"role": "user", "content": t.value("query")})
	case "document":
		return paragraphs(words(10*wordsAPage), 60, "\n\n")
	case "pdf":
		return file("a.pdf", pdfOf(words(10*wordsAPage)))
	case "docx":
		return file("a.docx", docxOf(words(10*wordsAPage)))
	case "new_items":
		return t.add(papers(10))
	case "batch":
		return papers(100)
	case "lines":
		var lines []byte
		for _, paper := range papers(100) {
			lines = append(append(lines, Encode(paper)...), '\n')
		}
		return file("a.jsonl", lines)
	case "mail":
		var folder upload
		for i := range t.scale {
			for _, m := range t.mail {
				folder = append(folder, sample.File{Name: fmt.Sprint(i, "-", m.Name), Bytes: m.Bytes})
			}
		}
		return folder
	case "team":
		team := make([]Object, 5*t.scale)
		for i := range team {
			team[i] = Object{"person": fmt.Sprint("p", i)}
		}
		return team
	case "wall_list":
		return file("walls.csv", []byte(t.wallList(fmt.Sprint(t.value("unique"), "-"), usualList*t.scale, junior)))
	}
	return nil
}
