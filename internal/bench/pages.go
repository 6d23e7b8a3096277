package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const teamSize = 6

// Pages times each web page, from request to last byte, in a large firm.
type Pages struct {
	Setup
	Matters, People, Turns, Repeats int
}

// PageRow is how long one page took.
type PageRow struct {
	Page    string  `json:"page"`
	Bytes   int64   `json:"bytes"`
	Fastest float64 `json:"fastest_ms"`
	Median  float64 `json:"p50_ms"`
	Slowest float64 `json:"slowest_ms"`
}

// Cells returns the row's columns.
func (r PageRow) Cells() []Cell {
	return []Cell{{"page", r.Page}, {"kB", fmt.Sprint(r.Bytes >> 10)}, {"fastest ms", figure("%.1f", r.Fastest)},
		{"p50 ms", figure("%.1f", r.Median)}, {"slowest ms", figure("%.1f", r.Slowest)}}
}

// Run makes the firm afresh. One person opens every page: an admin and reviewer who is cleared for every
// matter, so that each list is as long as it can be.
func (p Pages) Run(ctx context.Context) (rows []PageRow, err error) {
	if p.Matters < 1 || p.People < teamSize || p.Turns < 1 || p.Repeats < 1 {
		return nil, fmt.Errorf("--people must be at least %d, and the other numbers positive", teamSize)
	}
	scratch, err := p.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	server, err := p.Serve(ctx, filepath.Join(scratch, "pages"), postgresFor("", 0), "--embedder", "none")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	p.say("Storing %d matters, %d people and %d turns", p.Matters, p.People, p.Turns)
	partner, err := p.staff(ctx, server)
	if err != nil {
		return nil, err
	}
	item, conversation, turn, err := p.converse(ctx, partner)
	if err != nil {
		return nil, err
	}
	browser, err := signIn(ctx, server, "partner")
	if err != nil {
		return nil, err
	}
	for _, page := range [][3]string{
		{"ask", "/"}, {"conversation", "/conversations/" + conversation}, {"sharing", "/conversations/" + conversation + "/sharing"}, {"why this label", "/turns/" + turn},
		{"library", "/library"}, {"search", "/library", "query=limitation"}, {"item", "/items/" + item + "?passage=0"}, {"add papers", "/library/add"},
		{"grid", "/walls"}, {"matters", "/walls/matters"}, {"matter", "/walls/matter?id=m0"}, {"people", "/walls/people"}, {"person", "/walls/person?id=partner"},
		{"preview a screen", "/walls/change", "change=screen.put&id=m0&person=p0"}, {"erasure", "/walls/erasure"}, {"erasure dry run", "/walls/erasure", "matter=m0"},
		{"wall review", "/review?matter=m0"}, {"exposure", "/review/exposure?matter=m0"}, {"lineage", "/review/lineage?item=" + turn},
		{"grants", "/review/grants"}, {"confirmations", "/review/confirmations"},
	} {
		row := PageRow{Page: page[0]}
		latencies := make([]time.Duration, p.Repeats)
		for i := range latencies {
			began := time.Now()
			if row.Bytes, err = fetchPage(ctx, browser, "http://"+server.Addr+page[1], page[2]); err != nil {
				return nil, fmt.Errorf("the %s page: %w", row.Page, err)
			}
			latencies[i] = time.Since(began)
		}
		row.Fastest, row.Slowest = slices.Min(latencies).Seconds()*1000, slices.Max(latencies).Seconds()*1000
		row.Median = summarise(latencies, 1).P50
		rows = append(rows, row)
	}
	return rows, nil
}

// staff imports the people, matters and teams, and returns the person who opens the pages.
func (p Pages) staff(ctx context.Context, server *Server) (Client, error) {
	root, err := server.CreateTenant(ctx)
	if err != nil {
		return Client{}, err
	}
	partner, err := server.Enrol(ctx, root, "partner", "admin", "reviewer")
	if err != nil {
		return Client{}, err
	}
	var people, matters, teams strings.Builder
	for i := range p.People {
		fmt.Fprintf(&people, "p%d,Fictional Person %d,privileged\n", i, i)
	}
	for i := range p.Matters {
		fmt.Fprintf(&matters, "m%d,Fictional Claimant %d v Fictional Defendant Ltd\n", i, i)
		fmt.Fprintf(&teams, "m%d,partner\n", i)
		for member := range teamSize {
			fmt.Fprintf(&teams, "m%d,p%d\n", i, (i*teamSize+member)%p.People)
		}
	}
	for _, list := range [][2]string{{"people", "person,name,classification\n" + people.String()}, {"matters", "matter,name\n" + matters.String()}, {"clearances", "matter,person\n" + teams.String()}} {
		wire, err := Dial(server.Addr)
		if err != nil {
			return Client{}, err
		}
		if err := errors.Join(wire.Send(root, http.MethodPost, "/v1/walls/import?apply=true&list="+list[0], []byte(list[1]), nil), wire.Close()); err != nil {
			return Client{}, err
		}
	}
	return partner, nil
}

// converse stores a paper in each matter, and a conversation in the first whose answers are about 1.3 kB of Markdown.
func (p Pages) converse(ctx context.Context, asker Client) (item, conversation, turn string, err error) {
	const sentence = "The limitation period runs from the breach, whether or not the claimant knew of it. "
	var papers []Object
	for i := range p.Matters + p.Turns {
		papers = append(papers, Object{"title": fmt.Sprint("Fictional advice ", i), "text": strings.Repeat(sentence, 10),
			"label": Object{"compartment": fmt.Sprint("m", max(0, i-p.Turns))}})
	}
	ids, err := asker.AddItems(ctx, papers)
	if err != nil {
		return "", "", "", err
	}
	var made struct{ ID string }
	err = asker.Do(ctx, http.MethodPost, "/v1/conversations", Object{"shared": true}, &made)
	conversation = made.ID
	answer := strings.Repeat("**Probably.** "+strings.Repeat(sentence, 4)+"[1]\n\n", 3) + strings.Repeat("- "+sentence+"\n", 3)
	for i := 0; i < p.Turns && err == nil; i++ {
		sources := ids[max(0, i-5) : i+1]
		err = asker.Do(ctx, http.MethodPost, "/v1/conversations/"+conversation+"/turns",
			Object{"question": fmt.Sprintf("Is claim %d out of time?", i), "answer": answer, "sources": sources, "cited": sources[len(sources)/2:]}, &made)
	}
	return ids[0], conversation, made.ID, err
}

// signIn uses a one-time link, as a browser would.
func signIn(ctx context.Context, server *Server, person string) (*http.Client, error) {
	link, err := output(server.command(ctx, "link", "--tenant", tenant, "--person", person, "--data", server.data, "--public-url", "http://"+server.Addr))
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	address, form, _ := strings.Cut(link, "?")
	_, err = fetchPage(ctx, browser, address, form)
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return browser, err
}

// fetchPage posts the form, if there is one, and returns the size of the page.
func fetchPage(ctx context.Context, browser *http.Client, address, form string) (int64, error) {
	method := http.MethodGet
	if form != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := browser.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, errors.New(response.Status)
	}
	return io.Copy(io.Discard, response.Body)
}
