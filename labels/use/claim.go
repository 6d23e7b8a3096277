// Package use is the factual-use gate: being allowed to read an item is not being allowed to rely on it.
//
// It is pure and deterministic, and has no score: a prohibition cannot be outweighed, and what is unknown is
// never guessed.
package use

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/warrant"
)

// Kind is what sort of statement a claim is.
type Kind string

// The kinds of claim.
const (
	Preference  Kind = "preference"
	Assertion   Kind = "assertion"
	Observation Kind = "observation"
	Inference   Kind = "inference"
	Instruction Kind = "instruction"
	Delegation  Kind = "delegation"
)

// Values lists the kinds.
func (Kind) Values() []string {
	return []string{"preference", "assertion", "observation", "inference", "instruction", "delegation", unknown}
}

// UnmarshalText reads the name of a kind.
func (k *Kind) UnmarshalText(name []byte) error { return labels.Parse(k, name) }

// Channel is how a claim arrived.
type Channel string

// Values lists the channels.
func (Channel) Values() []string {
	return []string{"user", "tool", "sensor", "model", "import", unknown}
}

// UnmarshalText reads the name of a channel.
func (c *Channel) UnmarshalText(name []byte) error { return labels.Parse(c, name) }

// Basis is the authority on which a claim is held.
type Basis string

// Values lists the bases.
func (Basis) Values() []string {
	return []string{"consent", "contract", "law", "policy", "none", unknown}
}

// UnmarshalText reads the name of a basis.
func (b *Basis) UnmarshalText(name []byte) error { return labels.Parse(b, name) }

// Sensitivity is how much harm a claim can do.
type Sensitivity string

// Values lists the sensitivities.
func (Sensitivity) Values() []string { return []string{"ordinary", "confidential", "special", unknown} }

// UnmarshalText reads the name of a sensitivity.
func (s *Sensitivity) UnmarshalText(name []byte) error { return labels.Parse(s, name) }

// Value is what a claim says of an attribute. A number, true or false is taken as it is written.
type Value string

// Types lists the JSON types that a value may have.
func (Value) Types() []string { return []string{"string", "number", "boolean"} }

// UnmarshalJSON reads a string, a number or a boolean.
func (v *Value) UnmarshalJSON(raw []byte) error {
	switch raw[0] {
	case '{', '[':
		return errors.New("must be a string, a number, true or false")
	case '"', 'n':
		return json.Unmarshal(raw, (*string)(v))
	}
	*v = Value(raw)
	return nil
}

// unknown may be written for a field, and means the same as leaving it out.
const unknown = "unknown"

func known[T ~string](value T) bool { return value != "" && value != unknown }

// Claim types what an item says. Whatever is left out is unknown.
type Claim struct {
	Subject           string           `json:"subject,omitzero" doc:"Whom or what it is about. A person who has this id can confirm it."`
	Kind              Kind             `json:"kind,omitzero" doc:"An assertion by default."`
	Channel           Channel          `json:"channel,omitzero"`
	Origin            string           `json:"origin,omitzero" doc:"A registered origin that you may write as."`
	AcquiredAt        *time.Time       `json:"acquired_at,omitzero"`
	Attribute         string           `json:"attribute,omitzero"`
	Value             Value            `json:"value,omitzero"`
	ValidFrom         *time.Time       `json:"valid_from,omitzero"`
	ValidUntil        *time.Time       `json:"valid_until,omitzero"`
	CollectionPurpose string           `json:"collection_purpose,omitzero"`
	Purposes          []string         `json:"purposes,omitempty"`
	Basis             Basis            `json:"basis,omitzero"`
	GrantID           string           `json:"grant_id,omitzero" doc:"The consent behind it, or the grant that it remembers."`
	Modes             []Mode           `json:"modes,omitzero" doc:"The only modes in which it may be used."`
	DiscloseTo        []string         `json:"disclose_to,omitempty" doc:"To whom, besides its subject, it may be disclosed."`
	Sensitivity       Sensitivity      `json:"sensitivity,omitzero"`
	Supersedes        string           `json:"supersedes,omitzero" doc:"An item by the same author or origin that this replaces."`
	Hint              *warrant.Warrant `json:"hint,omitzero" doc:"What the memory believes grant_id permits. It never decides an act."`
}

// Limits on a claim and a use.
const (
	MaxValue = 2000
	MaxNames = 100
)

type named struct{ field, value string }

// checkNames refuses a malformed value, and any malformed name that is given.
func checkNames(value Value, names ...named) (string, error) {
	if len(value) > MaxValue || strings.ContainsRune(string(value), 0) {
		return "value", fmt.Errorf("must be at most %d bytes long, with no NUL character", MaxValue)
	}
	for _, n := range names {
		if err := labels.CheckID(n.value); n.value != "" && err != nil {
			return n.field, err
		}
	}
	return "", nil
}

// Check returns the name of a field that is malformed, and why.
func (c Claim) Check() (field string, err error) {
	if field, err := checkNames(c.Value, named{"subject", c.Subject}, named{"origin", c.Origin}, named{"attribute", c.Attribute},
		named{"collection_purpose", c.CollectionPurpose}, named{"grant_id", c.GrantID}, named{"supersedes", c.Supersedes}); err != nil {
		return field, err
	}
	if err := labels.CheckIDs(c.Purposes, MaxNames); err != nil {
		return "purposes", err
	}
	if err := labels.CheckIDs(c.DiscloseTo, MaxNames); err != nil {
		return "disclose_to", err
	}
	if field, err := labels.CheckWindow(c.ValidFrom, c.ValidUntil); err != nil {
		return field, err
	}
	switch {
	case c.Modes != nil && (len(c.Modes) == 0 || len(c.Modes) > MaxNames):
		return "modes", errors.New(`must name a mode; leave it out for any, or give ["deny"] for none`)
	case c.Hint == nil:
		return "", nil
	case c.GrantID == "":
		return "grant_id", errors.New("is required with a hint")
	}
	field, err = c.Hint.Check()
	return "hint." + field, err
}

// HasOrigin reports whether the claim names an origin.
func (c Claim) HasOrigin() bool { return known(c.Origin) }

// Topic is what the claim gives a value for. It is false if the subject, attribute or value is unknown.
func (c Claim) Topic() ([2]string, bool) {
	return [2]string{c.Subject, c.Attribute}, known(c.Subject) && known(c.Attribute) && known(c.Value)
}

// About reports whether the claim's subject is this person.
func (c Claim) About(person string) bool {
	return known(c.Subject) && (c.Subject == person || c.Subject == string(labels.Person(person)))
}

func (c Claim) namesPurposes() bool {
	return known(c.CollectionPurpose) || slices.ContainsFunc(c.Purposes, known)
}

// kind counts what a model says it observed as an inference.
func (c Claim) kind() Kind {
	switch {
	case !known(c.Kind):
		return Assertion
	case c.Kind == Observation && c.Channel == "model":
		return Inference
	}
	return c.Kind
}
