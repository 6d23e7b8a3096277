package retrieval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/extract"
)

// NewFile says how a file is to be kept.
type NewFile struct {
	Name           string                `query:"name" doc:"The item's title. By default, a message's subject or a web page's title."`
	Compartment    *labels.Compartment   `query:"compartment"`
	Classification labels.Classification `query:"classification" doc:"confidential by default."`
	Owners         []labels.Owner        `query:"owner" doc:"May be repeated. By default everyone if a compartment is named, else you."`
	ExternalID     string                `query:"external_id" doc:"Your own id for the file. Sending it again makes a new version."`
	DeferVectors   bool                  `query:"defer_vectors" doc:"Reply without waiting for vectors."`
}

// File describes the original of a document.
type File struct {
	Format extract.Format `json:"format"`
	Size   int64          `json:"size" doc:"0 for a message that Outlook embedded, which has no file of its own."`
	SHA256 string         `json:"sha256,omitzero"`
	// Warnings and Attachments cover attachments at every depth.
	Warnings    []extract.Warning `json:"warnings" doc:"What could not be read, and what the text does not show."`
	Attachments []Attached        `json:"attachments" doc:"The items made from its attachments and nested messages."`
}

// Attached is an item that came inside a file.
type Attached struct {
	ID     uuid.UUID `json:"id"`
	Name   string    `json:"name"`
	Parent uuid.UUID `json:"parent"`
}

// AddedFile is what became of a file.
type AddedFile struct {
	Added
	File
}

// upload is a file on its way in, or one of its attachments.
type upload struct {
	name, sha256 string
	bytes        []byte
	document     *extract.Document
	entry        *entry
	parent       *upload
	attachments  []*upload
	report       File
}

// readers is shared by every Library, since what it bounds is the machine.
var readers = sync.OnceValue(func() *extract.Reader { return extract.NewReader(extract.Options{}) })

// errUnread means that a file was taken for unchanged, and so not read, and then its stored version was replaced.
var errUnread = errors.New("the file has not been read")

// AddFile stores a file as a document, and each attachment that can be read as a member of its family.
// The file is not opened until its label has been authorised, nor at all if it is unchanged.
func (l *Library) AddFile(ctx context.Context, c *compartments.Caller, f NewFile, data []byte) (AddedFile, error) {
	d := f.draft(data)
	drafts := []*draft{d}
	identify(c, drafts)
	if err := c.Attempt(ctx, addAction, func() error { return l.plan(ctx, l.pool, c, drafts, true) }); err != nil {
		return AddedFile{}, atParameter(err)
	}
	o, err := addOptions{whole: true, deferVectors: f.DeferVectors}, errUnread
	if !d.isNew() {
		err = l.add(ctx, c, drafts, o)
	}
	if errors.Is(err, errUnread) {
		var document *extract.Document
		if document, err = readers().Read(ctx, f.Name, data); err == nil {
			d.file.fill(document)
			err = l.add(ctx, c, drafts, o)
		}
	}
	if err != nil {
		return AddedFile{}, atParameter(err)
	}
	if d.added.ID == d.id {
		return AddedFile{d.added, d.file.report}, nil
	}
	// The caller has just sent these same bytes, so the report on them tells them nothing new.
	reports, err := database.Column[File](ctx, l.pool, `select report from files where piece = 0 and item = (select seq from items where id = $1)`, d.added.ID)
	if len(reports) == 0 {
		return AddedFile{}, cmp.Or(err, error(absent("item", d.added.ID)))
	}
	return AddedFile{d.added, reports[0]}, nil
}

func (f NewFile) draft(data []byte) *draft {
	d := &draft{ExternalID: f.ExternalID, title: f.Name, externalID: f.ExternalID}
	if f.Compartment != nil || f.Classification != 0 || f.Owners != nil {
		d.Label = &labels.Label{Compartment: *cmp.Or(f.Compartment, new(labels.Compartment)), Classification: f.Classification, Owners: f.Owners}
	}
	d.invalid = cmp.Or(refusal.Text("name", f.Name, MaxTitle), refusal.Text("external_id", f.ExternalID, MaxExternalID), checkLabel("label.", d.Label))
	// An unset variable in a script must not file a matter's papers outside it.
	if f.Compartment != nil && *f.Compartment == "" {
		d.invalid = refusal.Bad("compartment", "is empty; leave it out for a file that is in no compartment")
	}
	d.file = newUpload(f.Name, data, &d.entry)
	return d
}

// atParameter makes a refusal of a label name the query parameter that gave it.
func atParameter(err error) error {
	if r := refusal.As(err); r != nil {
		r.Field = strings.Replace(strings.TrimPrefix(r.Field, "label."), "owners", "owner", 1)
	}
	return err
}

func newUpload(name string, data []byte, e *entry) *upload {
	u := &upload{name: name, bytes: data, entry: e}
	if len(data) > 0 {
		sum := sha256.Sum256(data)
		u.sha256 = hex.EncodeToString(sum[:])
	}
	return u
}

