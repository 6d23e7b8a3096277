package ingest

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/labels"
)

func (o *office) gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	o.must(err)
	o.must(w.Close())
	return packed.String()
}

func numbered(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"id": %d, "text": "paper%d", "compartment": "a"}`+"\n", i, i)
	}
	return lines.String()
}

func TestEveryFormOfLinesReadsAlike(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	const one, two = `{"_id": "1", "text": "£1", "compartment": "a", "metadata": {}}`, `{"id": 2, "text": "café", "label": {"compartment": "a"}}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(one + "\r\n" + two)
	o.must(err)
	for name, content := range map[string]string{
		"plain.jsonl":     one + "\n" + two + "\n",
		"windows.NDJSON":  "\ufeff" + one + "\r\n\r\n \r\n\ufeff" + two,
		"utf16.json":      wide,
		"packed.jsonl.gz": o.gzipped(one+"\n") + o.gzipped(two),
	} {
		o.write(name, content)
		o.load(paths(name), "2 stored, 0 unchanged, 0 failed", "\nok")
	}
	equal(t, "the same ids in four files", texts(o.ann), "[café café café café £1 £1 £1 £1]")
	equal(t, "another matter", texts(o.bob), "[]")
	o.load(paths(".", "plain.jsonl"), "0 stored, 8 unchanged, 0 failed")
}

func TestABadLineFailsAloneAndNeverWidens(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	lines := []string{`{"id": "good", "text": "first", "compartment": "a"}`}
	var want []string
	for _, bad := range [][2]string{
		{`{"text": "secret", "compartmnet": "a"}`, `has the unknown field "compartmnet"`},
		{`{"text": "secret", "Label": {"compartment": "a"}}`, `has the unknown field "Label"`},
		{`{"text": "secret", "metadata": {"matter": "a"}}`, `has the unknown field "metadata"`},
		{`{"text": "secret", "label": {"owner": ["person:ann"]}}`, "label.owner: is not a field"},
		{`{"text": "secret", "label": {"classification": "priviledged"}}`, "label.classification: must be one of"},
		{`{"text": "secret", "label": {"owners": []}}`, "label.owners: must not be empty"},
		{`{"text": "secret", "label": "privileged"}`, "label: must be an object"},
		{`{"text": "secret", "compartment": ""}`, "compartment: must be 1 to"},
		{`{"text": "secret", "compartment": 123.10}`, "compartment: must be a string"},
		{`{"text": "secret", "compartment": "a", "compartment": null}`, `gives the field "compartment" twice`},
		{`{"text": "secret", "compartment": "a", "label": {"compartment": "b"}}`, "its label and its compartment field name different"},
		{`{"text": "secret", "compartment": "nowhere"}`, "label.compartment: no such compartment"},
		{`{"id": "good", "text": "secret", "compartment": "b"}`, "has the same id as feed.jsonl, line 1"},
		{`{"text": "secret`, "is not valid JSON"},
		{"{\"text\": \"secret \xa3\"}", "is not UTF-8"},
		{`{"text": "secret"},`, "has more after its object"},
		{`["secret"]`, "is not a JSON object"},
		{`{"title": "secret"}`, "text: is required"},
		{`{"text": "secret\u0000"}`, "text: must not hold a NUL"},
	} {
		lines = append(lines, bad[0])
		want = append(want, fmt.Sprintf("feed.jsonl, line %d: %s", len(lines), bad[1]))
	}
	o.write("feed.jsonl", append(lines, `{"text": "last", "year": 1998}`)...)
	out := o.load(Options{Paths: []string{"feed.jsonl"}, Label: labels.Label{Owners: []labels.Owner{labels.Everyone}}, IgnoreFields: []string{"year"}},
		append(want, "2 stored", "error: 19 failures")...)
	equal(t, "text in the report", strings.Contains(out, "secret"), false)
	equal(t, "Ann", texts(o.ann), "[first last]")
	equal(t, "Bob", texts(o.bob), "[last]")
}

func TestALineAndTheFlagsBothApply(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	o.write("feed.jsonl", `{"text": "kept", "label": {"classification": "public", "owners": ["everyone"]}}`,
		`{"text": "elsewhere", "compartment": "b"}`, `{"text": "theirs", "label": {"owners": ["person:bob"]}}`)
	o.load(Options{Paths: []string{"feed.jsonl"}, Label: labels.Label{Classification: labels.Privileged, Compartment: "a", Owners: []labels.Owner{"person:ann"}}},
		"line 2: its label and the command's name different compartments", "line 3: its label and the command's name different owners")
	equal(t, "labels", o.ann.OK("GET /v1/items", nil).Each("items", "label"), "[map[classification:privileged compartment:a owners:[person:ann]]]")
	equal(t, "Bob", texts(o.bob), "[]")
}

