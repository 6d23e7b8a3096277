package localpg

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/ulikunitz/xz"
)

// The builds are those of the zonkyio/embedded-postgres-binaries project,
// which carry their own libraries.
const (
	downloadMajor   = 17
	downloadVersion = "17.11.0"
	downloadURL     = "https://repo1.maven.org/maven2/io/zonky/test/postgres/embedded-postgres-binaries-%[1]s/%[2]s/embedded-postgres-binaries-%[1]s-%[2]s.jar"
	maxDownload     = 256 << 20
)

var builds = map[string]struct{ platform, sha256 string }{
	"linux/amd64":  {"linux-amd64", "0dd7b72b6f335b8ecfb355fa24c5781e8a93edd09880bb77eb52ebbf29b3e96d"},
	"linux/arm64":  {"linux-arm64v8", "8b042e0ea418b1927d95399207950da0734d27fe01e29503ade3bdc464ad4c2b"},
	"darwin/amd64": {"darwin-amd64", "d464ff178e9860ba204662ac23fa547504b7fd392392ff2fb92e3fd73b5bdb64"},
	"darwin/arm64": {"darwin-arm64v8", "a1c2786acb0c398f9b2d76806fc52f5dc8b222cbc8e9383a9b9702084daaf3a5"},
}

// download returns the folder of the pinned binaries in the user's cache,
// fetching them the first time.
func download(ctx context.Context, progress io.Writer) (string, error) {
	build, ok := builds[runtime.GOOS+"/"+runtime.GOARCH]
	if !ok {
		return "", fmt.Errorf("there is no build for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "ringfence", "postgres-"+downloadVersion+"-"+build.platform)
	if _, err := os.Stat(home); err != nil {
		if err := install(ctx, fmt.Sprintf(downloadURL, build.platform, downloadVersion), build.sha256, home, progress); err != nil {
			return "", err
		}
	}
	return filepath.Join(home, "bin"), nil
}

// install makes home appear whole or not at all.
func install(ctx context.Context, url, sum, home string, progress io.Writer) error {
	jar, err := fetch(ctx, url, progress)
	if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(jar)); got != sum {
		return fmt.Errorf("%s has the wrong checksum: SHA-256 %s, not %s", url, got, sum)
	}
	if err := os.MkdirAll(filepath.Dir(home), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(home), draftPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := unpack(jar, draft); err != nil {
		return fmt.Errorf("unpack Postgres: %w", err)
	}
	// Another process may have installed the same bytes meanwhile.
	if err := os.Rename(draft, home); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func fetch(ctx context.Context, url string, progress io.Writer) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, res.Status)
	}
	bar := progressbar.NewOptions64(res.ContentLength,
		progressbar.OptionSetWriter(progress),
		progressbar.OptionSetDescription("Downloading Postgres "+downloadVersion),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(200*time.Millisecond))
	defer fmt.Fprintln(progress)
	return io.ReadAll(io.TeeReader(io.LimitReader(res.Body, maxDownload), bar))
}

// unpack extracts the one tar.xz file in a jar.
func unpack(jar []byte, dir string) error {
	outer, err := zip.NewReader(bytes.NewReader(jar), int64(len(jar)))
	if err != nil {
		return err
	}
	names, _ := fs.Glob(outer, "*.txz")
	if len(names) != 1 {
		return fmt.Errorf("the download holds %d archives, not one", len(names))
	}
	packed, err := outer.Open(names[0])
	if err != nil {
		return err
	}
	defer packed.Close()
	plain, err := xz.NewReader(bufio.NewReader(packed))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for inner := tar.NewReader(plain); ; {
		entry, err := inner.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := extract(root, entry, inner); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, entry *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(entry.Name), 0o755); err != nil {
		return err
	}
	switch entry.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(entry.Linkname, entry.Name)
	case tar.TypeLink:
		return root.Link(entry.Linkname, entry.Name)
	case tar.TypeReg:
		file, err := root.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
	return nil
}
