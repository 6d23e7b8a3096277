package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/grants"
	"github.com/ringfence/ringfence/internal/keyring"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/erase"
	"github.com/ringfence/ringfence/retrieval/gate"
)

const (
	listFormat = "ringfence-decisions-1"
	// keyringSchema is the first in which signing keys could change.
	keyringSchema = 10
)

// A list is two lines of JSON: a seal, and the decisions that it authenticates.
type seal struct {
	Format string `json:"format"`
	MAC    []byte `json:"mac"`
}

// list holds states and not changes, so the newest one serves for every backup that it descends from and none can be missed.
type list struct {
	Moment
	SigningKeys keyring.Ring               `json:"signing_keys"`
	Decisions   map[string]tenantDecisions `json:"decisions"`
}

type tenantDecisions struct {
	Directory compartments.Decisions `json:"directory"`
	Ledger    grants.Decisions       `json:"ledger"`
	Gate      gate.Decisions         `json:"gate"`
	Library   retrieval.States       `json:"library"`
	Erasure   erase.Decisions        `json:"erasure"`
}

func readTenant(ctx context.Context, tx pgx.Tx, tenant int32) (d tenantDecisions, err error) {
	var errs [5]error
	d.Directory, errs[0] = compartments.ReadDecisions(ctx, tx, tenant)
	d.Ledger, errs[1] = grants.ReadDecisions(ctx, tx, tenant)
	d.Gate, errs[2] = gate.ReadDecisions(ctx, tx, tenant)
	d.Library, errs[3] = retrieval.ReadStates(ctx, tx, tenant)
	d.Erasure, errs[4] = erase.ReadDecisions(ctx, tx, tenant)
	return d, cmp.Or(errs[:]...)
}

// WriteDecisions writes the list of every tenant's decisions as they stand. Like Write, it leaves an older schema as it is.
func WriteDecisions(ctx context.Context, pool *pgxpool.Pool, w io.Writer) error {
	key, err := prepare(ctx, pool)
	if err != nil {
		return err
	}
	l := list{Decisions: map[string]tenantDecisions{}}
	err = snapshot(ctx, pool, func(tx pgx.Tx, m Moment) (err error) {
		if l.Moment = m; m.Schema >= keyringSchema {
			l.SigningKeys, err = keyring.Load(ctx, tx)
		}
		for _, t := range m.Tenants {
			if err == nil {
				l.Decisions[t.Name], err = readTenant(ctx, tx, t.ID)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	body, err := json.Marshal(l, json.Deterministic(true))
	if err != nil {
		return err
	}
	first, err := json.Marshal(seal{listFormat, mac(key, body)})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s\n%s\n", first, body)
	return err
}

func mac(key, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(body)
	return h.Sum(nil)
}

// openList refuses a list that is not the backup's deployment's, or is older than the backup: replaying that would
// undo later decisions.
func openList(from io.Reader, h header) (*list, error) {
	whole, err := io.ReadAll(from)
	if err != nil {
		return nil, fmt.Errorf("read the list of decisions: %w", err)
	}
	first, body, _ := bytes.Cut(whole, []byte("\n"))
	var s seal
	if json.Unmarshal(first, &s) != nil || s.Format != listFormat {
		return nil, errors.New(`the file to replay is not a list that "ringfence decisions" wrote, or is one in a later format`)
	}
	if !hmac.Equal(s.MAC, mac(h.ListKey, bytes.TrimSpace(body))) {
		return nil, errors.New("the list of decisions was altered or cut short, or is from another deployment than the backup")
	}
	l := new(list)
	// A kind of decision that this build does not know must not be passed over.
	if err := json.Unmarshal(body, l, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the list of decisions is from a newer Ringfence: %w", err)
	}
	if !l.descendsFrom(h.Moment) && !l.TakenAt.Before(h.TakenAt) {
		return nil, errors.New("a restore has parted the list of decisions from the backup, so it would not close all that the backup holds; " +
			"give the last list from before that restore, and make the later decisions again")
	}
	behind := func(t Tenant) bool {
		return !slices.ContainsFunc(l.Tenants, func(later Tenant) bool { return later.ID == t.ID && later.Name == t.Name && later.Rev >= t.Rev })
	}
	if l.TakenAt.Before(h.TakenAt) || slices.ContainsFunc(h.Tenants, behind) {
		return nil, fmt.Errorf("the list of decisions, of %s, does not follow the backup, of %s; give a later list or, if there is none, --without-replay",
			l.TakenAt.Format(time.RFC3339), h.TakenAt.Format(time.RFC3339))
	}
	return l, nil
}
