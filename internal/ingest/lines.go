package ingest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/internal/client"
	"github.com/ringfence/ringfence/internal/textfile"
)

const (
	// A batch is sent once it has this many items or bytes.
	batchItems = 500
	batchBytes = 1 << 20
	// maxLine is the largest request that the server takes.
	maxLine = 64 << 20
)

var errLongLine = fmt.Errorf("is longer than %d MB", maxLine>>20)

// holdsLines includes .json: JSON Lines under that name, stored as one text, would lose each line's label.
func (f file) holdsLines() bool {
	name := strings.TrimSuffix(strings.ToLower(f.path), ".gz")
	return slices.Contains([]string{".jsonl", ".ndjson", ".json"}, filepath.Ext(name))
}

type counter struct {
	io.Reader
	read int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += int64(n)
	return n, err
}

// sendLines sends a file's documents in batches. All of them go, since only the server can tell whether a
// title or a URL has changed.
func (l *load) sendLines(ctx context.Context, f file) {
	opened, err := f.open()
	if err != nil {
		l.tally.fail(place{path: f.path}, err)
		return
	}
	defer opened.Close()
	var (
		disk     = &counter{Reader: opened}
		batch    []document
		size     int
		reported int64
	)
	flush := func() {
		full, share := batch, disk.read-reported
		batch, size, reported = nil, 0, disk.read
		l.requests.Go(func() error {
			defer l.tally.advance(share)
			return l.sendBatch(ctx, full)
		})
	}
	defer flush()
	var text io.Reader = disk
	if strings.EqualFold(filepath.Ext(f.path), ".gz") {
		if text, err = gzip.NewReader(disk); err != nil {
			l.tally.fail(place{path: f.path}, errors.New("is not a gzip file"))
			return
		}
	}
	lines := bufio.NewReaderSize(textfile.Reader(text), 64<<10)
	parser := parser{file: f, ignore: l.IgnoreFields, repeats: map[string]int{}}
	for at := (place{f.path, 1}); ctx.Err() == nil && !errors.Is(err, io.EOF); at.line++ {
		var line []byte
		if line, err = readLine(lines); errors.Is(err, errLongLine) {
			l.tally.fail(at, err)
		} else if err != nil && !errors.Is(err, io.EOF) {
			l.tally.fail(at, fmt.Errorf("the file cannot be read from here on: %w", cause(err)))
			return
		}
		if len(line) == 0 {
			continue
		}
		// A nested object on a line of its own would be stored without the label above it.
		if at.line == 1 && (string(line) == "[" || string(line) == "{") {
			l.tally.fail(place{path: f.path}, errors.New("is indented JSON, not JSON Lines, which has one whole object on each line; jq -c converts it"))
			return
		}
		d, err := parser.parse(line)
		if err == nil {
			err = l.claim(d.ExternalID, at)
		}
		if err != nil {
			l.tally.fail(at, err)
			continue
		}
		d.at = at
		if batch, size = append(batch, d), size+len(line); len(batch) == batchItems || size >= batchBytes {
			flush()
		}
	}
}

// readLine returns the next line, trimmed. Files that were joined end to end have a byte-order mark at each join.
func readLine(r *bufio.Reader) (line []byte, err error) {
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		if size += len(part); size <= maxLine {
			line = append(line, part...)
		}
	}
	if size > maxLine {
		return nil, errLongLine
	}
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), err
}

// claim refuses a second use of an id in one run, which would take the first one's place.
func (l *load) claim(externalID string, at place) error {
	if first, taken := l.claimed[externalID]; taken {
		return fmt.Errorf("has the same id as %s", first)
	}
	l.claimed[externalID] = at
	return nil
}

func (l *load) sendBatch(ctx context.Context, batch []document) error {
	if len(batch) == 0 {
		return nil
	}
	var reply struct {
		Items []added `json:"items"`
	}
	ids, places := make([]string, len(batch)), make([]place, len(batch))
	for i, d := range batch {
		ids[i], places[i] = d.ExternalID, d.at
	}
	earlier, err := l.lookUp(ctx, ids)
	if err == nil {
		err = l.server.Persist(ctx, l.Pause, http.MethodPost, "/v1/items/batch", map[string]any{"items": batch, "defer_vectors": true}, &reply)
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusRequestEntityTooLarge && len(batch) > 1 {
		if err := l.sendBatch(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return l.sendBatch(ctx, batch[len(batch)/2:])
	}
	if err == nil && len(reply.Items) != len(batch) {
		err = errors.New("the server's reply does not match the request")
	}
	if err != nil {
		return l.failed(ctx, err, places...)
	}
	for i, d := range batch {
		l.settle(d.at, earlier, d.ExternalID, d.Label, reply.Items[i])
	}
	return nil
}
