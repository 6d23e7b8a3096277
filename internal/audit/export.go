package audit

import (
	"context"
	"encoding/base64"
	"encoding/json/v2"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/ringfence/ringfence/internal/database"
)

// header is the first line of an export. It has no key: a verifier must get that elsewhere.
type header struct {
	Format     string `json:"format"`
	Checkpoint string `json:"checkpoint"`
}

const exportFormat = "ringfence-audit-1"

// walk visits a tenant's first size entries in order, with the hash that each was given when it was numbered.
// An entry is nil if its event has gone. afterRun is called with no connection held.
func (l *Log) walk(ctx context.Context, tenant int32, size int64, visit func(tlog.Hash, *Entry), afterRun func() error) error {
	for next := int64(0); next < size; {
		runs, err := database.All[struct {
			First  int64
			Events []int64
			Hashes []byte
		}](ctx, l.pool, `select first, events, hashes from log_runs where tenant = $1 and first >= $2 and first < $3 order by first limit 32`, tenant, next, size)
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, r := range runs {
			done := 0
			step := func(e *Entry) {
				var hash tlog.Hash
				copy(hash[:], r.Hashes[min(done*tlog.HashSize, len(r.Hashes)):])
				visit(hash, e)
				done++
			}
			err := Each(ctx, l.pool, byIDs, []any{r.Events}, func(e *Entry) error {
				if skipped := slices.Index(r.Events[done:], e.ID); skipped >= 0 && e.Tenant == tenant {
					for range skipped {
						step(nil)
					}
					step(e)
				}
				return nil
			})
			if err != nil {
				return err
			}
			for done < len(r.Events) {
				step(nil)
			}
			if err := afterRun(); err != nil {
				return err
			}
			next = r.First + 1
		}
	}
	return nil
}

// Export writes the checkpoint and the entries that it covers, as JSON lines. Of an entry that withhold picks,
// it writes the hash alone, which is enough for the rest to be verified.
func (l *Log) Export(ctx context.Context, w io.Writer, tenant int32, c Checkpoint, withhold func(*Entry) bool) error {
	lines, err := json.Marshal(header{exportFormat, c.Note})
	if err != nil {
		return err
	}
	lines = append(lines, '\n')
	flush := func() error {
		_, err := w.Write(lines)
		lines = lines[:0]
		return err
	}
	var index int64
	err = l.walk(ctx, tenant, c.Size, func(hash tlog.Hash, e *Entry) {
		lines = base64.StdEncoding.AppendEncode(append(lines, `{"hash":"`...), hash[:])
		switch {
		case e == nil:
			lines = append(lines, `"`...)
		case withhold(e):
			lines = append(lines, `","withheld":true`...)
		default:
			lines = l.appendLeaf(append(lines, `","entry":`...), index, e)
		}
		lines, index = append(lines, "}\n"...), index+1
	}, flush)
	if err != nil {
		return err
	}
	return flush()
}
