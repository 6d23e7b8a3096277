package demo

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/pgtest"
	"github.com/ringfence/ringfence/web"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDemoClaimsOnlyWhatHappened(t *testing.T) {
	server := apitest.Start(t, apitest.Options{})
	pages := web.New(server.API, web.Options{})
	var out strings.Builder
	if err := Run(t.Context(), &out, server.Directory, server.URL, pages); err != nil || !strings.Contains(out.String(), "withheld") {
		t.Fatalf("%v\n%s", err, &out)
	}

	losesScreens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/screens/") {
			server.ServeHTTP(w, r)
		}
	}))
	defer losesScreens.Close()
	out.Reset()
	err := Run(t.Context(), &out, server.Directory, losesScreens.URL, pages)
	if err == nil || !strings.Contains(err.Error(), "withheld") || strings.Contains(out.String(), "withheld") {
		t.Errorf("with a screen that did nothing: %v\n%s", err, &out)
	}
}
