package ingest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/labels"
)

func byFolder(p ...string) Options { return Options{Paths: p, CompartmentFromFolder: true} }

func into(compartment labels.Compartment, p ...string) Options {
	return Options{Paths: p, Label: labels.Label{Compartment: compartment}}
}

// countUploads returns a function that says how many files were sent since it was last called.
func (o *office) countUploads() func() int32 {
	var uploads atomic.Int32
	o.through(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/files" {
			uploads.Add(1)
		}
		return false
	})
	return func() int32 { return uploads.Swap(0) }
}

func TestFoldersGiveCompartments(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	for path, text := range map[string]string{
		"matters/a/advice.txt": "ann1", "matters/a/b/R&D #2 50%.md": "ann2", "matters/b/advice.txt": "bob1",
		"matters/loose.txt": "loose", "matters/c/advice.txt": "unknown", "matters/a/empty.txt": "", "outside.txt": "outside",
		"matters/a/.notes.txt": "hidden", "matters/.git/a.txt": "hidden", "matters/a/~$advice.docx": "lock",
		"matters/b/feed.jsonl": `{"text": "bob2"}` + "\n" + `{"text": "misfiled", "compartment": "a"}`,
	} {
		o.write(path, text)
	}
	o.must(os.Symlink("../../outside.txt", "matters/a/out.txt"))
	o.must(os.Symlink("../b", "matters/a/across"))
	o.must(syscall.Mkfifo("matters/a/pipe", 0o600))
	options := byFolder("matters")
	options.Label.Owners = []labels.Owner{labels.Everyone}
	o.load(options, "4 stored", "Left out 3", "out.txt: is a link", "across: is a link", "loose.txt: lies in no matter's folder",
		"c/advice.txt: ", "no such compartment", "a/empty.txt: ", "pipe: is not a regular file", "feed.jsonl, line 2: ", "error: 5 failures")
	equal(t, "Ann", texts(o.ann), "[ann1 ann2]")
	equal(t, "Bob", texts(o.bob), "[bob1 bob2]")

	o.load(byFolder("matters/a/advice.txt"), "lies in no matter's folder")
	o.load(byFolder("matters/a", "matters"), "50%.md: lies under two of the paths")
	equal(t, "Bob, after paths that overlap", texts(o.bob), "[bob1 bob2]")
}

func TestOnlyChangesAreSent(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	uploads := o.countUploads()
	o.write("one/papers/advice.txt", "first")
	o.write("one/papers/brief.txt", "brief")
	o.write("two/papers/advice.txt", "other")
	t.Chdir("one")
	o.load(into("a", "papers"), "2 stored")
	t.Chdir("../two")
	o.load(into("b", "papers"), "1 stored")
	equal(t, "uploads", uploads(), 3)

	o.must(os.Symlink("../one", "shortcut"))
	absolute, err := filepath.Abs("../one/papers/brief.txt")
	o.must(err)
	o.load(into("a", "shortcut"), "0 stored, 2 unchanged")
	o.load(paths(absolute), "0 stored, 1 unchanged")
	equal(t, "uploads of unchanged files", uploads(), 0)

	o.write("../one/papers/advice.txt", "second")
	o.load(into("a", "../one"), "1 stored, 1 unchanged")
	equal(t, "uploads after an edit", uploads(), 1)
	equal(t, "Ann", texts(o.ann), "[brief second]")
	equal(t, "Bob", texts(o.bob), "[other]")
	equal(t, "folders in an external id", strings.Contains(o.bob.Call("GET /v1/items", nil).Body, "papers"), false)

	o.load(into("b", absolute), "Changed the label of 1 document", "was confidential, in a, owned by everyone; is now confidential, in b")
	equal(t, "Ann, after refiling", texts(o.ann), "[second]")
	equal(t, "Bob, after refiling", texts(o.bob), "[brief other]")

	o.Root.OK("PUT /v1/items/"+o.ann.Find("second")[0]+"/label", apitest.JSON{"classification": "privileged", "compartment": "a", "owners": []string{"everyone"}})
	o.load(into("a", "../one/papers/advice.txt"), "keeps the label that it was given after loading: privileged")
}

func TestASourceCanMove(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	o.write("old/a/advice.txt", "advice")
	o.write("old/b/advice.txt", "other")
	o.load(Options{Paths: []string{"old"}, Source: "share"}, "2 stored", "Only you can read 2 documents")
	o.must(os.Rename("old", "new"))
	o.load(Options{Paths: []string{"new"}, Source: "share"}, "0 stored, 2 unchanged")
	o.load(Options{Paths: []string{"new/a", "new/b"}, Source: "share"}, "error: --source names one")
	equal(t, "Ann", texts(o.ann), "[]")
}

func TestAnInterruptedRunResumes(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	const files = 30
	for i := range files {
		o.write(fmt.Sprintf("papers/%d\x1b[2J.txt", i), fmt.Sprint("paper", i))
	}
	o.write("papers/\x1b[2J.txt")
	interruptible, interrupt := context.WithCancel(t.Context())
	var posts atomic.Int32
	o.through(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && posts.Add(1) == files/2 {
			interrupt()
		}
		return false
	})
	o.ctx = interruptible
	o.load(into("a", "papers"), "error: interrupted")
	o.ctx = t.Context()
	uploads := o.countUploads()
	out := o.load(into("a", "papers"), "error: 1 failure")
	equal(t, "sent only the rest", uploads() <= files/2+inFlight+2, true)
	equal(t, "control characters", strings.Contains(out, "\x1b"), false)
	equal(t, "documents", len(texts(o.ann)), files)
}

func TestALargeFeedIsNotListedToLoadALittle(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	o.write("first.txt", "older than the rest")
	o.write("first.jsonl", `{"external_id": "a b&c", "text": "older too"}`)
	o.load(into("a", "first.txt", "first.jsonl"), "2 stored")
	o.write("feed.jsonl", numbered(2*feedPage))
	o.load(paths("feed.jsonl"), "\nok")
	var pages, uploads atomic.Int32
	o.through(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/feed" && !r.URL.Query().Has("external_id") {
			pages.Add(1)
		} else if r.URL.Path == "/v1/files" {
			uploads.Add(1)
		}
		return false
	})
	o.load(into("a", "first.txt"), "0 stored, 1 unchanged")
	equal(t, "pages listed, and uploads", []int32{pages.Load(), uploads.Load()}, "[1 0]")
	o.load(into("b", "first.jsonl"), "; is now ")
}
