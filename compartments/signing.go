package compartments

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/keyring"
)

// signers is one version of the keyring, ready for use. Each request learns the current version with its head.
type signers struct {
	version int64
	tokens  *token.Signer
	notary  *token.Notary
}

// adopt starts using a ring, unless a later one is in use already.
func (d *Directory) adopt(ring keyring.Ring) {
	next := &signers{ring.Version(), token.NewSigner(ring.For(keyring.Token)), token.NewNotary(ring.For(keyring.Receipt))}
	for {
		if now := d.signers.Load(); (now != nil && now.version >= next.version) || d.signers.CompareAndSwap(now, next) {
			return
		}
	}
}

// followKeys brings the signers up to a version of the ring.
func (d *Directory) followKeys(ctx context.Context, version int64) error {
	if d.signers.Load().version >= version {
		return nil
	}
	ring, err := keyring.Load(ctx, d.pool)
	if err == nil {
		d.adopt(ring)
	}
	return err
}

// verify checks one of our own tokens. unread is set if its key may be one that could not be read.
func (d *Directory) verify(ctx context.Context, bearer string) (who token.Identity, invalid, unread error) {
	if who, invalid = d.signers.Load().tokens.Verify(bearer); !errors.Is(invalid, token.ErrLaterKey) {
		return who, invalid, nil
	}
	var version int64
	unread = d.reads.Do(ctx, func(b *pgx.Batch) {
		b.Queue(`select ` + keyring.VersionSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
	})
	if unread == nil {
		unread = d.followKeys(ctx, version)
	}
	who, invalid = d.signers.Load().tokens.Verify(bearer)
	return who, invalid, unread
}

// AlterKeys rotates and retires signing keys, and records that in every tenant's log. Once it has returned, no
// instance begins a request under the keys as they were. It is for the operator.
func (d *Directory) AlterKeys(ctx context.Context, plan keyring.Plan) (change keyring.Change, err error) {
	err = pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) (err error) {
		if change, err = keyring.Alter(ctx, tx, plan); err != nil || len(change.Made)+len(change.Retired) == 0 {
			return err
		}
		return audit.Announce(ctx, tx, audit.Event{Person: Operator, Action: "signing_keys.change", Outcome: audit.Changed, Detail: change})
	})
	return change, err
}
