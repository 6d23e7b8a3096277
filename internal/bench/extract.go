package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/internal/sample"
	"github.com/ringfence/ringfence/retrieval/extract"
)

// Extract times reading PDFs against pdftotext, and reading each format at one and ten times a size.
// Ringfence's time is that of a running server: it includes the pipe to a worker, but not starting one.
// pdftotext's includes starting it, as it does for anyone who calls it.
type Extract struct {
	// Paths are PDFs, or folders that hold them.
	Paths []string
	// Pages is the usual size. The large files have ten times as many.
	Pages  int
	Rounds int
}

// ExtractRow is the best time of several rounds for one file.
type ExtractRow struct {
	File             string  `json:"file"`
	Bytes            int     `json:"bytes"`
	Seconds          float64 `json:"seconds"`
	PdftotextSeconds float64 `json:"pdftotext_seconds,omitempty"`
	// WorkerBytes is the most memory that the worker held after a round. It is measured for generated files.
	WorkerBytes int64 `json:"worker_bytes,omitempty"`
}

// Cells returns the row's columns.
func (r ExtractRow) Cells() []Cell {
	ratio := 0.0
	if r.PdftotextSeconds > 0 {
		ratio = r.Seconds / r.PdftotextSeconds
	}
	return []Cell{
		{"MB", figure("%.2f", float64(r.Bytes)/1e6)}, {"ms", figure("%.1f", r.Seconds*1e3)}, {"pdftotext ms", figure("%.1f", r.PdftotextSeconds*1e3)},
		{"ratio", figure("%.2fx", ratio)}, {"worker MB", figure("%.0f", float64(r.WorkerBytes)/1e6)}, {"file", r.File},
	}
}

// Run returns a row for each PDF that has text, their total, and then the generated files.
func (e Extract) Run(ctx context.Context) ([]ExtractRow, error) {
	if _, err := exec.LookPath("pdftotext"); err != nil {
		return nil, errors.New("pdftotext is not on the PATH: install poppler-utils, or poppler on macOS")
	}
	rows, err := e.given(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "ringfence-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for _, kind := range generated {
		for _, pages := range []int{e.Pages, 10 * e.Pages} {
			path := filepath.Join(dir, fmt.Sprintf("%d-page-%s", pages, kind.name))
			if err := os.WriteFile(path, kind.make(pages), 0o600); err != nil {
				return nil, err
			}
			reader := extract.NewReader(extract.Options{})
			row, err := e.time(ctx, reader, path)
			row.WorkerBytes = reader.MostMemory()
			if reader.Close(); err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (e Extract) given(ctx context.Context) (rows []ExtractRow, err error) {
	reader := extract.NewReader(extract.Options{})
	defer reader.Close()
	total := ExtractRow{File: "all of the above"}
	for _, root := range e.Paths {
		err := filepath.WalkDir(root, func(path string, _ os.DirEntry, err error) error {
			if err != nil || !isPDF(path) {
				return err
			}
			row, err := e.time(ctx, reader, path)
			if refusal.As(err) != nil { // encrypted or scanned: there is no text to time
				return nil
			}
			total.Bytes, total.Seconds, total.PdftotextSeconds = total.Bytes+row.Bytes, total.Seconds+row.Seconds, total.PdftotextSeconds+row.PdftotextSeconds
			rows = append(rows, row)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(rows) > 1 {
		rows = append(rows, total)
	}
	return rows, nil
}

func isPDF(path string) bool { return strings.EqualFold(filepath.Ext(path), ".pdf") }

// time alternates the two programs, so that both meet the same load.
func (e Extract) time(ctx context.Context, reader *extract.Reader, path string) (ExtractRow, error) {
	row, rival := ExtractRow{File: filepath.Base(path), Seconds: math.Inf(1)}, math.Inf(1)
	for range e.Rounds {
		started := time.Now()
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = reader.Read(ctx, row.File, data)
		}
		if err != nil {
			return row, fmt.Errorf("%s: %w", path, err)
		}
		row.Bytes, row.Seconds = len(data), min(row.Seconds, time.Since(started).Seconds())
		if isPDF(path) {
			cmd := exec.CommandContext(ctx, "pdftotext", "-q", "--", path, "-")
			cmd.Stdout, started = io.Discard, time.Now()
			if err := cmd.Run(); err != nil {
				return row, fmt.Errorf("pdftotext %s: %w", path, err)
			}
			rival = min(rival, time.Since(started).Seconds())
			row.PdftotextSeconds = rival
		}
	}
	return row, nil
}

const typedLine = "The tenant shall pay the rent on the usual quarter days, without deduction or set-off.\n"

var generated = []struct {
	name string
	make func(pages int) []byte
}{
	{"typed.pdf", func(pages int) []byte { return typedPDF(pages, 0) }},
	{"bundle.pdf", func(pages int) []byte { return typedPDF(pages, 100_000) }},
	{"judgment.docx", func(pages int) []byte {
		return sample.Word(strings.Repeat("<w:p>"+strings.Repeat("<w:r><w:rPr><w:i/></w:rPr><w:t>"+typedLine+"</w:t></w:r>", 5)+"</w:p>", 8*pages))
	}},
	{"thread.eml", func(pages int) []byte { return sample.Mail("Rent", strings.Repeat(typedLine, 40*pages)) }},
}

func typedPDF(n, picture int) []byte {
	pages := make([]sample.Page, n)
	for i := range pages {
		pages[i] = sample.Page{Text: strings.Repeat(typedLine, 40), Picture: picture}
	}
	return sample.PDF(pages...)
}
