package retrieval

import (
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

// Limits on what callers send. Lengths are in bytes of UTF-8.
const (
	MaxTitle      = 2000
	MaxURL        = 4000
	MaxExternalID = 2000
	MaxText       = 20 << 20
	MaxQuery      = 16 << 10
	MaxQuestion   = 256 << 10
	MaxAnswer     = 1 << 20
	// MaxIDs bounds each list of ids, and the items of a batch.
	MaxIDs = 1000
	// maxPageText ends a page of a list early, so that a page of long documents stays a reasonable reply.
	maxPageText = 16 << 20
)

// checkLabel refuses a malformed label. prefix is where its fields are in the request.
func checkLabel(prefix string, l *labels.Label) error {
	if l == nil {
		return nil
	}
	return refusal.Check(prefix, l)
}

func checkAudience(audience labels.Owner) error {
	if err := audience.Check(); audience != "" && err != nil {
		return refusal.Bad("audience", "%s", err)
	}
	return nil
}
