package ingest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var equal = apitest.Equal

// An office has a loader who reads nothing, Ann on matter "a" and Bob on matter "b". The test runs in an empty folder.
type office struct {
	*apitest.Firm
	t                *testing.T
	ctx              context.Context
	loader, ann, bob apitest.Person
}

func newOffice(t *testing.T, options apitest.Options) *office {
	f := apitest.Start(t, options).Firm()
	o := &office{Firm: f, t: t, ctx: t.Context(), loader: f.Person("dms", "loader"), ann: f.Person("ann"), bob: f.Person("bob")}
	f.Matter("a", o.ann)
	f.Matter("b", o.bob)
	t.Chdir(t.TempDir())
	return o
}

func (o *office) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *office) write(path string, lines ...string) {
	o.t.Helper()
	o.must(os.MkdirAll(filepath.Dir(path), 0o700))
	o.must(os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
}

// through puts a proxy between the loader and the server. It passes on the requests that intercept does not answer.
func (o *office) through(intercept func(http.ResponseWriter, *http.Request) (answered bool)) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			o.ServeHTTP(w, r)
		}
	}))
	o.t.Cleanup(proxy.Close)
	o.loader.URL = proxy.URL
}

// load runs the loader. Its output, which ends with "ok" or "error: ...", must hold each of want.
func (o *office) load(options Options, want ...string) string {
	o.t.Helper()
	var out strings.Builder
	options.Out, options.Progress, options.Pause = &out, &out, time.Millisecond
	if err := Run(o.ctx, o.loader.Client, options); err != nil {
		out.WriteString("error: " + err.Error())
	} else {
		out.WriteString("ok")
	}
	for _, w := range want {
		if !strings.Contains(out.String(), w) {
			o.t.Errorf("no %q in:\n%s", w, &out)
		}
	}
	return out.String()
}

func paths(p ...string) Options { return Options{Paths: p} }

// texts is everything that a person can read.
func texts(p apitest.Person) []string {
	return slices.Sorted(slices.Values(p.OK("GET /v1/items?limit=200", nil).Each("items", "text")))
}