func (u *upload) fill(d *extract.Document) {
	u.document = d
	u.entry.title, u.entry.text = cmp.Or(u.name, d.Title), d.Text
	u.entry.passages = citedPassages(u.entry.title, d)
	for _, a := range d.Attachments {
		if a.Document != nil {
			child := newUpload(a.Name, a.Bytes, new(entry))
			child.parent, u.attachments = u, append(u.attachments, child)
			child.fill(a.Document)
		}
	}
}

// inside lists the attachments at every depth, each after its parent. A draft that is not a file has none.
func (u *upload) inside() (all []*upload) {
	if u != nil {
		for _, a := range u.attachments {
			all = append(append(all, a), a.inside()...)
		}
	}
	return all
}

// allPassages includes those of the draft's attachments.
func (d *draft) allPassages() []*passage {
	all := slices.Clip(d.passages)
	for _, a := range d.file.inside() {
		all = append(all, a.entry.passages...)
	}
	return all
}

// pieceSize keeps each row of a file, and so each step of a download, small.
const pieceSize = 1 << 20

// storeFile queues the attachments and originals of a draft whose own rows are queued.
func storeFile(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, d *draft) error {
	if d.file.document == nil {
		return errUnread
	}
	inside := d.file.inside()
	if err := storeAttachments(ctx, tx, c, d, inside); err != nil {
		return err
	}
	for _, u := range append(inside, d.file) {
		u.report = File{Format: u.document.Format, Size: int64(len(u.bytes)), SHA256: u.sha256, Warnings: u.document.AllWarnings(),
			Attachments: column(u.inside(), func(a *upload) Attached { return Attached{a.entry.id, a.name, a.parent.entry.id} })}
		tx.Queue(`insert into files values ($1, 0, coalesce($2, ''::bytea), $3)`, u.entry.seq, u.bytes[:min(pieceSize, len(u.bytes))], u.report)
		for at := pieceSize; at < len(u.bytes); at += pieceSize {
			// Sent piece by piece, a large file is never copied whole.
			if err := tx.Flush(ctx); err != nil {
				return err
			}
			tx.Queue(`insert into files values ($1, $2, $3)`, u.entry.seq, at/pieceSize, u.bytes[at:min(at+pieceSize, len(u.bytes))])
		}
	}
	return nil
}

// storeAttachments gives each attachment the walls and sources of its message, and puts it in the message's
// family, which is relabelled, superseded, withdrawn and erased as one.
func storeAttachments(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, d *draft, inside []*upload) error {
	if len(inside) == 0 {
		return nil
	}
	entries := column(inside, func(a *upload) *entry {
		e := d.entry
		e.title, e.text, e.passages = a.entry.title, a.entry.text, a.entry.passages
		e.externalID, e.externalKey, e.digest = "", nil, nil
		*a.entry = e
		return a.entry
	})
	if err := number(ctx, tx, entries); err != nil {
		return err
	}
	event := audit.Event{Action: "attachment.add", Detail: map[string]uuid.UUID{"parent": d.id}}
	for _, e := range entries {
		if event.Add(e.id, e.wall.ID); d.isNote() {
			storeDerived(tx, c, e)
		}
	}
	if !d.isNote() {
		storeDocuments(tx, c, entries)
	}
	tx.Queue(`update items set family = $1, parent = u.parent from unnest($2::bigint[], $3::bigint[]) u(seq, parent) where items.seq = u.seq`,
		cmp.Or(d.family, d.seq), column(entries, func(e *entry) int64 { return e.seq }), column(inside, func(a *upload) int64 { return a.parent.entry.seq }))
	tx.Record(event)
	return nil
}

// Original is a file that the caller has been allowed to download.
type Original struct {
	Name string
	// Write sends the bytes. It fails if the file is erased part way.
	Write func(io.Writer) error
}

// Original checks and records a download as Item does a read.
func (l *Library) Original(ctx context.Context, c *compartments.Caller, id string) (original Original, err error) {
	type row struct {
		record
		Title string
		Size  int64
	}
	err = c.Attempt(ctx, "file.download", func() error {
		rows, err := query[row](ctx, l, l.pool, c, `select `+recordColumns+`, c.title, (f.report->'size')::bigint
			from items i join contents c on c.item = i.seq join files f on f.item = i.seq and f.piece = 0 where i.tenant = $1 and i.id = $2`, database.ParseID(id))
		if err != nil {
			return err
		}
		if len(rows) == 0 || rows[0].Size == 0 || !l.reads(c, rows[0].Wall) {
			return absent("file", database.ParseID(id))
		}
		r := rows[0]
		if err := c.Record(ctx, audit.Event{Outcome: audit.Disclosed, Items: []uuid.UUID{r.ID}, Walls: []uuid.UUID{r.Wall}}, database.Statement{}); err != nil {
			return err
		}
		original = Original{Name: cmp.Or(r.Title, r.ID.String()), Write: func(w io.Writer) error { return l.sendPieces(ctx, w, r.Seq, r.Size) }}
		return nil
	})
	return original, err
}

// sendPieces holds no connection while it waits for a slow client.
func (l *Library) sendPieces(ctx context.Context, w io.Writer, seq, size int64) error {
	for piece := int64(0); piece*pieceSize < size; piece++ {
		var data []byte
		if err := l.pool.QueryRow(ctx, `select bytes from files where item = $1 and piece = $2`, seq, piece).Scan(&data); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}
