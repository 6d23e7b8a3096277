package localpg

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/ulikunitz/xz"
)

func TestADownloadIsInstalledOnlyIfItsChecksumMatches(t *testing.T) {
	var jar bytes.Buffer
	outer := zip.NewWriter(&jar)
	member, err := outer.Create("postgres.txz")
	must(t, err)
	packed, err := xz.NewWriter(member)
	must(t, err)
	inner := tar.NewWriter(packed)
	must(t, inner.WriteHeader(&tar.Header{Name: "bin/link", Typeflag: tar.TypeSymlink, Linkname: "postgres"}))
	must(t, inner.WriteHeader(&tar.Header{Name: "bin/postgres", Mode: 0o755, Size: 2}))
	_, err = inner.Write([]byte("pg"))
	must(t, errors.Join(err, inner.Close(), packed.Close(), outer.Close()))
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(jar.Bytes()) }))
	defer repository.Close()

	home := filepath.Join(t.TempDir(), "postgres")
	wantError(t, install(t.Context(), repository.URL, "00", home, io.Discard), "wrong checksum")
	if _, err := os.Stat(home); err == nil {
		t.Fatal("a bad download was installed")
	}
	for range 2 {
		must(t, install(t.Context(), repository.URL, fmt.Sprintf("%x", sha256.Sum256(jar.Bytes())), home, io.Discard))
	}
	if content, err := os.ReadFile(filepath.Join(home, "bin", "link")); err != nil || string(content) != "pg" {
		t.Errorf("unpacked %q, %v", content, err)
	}
}

func TestThePinnedBuildRuns(t *testing.T) {
	if os.Getenv("RINGFENCE_TEST_DOWNLOAD") == "" {
		t.Skip("set RINGFENCE_TEST_DOWNLOAD=1 to download Postgres")
	}
	bin, err := download(t.Context(), os.Stderr)
	must(t, err)
	// As root, take the last resort: it is the one that finds root's cache hardest to reach.
	s, err := start(t.Context(), t.TempDir(), Options{Bin: bin, Settings: quick.Settings}, func(o owner) []account {
		all := accountsForRoot(o)
		return all[max(0, len(all)-1):]
	})
	want(t, stopAtEnd(t, s, err).URL(), "SELECT (current_setting('server_version_num')::int / 10000)::text", fmt.Sprint(downloadMajor))
}
