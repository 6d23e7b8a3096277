package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	soakPeople  = 40
	soakMatters = 20
	soakPapers  = 100 // in each matter, for the whole run
	soakPupils  = 4
)

// Every text has its matter's marker, which no query does. So a marker in a reply shows where that text came from.
var soakMarker = regexp.MustCompile(`zqm(\d+)z`)

func soakText(random *rand.Rand, matter, words int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "zqm%dz topic%d", matter, matter)
	for range words {
		fmt.Fprintf(&text, " word%d", int(random.ExpFloat64()*300))
	}
	return text.String()
}

// soakModels stands in for an embedder, and for a model that repeats every marker that it is given.
func soakModels() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/embeddings", func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		var data []Object
		for i, text := range request.Input {
			vector := [384]int{1}
			for word := range strings.FieldsSeq(text) {
				vector[crc32.ChecksumIEEE([]byte(word))%uint32(len(vector))]++
			}
			data = append(data, Object{"index": i, "embedding": vector})
		}
		_, _ = w.Write(Encode(Object{"data": data}))
	})
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		prompt, _ := io.ReadAll(r.Body)
		for _, piece := range []string{"See [1]. ", string(bytes.Join(soakMarker.FindAll(prompt, -1), []byte(" ")))} {
			fmt.Fprintf(w, "data: %s\n\n", Encode(Object{"choices": []Object{{"delta": Object{"content": piece}}}}))
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	return routes
}

// soakPerson is someone with the matters whose text they may be sent.
type soakPerson struct {
	Client
	id      string
	matters []int
	browser *http.Client
}

type soakFirm struct {
	admin  soakPerson
	people []soakPerson
	// pupils are cleared for matter 0. Whoever takes one may move their screen.
	pupils chan soakPerson
	papers [soakMatters][]string
	http   *http.Client
	tally  soakTally
}

// newSoakFirm clears each person for a quarter of the matters, and screens them from one of those.
func newSoakFirm(ctx context.Context, server *Server, admin Client, people int) (*soakFirm, error) {
	f := &soakFirm{admin: soakPerson{Client: admin}, people: make([]soakPerson, people), pupils: make(chan soakPerson, soakPupils),
		http:  &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 10}},
		tally: soakTally{statuses: map[int]int{}, finished: map[string]int{}, faults: map[string]int{}}}
	keeper, err := server.Enrol(ctx, admin, "keeper", "admin", "loader", "grantor", "reviewer")
	if err := errors.Join(err, openMatters(ctx, admin, soakMatters)); err != nil {
		return nil, err
	}
	f.admin = soakPerson{Client: keeper, id: "keeper"}
	err = Each(ctx, soakMatters, 2, func(ctx context.Context, m int) (err error) {
		random, papers := rand.New(rand.NewPCG(uint64(m), 0)), make([]Object, soakPapers)
		for i := range papers {
			papers[i] = Object{"title": soakText(random, m, 3), "text": soakText(random, m, 120), "label": Object{"compartment": matterID(m)}}
		}
		f.papers[m], err = keeper.AddItems(ctx, papers)
		return err
	})
	return f, errors.Join(err, Each(ctx, people+soakPupils, 2, func(ctx context.Context, n int) (err error) {
		p := soakPerson{id: fmt.Sprint("person-", n)}
		if p.Client, err = server.Enrol(ctx, admin, p.id); err != nil {
			return err
		}
		if n >= people {
			f.pupils <- p
			return clearFor(ctx, admin, p.id, 0)
		}
		var cleared []int
		for m := n % 4; m < soakMatters; m += 4 {
			cleared = append(cleared, m)
		}
		screened := cleared[n/4%len(cleared)]
		p.matters = slices.DeleteFunc(slices.Clone(cleared), func(m int) bool { return m == screened })
		p.browser, err = signIn(ctx, server, p.id)
		f.people[n] = p
		return errors.Join(err, clearFor(ctx, admin, p.id, cleared...),
			admin.Do(ctx, http.MethodPut, "/v1/compartments/"+matterID(screened)+"/screens/"+p.id, nil, nil),
			keeper.Do(ctx, http.MethodPost, "/v1/grants", Object{"holder": p.id, "actions": []string{"file"}}, nil))
	}))
}

// errOvertaken ends a task that was rightly refused: something that it used has been erased or hidden, or it was sent too fast.
var errOvertaken = errors.New("overtaken")

// call sends a request such as "GET /v1/items", and checks every reply for leaks. body is raw bytes or a value for JSON.
func (f *soakFirm) call(ctx context.Context, as soakPerson, request string, body any) (status int, reply []byte, err error) {
	method, path, _ := strings.Cut(request, " ")
	raw, isRaw := body.([]byte)
	if !isRaw && body != nil {
		raw = Encode(body)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, "http://"+as.Addr+path, bytes.NewReader(raw))
	if err != nil {
		return 0, nil, err
	}
	sender := *f.http
	if strings.HasPrefix(path, "/v1/") || path == "/mcp" {
		r.Header = http.Header{"Authorization": {"Bearer " + as.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	} else {
		sender.Jar, sender.CheckRedirect = as.browser.Jar, as.browser.CheckRedirect
	}
	began := time.Now()
	response, err := sender.Do(r)
	if err == nil {
		defer response.Body.Close()
		if reply, err = io.ReadAll(response.Body); err == nil {
			status = response.StatusCode
		}
	}
	f.tally.reply(status, time.Since(began))
	for _, found := range soakMarker.FindAllSubmatch(reply, -1) {
		if m, _ := strconv.Atoi(string(found[1])); !slices.Contains(as.matters, m) {
			return status, reply, fmt.Errorf("LEAK: %s was sent text of %s", as.id, matterID(m))
		}
	}
	switch {
	case err != nil:
	case status == http.StatusNotFound, status == http.StatusConflict, status == http.StatusTooManyRequests:
		err = errOvertaken
	case status/100 != 2:
		err = fmt.Errorf("%d %.200s", status, bytes.TrimSpace(reply))
	}
	return status, reply, err
}

func (f *soakFirm) verifyLog(ctx context.Context) error {
	var verdict struct {
		Verified bool
		Problem  string
	}
	if err := f.admin.Do(ctx, http.MethodPost, "/v1/audit/verify", nil, &verdict); err != nil || verdict.Verified {
		return err
	}
	return errors.New("the audit log does not verify: " + verdict.Problem)
}
