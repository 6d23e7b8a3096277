package ingest

import (
	"context"
	"fmt"
	"net/url"

	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

const (
	feedPage = 200
	// maxQuery keeps an address within the 8 KB that proxies commonly take. Any id of maxID bytes fits, escaped.
	maxQuery = 7000
	maxID    = 2300
)

// A feed is some of the loader's documents as the server has them, by external id.
type feed map[string]held

type held struct {
	ExternalID string       `json:"external_id"`
	SHA256     string       `json:"sha256"`
	Label      labels.Label `json:"label"`
}

// readFeed adds one page, and reports whether it was the last.
func (l *load) readFeed(ctx context.Context, into feed, filter string) (last bool, err error) {
	var page struct {
		Items      []held `json:"items"`
		NextCursor string `json:"next_cursor"`
	}
	if err := l.get(ctx, fmt.Sprintf("/v1/feed?limit=%d%s", feedPage, filter), &page); err != nil {
		return false, fmt.Errorf("list what is already loaded: %w", err)
	}
	for _, h := range page.Items {
		into[h.ExternalID] = h
	}
	return page.NextCursor == "", nil
}

// lookUp asks for these ids alone, so that adding a file costs the same however many were loaded before. An id that
// the server would refuse is left out, so that it fails only its own document.
func (l *load) lookUp(ctx context.Context, ids []string) (feed, error) {
	if l.whole {
		return l.feed, nil
	}
	found := feed{}
	for len(ids) > 0 {
		filter := ""
		for n := 0; len(ids) > 0 && n < feedPage; ids = ids[1:] {
			if refusal.Text("external_id", ids[0], maxID) != nil {
				continue
			}
			next := "&external_id=" + url.QueryEscape(ids[0])
			if len(filter)+len(next) > maxQuery {
				break
			}
			filter, n = filter+next, n+1
		}
		if _, err := l.readFeed(ctx, found, filter); err != nil {
			return nil, err
		}
	}
	return found, nil
}
