package retrieval

import (
	"context"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// passage is a piece of an item that is ranked and shown by itself.
type passage struct {
	title, text string
	page        int32
	paragraph   string
	terms       []byte
	vector      []byte
	model       string
}

func split(title, text string) []*passage {
	spans := index.Split(text, index.PassageSize)
	passages := make([]*passage, len(spans))
	for i, span := range spans {
		piece := text[span.Start:span.End]
		passages[i] = &passage{title: title, text: piece, terms: index.Terms(title, piece)}
	}
	return passages
}

// entry is a new item, ready to be written.
type entry struct {
	seq         int64
	id          uuid.UUID
	createdAt   time.Time
	fixed, wall *lineage.Wall

	title, text, url string
	passages         []*passage

	claim        *use.Claim
	supersedes   int64
	withheld     use.Modes
	inheritsGate bool

	sources      []source
	previous     int64
	conversation uuid.UUID
	answering    *Answering
	position     int32

	family      int64
	externalID  string
	externalKey []byte
	digest      []byte
	asked       uuid.UUID
	adminLabel  bool
}

// gated reports whether the gate must know the item one by one.
func (e *entry) gated() bool { return e.claim != nil || e.withheld != 0 || e.inheritsGate }

// number gives entries their seqs, ids and times. Their sources must exist already.
func number(ctx context.Context, q database.Querier, entries []*entry) error {
	seqs, err := database.Column[int64](ctx, q, `select nextval('item_seq') from generate_series(1, $1::integer)`, len(entries))
	now := database.Now()
	for i, seq := range seqs {
		// Distinct times keep a list in the order of the batch.
		entries[i].seq, entries[i].id, entries[i].createdAt = seq, uuid.New(), now.Add(time.Duration(i)*time.Microsecond)
	}
	return err
}

func column[T, V any](rows []T, field func(T) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

// storeDocuments queues the rows of numbered entries that have no sources.
func storeDocuments(tx *compartments.Tx, c *compartments.Caller, entries []*entry) {
	seqs := column(entries, func(e *entry) int64 { return e.seq })
	lineage.Store(tx, c.Tenant(), column(entries, func(e *entry) *lineage.Wall { return e.wall })...)
	tx.Queue(`insert into items (tenant, kind, author, rev, content_rev, seq, id, created_at, fixed, wall, family, external_key, asked, admin_label, gated, agent)
		select h.tenant, 'document', $2, h.rev, h.rev, u.seq, u.id, u.at, u.wall, u.wall, nullif(u.family, 0), u.key, u.asked, u.admin, u.gated, $12
		from heads h, unnest($3::bigint[], $4::uuid[], $5::timestamptz[], $6::uuid[], $7::bigint[], $8::bytea[], $9::uuid[], $10::boolean[], $11::boolean[])
			u(seq, id, at, wall, family, key, asked, admin, gated) where h.tenant = $1`,
		c.Tenant(), c.ID(), seqs,
		column(entries, func(e *entry) uuid.UUID { return e.id }),
		column(entries, func(e *entry) time.Time { return e.createdAt }),
		column(entries, func(e *entry) uuid.UUID { return e.wall.ID }),
		column(entries, func(e *entry) int64 { return e.family }),
		column(entries, func(e *entry) []byte { return e.externalKey }),
		column(entries, func(e *entry) uuid.UUID { return e.asked }),
		column(entries, func(e *entry) bool { return e.adminLabel }),
		column(entries, (*entry).gated), c.Asker().Agent)
	tx.Queue(`insert into contents (item, title, url, external_id, digest, text)
		select unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::bytea[]), unnest($6::text[])`, seqs,
		column(entries, func(e *entry) string { return e.title }),
		column(entries, func(e *entry) string { return e.url }),
		column(entries, func(e *entry) string { return e.externalID }),
		column(entries, func(e *entry) []byte { return e.digest }),
		column(entries, func(e *entry) string { return e.text }))
	storePassages(tx, entries...)
	storeClaims(tx, entries...)
}

// storeDerived queues the rows of a numbered note or turn.
func storeDerived(tx *compartments.Tx, c *compartments.Caller, e *entry) {
	lineage.Store(tx, c.Tenant(), e.fixed, e.wall)
	tx.Queue(`with item as (
			insert into items (tenant, rev, content_rev, seq, id, kind, author, created_at, fixed, wall, sources, previous, conversation, position, gated, withheld, agent)
			select tenant, rev, rev, $2, $3, $4, $5, $6, $7, $8, $9, nullif($10::bigint, 0), nullif($11::uuid, $18), $12, $20, $21, $22
			from heads where tenant = $1),
		edges as (insert into derivations select distinct s, $2::bigint from unnest($9::bigint[] || $10::bigint) s where s <> 0)
		insert into contents (item, title, url, external_id, text, source_ids, source_titles, cited, source_modes, answering)
		values ($2, $13, $14, '', $15, $16, $17, $19, $23, $24)`,
		c.Tenant(), e.seq, e.id, string(e.wall.Kind), c.ID(), e.createdAt, e.fixed.ID, e.wall.ID,
		column(e.sources, func(s source) int64 { return s.Seq }), e.previous, e.conversation, e.position, e.title, e.url, e.text,
		column(e.sources, func(s source) uuid.UUID { return s.ID }),
		column(e.sources, func(s source) string { return s.Title }), uuid.Nil(),
		column(e.sources, func(s source) bool { return s.cited }), e.gated(), int16(e.withheld), c.Asker().Agent,
		column(e.sources, func(s source) string { return s.mode }), e.answering)
	storePassages(tx, e)
	storeClaims(tx, e)
}

func storePassages(tx *compartments.Tx, entries ...*entry) {
	var items []int64
	var ordinals []int32
	var all []*passage
	for _, e := range entries {
		for i, p := range e.passages {
			items, ordinals, all = append(items, e.seq), append(ordinals, int32(i)), append(all, p)
		}
	}
	tx.Queue(`insert into passages (item, ordinal, page, paragraph, model, text, terms, vector)
		select item, ordinal, page, paragraph, nullif(model, ''), text, coalesce(terms, ''), vector
		from (select unnest($1::bigint[]) item, unnest($2::integer[]) ordinal, unnest($3::integer[]) page, unnest($4::text[]) paragraph,
			unnest($5::text[]) model, unnest($6::text[]) as text, unnest($7::bytea[]) terms, unnest($8::bytea[]) vector) u`, items, ordinals,
		column(all, func(p *passage) int32 { return p.page }),
		column(all, func(p *passage) string { return p.paragraph }),
		column(all, func(p *passage) string { return p.model }),
		column(all, func(p *passage) string { return p.text }),
		column(all, func(p *passage) []byte { return p.terms }),
		column(all, func(p *passage) []byte { return p.vector }))
}
