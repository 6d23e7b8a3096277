package web_test

import (
	"net/http"
	"strings"
	"testing"
	"uuid"

	"github.com/go-chi/chi/v5"

	"github.com/ringfence/ringfence/internal/apitest"
)

var equal = apitest.Equal

// each calls visit for every route but the static files, so that a new page is covered unasked.
func (s *site) each(visit func(method, route string)) {
	must(s.t, chi.Walk(s.pages.Routes(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if !strings.HasPrefix(route, "/static/") {
			visit(method, route)
		}
		return nil
	}))
}

func TestEveryPageIsGuarded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	visitors := map[string]visitor{"ann": s.visitor("ann"), "bob": s.visitor("bob"), "dev": s.visitor("dev")}
	for _, at := range s.tour() {
		p := visitors[at.person].get(at.path).is(http.StatusOK)
		equal(t, at.name+" is cached", p.Header.Get("Cache-Control"), "no-store")
		if policy := p.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", at.name, policy)
		}
		if title := p.find(`<head>[\s\S]*?<title>(.*?)</title>`); strings.Contains(title, "Ashdown") || strings.Contains(title, "limitation") {
			t.Errorf("%s puts %q in the browser's history", at.name, title)
		}
		if at.person == "dev" { // no role grants reading
			p.lacks("concealment", "limitation", "standstill", "advice on")
		}
	}
	stranger, crossSite := s.stranger(), visitors["dev"]
	crossSite.header.Set("Sec-Fetch-Site", "same-site")
	s.each(func(method, route string) {
		path := strings.ReplaceAll(route, "{id}", s.advice)
		if method == http.MethodPost {
			crossSite.post(path).is(http.StatusForbidden).has("Another site sent this form")
		}
		switch {
		case strings.HasPrefix(route, "/sign-"):
		case method == http.MethodGet:
			stranger.get(path).has("You need a sign-in link")
		default:
			stranger.post(path).is(http.StatusUnauthorized)
		}
	})
	equal(t, "the log", s.Logs(), "")
}

func TestHiddenLooksLikeMadeUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann, cara := s.visitor("ann"), s.visitor("cara")
	before := map[string]string{}
	lists := []string{"/", "/library", "/library/add", "/review/confirmations"}
	for _, path := range lists {
		before[path] = cara.get(path).html
	}
	s.Matter("corvane", s.ann)
	s.add("Corvane", "More on concealment.", JSON{"compartment": "corvane"})
	conversation, turn := ann.ask("", "ashdown", "Was there concealment?")
	ann.post("/conversations/"+conversation+"/sharing", "shared", "yes")
	for _, path := range lists {
		equal(t, path+" after hidden things were added", cara.get(path).html, before[path])
	}

	// Someone screened from a matter gets no more from their roles.
	s.dev.OK("PUT /v1/compartments/ashdown/screens/dev", nil)
	for _, v := range []visitor{cara, s.visitor("dev")} {
		s.each(func(method, route string) {
			if strings.HasPrefix(route, "/sign-") || strings.HasPrefix(route, "/review/audit") { // the log grows with every try
				return
			}
			try := func(id string, fields ...string) string {
				path := strings.ReplaceAll(route, "{id}", id)
				var p page
				if method == http.MethodGet {
					p = v.get(path + "?" + strings.Join(fields, "="+id+"&") + "=" + id)
				} else {
					form := []string{"question", "Why?", "query", "concealment", "change", "item.withdraw"}
					for _, name := range fields {
						form = append(form, name, id)
					}
					p = v.post(path, form...)
				}
				return p.Status + strings.ReplaceAll(p.html, id, "ID")
			}
			byID := []string{"id", "item", "items", "conversation", "from"}
			madeUp := try(uuid.New().String(), byID...)
			for _, id := range []string{s.advice, conversation, turn} {
				if try(id, byID...) != madeUp {
					t.Errorf("%s %s tells a hidden id from a made-up one", method, route)
				}
			}
			if try("ashdown", "id", "matter") != try("zshdown", "id", "matter") {
				t.Errorf("%s %s tells a hidden matter from a made-up one", method, route)
			}
		})
	}
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const evil = `"'></textarea></option></title><img src=x>`
	s := newSite(t)
	stops := s.tour()
	s.Root.OK("PUT /v1/people/ann", JSON{"name": evil, "classification": "privileged"})
	s.Root.OK("PUT /v1/keys/set", JSON{"name": evil})
	s.Root.OK("PUT /v1/compartments/ashdown", JSON{"name": evil})
	s.Root.OK("PUT /v1/compartments/ashdown/screens/bob", JSON{"reason": evil})
	item := s.add(evil, "Marigold "+evil, JSON{"compartment": "ashdown"})
	ann := s.visitor("ann")
	s.says("**Bold** [1] [9] <script>x</script> ![a](http://127.0.0.1/a) [b](javascript:b) <http://127.0.0.1/c>\n\n" + evil + "\n\n<div>\n\n[1]: http://127.0.0.1/d\n\n> [1]")
	conversation, turn := ann.ask("", "ashdown", "Marigold "+evil)

	answer := ann.get("/conversations/"+conversation).has("<script>x</script> ![a](http://127.0.0.1/a) [b](javascript:b) <http://127.0.0.1/c>", "[9]").
		find(`(?s)<div class="answer">(.*?)</div>`)
	if !strings.Contains(answer, `<strong>Bold</strong> <a href="/items/`+item+`?passage=0#passage">[1]</a>`) || strings.Count(answer, `href="/items/`) != strings.Count(answer, "href") {
		t.Errorf("the answer is %s", answer)
	}
	pages := []page{ann.post("/library", "query", "marigold "+evil), ann.upload("/library/add", "<img src=x>.txt", evil)}
	for _, path := range []string{"/items/" + item, "/turns/" + turn, "/conversations/" + conversation, "/conversations/" + conversation + "/sharing"} {
		pages = append(pages, ann.get(path).has(evil))
	}
	visitors := map[string]visitor{"ann": ann, "bob": s.visitor("bob"), "dev": s.visitor("dev")}
	for _, at := range stops {
		pages = append(pages, visitors[at.person].get(at.path))
	}
	for _, p := range pages {
		if p.is(http.StatusOK); strings.Contains(p.html, "<img") || strings.Count(p.html, "<script") != 1 {
			t.Errorf("%s has markup from a user", p.path)
		}
	}
}

func TestBadInputIsRefusedPlainly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann, dev := s.visitor("ann"), s.visitor("dev")
	ann.post("/ask", "question", " ").is(http.StatusUnprocessableEntity).has("Question: is required")
	ann.post("/ask", "question", "a\x00b").is(http.StatusUnprocessableEntity)
	ann.post("/ask", "question", "Is my question kept?", "matter", "none").is(http.StatusNotFound).has("Is my question kept?")
	ann.post("/ask", "question", strings.Repeat("a", 1<<20)).is(http.StatusRequestEntityTooLarge)
	ann.send(http.MethodPost, "/library/add", "multipart/form-data; boundary=x", strings.NewReader("--x\r\n\r\ncut short")).is(http.StatusBadRequest)
	ann.get("/items/" + s.advice + "?passage=99999999999").is(http.StatusUnprocessableEntity)
	ann.get("/items/" + s.advice + "?passage=7&at=-4").has(adviceText)
	ann.get("/?own=%21").is(http.StatusUnprocessableEntity)
	ann.get("/nowhere").is(http.StatusNotFound).has("Nothing here")
	ann.get("/walls").is(http.StatusForbidden)
	dev.post("/walls/change", "change", "screen.paint").is(http.StatusUnprocessableEntity)
	dev.post("/walls/change", "change", "clearance.put", "id", "ashdown", "person", "cara", "until", "soon").has("Until: must be a date")
	dev.post("/walls/change", "change", "person.put", "id", "ann", "new", "yes").has("is taken")
	dev.get("/walls?people_from=999&matters_from=-1").is(http.StatusOK)
}
