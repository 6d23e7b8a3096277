package gate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"slices"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels/use"
)

// Receipt records the inputs and outcomes of one sitting. It holds a digest in place of the use's value, since
// receipts are never erased.
type Receipt struct {
	ID            uuid.UUID `json:"id"`
	Tenant        string    `json:"tenant"`
	Person        string    `json:"person"`
	Agent         string    `json:"agent,omitzero"`
	IssuedAt      time.Time `json:"issued_at"`
	ExpiresAt     time.Time `json:"expires_at"`
	PolicyVersion int32     `json:"policy_version"`
	Use           use.Use   `json:"use"`
	ValueSHA256   string    `json:"value_sha256,omitzero" doc:"Of the value_salt that the caller was given, followed by the use's value."`
	// Salt goes to the caller and is never stored, so the value cannot be found by guessing.
	Salt      string   `json:"-"`
	Decisions []Ruling `json:"decisions"`
	// LeftOut is for a retrieval, whose denied items were never given and so are no part of a premise.
	LeftOut []Ruling `json:"left_out,omitempty"`
}

// Ruling is one outcome, with the items that had it.
type Ruling struct {
	Items       []uuid.UUID `json:"items"`
	Mode        use.Mode    `json:"mode"`
	Reasons     []string    `json:"reasons"`
	Obligations []string    `json:"obligations"`
}

// Receipt begins the receipt of this sitting.
func (s *Sitting) Receipt() *Receipt {
	r := &Receipt{ID: uuid.New(), Tenant: s.caller.TenantName(), Person: s.caller.ID(), Agent: s.caller.Asker().Agent, IssuedAt: s.now,
		ExpiresAt: s.rules.policy.ReceiptExpiry(s.now), PolicyVersion: s.rules.policy.Version, Use: s.gate.Use()}
	if r.Use.Value != "" {
		r.Salt = rand.Text()
		sum := sha256.Sum256([]byte(r.Salt + string(r.Use.Value)))
		r.ValueSHA256, r.Use.Value = hex.EncodeToString(sum[:]), ""
	}
	return r
}

// Add records a decision. The receipt lasts no longer than any decision in it.
func (r *Receipt) Add(item uuid.UUID, d use.Decision) {
	r.Decisions = rule(r.Decisions, item, d)
	if d.ExpiresAt != nil && d.ExpiresAt.Before(r.ExpiresAt) {
		r.ExpiresAt = *d.ExpiresAt
	}
}

// LeaveOut records that a retrieval passed over a denied item.
func (r *Receipt) LeaveOut(item uuid.UUID, d use.Decision) { r.LeftOut = rule(r.LeftOut, item, d) }

func rule(rulings []Ruling, item uuid.UUID, d use.Decision) []Ruling {
	codes := make([]string, len(d.Reasons))
	for i, reason := range d.Reasons {
		codes[i] = reason.Code
	}
	i := slices.IndexFunc(rulings, func(r Ruling) bool {
		return r.Mode == d.Mode && slices.Equal(r.Reasons, codes) && slices.Equal(r.Obligations, d.Obligations)
	})
	if i < 0 {
		return append(rulings, Ruling{[]uuid.UUID{item}, d.Mode, codes, d.Obligations})
	}
	if !slices.Contains(rulings[i].Items, item) {
		rulings[i].Items = append(rulings[i].Items, item)
	}
	return rulings
}

// Items returns the ids of the items that the rulings name.
func Items(rulings ...Ruling) (ids []uuid.UUID) {
	for _, r := range rulings {
		ids = append(ids, r.Items...)
	}
	return ids
}

// Stored returns a receipt with the bytes that are signed for it. The caller decides who may see it.
func (r *Registry) Stored(ctx context.Context, c *compartments.Caller, id uuid.UUID) (receipt Receipt, body []byte, err error) {
	found, err := database.Column[[]byte](ctx, r.pool, `select body from receipts where tenant = $1 and id = $2`, c.Tenant(), id)
	if err != nil || len(found) == 0 {
		return receipt, nil, refusal.First(err, refusal.Absent("receipt"))
	}
	return receipt, found[0], json.Unmarshal(found[0], &receipt)
}
