package compartments

import (
	"context"
	"slices"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// one reads a row of the directory for a caller whom allowed admits. sql takes the tenant, then args.
func one[T any](ctx context.Context, c *Caller, what string, allowed func() error, sql string, args ...any) (found T, err error) {
	err = c.Attempt(ctx, what+".read", func() error {
		if err := allowed(); err != nil {
			return err
		}
		rows, err := database.All[T](ctx, c.directory.pool, sql, append([]any{c.tenant.id}, args...)...)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return refusal.Absent(what)
		}
		found = rows[0]
		return nil
	})
	return found, err
}

// list is one for a page of rows. sql takes the tenant, the key to start after and a limit, then args.
func list[T any](ctx context.Context, c *Caller, what string, allowed func() error, paging database.Paging,
	key func(T) string, sql string, args ...any,
) (page database.Page[T], err error) {
	limit, after, err := paging.After()
	if err != nil {
		return page, err
	}
	err = c.Attempt(ctx, what+".list", func() error {
		if err := allowed(); err != nil {
			return err
		}
		rows, err := database.All[T](ctx, c.directory.pool, sql, append([]any{c.tenant.id, after, limit + 1}, args...)...)
		page = database.Cut(rows, limit, key)
		return err
	})
	return page, err
}

// sorted returns a sorted copy without repeats. It is never nil, which Postgres would take for NULL.
func sorted[T ~string](values []T) []T {
	return append([]T{}, slices.Compact(slices.Sorted(slices.Values(values)))...)
}
