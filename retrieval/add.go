package retrieval

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval/internal/lineage"
)

// NewItem is a document or, with DerivedFrom, a note.
type NewItem struct {
	Title       string        `json:"title,omitzero"`
	Text        string        `json:"text"`
	Label       *labels.Label `json:"label,omitzero" doc:"Defaults: confidential; owned by everyone if a compartment is named, else by you."`
	URL         string        `json:"url,omitzero"`
	ExternalID  string        `json:"external_id,omitzero" doc:"Your own id for a document. Sending it again makes a new version."`
	DerivedFrom []string      `json:"derived_from,omitzero" doc:"The items that this note was made from."`
	Claim       *use.Claim    `json:"claim,omitzero"`
}

// Added is what became of a new item.
type Added struct {
	ID             uuid.UUID      `json:"id" required:"false"`
	Label          labels.Label   `json:"label" required:"false"`
	Notice         *labels.Notice `json:"notice,omitzero"`
	Unchanged      bool           `json:"unchanged,omitzero" doc:"The current version already has this content."`
	VectorsPending int            `json:"vectors_pending,omitzero" doc:"Passages that only keyword search finds until their vectors are filled in."`
	Quarantine
}

// Batch is many new items in one write.
type Batch struct {
	Items        []NewItem `json:"items"`
	DeferVectors bool      `json:"defer_vectors,omitzero" doc:"Reply without waiting for vectors."`
}

// Outcome is the result for one item of a batch: exactly one field is set.
type Outcome struct {
	Added   *Added
	Refusal *refusal.Error
}

// draft is a new item on its way in.
type draft struct {
	NewItem
	entry
	file    *upload // nil unless it came as a file
	invalid error
	// The fields below, and the entry's walls, are planned afresh on each attempt.
	refused  error
	current  *version // the version that this one replaces
	relabels bool
	named    int // how many of the sources derived_from named
	added    Added
}

func newDraft(item NewItem) *draft {
	d := &draft{NewItem: item, title: item.Title, text: item.Text, url: item.URL, externalID: item.ExternalID}
	d.invalid = cmp.Or(refusal.Text("title", item.Title, MaxTitle), refusal.Required("text", item.Text, MaxText),
		refusal.Text("url", item.URL, MaxURL), refusal.Text("external_id", item.ExternalID, MaxExternalID),
		refusal.Count("derived_from", len(item.DerivedFrom), MaxIDs), checkLabel("label.", item.Label),
		refusal.Check("claim.", cmp.Or(item.Claim, &use.Claim{})))
	return d
}

func (d *draft) isNote() bool { return d.wall.Kind == Note }

func (d *draft) isNew() bool { return d.refused == nil && !d.added.Unchanged }

// label is the label asked for, with defaults.
func (d *draft) label(c *compartments.Caller) labels.Label {
	label := cmp.Or(d.Label, &labels.Label{}).WithDefaults(c.Asker())
	if c.Untraceable() {
		label.Owners = labels.Label{}.WithDefaults(c.Asker()).Owners
	}
	return label
}

// AddItem stores one document or note.
func (l *Library) AddItem(ctx context.Context, c *compartments.Caller, item NewItem) (Added, error) {
	d := newDraft(item)
	if err := l.add(ctx, c, []*draft{d}, addOptions{whole: true}); err != nil {
		return Added{}, err
	}
	return d.added, nil
}

// AddItems stores the items of a batch that are acceptable, and says why each other one is not.
func (l *Library) AddItems(ctx context.Context, c *compartments.Caller, batch Batch) ([]Outcome, error) {
	if len(batch.Items) == 0 {
		return nil, refusal.Bad("items", "is required")
	}
	if err := refusal.Count("items", len(batch.Items), MaxIDs); err != nil {
		return nil, err
	}
	drafts := column(batch.Items, newDraft)
	if err := l.add(ctx, c, drafts, addOptions{deferVectors: batch.DeferVectors}); err != nil {
		return nil, err
	}
	return column(drafts, func(d *draft) Outcome {
		if d.refused != nil {
			return Outcome{Refusal: refusal.As(d.refused)}
		}
		return Outcome{Added: &d.added}
	}), nil
}

