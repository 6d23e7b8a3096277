package qdrant

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/index"
)

// Qdrant counts a term over a whole collection, hidden points included, or from 1.19 by filtering its postings on each
// search. So Postgres keeps the counts by wall, and a search adds up those of its own scope.

const (
	// everyPassage counts as a term of each passage. No real term is so large.
	everyPassage index.Term = 1 << 62
	blockSlots              = 256
	// sharedRows is the most that may be read in a trip that other requests are waiting on.
	sharedRows = 1000
)

// A tally is counts by key, such as passages by term. Its stored form is the gaps between the keys, each followed by its count.
type tally[K index.Term | int32] map[K]int

func (t tally[K]) bytes() (stored []byte) {
	var last K
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if t[key] > 0 {
			stored, last = binary.AppendUvarint(binary.AppendUvarint(stored, uint64(key-last)), uint64(t[key])), key
		}
	}
	return stored
}

func counted[K index.Term | int32](stored []byte) iter.Seq2[K, int] {
	return func(yield func(K, int) bool) {
		for key, rest := K(0), stored; len(rest) > 0; {
			gap, n := binary.Uvarint(rest)
			count, m := binary.Uvarint(rest[max(n, 0):])
			if key += K(gap); n <= 0 || m <= 0 || !yield(key, int(count)) {
				return
			}
			rest = rest[n+m:]
		}
	}
}

// weigh gives keywords their weights among the passages in sight.
func (f *feed) weigh(ctx context.Context, load Load, s *sight, k *index.Keywords) error {
	terms := []int64{int64(everyPassage)}
	for _, term := range k.Terms() {
		terms = append(terms, int64(term))
	}
	lastBlock := s.slots[0].BitLen() / blockSlots
	if turns := s.slots[1].BitLen(); turns > 0 {
		lastBlock = (firstTurnSlot + turns) / blockSlots
	}
	if blocks := (s.slots[0].BitLen()+s.slots[1].BitLen())/blockSlots + 1; len(terms)*blocks > sharedRows {
		load = f.alone
	}
	matches, exists := map[index.Term]int{}, false
	err := load(ctx, func(b *pgx.Batch) {
		// The join tells a feed that is being deleted from one with no matches.
		b.Queue(`select coalesce(t.term, 0), coalesce(t.block, 0), t.counts from qdrant_feeds f left join lateral (
				select t.* from unnest($2::bigint[]) u(term), lateral (
					select term, block, counts from qdrant_terms where feed = f.id and term = u.term and block <= $3 offset 0) t) t on true
			where f.id = $1 and f.mark <> ''`, f.id, terms, lastBlock).Query(func(rows pgx.Rows) error {
			var term int64
			var block int32
			var counts []byte
			_, err := pgx.ForEachRow(rows, []any{&term, &block, &counts}, func() error {
				sum := 0
				for slot, count := range counted[int32](counts) {
					if s.admits(block*blockSlots + slot) {
						sum += count
					}
				}
				matches[index.Term(term)], exists = matches[index.Term(term)]+sum, true
				return nil
			})
			return err
		})
	})
	if err == nil && !exists {
		return errReplaced
	}
	k.Weigh(matches[everyPassage], matches)
	return err
}

// alone is a Load with a connection to itself.
func (x *Index) alone(ctx context.Context, queue func(*pgx.Batch)) error {
	var batch pgx.Batch
	queue(&batch)
	return x.pool.SendBatch(ctx, &batch).Close()
}

// A shift is a change to how many passages behind one wall have a term.
type shift struct {
	term     index.Term
	slot, by int32
}

type shifts []shift

// count adds an item's stored tally of terms, or with a sign of -1 takes it away.
func (s *shifts) count(terms []byte, behind *wall, sign int32) {
	for term, passages := range counted[index.Term](terms) {
		*s = append(*s, shift{term, behind.slot, sign * int32(passages)})
	}
}

// store applies the shifts to the counts.
func (s shifts) store(ctx context.Context, tx pgx.Tx, feed int32) error {
	const rowsATrip = 20_000
	slices.SortFunc(s, func(a, b shift) int { return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(a.slot, b.slot)) })
	for len(s) > 0 {
		var terms []int64
		var blocks []int32
		var runs []shifts
		for len(s) > 0 && len(runs) < rowsATrip {
			term, block, n := s[0].term, s[0].slot/blockSlots, 1
			for n < len(s) && s[n].term == term && s[n].slot/blockSlots == block {
				n++
			}
			terms, blocks, runs, s = append(terms, int64(term)), append(blocks, block), append(runs, s[:n]), s[n:]
		}
		counts, err := database.Column[[]byte](ctx, tx, `select (select counts from qdrant_terms where feed = $1 and term = u.term and block = u.block)
			from unnest($2::bigint[], $3::integer[]) with ordinality u(term, block, n) order by n`, feed, terms, blocks)
		if err != nil {
			return err
		}
		block := tally[int32]{}
		for i, run := range runs {
			clear(block)
			maps.Insert(block, counted[int32](counts[i]))
			for _, change := range run {
				block[change.slot%blockSlots] += int(change.by)
			}
			counts[i] = block.bytes()
		}
		if _, err := tx.Exec(ctx, `with u as (select * from unnest($2::bigint[], $3::integer[], $4::bytea[]) u(term, block, counts)),
			emptied as (delete from qdrant_terms where ctid = any(array(
				select (select ctid from qdrant_terms where feed = $1 and term = u.term and block = u.block) from u where counts is null)))
			insert into qdrant_terms (feed, term, block, counts) select $1, * from u where counts is not null
			on conflict (feed, term, block) do update set counts = excluded.counts`, feed, terms, blocks, counts); err != nil {
			return err
		}
	}
	return nil
}
