package qdrant

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/qdrant/go-client/qdrant"
	"golang.org/x/sync/errgroup"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/index"
	"github.com/ringfence/ringfence/retrieval/internal/stored"
)

const (
	// A step ends at about this many items, counted terms, or walls that items move to.
	itemsAStep = 10_000
	termsAStep = 1_500_000
	wallsAStep = 1000

	itemsATrip   = 250
	pointsACall  = 250
	movesACall   = 50
	callsAtATime = 4
)

// A change is an item that the collection may be out of date on.
type change struct {
	Rev, Seq, ContentRev int64
	Wall                 uuid.UUID
	Gone                 bool
	// Family is set for a version that has been replaced, and for one that is listed as its successor.
	Family int64
}

// changes returns the next changes, and the versions that stand in place of any that they remove.
func (f *feed) changes(ctx context.Context, tx pgx.Tx, at position) (changes, successors []change, err error) {
	const gone = `(unlisted or superseded or erased)`
	changes, err = database.All[change](ctx, tx, `select rev, seq, content_rev, wall, `+gone+`, case when superseded then coalesce(family, seq) else 0 end
		from items where tenant = $1 and rev >= $2 and (rev, seq) > ($2, $3) order by rev, seq limit $4`, f.tenant, at.LastRev, at.LastSeq, itemsAStep)
	var families []int64
	for _, c := range changes {
		if c.Family != 0 {
			families = append(families, c.Family)
		}
	}
	if err != nil || families == nil || at.State != serving {
		return changes, nil, err
	}
	successors, err = database.All[change](ctx, tx, `select rev, seq, content_rev, wall, false, family from items where family = any($1) and not `+gone, families)
	return changes, successors, err
}

// An entry is a row of qdrant_items.
type entry struct {
	Item       int64
	Wall       int32
	Rev        int64
	Unembedded bool
	Terms      []byte
}

// A delivery brings some changes to the collection. It writes each one whatever the entries say, since a
// delivery that failed may have left anything between them and the change.
type delivery struct {
	*feed
	tx      pgx.Tx
	sending errgroup.Group
	failed  atomic.Bool
	points  []*qdrant.PointStruct
	moved   map[*wall][]int64
	gone    []int64
	entries []entry
	shifts  shifts
}

// deliver sends as many of the changes as fit a step, and then the mark, and returns how many that was.
func (f *feed) deliver(ctx context.Context, tx pgx.Tx, changes, successors []change, mark string) (done int, err error) {
	d := &delivery{feed: f, tx: tx, moved: map[*wall][]int64{}}
	d.sending.SetLimit(callsAtATime)
	// Qdrant finishes what it has begun, so calls are waited for, even after an error. A late one could undo the next step.
	defer func() { err = cmp.Or(d.sending.Wait(), err) }()
	following, taken := map[int64][]change{}, map[int64]bool{}
	for _, c := range successors {
		following[c.Family] = append(following[c.Family], c)
	}
	for some := range slices.Chunk(changes, itemsATrip) {
		// A version goes in the same step as its successor comes, even out of turn, so that searches always find one of them.
		var due []change
		for _, c := range some {
			for _, c := range append([]change{c}, following[c.Family]...) {
				if !taken[c.Seq] {
					due, taken[c.Seq] = append(due, c), true
				}
			}
		}
		if err := d.take(ctx, due); err != nil {
			return 0, err
		}
		if done += len(some); len(d.shifts) > termsAStep || len(d.moved) > wallsAStep || d.failed.Load() {
			break
		}
	}
	var last []*qdrant.PointsUpdateOperation
	if len(d.points) > 0 {
		last = append(last, upsert(d.points))
	}
	for to, items := range d.moved {
		if last = append(last, move(items, to)); len(last) == movesACall {
			d.send(ctx, last...)
			last = nil
		}
	}
	if err := d.sending.Wait(); err != nil {
		return 0, err
	}
	if len(d.gone) > 0 { // after the rest, so that a search under way finds one version of a document or the other
		last = append(last, remove(d.gone))
	}
	d.send(ctx, append(last, setMark(mark))...)
	return done, d.record(ctx)
}

// send updates the collection in the background, unless an earlier call has failed.
func (d *delivery) send(ctx context.Context, operations ...*qdrant.PointsUpdateOperation) {
	d.sending.Go(func() (err error) {
		if !d.failed.Load() {
			if err = d.update(ctx, operations...); err != nil {
				d.failed.Store(true)
			}
		}
		return err
	})
}

