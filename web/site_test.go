package web_test

import (
	"bytes"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/retrieval/answer"
	"github.com/ringfence/ringfence/web"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is the pages over a fictional set of chambers. Ann and Bob are on Ashdown and Brightwell, Cara is on
// neither, all three hold the set's key, and Dev keeps and reviews the walls.
type site struct {
	*apitest.Firm
	t                         *testing.T
	pages                     *web.Pages
	url                       string
	model                     *apitest.Model
	ann, bob, cara, dev       apitest.Person
	guide, advice, conference string
}

const (
	ashdown    = "Ashdown Mills v Corvane (fictional)"
	adviceText = "The engineer's report, kept from Ashdown Mills until last March, is good evidence of deliberate concealment. The client would accept £410,000."
)

func newSite(t *testing.T) *site {
	s := &site{t: t, model: apitest.NewModel(t)}
	s.Firm = apitest.Start(t, apitest.Options{Model: answer.ModelConfig{URL: s.model.URL, Name: "stand-in"}}).Firm()
	s.serve(web.Options{})
	person := func(id, name string, roles ...string) apitest.Person {
		s.Root.OK("PUT /v1/people/"+id, JSON{"name": name + " (fictional)", "classification": "privileged", "roles": roles})
		return s.As(id)
	}
	s.ann, s.bob, s.cara, s.dev = person("ann", "Ann"), person("bob", "Bob"), person("cara", "Cara"), person("dev", "Dev", "admin", "reviewer", "grantor")
	s.Key("set", s.ann, s.bob, s.cara)
	s.Matter("ashdown", s.ann, s.bob)
	s.Matter("brightwell", s.ann, s.bob)
	s.Root.OK("PUT /v1/keys/set", JSON{"name": "Larkspur Chambers"})
	s.Root.OK("PUT /v1/compartments/ashdown", JSON{"name": ashdown, "sensitivity": 2})
	s.Root.OK("PUT /v1/compartments/brightwell", JSON{"name": "Brightwell Foods v Norrow (fictional)"})
	s.guide = s.add("Know-how: limitation in contract", "The limitation period for a simple contract is six years from the breach: Limitation Act 1980, s. 5.",
		JSON{"classification": "internal", "owners": []string{"key:set"}})
	s.advice = s.add("Ashdown Mills: advice on s. 32", adviceText, JSON{"classification": "privileged", "compartment": "ashdown"})
	s.conference = s.add("Brightwell Foods: note of conference", "The installer has refused a standstill. The board would take £95,000.", JSON{"compartment": "brightwell"})
	return s
}

// serve puts up the pages afresh. With a client, they are told their own address.
func (s *site) serve(o web.Options) {
	server := httptest.NewUnstartedServer(nil)
	if s.url = "http://" + server.Listener.Addr().String(); o.ClientID != "" {
		o.PublicURL = s.url
	}
	s.pages = web.New(s.API, o)
	server.Config.Handler = s.pages
	server.Start()
	s.t.Cleanup(server.Close)
}

func (s *site) add(title, text string, label JSON) string {
	return s.ann.OK("POST /v1/items", JSON{"title": title, "text": text, "label": label}).Str("id")
}

// says makes the model give this answer from now on.
func (s *site) says(answer string) {
	s.model.Reply = func(_ http.ResponseWriter, _ *http.Request, say func(string)) { say(answer) }
}

func (s *site) link(person string) string {
	link, err := s.Directory.IssueLink(s.t.Context(), s.Name, person, time.Hour)
	must(s.t, err)
	return link.Secret
}

// A visitor is a browser without script.
type visitor struct {
	*site
	client *http.Client
	header http.Header
}

func (s *site) stranger() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Jar: jar}, http.Header{"Accept": {"text/html"}}}
}

func (s *site) visitor(person string) visitor {
	v := s.stranger()
	v.post("/sign-in", "link", s.link(person)).has("Sign out")
	return v
}

// A page is a reply, after any redirects.
type page struct {
	t *testing.T
	*http.Response
	path, html string
}

func (v visitor) send(method, path, contentType string, body io.Reader) page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, body)
	must(v.t, err)
	request.Header = v.header.Clone()
	request.Header.Set("Content-Type", contentType)
	response, err := v.client.Do(request)
	must(v.t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	must(v.t, err)
	return page{v.t, response, response.Request.URL.RequestURI(), string(raw)}
}

func (v visitor) get(path string) page {
	v.t.Helper()
	return v.send(http.MethodGet, path, "", nil)
}

// post sends names and values.
func (v visitor) post(path string, fields ...string) page {
	v.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.send(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

func (v visitor) upload(path, name, content string, fields ...string) page {
	v.t.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	file, _ := parts.CreateFormFile("file", name)
	_, _ = io.WriteString(file, content)
	for i := 0; i < len(fields); i += 2 {
		_ = parts.WriteField(fields[i], fields[i+1])
	}
	must(v.t, parts.Close())
	return v.send(http.MethodPost, path, parts.FormDataContentType(), &body)
}

var (
	tag         = regexp.MustCompile(`<[^>]*>`)
	hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)">`)
)

// confirm sends a preview's hidden fields back, with more.
func (v visitor) confirm(preview page, fields ...string) page {
	v.t.Helper()
	for _, field := range hiddenField.FindAllStringSubmatch(preview.html, -1) {
		fields = append(fields, field[1], html.UnescapeString(field[2]))
	}
	return v.post(preview.path, fields...)
}

func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(p.html, ""))), " ")
}

