package embed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/schollz/progressbar/v3"
)

// release is one revision of a model on Hugging Face.
type release struct {
	repo, revision string
	files          []pinnedFile
	stall          time.Duration // how long a download may go without a byte
}

type pinnedFile struct {
	name   string
	size   int64
	sha256 string
}

var miniLM = release{
	repo:     "sentence-transformers/" + Default,
	revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
	stall:    30 * time.Second,
	files: []pinnedFile{
		{configFile, 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"},
		{modulesFile, 349, "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"},
		{sentenceFile, 53, "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7"},
		{poolingFile, 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"},
		{tokenizerFile, 466247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"},
		{weightsFile, 90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
	},
}

// download fetches each file that is missing from dir or damaged. A complete dir is only read, so it
// may be read-only.
func (r release) download(ctx context.Context, dir string, progress io.Writer) error {
	for _, f := range r.files {
		if path := filepath.Join(dir, f.name); !f.isAt(path) {
			if err := r.install(ctx, f, path, progress); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	return nil
}

func (f pinnedFile) isAt(path string) bool {
	sum, err := fileSHA256(path)
	return err == nil && sum == f.sha256
}

func fileSHA256(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// install gives the file its name only once its checksum is right. Other processes wait on the lock,
// and then find the file there.
func (r release) install(ctx context.Context, f pinnedFile, path string, progress io.Writer) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), ".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if f.isAt(path) {
		return nil
	}
	part, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err := errors.Join(r.fetch(ctx, f, part, progress), part.Close()); err != nil {
		return err
	}
	if !f.isAt(part.Name()) {
		return fmt.Errorf("what arrived does not have the SHA-256 checksum %s", f.sha256)
	}
	return os.Rename(part.Name(), path)
}

func (r release) fetch(ctx context.Context, f pinnedFile, to, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(r.stall, func() { cancel(fmt.Errorf("nothing arrived for %s", r.stall)) })
	defer timer.Stop()

	hub := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, hub+"/"+r.repo+"/resolve/"+r.revision+"/"+f.name, nil)
	if err != nil {
		return err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", req.URL.Redacted(), res.Status)
	}
	if progress != nil && f.name == weightsFile {
		bar := progressbar.NewOptions64(f.size,
			progressbar.OptionSetWriter(progress),
			progressbar.OptionSetDescription("Downloading "+r.repo),
			progressbar.OptionShowBytes(true),
			progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(200*time.Millisecond))
		defer fmt.Fprintln(progress)
		to = io.MultiWriter(to, bar)
	}
	_, err = io.Copy(io.MultiWriter(to, watchdog{timer, r.stall}), io.LimitReader(res.Body, f.size))
	return err
}

// watchdog puts a timer back whenever it is written to.
type watchdog struct {
	timer *time.Timer
	wait  time.Duration
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.wait)
	return len(p), nil
}
