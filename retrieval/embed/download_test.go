package embed

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const published = "the published weights"

func mockHub(t *testing.T, serve http.HandlerFunc) release {
	mux := http.NewServeMux()
	mux.Handle("GET /maker/model/resolve/abc/"+weightsFile, serve)
	hub := httptest.NewServer(mux)
	t.Cleanup(hub.Close)
	t.Setenv("HF_ENDPOINT", hub.URL+"/")
	return release{"maker/model", "abc",
		[]pinnedFile{{weightsFile, int64(len(published)), fmt.Sprintf("%x", sha256.Sum256([]byte(published)))}}, time.Minute}
}

func TestDownloadsOnceAndRepairs(t *testing.T) {
	var requests atomic.Int32
	r := mockHub(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, published)
	})
	dir := filepath.Join(t.TempDir(), "model")
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { return r.download(t.Context(), dir, nil) })
	}
	must(t, group.Wait())

	path, progress := filepath.Join(dir, weightsFile), new(strings.Builder)
	must(t, os.WriteFile(path, []byte("damaged"), 0o644))
	must(t, r.download(t.Context(), dir, progress))
	if got, _ := os.ReadFile(path); string(got) != published || requests.Load() != 2 || !strings.Contains(progress.String(), "100%") {
		t.Errorf("got %q after %d requests, with progress %q", got, requests.Load(), progress)
	}
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	for words, serve := range map[string]http.HandlerFunc{
		"SHA-256": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.ToUpper(published)) },
		"404":     http.NotFound,
		"nothing arrived": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, published[:5])
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		r, dir := mockHub(t, serve), t.TempDir()
		if words == "nothing arrived" {
			r.stall = 100 * time.Millisecond
		}
		wantError(t, r.download(t.Context(), dir, nil), words)
		if left, _ := filepath.Glob(filepath.Join(dir, weightsFile+"*")); len(left) > 0 {
			t.Errorf("%s: left %v", words, left)
		}
	}
}