func (p page) has(words ...string) page {
	p.t.Helper()
	for _, w := range words {
		if !strings.Contains(p.text(), w) {
			p.t.Errorf("%s (%d) lacks %q: %s", p.path, p.StatusCode, w, p.text())
		}
	}
	return p
}

func (p page) lacks(words ...string) page {
	p.t.Helper()
	for _, w := range words {
		if strings.Contains(html.UnescapeString(p.html), w) {
			p.t.Errorf("%s has %q: %s", p.path, w, p.text())
		}
	}
	return p
}

func (p page) is(status int) page {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Errorf("%s: status %d, want %d: %s", p.path, p.StatusCode, status, p.text())
	}
	return p
}

// find returns the first group of the last match.
func (p page) find(pattern string) string {
	p.t.Helper()
	all := regexp.MustCompile(pattern).FindAllStringSubmatch(p.html, -1)
	if all == nil {
		p.t.Fatalf("%s (%d) has no %s: %s", p.path, p.StatusCode, pattern, p.text())
	}
	return html.UnescapeString(all[len(all)-1][1])
}

// ask returns the conversation and the turn. The first is new if it is "".
func (v visitor) ask(conversation, matter, question string) (string, string) {
	v.t.Helper()
	p := v.post("/ask", "conversation", conversation, "matter", matter, "question", question)
	return strings.TrimPrefix(p.path, "/conversations/"), p.find(`id="turn-([^"]+)"`)
}

// A stop is a page that a person can open.
type stop struct{ name, person, path string }

// tour gives every page something to show, and lists them.
func (s *site) tour() []stop {
	ann, bob := s.visitor("ann"), s.visitor("bob")
	s.says("**Six years** from the breach [1].")
	conversation, _ := ann.ask("", "", "What is the limitation period?")
	s.says("Probably. Time is postponed while a relevant fact is deliberately concealed, and the engineer’s report was kept back until last March [1].")
	ann.ask(conversation, "ashdown", "Does deliberate concealment save the Ashdown claim?")
	s.says("It has refused one [1], so that claim should be issued now.")
	_, turn := ann.ask(conversation, "brightwell", "Will Brightwell’s installer agree a standstill?")
	ann.post("/conversations/"+conversation+"/sharing", "shared", "yes")
	s.says("Six years [1].")
	sealed, first := bob.ask("", "", "What is the limitation period?")
	bob.ask(sealed, "ashdown", "Was there concealment?")
	s.dev.OK("PUT /v1/compartments/ashdown/screens/bob", JSON{"reason": "Once advised the supplier"})
	s.cara.Call("GET /v1/items/"+s.advice, nil)

	claim := s.ann.OK("POST /v1/items", JSON{"title": "Ann’s preference", "text": "Video hearings suit me best.", "derived_from": []string{s.guide},
		"claim": JSON{"subject": "ann", "kind": "preference", "purposes": []string{"diary"}, "basis": "contract", "attribute": "hearing", "value": "video", "valid_from": "2020-01-01T00:00:00Z"}}).Str("id")
	s.dev.OK("POST /v1/grants", JSON{"holder": "cara", "actions": []string{"pay"}, "confirm_before": []string{"pay"}, "confirmers": []string{"ann"},
		"scope": JSON{"pence": JSON{"max": 50000}, "payee": JSON{"one_of": []string{"court"}}}, "valid_until": "2099-01-01T00:00:00Z"})
	s.cara.OK("POST /v1/acts", JSON{"action": "pay", "fields": JSON{"pence": 27500, "payee": "court"}})
	s.dev.OK("PUT /v1/holds/costs", JSON{"compartments": []string{"brightwell"}, "reason": "Costs are in dispute"})
	erasure := s.dev.OK("POST /v1/erasures", JSON{"items": []string{s.ann.Add("Filed by mistake", nil)}, "reason": "Filed by mistake"}).Str("id")
	return []stop{
		{"ask", "ann", "/"}, {"conversation", "ann", "/conversations/" + conversation}, {"sharing", "ann", "/conversations/" + conversation + "/sharing"},
		{"turn", "ann", "/turns/" + turn}, {"library", "ann", "/library"}, {"add", "ann", "/library/add"}, {"item", "ann", "/items/" + s.advice + "?passage=0"},
		{"claim", "ann", "/items/" + claim}, {"confirmations", "ann", "/review/confirmations"},
		{"sealed", "bob", "/conversations/" + sealed}, {"continue", "bob", "/turns/" + first + "/continue"}, {"colleague", "bob", "/conversations/" + conversation},
		{"grid", "dev", "/walls"}, {"matters", "dev", "/walls/matters"}, {"matter", "dev", "/walls/matter?id=ashdown"}, {"new-matter", "dev", "/walls/matter"},
		{"people", "dev", "/walls/people"}, {"person", "dev", "/walls/person?id=bob"}, {"new-person", "dev", "/walls/person"},
		{"keys", "dev", "/walls/keys"}, {"key", "dev", "/walls/key?id=set"}, {"import", "dev", "/walls/import"},
		{"erasure", "dev", "/walls/erasure"}, {"receipt", "dev", "/walls/erasure/" + erasure}, {"label", "dev", "/library/label?person=bob&id=" + turn},
		{"review", "dev", "/review?matter=ashdown"}, {"exposure", "dev", "/review/exposure?matter=ashdown"}, {"lineage", "dev", "/review/lineage?item=" + turn},
		{"audit", "dev", "/review/audit"}, {"grants", "dev", "/review/grants"}, {"sign-in", "dev", "/sign-in"},
	}
}
