// Package stored reads what an index is built from. It reads no text.
package stored

import (
	"context"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/retrieval/index"
)

// Passages calls each for the ith of items in turn, with its passages; none if it has been erased. A passage has
// a vector only if model made it. each must not keep the slice, or use q.
func Passages(ctx context.Context, q database.Querier, items []int64, model string, each func(i int, passages []index.Passage) error) error {
	if len(items) == 0 {
		return nil
	}
	rows, err := q.Query(ctx, `select p.item, p.terms, case when p.model = $2 then p.vector end
		from unnest($1::bigint[]) u(seq), lateral (select * from passages where item = u.seq order by ordinal) p`, items, model)
	if err != nil {
		return err
	}
	defer rows.Close()
	var passages []index.Passage
	var item int64
	var next index.Passage
	more := func() bool { return rows.Next() && rows.Scan(&item, &next.Terms, &next.Vector) == nil }
	ahead := more()
	for i, seq := range items {
		for passages = passages[:0]; ahead && item == seq; ahead = more() {
			passages = append(passages, next)
		}
		if err := rows.Err(); err != nil {
			return err
		}
		if err := each(i, passages); err != nil {
			return err
		}
	}
	return nil
}
