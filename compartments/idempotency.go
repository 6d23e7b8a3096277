package compartments

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"uuid"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
)

// once is an idempotency key with its request. The request's hash is keyed by the key, which is itself kept
// only as a hash, so the record cannot confirm a guess at erased text.
type once struct{ key, request []byte }

// Once makes the caller's next write happen at most once for key. The parts identify the request.
// A replay is authorised and run like any request, and then rolled back.
func (c *Caller) Once(key string, parts ...[]byte) {
	mac := hmac.New(sha256.New, []byte(key))
	for _, part := range parts {
		sum := sha256.Sum256(part)
		mac.Write(sum[:])
	}
	hashed := sha256.Sum256([]byte(c.agent + "\x00" + key))
	c.once = &once{key: hashed[:], request: mac.Sum(nil)}
}

// Earlier reports whether the write is a replay, with the ids that it made the first time. A write that
// creates things replies with those, read under today's access.
func (t *Tx) Earlier() ([]uuid.UUID, bool) { return t.earlier, t.replay }

// Made notes the ids that a replay of this write is given.
func (t *Tx) Made(ids ...uuid.UUID) { t.made = append(t.made, ids...) }

func (t *Tx) recall(ctx context.Context) error {
	c := t.caller
	if c.once == nil {
		return nil
	}
	found, err := database.All[struct {
		Request []byte
		Made    []uuid.UUID
	}](ctx, c.directory.pool, `select request, made from idempotency where tenant = $1 and person = $2 and key = $3`,
		c.tenant.id, c.person, c.once.key)
	if err != nil || len(found) == 0 {
		return err
	}
	if !bytes.Equal(found[0].Request, c.once.request) {
		return refusal.New(refusal.Invalid, "idempotency_key_reused", "was already used for a different request").At("Idempotency-Key")
	}
	t.earlier, t.replay = found[0].Made, true
	return nil
}

func (t *Tx) remember() {
	if c := t.caller; c.once != nil {
		t.Queue(`insert into idempotency values ($1, $2, $3, $4, coalesce($5::uuid[], '{}'))`,
			c.tenant.id, c.person, c.once.key, c.once.request, t.made)
	}
}

// Unkeyed returns the caller for a write on the way to the one that the idempotency key is for.
func (c *Caller) Unkeyed() *Caller {
	unkeyed := *c
	unkeyed.once = nil
	return &unkeyed
}
