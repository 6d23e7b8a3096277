package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// sendFile uploads a file, unless the server has the same bytes under the label asked for.
func (l *load) sendFile(ctx context.Context, f file) error {
	defer l.tally.advance(f.size)
	at := place{path: f.path}
	opened, err := f.open()
	if err != nil {
		return l.failed(ctx, err, at)
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return l.failed(ctx, err, at)
	}
	if before, known := l.feed[f.externalID]; known && l.satisfies(before.Label, f.label) {
		hash := sha256.New()
		if _, err := io.Copy(hash, opened); err != nil {
			return l.failed(ctx, err, at)
		}
		if hex.EncodeToString(hash.Sum(nil)) == before.SHA256 {
			l.settle(at, l.feed, f.externalID, f.label, added{Label: before.Label, Unchanged: true})
			return nil
		}
	}
	var reply added
	if err := l.server.Persist(ctx, l.Pause, http.MethodPost, "/v1/files?"+f.query(), io.NewSectionReader(opened, 0, info.Size()), &reply); err != nil {
		return l.failed(ctx, err, at)
	}
	l.settle(at, l.feed, f.externalID, f.label, reply)
	return nil
}

func (f file) query() string {
	query := url.Values{"name": {f.name()}, "external_id": {f.externalID}, "defer_vectors": {"true"}}
	if f.label.Compartment != "" {
		query.Set("compartment", string(f.label.Compartment))
	}
	if f.label.Classification != 0 {
		query.Set("classification", f.label.Classification.String())
	}
	for _, owner := range f.label.Owners {
		query.Add("owner", string(owner))
	}
	return query.Encode()
}

// A warning is something about a file that its text does not show.
type warning struct {
	Detail     string `json:"detail"`
	Pages      []int  `json:"pages"`
	Attachment string `json:"attachment"`
}

func (w warning) String() string {
	text := w.Detail
	if w.Attachment != "" {
		text = fmt.Sprintf("attachment %q: %s", w.Attachment, text)
	}
	var runs []string
	for rest := w.Pages; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		run := strconv.Itoa(rest[0])
		if n > 1 {
			run += "-" + strconv.Itoa(rest[n-1])
		}
		runs, rest = append(runs, run), rest[n:]
	}
	if runs != nil {
		text += " (pages: " + strings.Join(runs, ", ") + ")"
	}
	return text
}
