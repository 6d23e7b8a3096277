// Package keyring keeps the keys with which a deployment signs tokens, receipts and checkpoints.
//
// Each purpose always has one key that signs. Earlier keys go on verifying until they are retired, which is for good.
package keyring

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Purpose is what a key signs.
type Purpose string

// The purposes.
const (
	Token      Purpose = "token"
	Receipt    Purpose = "receipt"
	Checkpoint Purpose = "checkpoint"
)

// Purposes lists them all.
var Purposes = []Purpose{Token, Receipt, Checkpoint}

// maxCheckpointKeys keeps a checkpoint, which each of them signs, within the signatures that readers of notes accept.
const maxCheckpointKeys = 50

// Key is 32 random bytes with their history.
type Key struct {
	Purpose   Purpose    `json:"purpose"`
	Serial    int        `json:"serial"`
	Secret    []byte     `json:"-"`
	CreatedAt time.Time  `json:"created_at"`
	RetiredAt *time.Time `json:"retired_at,omitzero"`
}

// ID is the name by which the operator knows the key, such as "token-2".
func (k Key) ID() string { return fmt.Sprintf("%s-%d", k.Purpose, k.Serial) }

// Ring is keys by purpose, newest first.
type Ring []Key

// VersionSQL is an expression for the Version of the ring in the database.
const VersionSQL = `(select count(*) + count(retired_at) from signing_keys)`

// Version grows with each change to a whole ring.
func (r Ring) Version() int64 { return int64(2*len(r) - len(r.Live())) }

// For returns the keys of one purpose. The first of them signs.
func (r Ring) For(p Purpose) Ring {
	return slices.DeleteFunc(slices.Clone(r), func(k Key) bool { return k.Purpose != p })
}

// Live returns the keys that are not retired.
func (r Ring) Live() Ring {
	return slices.DeleteFunc(slices.Clone(r), func(k Key) bool { return k.RetiredAt != nil })
}

// Find returns the key with an id.
func (r Ring) Find(id string) (Key, bool) {
	if i := slices.IndexFunc(r, func(k Key) bool { return k.ID() == id }); i >= 0 {
		return r[i], true
	}
	return Key{}, false
}

// Load reads the whole ring.
func Load(ctx context.Context, q database.Querier) (Ring, error) {
	return database.All[Key](ctx, q, `select purpose, serial, secret, created_at, retired_at from signing_keys order by purpose desc, serial desc`)
}

// Open is Load, after making the first key of each purpose that has none.
func Open(ctx context.Context, pool *pgxpool.Pool) (Ring, error) {
	var batch pgx.Batch
	for _, p := range Purposes {
		batch.Queue(insertSQL+` on conflict do nothing`, newKey(p, 1).row()...)
	}
	if err := pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("make the signing keys: %w", err)
	}
	return Load(ctx, pool)
}

const insertSQL = `insert into signing_keys values ($1, $2, $3, $4)`

func newKey(p Purpose, serial int) Key {
	k := Key{Purpose: p, Serial: serial, Secret: make([]byte, 32), CreatedAt: database.Now()}
	_, _ = rand.Read(k.Secret)
	return k
}

func (k Key) row() []any { return []any{string(k.Purpose), k.Serial, k.Secret, k.CreatedAt} }

// Change is what was done to the ring, by the keys' ids.
type Change struct {
	Made    []string `json:"made"`
	Retired []string `json:"retired"`
}

// Plan says, of the ring as it stands, which purposes get a new key and which keys are retired.
type Plan func(Ring) (rotate []Purpose, retire Ring, err error)

// Alter carries out a plan within tx. A purpose whose signing key is retired gets a new one.
func Alter(ctx context.Context, tx pgx.Tx, plan Plan) (change Change, err error) {
	if _, err := tx.Exec(ctx, `lock table signing_keys in exclusive mode`); err != nil { // readers are not held up
		return change, err
	}
	ring, err := Load(ctx, tx)
	if err != nil {
		return change, err
	}
	rotate, retire, err := plan(ring)
	if err != nil {
		return change, err
	}
	var batch pgx.Batch
	for _, p := range Purposes {
		live := ring.For(p).Live()
		rotates, staying := slices.Contains(rotate, p), len(live)
		for i, k := range live {
			if _, named := retire.Find(k.ID()); named {
				batch.Queue(`update signing_keys set retired_at = $3 where purpose = $1 and serial = $2`, string(p), k.Serial, database.Now())
				change.Retired, rotates, staying = append(change.Retired, k.ID()), rotates || i == 0, staying-1
			}
		}
		if !rotates {
			continue
		}
		if p == Checkpoint && staying >= maxCheckpointKeys {
			return Change{}, refusal.New(refusal.Conflict, "too_many", "%d keys already sign each checkpoint; retire some first", staying)
		}
		made := newKey(p, live[0].Serial+1)
		batch.Queue(insertSQL, made.row()...)
		change.Made = append(change.Made, made.ID())
	}
	return change, tx.SendBatch(ctx, &batch).Close()
}