func (d *delivery) take(ctx context.Context, changes []change) error {
	seqs := make([]int64, len(changes))
	for i, c := range changes {
		seqs[i] = c.Seq
	}
	rows, err := database.All[entry](ctx, d.tx, `select e.* from unnest($2::bigint[]) u(seq),
		lateral (select item, wall, rev, unembedded, terms from qdrant_items where feed = $1 and item = u.seq limit 1) e`, d.id, seqs)
	if err != nil {
		return err
	}
	entries := make(map[int64]entry, len(rows))
	for _, e := range rows {
		entries[e.Item] = e
	}
	var anew []change
	for _, c := range changes {
		old, known := entries[c.Seq]
		switch to := d.catalogue.find(c.Wall); {
		case c.Gone:
			d.gone = append(d.gone, c.Seq)
			d.replace(old, entry{})
		case !known || old.Rev != c.ContentRev:
			anew = append(anew, c)
		default:
			d.moved[to] = append(d.moved[to], c.Seq)
			d.replace(old, entry{old.Item, to.number, old.Rev, old.Unembedded, old.Terms})
		}
	}
	return d.read(ctx, anew, entries)
}

// replace notes that an item, which was counted as old, is now counted as next. Either may be the zero entry.
func (d *delivery) replace(old, next entry) {
	if next.Item != 0 {
		d.entries = append(d.entries, next)
	}
	if old.Wall == next.Wall && slices.Equal(old.Terms, next.Terms) {
		return
	}
	walls := d.catalogue.all() // not empty, since one of the two has been counted
	d.shifts.count(old.Terms, walls[old.Wall], -1)
	d.shifts.count(next.Terms, walls[next.Wall], +1)
}

// read sends the passages of items. An item's passages never change, but for their vectors.
func (d *delivery) read(ctx context.Context, items []change, entries map[int64]entry) error {
	seqs := make([]int64, len(items))
	for i, c := range items {
		seqs[i] = c.Seq
	}
	terms := tally[index.Term]{}
	return stored.Passages(ctx, d.tx, seqs, d.model, func(i int, passages []index.Passage) error {
		c, behind := items[i], d.catalogue.find(items[i].Wall)
		next := entry{Item: c.Seq, Wall: behind.number, Rev: c.ContentRev}
		clear(terms)
		terms[everyPassage] = len(passages)
		for ordinal, p := range passages {
			point, err := d.point(c.Seq, ordinal, behind, p)
			if err != nil {
				return err
			}
			if d.points = append(d.points, point); len(d.points) == pointsACall {
				d.send(ctx, upsert(d.points))
				d.points = nil
			}
			for term := range index.Impacts(p.Terms) {
				terms[term]++
			}
			next.Unembedded = next.Unembedded || p.Vector == nil
		}
		next.Terms = terms.bytes()
		d.replace(entries[c.Seq], next)
		return nil
	})
}

func (d *delivery) record(ctx context.Context) error {
	n := len(d.entries)
	items, walls, revs, unembedded, terms := make([]int64, n), make([]int32, n), make([]int64, n), make([]bool, n), make([][]byte, n)
	for i, e := range d.entries {
		items[i], walls[i], revs[i], unembedded[i], terms[i] = e.Item, e.Wall, e.Rev, e.Unembedded, append([]byte{}, e.Terms...)
	}
	var batch pgx.Batch
	batch.Queue(`delete from qdrant_items where feed = $1 and item = any($2)`, d.id, slices.Concat(d.gone, items))
	batch.Queue(`insert into qdrant_items select $1, * from unnest($2::bigint[], $3::integer[], $4::bigint[], $5::boolean[], $6::bytea[])`,
		d.id, items, walls, revs, unembedded, terms)
	if err := d.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	return d.shifts.store(ctx, d.tx, d.id)
}

// Unsettled is a query, in which $1 is a tenant and $3 a model or "". It finds each item that may have a passage
// without a vector from that model, and few others, and it reads no passage.
const Unsettled = `select seq from items where tenant = $1 and rev > coalesce((select max(applied) from qdrant_feeds
		where tenant = $1 and state = 'serving' and $3 in (model, '') and exists (select from qdrant_walls where feed = qdrant_feeds.id)), -1)
	union select item from qdrant_items join qdrant_feeds on id = feed where tenant = $1 and unembedded and model = $3 and $3 <> ''`
