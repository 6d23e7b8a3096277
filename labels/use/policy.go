package use

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels"
)

// Policy is a tenant's settings for the gate. It can raise consequences and age claims; it cannot lift a rule.
type Policy struct {
	LeastConsequence    map[string]Consequence `json:"least_consequence" required:"false" doc:"By purpose."`
	OtherPurposes       Consequence            `json:"other_purposes,omitzero" doc:"The least consequence of any purpose that is not listed, or of none; low by default."`
	FreshSeconds        map[Kind]int64         `json:"fresh_seconds" required:"false" doc:"By kind, how long after it was acquired or confirmed a claim may be more than quoted."`
	ConfirmationSeconds *int64                 `json:"confirmation_seconds,omitzero" doc:"How long a subject's confirmation is fresh; a day by default."`
	ReceiptSeconds      *int64                 `json:"receipt_seconds,omitzero" doc:"How long a receipt can be a premise; 15 minutes by default."`
}

const (
	maxPurposes = 10000
	maxSeconds  = 100 * 365 * 24 * 60 * 60
)

// WithDefaults fills in what was left out. The zero policy gives a new tenant's.
func (p Policy) WithDefaults() Policy {
	p.OtherPurposes = gravest(p.OtherPurposes)
	if p.ConfirmationSeconds == nil {
		p.ConfirmationSeconds = new(int64(24 * 60 * 60))
	}
	if p.ReceiptSeconds == nil {
		p.ReceiptSeconds = new(int64(15 * 60))
	}
	return p
}

// Check returns the name of a field that is malformed, and why.
func (p Policy) Check() (field string, err error) {
	p = p.WithDefaults()
	purposes := slices.Sorted(maps.Keys(p.LeastConsequence))
	if err := labels.CheckIDs(purposes, maxPurposes); err != nil {
		return "least_consequence", err
	}
	for _, purpose := range purposes {
		if err := new(Consequence).UnmarshalText([]byte(p.LeastConsequence[purpose])); err != nil {
			return "least_consequence." + purpose, err
		}
	}
	spans := map[string]int64{"confirmation_seconds": *p.ConfirmationSeconds, "receipt_seconds": *p.ReceiptSeconds}
	for kind, span := range p.FreshSeconds {
		spans["fresh_seconds."+string(kind)] = span
	}
	for _, field := range slices.Sorted(maps.Keys(spans)) {
		if spans[field] < 1 || spans[field] > maxSeconds {
			return field, fmt.Errorf("must be from 1 to %d", maxSeconds)
		}
	}
	return "", nil
}

// ReceiptExpiry is when a receipt that is issued now lapses.
func (p Policy) ReceiptExpiry(now time.Time) time.Time {
	return after(now, *p.WithDefaults().ReceiptSeconds)
}

func (p Policy) least(purpose string) Consequence {
	if c, listed := p.LeastConsequence[purpose]; listed {
		return c
	}
	return p.OtherPurposes
}

func after(t time.Time, seconds int64) time.Time { return t.Add(time.Duration(seconds) * time.Second) }