func TestLinesKeepTheirIdentity(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	o.write("monday.jsonl", `{"text": "form", "compartment": "a"}`, `{"text": "form", "compartment": "b"}`,
		`{"id": 1, "title": "old", "text": "titled", "compartment": "a"}`, `{"external_id": "dms-7", "text": "draft", "compartment": "a"}`)
	o.load(paths("monday.jsonl"), "4 stored")
	o.write("monday.jsonl", `{"text": "inserted", "compartment": "b"}`, `{"text": "form", "compartment": "a"}`, `{"text": "form", "compartment": "b"}`,
		`{"id": 1, "title": "renamed", "text": "titled", "compartment": "a"}`)
	o.write("tuesday.jsonl", `{"external_id": "dms-7", "text": "final", "compartment": "a"}`)
	o.load(paths("."), "3 stored, 2 unchanged")
	equal(t, "Ann", texts(o.ann), "[final form titled]")
	equal(t, "Bob", texts(o.bob), "[form inserted]")
	equal(t, "by the new title", len(o.ann.Find("renamed")), 1)
}

func TestAnUnreadableFileIsAFailure(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	whole := o.gzipped(numbered(100))
	o.write("cut.jsonl.gz", whole[:len(whole)/2])
	o.write("plain.jsonl.gz", numbered(1))
	o.write("nested.json", "{", `"compartment": "a", "items": [`, `{"text": "nested"}`, "]}")
	o.load(paths("."), "cannot be read from here on", "plain.jsonl.gz: is not a gzip file", "nested.json: is indented JSON", "error: 3 failures")
	equal(t, "from inside another object", texts(o.loader), "[]")
	o.load(paths(".", "missing"), "error: missing: no such file")
	o.load(paths(t.TempDir()), "error: found nothing to load")
}

func TestPassingTroubleIsRetried(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	var posts atomic.Int32
	o.through(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		switch n := posts.Add(1); {
		case n == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case n == 3:
			panic(http.ErrAbortHandler)
		case r.ContentLength > 2000:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			return false
		}
		return true
	})
	o.write("feed.jsonl", numbered(40))
	o.load(paths("feed.jsonl"), "40 stored, 0 unchanged, 0 failed", "\nok")
	equal(t, "documents", len(texts(o.ann)), 40)
}

func TestLastingTroubleStopsTheRunAndTheNextResumes(t *testing.T) {
	o := newOffice(t, apitest.Options{})
	var refusesPosts, goesDown, down atomic.Bool
	o.through(func(w http.ResponseWriter, r *http.Request) bool {
		refuse := down.Load() || (refusesPosts.Load() && r.Method == http.MethodPost)
		if refuse {
			down.Store(goesDown.Load())
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refuse
	})
	o.write("feed.jsonl", numbered(batchItems+10))
	refusesPosts.Store(true)
	o.load(paths("feed.jsonl"), "feed.jsonl, lines 1 to 510: the server answered 503", "error: 510 failures")
	goesDown.Store(true)
	o.load(paths("feed.jsonl"), "error: stopped early")
	refusesPosts.Store(false)
	down.Store(false)
	o.load(paths("feed.jsonl"), "510 stored", "\nok")
	o.loader.Token = "expired"
	equal(t, "a bad token is one error", strings.Count(o.load(paths("feed.jsonl"), "error: "), "\n"), 0)
}

// heldModel stands for an embedding service that does no bulk work until it is released.
type heldModel chan struct{}

func (heldModel) ID() string { return "held" }

func (heldModel) EmbedQuery(context.Context, string) ([]float32, error) { return []float32{1, 0}, nil }

func (m heldModel) Embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	select {
	case <-m:
	case <-ctx.Done():
	}
	for range texts {
		vectors = append(vectors, []float32{1, 0})
	}
	return vectors, ctx.Err()
}

func TestVectorsFollowStoring(t *testing.T) {
	model := make(heldModel)
	o := newOffice(t, apitest.Options{Embedder: model})
	o.write("feed.jsonl", numbered(3))
	o.load(Options{Paths: []string{"feed.jsonl"}, NoWait: true}, "3 stored", "making vectors for 3 passages", "\nok")
	equal(t, "by keyword", len(o.ann.Find("paper1")), 1)

	whileWaiting := func(act func()) {
		var looks atomic.Int32
		o.through(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/v1/index" && looks.Add(1) == 2 {
				act()
			}
			return false
		})
	}
	interruptible, interrupt := context.WithCancel(t.Context())
	o.ctx = interruptible
	whileWaiting(interrupt)
	o.load(paths("feed.jsonl"), "The server carries on", "\nok")

	o.ctx = t.Context()
	whileWaiting(func() { close(model) })
	o.load(paths("feed.jsonl"), "vector search are up to date", "\nok")
	equal(t, "by vector", len(o.ann.OK("POST /v1/retrieve", apitest.JSON{"query": "any", "mode": "vector"}).List("results")), 3)
}
