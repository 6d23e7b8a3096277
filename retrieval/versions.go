package retrieval

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json/v2"
	"slices"
	"strconv"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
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
		d.externalKey = externalKey(c, d.ExternalID)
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
	if !current.isBy(c) || c.Broker() != "" {
		return refusal.Denied("only its author, in person, may replace a document").At("external_id").About(current.ID)
	}
	d.wall = l.walls.Get(current.Wall)
	if d.Label == nil {
		d.asked = current.Asked
		return nil
	}
	// A feed that repeats the label it sent before does not undo a change made since, unless new text would
	// otherwise be stored under a wider label than the one that it came with.
	now := c.Label(d.wall.Wall)
	label = amend(now, *d.Label, c.Asker())
	if asked.ID == current.Asked && (d.added.Unchanged || !label.Narrows(now)) {
		return nil
	}
	d.wall = l.walls.Intern(c.Tenant(), Document, label.Wall())
	if d.relabels = d.wall.ID != current.Wall; !d.relabels {
		return nil
	}
	d.adminLabel = d.adminLabel || c.Has(compartments.Admin)
	return l.mayRelabel(c, current.record, "label.", label)
}

// amend gives a label that was sent in part the rest of the one that the document has, since defaults could
// widen it. Only the author's default ownership gives way, when the document is filed in a matter.
func amend(now, sent labels.Label, author labels.Asker) labels.Label {
	filed := sent.Compartment != "" && now.Compartment == "" && slices.Equal(now.Owners, labels.Label{}.WithDefaults(author).Owners)
	if sent.Classification == 0 || sent.Owners == nil {
		sent.Compartment = cmp.Or(sent.Compartment, now.Compartment)
	}
	if sent.Classification = cmp.Or(sent.Classification, now.Classification); sent.Owners == nil && !filed {
		sent.Owners = now.Owners
	}
	return sent.WithDefaults(author)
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

func externalKey(c *compartments.Caller, externalID string) []byte {
	return fingerprint(strconv.Itoa(int(c.Tenant())), c.ID(), externalID)
}
