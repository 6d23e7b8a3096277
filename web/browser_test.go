package web_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/web"
)

// A tab is a page of a real Chromium.
type tab struct {
	*site
	ctx context.Context
}

func (s *site) chromium() tab {
	var program string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			program = found
		}
	}
	if program == "" {
		fmt.Fprintln(os.Stderr, "SKIPPED", s.t.Name()+": no chromium on PATH, so the pages were not tested in a browser")
		s.t.SkipNow()
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.StartTimeout(2 * time.Minute)}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	s.t.Cleanup(stop)
	must(s.t, chromedp.Do(ctx))
	return tab{s, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	must(b.t, err)
	return result
}

// until waits, across any navigation, for a loaded page of which something is true.
func (b tab) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !document.body.hidden && !!(`+condition+`)`)); holds {
			return
		}
	}
	b.t.Fatalf("never true: %s\n%s", condition, b.eval("document.body.innerText"))
}

func (b tab) sees(words ...string) {
	b.t.Helper()
	for _, w := range words {
		b.until(fmt.Sprintf("document.body.innerText.includes(%q)", w))
	}
}

// lacks looks at the whole document, shown or not.
func (b tab) lacks(words ...string) {
	b.t.Helper()
	all := b.eval("document.documentElement.outerHTML")
	for _, w := range words {
		if strings.Contains(all, w) {
			b.t.Errorf("%s has %q", b.eval("location.pathname"), w)
		}
	}
}

// press clicks the link or button that has these words.
func (b tab) press(words string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`[...document.querySelectorAll("main a, button")].find(e => e.innerText == %q).click()`, words))
}

func (b tab) fill(fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.eval(fmt.Sprintf(`document.querySelector("main [name=%s]").value = %q`, fields[i], fields[i+1]))
	}
}

func (b tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

func (b tab) signIn(person string) {
	b.t.Helper()
	b.do(chromedp.Navigate(web.Link(b.url, b.link(person))))
	b.press("Continue")
	b.sees("Your conversations")
}

func (b tab) attach(name, content string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), name)
	must(b.t, os.WriteFile(path, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{path}))
}

const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`

func (b tab) markupStayedText() {
	b.t.Helper()
	b.sees(markup)
	if found := b.eval(`document.querySelectorAll("main :is(img, script)").length + document.title`); !strings.HasPrefix(found, "0") || strings.Contains(found, "run") {
		b.t.Errorf("markup was taken as markup: %s", found)
	}
}

