package retrieval

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// version is the latest version of a document that has an external id.
type version struct {
	record
	Key    []byte
	Digest []byte
}

// fingerprint hashes fields so that no two lists of them give the same input.
func fingerprint(fields ...string) []byte {
	h := sha256.New()
	for _, field := range fields {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(field))))
		h.Write([]byte(field))
	}
	return h.Sum(nil)
}

// identify gives each draft with an external id the key of its versions and the digest of its content.
func identify(c *compartments.Caller, drafts []*draft) {
	seen := map[string]bool{}
	for _, d := range drafts {
		if d.ExternalID == "" || d.invalid != nil {
			continue
		}
		if seen[d.ExternalID] {
			d.invalid = refusal.Bad("external_id", "is used by an earlier item of this batch")
			continue
		}
		seen[d.ExternalID] = true
		d.externalKey = fingerprint(strconv.Itoa(int(c.Tenant())), c.ID(), d.ExternalID)
		if d.file != nil {
			d.digest = fingerprint(d.file.name, d.file.sha256)
			continue
		}
		claim, _ := json.Marshal(d.Claim, json.Deterministic(true)) // it was decoded from JSON
		d.digest = fingerprint(d.title, d.url, d.text, string(claim))
	}
}

// versions returns, by external key, the documents that the drafts would replace. One that the caller can
// neither read nor load is left out, so that a new document takes its id without a trace of the old.
func (l *Library) versions(ctx context.Context, q database.Querier, c *compartments.Caller, drafts []*draft) (map[string]*version, error) {
	var keys [][]byte
	for _, d := range drafts {
		if d.externalKey != nil {
			keys = append(keys, d.externalKey)
		}
	}
	if keys == nil {
		return nil, nil
	}
	found, err := query[version](ctx, l, q, c, `select `+recordColumns+`, i.external_key, (select digest from contents where item = i.seq)
		from unnest($2::bytea[]) u(key), lateral (select * from items where external_key = u.key and tenant = $1 and not superseded offset 0) i
		order by i.erased, i.seq`, keys)
	latest := map[string]*version{}
	for _, v := range found {
		w := l.walls.Get(v.Wall)
		passed := w.Wall
		passed.Closed = passed.Closed && !v.Erased
		if c.Reads(passed) || loads(c, v.Author, w) {
			latest[string(v.Key)] = &v
		}
	}
	return latest, err
}

func (l *Library) planDocument(c *compartments.Caller, d *draft, current *version) error {
	label := d.label(c)
	asked := l.walls.Intern(c.Tenant(), Document, label.Wall())
	d.wall, d.asked, d.family, d.adminLabel = asked, asked.ID, 0, false
	switch {
	case current == nil:
		return mayFile(c, label)
	case current.Erased:
		return refusal.New(refusal.Conflict, "erased", "this document was erased, and cannot be added again").At("external_id").About(current.ID)
	case current.Withdrawn:
		return refusal.New(refusal.Conflict, "withdrawn", "this document is withdrawn; an admin must restore it first").At("external_id").About(current.ID)
	}
	d.current, d.family, d.adminLabel = current, current.Family, current.AdminLabel
	d.added.Unchanged = bytes.Equal(d.digest, current.Digest) && !current.Unlisted
	// A feed that repeats the label it sent before is asking for no change, whatever the label is now.
	if d.Label == nil || asked.ID == current.Asked {
		d.wall, d.asked = l.walls.Get(current.Wall), current.Asked
		return nil
	}
	if d.relabels = asked.ID != current.Wall; !d.relabels {
		return nil
	}
	d.adminLabel = d.adminLabel || c.Has(compartments.Admin)
	return l.mayRelabel(c, current.record, "label.", label)
}

// replace takes the version before d out of search, and gives the family the label that d asks for.
func (l *Library) replace(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, d *draft) error {
	if d.refused != nil || d.current == nil {
		return nil
	}
	if d.relabels {
		if _, err := l.relabel(ctx, tx, c, d.current.record, d.wall, ""); err != nil {
			return err
		}
	}
	if d.asked != d.current.Asked {
		tx.Queue(`update items set asked = $2 where seq = $1`, d.current.Seq, d.asked)
	}
	if !d.added.Unchanged {
		tx.Queue(`update items set superseded = true, rev = h.rev from heads h
			where h.tenant = $1 and (seq = $2 or family = $2) and not superseded`, c.Tenant(), d.family)
	}
	return nil
}
