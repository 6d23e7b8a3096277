package use

import (
	"errors"
	"slices"
	"time"

	"github.com/ringfence/ringfence/labels"
)

// Mode is a way of relying on an item.
type Mode string

// The modes.
const (
	Personalise Mode = "personalise"
	Quote       Mode = "quote_attributed"
	Hypothesise Mode = "hypothesise"
	Verify      Mode = "verify"
	Fact        Mode = "use_as_fact"
	Deny        Mode = "deny"
)

// usable is in the order of the bits of Modes, which are stored.
var usable = []Mode{Personalise, Quote, Hypothesise, Verify, Fact}

// Values lists the modes.
func (Mode) Values() []string {
	return []string{"personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"}
}

// UnmarshalText reads the name of a mode.
func (m *Mode) UnmarshalText(name []byte) error { return labels.Parse(m, name) }

// Modes is a set of modes.
type Modes int16

// SetOf returns the set of these modes.
func SetOf(modes ...Mode) (set Modes) {
	for _, m := range modes {
		if i := slices.Index(usable, m); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

// Consequence is what it costs to be wrong.
type Consequence string

// The consequences, least first.
const (
	Low      Consequence = "low"
	Material Consequence = "material"
	High     Consequence = "high"
)

// Values lists the consequences, least first.
func (Consequence) Values() []string { return []string{"low", "material", "high"} }

// UnmarshalText reads the name of a consequence.
func (c *Consequence) UnmarshalText(name []byte) error { return labels.Parse(c, name) }

func gravest(all ...Consequence) Consequence {
	for _, c := range []Consequence{High, Material} {
		if slices.Contains(all, c) {
			return c
		}
	}
	return Low
}

// Use is what a caller means to do with items.
type Use struct {
	Subject     string      `json:"subject,omitzero"`
	Purpose     string      `json:"purpose,omitzero"`
	Mode        Mode        `json:"mode,omitzero" doc:"quote_attributed by default."`
	Consequence Consequence `json:"consequence,omitzero" doc:"low by default. The policy can raise it."`
	Attribute   string      `json:"attribute,omitzero"`
	Value       Value       `json:"value,omitzero" doc:"With attribute, the fact that the item is to support."`
	Action      string      `json:"action,omitzero" doc:"The only action for which the receipt will be a premise."`
	DiscloseTo  string      `json:"disclose_to,omitzero"`
	AsOf        *time.Time  `json:"as_of,omitzero" doc:"Quote what held at this time."`
}

// Check returns the name of a field that is malformed, and why.
func (u Use) Check() (field string, err error) {
	if u.Mode == Deny {
		return "mode", errors.New("deny is an outcome, and cannot be asked for")
	}
	return checkNames(u.Value, named{"subject", u.Subject}, named{"purpose", u.Purpose}, named{"attribute", u.Attribute},
		named{"action", u.Action}, named{"disclose_to", u.DiscloseTo})
}

// Decision is the gate's answer for one item.
type Decision struct {
	Mode          Mode            `json:"mode" doc:"deny under a prohibition; else the mode asked for, if it is allowed; else verify."`
	Allowed       []Mode          `json:"allowed" doc:"Every mode that this use could have asked for and been given."`
	Reasons       []labels.Reason `json:"reasons"`
	Obligations   []string        `json:"obligations" enum:"attribute,verify,readback,minimise"`
	PolicyVersion int32           `json:"policy_version"`
	ExpiresAt     *time.Time      `json:"expires_at"`
}