const addAction = "item.add"

type addOptions struct {
	// whole makes the refusal of any draft the refusal of the request.
	whole        bool
	deferVectors bool
}

// add plans twice: first so that only what will be stored is analysed and embedded, which is slow, and
// again under the lock.
func (l *Library) add(ctx context.Context, c *compartments.Caller, drafts []*draft, o addOptions) error {
	identify(c, drafts)
	if err := c.Attempt(ctx, addAction, func() error { return l.plan(ctx, l.pool, c, drafts, o.whole) }); err != nil {
		return err
	}
	s := l.search.Load()
	var unembedded []*passage
	passages := 0
	for _, d := range drafts {
		if d.isNew() {
			if d.analyse(); s.mayEmbed(d.wall.Wall) && !o.deferVectors {
				unembedded = append(unembedded, d.allPassages()...)
			}
			passages += len(d.allPassages())
		}
	}
	l.embedNow(ctx, s, unembedded)
	slow := l.qdrant != nil && (passages > quicklyFed || l.qdrant.Busy(c.Tenant()))
	err := c.Write(ctx, addAction, func(tx *compartments.Tx) error {
		if err := l.plan(ctx, tx, c, drafts, o.whole); err != nil {
			return err
		}
		if ids, replay := tx.Earlier(); replay {
			slow = true // the first try, perhaps on another instance, may have ended before its announcement
			return l.replayAdd(ctx, tx, c, drafts, ids, o.whole)
		}
		if !slow {
			tx.MovedDocuments()
		}
		return l.store(ctx, tx, c, s, drafts)
	})
	switch {
	case err == nil && slow:
		return l.announce(ctx, c.Tenant())
	case err == nil && l.qdrant != nil:
		l.qdrant.Wake(c.Tenant())
	}
	return err
}

func (d *draft) analyse() {
	if d.passages == nil {
		d.passages = split(d.title, d.text)
	}
}

// plan authorises each draft and works out its label.
func (l *Library) plan(ctx context.Context, q database.Querier, c *compartments.Caller, drafts []*draft, whole bool) error {
	versions, err := l.versions(ctx, q, c, drafts)
	if err != nil {
		return err
	}
	read, scopes, err := l.readUnderToken(ctx, q, c)
	if err != nil {
		return err
	}
	origins := map[string]error{}
	for _, d := range drafts {
		d.refused, d.current, d.relabels, d.added = d.invalid, nil, false, Added{}
		switch {
		case d.refused != nil:
		case len(d.DerivedFrom)+len(read)+len(scopes) > 0:
			d.refused = l.planNote(ctx, q, c, d, read, scopes)
		default:
			d.refused = l.planDocument(c, d, versions[string(d.externalKey)])
		}
		if d.refused == nil {
			d.refused = l.planClaim(ctx, q, c, d, origins)
		}
		if d.refused != nil && (whole || refusal.As(d.refused) == nil) {
			return d.refused
		}
	}
	return nil
}

// planNote labels an item with sources. read and scopes are what an agent has had under its token.
func (l *Library) planNote(ctx context.Context, q database.Querier, c *compartments.Caller, d *draft, read []source, scopes []labels.Label) error {
	if d.ExternalID != "" {
		return refusal.Bad("external_id", "is for documents: a note, which derives from other items, has no versions")
	}
	named, err := l.readable(ctx, q, c, "derived_from", database.ParseIDs(d.DerivedFrom))
	if err := cmp.Or(err, c.MayName("label.", d.label(c))); err != nil {
		return err
	}
	d.sources, d.named = newSourceList(slices.Concat(named, read)...).list, len(named)
	l.derive(c, &d.entry, Note, true, append(slices.Clone(scopes), d.label(c)))
	if !c.Reads(d.wall.Wall) {
		return refusal.New(refusal.Conflict, "token_sealed", "you can no longer read everything that was read under this token; start again with a new one")
	}
	return nil
}

