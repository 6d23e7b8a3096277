package peer

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// PrepareInserts makes an empty table with its indexes in place. They have their default settings, which are
// quicker to insert into than those that the search benchmark uses.
func PrepareInserts(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `CREATE EXTENSION vector;
		CREATE TABLE passages (id int PRIMARY KEY, matter int NOT NULL, text text NOT NULL, embedding halfvec(384) NOT NULL);
		CREATE INDEX ON passages (matter);
		CREATE INDEX ON passages USING gin (to_tsvector('english', text));
		CREATE INDEX ON passages USING hnsw (embedding halfvec_ip_ops)`)
	return err
}

// Insert copies in the passages from first up to end, and commits.
func Insert(ctx context.Context, pool *pgxpool.Pool, f *corpus.Firm, first, end int) error {
	_, err := pool.CopyFrom(ctx, pgx.Identifier{"passages"}, []string{"id", "matter", "text", "embedding"},
		pgx.CopyFromSlice(end-first, func(n int) ([]any, error) {
			i := first + n
			return []any{i, f.Matter(i), f.Text(i), halfvec(f.Vector(i))}, nil
		}))
	return err
}
