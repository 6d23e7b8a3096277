package gate

import (
	"context"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels/use"
)

// Book is one tenant's claims and the lineage that leads to them, kept in memory beside the index so that
// a search can pass over denied items without loading them. The zero value is empty and ready.
type Book struct {
	mu         sync.RWMutex
	entries    map[int64]*entry
	topics     map[[2]string][]int64
	successors map[int64][]int64
}

// entry is an item that has a claim or withheld modes, or derives from one that does.
type entry struct {
	Seq         int64
	ID, Wall    uuid.UUID
	Author      string
	StoredAt    time.Time
	Erased      bool
	Derived     bool
	Sources     []int64
	Withheld    use.Modes
	Claim       *use.Claim
	Supersedes  int64
	ConfirmedAt *time.Time
	// NextVersion is when a later version of a document was stored.
	NextVersion *time.Time
	// OutdatedAt is when a restore found that what replaced it had been lost.
	OutdatedAt *time.Time
}

// Follow reads items afresh. It must be called for a gated item before a search can find it.
func (b *Book) Follow(ctx context.Context, q database.Querier, seqs []int64) error {
	for some := range slices.Chunk(seqs, 10000) {
		entries, err := database.All[entry](ctx, q, `select i.seq, i.id, i.wall, i.author, i.created_at, i.erased, i.kind <> 'document',
			array_remove(i.sources || i.previous, null), i.withheld, c.claim, coalesce(c.supersedes, 0), c.confirmed_at,
			case when i.superseded then (select min(created_at) from items where family = coalesce(i.family, i.seq) and seq > i.seq and parent is null) end,
			i.outdated_at
			from unnest($1::bigint[]) u(seq), lateral (select * from items where seq = u.seq limit 1) i
			left join lateral (select * from claims where item = i.seq limit 1) c on true`, some)
		if err != nil {
			return err
		}
		b.put(entries)
	}
	return nil
}

func (b *Book) put(entries []entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil {
		b.entries, b.topics, b.successors = map[int64]*entry{}, map[[2]string][]int64{}, map[int64][]int64{}
	}
	for _, e := range entries {
		old := b.entries[e.Seq]
		switch {
		case e.Erased && old != nil:
			b.file(old, func(seqs []int64) []int64 {
				return slices.DeleteFunc(seqs, func(seq int64) bool { return seq == e.Seq })
			})
			delete(b.entries, e.Seq)
		case e.Erased:
		case old == nil:
			b.file(&e, func(seqs []int64) []int64 { return append(seqs, e.Seq) })
			fallthrough
		default:
			b.entries[e.Seq] = &e
		}
	}
}

// file changes the lists that an entry belongs on.
func (b *Book) file(e *entry, change func([]int64) []int64) {
	if e.Claim == nil {
		return
	}
	if topic, ok := e.Claim.Topic(); ok {
		update(b.topics, topic, change)
	}
	if e.Supersedes != 0 {
		update(b.successors, e.Supersedes, change)
	}
}

func update[K comparable](lists map[K][]int64, key K, change func([]int64) []int64) {
	if lists[key] = change(lists[key]); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// ID returns the id of an item that is in the book, or uuid.Nil().
func (b *Book) ID(seq int64) uuid.UUID {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if e := b.entries[seq]; e != nil {
		return e.ID
	}
	return uuid.Nil()
}

// updatesBehind returns the notes in an item's lineage, itself included, that supersede something. The caller holds the lock.
func (b *Book) updatesBehind(seq int64) map[int64]bool {
	updates, seen := map[int64]bool{}, map[int64]bool{}
	for next := []int64{seq}; len(next) > 0; next = next[1:] {
		if e := b.entries[next[0]]; e != nil && e.Derived && !seen[e.Seq] {
			if seen[e.Seq], next = true, append(next, e.Sources...); e.Supersedes != 0 {
				updates[e.Seq] = true
			}
		}
	}
	return updates
}