// mayFile refuses a label that the caller neither passes nor may load under.
func mayFile(c *compartments.Caller, label labels.Label) error {
	wall := label.Wall()
	if c.Reads(wall) || c.ActsAs(compartments.Loader, wall.Compartments...) {
		return nil
	}
	return cmp.Or(c.MayName("label.", label),
		error(refusal.Denied("you must be an owner, or hold an owner's key").At("label.owners").In(string(label.Compartment))))
}

func (l *Library) store(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, s *search, drafts []*draft) error {
	var entries, documents []*entry
	for _, d := range drafts {
		if err := l.replace(ctx, tx, c, d); err != nil {
			return err
		}
		if d.isNew() {
			d.analyse()
			entries = append(entries, &d.entry)
		}
	}
	if err := cmp.Or(l.followRelabels(ctx, tx, c, drafts), number(ctx, tx, entries)); err != nil {
		return err
	}
	var event audit.Event
	for _, d := range drafts {
		switch {
		case d.refused != nil:
			tx.RecordRefusal(d.refused)
		case d.added.Unchanged:
			d.added.ID = d.current.ID
		case d.isNote():
			storeDerived(tx, c, &d.entry)
			tx.Record(audit.Event{Action: "note.add", Items: []uuid.UUID{d.id}, Walls: []uuid.UUID{d.wall.ID}, Detail: d.derivation(c, uuid.Nil())})
			d.added.ID = d.id
		default:
			documents = append(documents, &d.entry)
			event.Add(d.id, d.wall.ID)
			d.added.ID = d.id
		}
		tx.Made(d.added.ID)
		d.report(c, s)
	}
	if len(documents) > 0 {
		storeDocuments(tx, c, documents)
		tx.Record(event)
	}
	for _, d := range drafts {
		if d.file != nil && d.isNew() {
			if err := storeFile(ctx, tx, c, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// followRelabels brings the walls of new notes up to date with what their own batch has relabelled. They were
// planned before it, and were not yet stored when it reached the descendants.
func (l *Library) followRelabels(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, drafts []*draft) error {
	if !slices.ContainsFunc(drafts, func(d *draft) bool { return d.relabels }) {
		return nil
	}
	for _, d := range drafts {
		if !d.isNew() || !d.isNote() {
			continue
		}
		now, err := query[source](ctx, l, tx, c, selectSources, column(d.sources, func(s source) uuid.UUID { return s.ID }))
		if err != nil {
			return err
		}
		walls := l.walls.Seen(uuid.Nil(), column(now, func(s source) lineage.Source { return s.Source }))
		d.wall = l.walls.Intern(c.Tenant(), Note, labels.InForce(c.Asker(), true, d.fixed.Wall, walls))
	}
	return nil
}

func (d *draft) report(c *compartments.Caller, s *search) {
	if d.refused != nil {
		return
	}
	d.added.Label, d.added.Notice = c.Label(d.wall.Wall), d.wall.Notice()
	for _, p := range d.allPassages() {
		if p.vector == nil && d.isNew() && s.mayEmbed(d.wall.Wall) {
			d.added.VectorsPending++
		}
	}
}

// replayAdd replies with the items that the first request made, as the caller may see them now.
func (l *Library) replayAdd(ctx context.Context, tx *compartments.Tx, c *compartments.Caller, drafts []*draft, ids []uuid.UUID, whole bool) error {
	for i, d := range drafts {
		r, err := l.find(ctx, tx, c, ids[i])
		if err != nil {
			return err
		}
		w := l.walls.Get(r.Wall)
		if r.Erased || (!c.Reads(w.Wall) && !loads(c, r.Author, w)) {
			d.refused = cmp.Or(d.refused, error(absent("item", ids[i])))
		}
		if d.refused != nil && whole {
			return d.refused
		}
		d.added = Added{ID: r.ID, Label: c.Label(w.Wall), Notice: w.Notice(), Quarantine: d.added.Quarantine}
	}
	return nil
}
