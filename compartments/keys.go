package compartments

import (
	"context"

	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Key is an owner that several people can hold, such as a circle or the whole set.
type Key struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// KeyFields replaces everything about a key.
type KeyFields struct {
	Name string `json:"name,omitzero"`
}

// PutKey adds or renames a key.
func (e *Editor) PutKey(id string, f KeyFields) (Key, error) {
	if err := refusal.First(e.caller.Require(Admin), checkID("id", id), refusal.Text("name", f.Name, MaxName)); err != nil {
		return Key{}, err
	}
	e.storeKey(Key{id, f.Name})
	return Key{id, f.Name}, nil
}

func (e *Editor) storeKey(k Key) {
	e.Queue(`insert into keys values ($1, $2, $3) on conflict (tenant, id) do update set name = $3`, e.caller.tenant.id, k.ID, k.Name)
	e.Record(audit.Event{Action: KeyPut, Detail: Key{ID: k.ID}})
}

func (c *Caller) oversees() error { return c.Require(Admin, Reviewer) }

// Key returns one key.
func (c *Caller) Key(ctx context.Context, id string) (Key, error) {
	return one[Key](ctx, c, "key", c.oversees, `select id, name from keys where tenant = $1 and id = $2`, id)
}

// Keys lists the tenant's keys by id.
func (c *Caller) Keys(ctx context.Context, paging database.Paging) (database.Page[Key], error) {
	return list(ctx, c, "key", c.oversees, paging, func(k Key) string { return k.ID },
		`select id, name from keys where tenant = $1 and id > $2 order by id limit $3`)
}