func TestInChromium(t *testing.T) {
	s := newSite(t)
	b := s.chromium()
	s.add("Bearings "+markup, "The bearings were faulty. "+markup, JSON{"compartment": "ashdown"})
	const first, second = "What is the limitation period?", "Were the bearings faulty?"

	b.signIn("ann")
	s.says("Six years [1].")
	b.fill("question", first)
	b.press("Ask")
	b.sees("Ask a further question", "Six years", "Only you: not shared")
	conversation := b.eval("location.pathname")

	// The model holds back the end of its answer until the beginning has been seen.
	seen := make(chan struct{})
	s.model.Reply = func(_ http.ResponseWriter, r *http.Request, say func(string)) {
		say("They were marigold " + markup)
		select {
		case <-seen:
			say(" ![x](http://127.0.0.1/marigold) [1].")
		case <-r.Context().Done():
		}
	}
	b.fill("question", second, "matter", "ashdown")
	b.press("Ask")
	b.until(`document.querySelector("#pending").innerText.includes("marigold") && document.querySelector("#pending").innerText.includes("Only you")`)
	b.markupStayedText()
	close(seen)
	b.sees("![x](http://127.0.0.1/marigold)", "Ask a further question")
	b.markupStayedText()

	b.press("Share…")
	b.sees("Would be open to", "Holders of the key “Larkspur Chambers”, if cleared for this matter")
	b.press("Share")
	b.sees("Shared: each answer")

	b.signIn("bob")
	b.open(conversation)
	b.sees("Shared by Ann", first, second, "marigold")
	b.signIn("cara")
	b.open(conversation)
	b.sees(first)
	b.lacks(second, "marigold", "Ashdown", "Withheld")

	// Ann follows a citation, is screened while she reads it, and goes back.
	b.signIn("ann")
	b.open(conversation)
	b.eval(`[...document.querySelectorAll(".answer a")].pop().click()`)
	b.until(`document.querySelector("mark:target")?.innerText.includes("The bearings were faulty")`)
	b.markupStayedText()
	s.dev.OK("PUT /v1/compartments/ashdown/screens/ann", nil)
	afterScreen := func() {
		t.Helper()
		b.sees(first, "Withheld", "This conversation is sealed")
		b.lacks(second, "marigold", "Bearings", "Ashdown")
	}
	b.eval("history.back()")
	afterScreen()
	b.do(chromedp.Reload())
	afterScreen()
	b.eval("history.forward()")
	b.sees("Nothing here that you can see")
	b.lacks("earings")
	b.eval("history.back()")
	afterScreen()

	s.says("From the breach [1].")
	b.press("Carry on from the last answer that you can read")
	b.sees("This starts a new, private conversation")
	b.fill("question", "When does the limitation period begin?")
	b.press("Ask")
	b.sees("It carries on from", "From the breach")

	// A refusal leaves the question where it was typed.
	s.model.Reply = func(w http.ResponseWriter, _ *http.Request, _ func(string)) { w.WriteHeader(http.StatusBadRequest) }
	b.fill("question", "And in tort?")
	b.press("Ask")
	b.until(`document.querySelector("#trouble").innerText.includes("model") && document.activeElement.value == "And in tort?"`)

	b.open("/library/add")
	b.attach("attendance.txt", "The witness attended by telephone.")
	b.press("Add")
	b.sees("attendance.txt was added", "Only you")

	b.press("Sign out")
	b.sees("You need a sign-in link")
	b.eval("history.back()")
	b.until(`location.search.includes("next=")`)
}

// TestScreenshots saves every page, wide and narrow, in the folder that RINGFENCE_SCREENSHOTS names.
func TestScreenshots(t *testing.T) {
	folder := os.Getenv("RINGFENCE_SCREENSHOTS")
	if folder == "" {
		t.Skip("set RINGFENCE_SCREENSHOTS to a folder")
	}
	s := newSite(t)
	stops, b := s.tour(), s.chromium()
	s.pages.OfferSwitch(s.Name, []compartments.Named{{ID: "ann", Name: "Ann"}, {ID: "bob", Name: "Bob"}, {ID: "cara", Name: "Cara"}, {ID: "dev", Name: "Dev"}})
	shoot := func(name string) {
		for _, width := range []int64{390, 1100} {
			b.do(chromedp.EmulateViewport(width, 500))
			if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
				t.Errorf("%s is wider than %d pixels", name, width)
			}
			image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), image, 0o600))
		}
	}
	for i, at := range stops {
		if i == 0 || at.person != stops[i-1].person {
			b.signIn(at.person)
		}
		b.open(at.path)
		shoot(at.name)
	}
	after := func(name, button, words string) {
		b.press(button)
		b.sees(words)
		shoot(name)
	}
	b.open("/walls/matter?id=ashdown")
	b.fill("change", "screen.put", "person", "ann")
	after("change", "Preview", "nothing has changed yet")
	b.open("/walls/import")
	b.attach("clearances.csv", "matter,person\nashdown,cara\n")
	after("imported", "Preview", "Import this file?")
	b.open("/walls/erasure")
	b.fill("items", s.advice)
	after("dry-run", "Dry run", "nothing has been erased")
	b.signIn("ann")
	b.open("/library")
	b.fill("query", "limitation or concealment")
	after("search", "Search", "Best passages")
	b.open("/library/add")
	b.attach("attendance.txt", "The witness attended by telephone.")
	after("added", "Add", "was added")
	b.open("/items/none")
	shoot("problem")
}
