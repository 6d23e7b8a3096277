// Package labels holds the rules for who may read an item and for what a stored answer inherits.
//
// Everything here is pure: no I/O, no clock, standard library only. A zero value grants nothing.
package labels

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Classification orders material by how closely it is held. The zero value means "not given".
type Classification int8

// The classifications, lowest first.
const (
	Public Classification = iota + 1
	Internal
	Confidential
	Privileged
)

var classificationNames = [...]string{"", "public", "internal", "confidential", "privileged"}

// Values lists the names that a classification may have.
func (Classification) Values() []string { return classificationNames[1:] }

func (c Classification) String() string { return classificationNames[c] }

// MarshalText gives the classification's name.
func (c Classification) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a classification's name.
func (c *Classification) UnmarshalText(name []byte) error {
	i := slices.Index(classificationNames[:], string(name))
	if i < 1 {
		return errors.New("must be one of " + strings.Join(c.Values(), ", "))
	}
	*c = Classification(i)
	return nil
}

// MaxID is the longest id of a person, key or compartment, in bytes.
const MaxID = 128

// CheckID reports why id cannot name a person, key or compartment. Ids are compared byte for byte.
func CheckID(id string) error {
	switch {
	case id == "" || len(id) > MaxID:
		return fmt.Errorf("must be 1 to %d bytes long", MaxID)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("must hold only printable characters")
	case strings.TrimSpace(id) != id:
		return errors.New("must not begin or end with a space")
	case id == "." || id == "..":
		return errors.New("must not be only dots")
	}
	return nil
}

// Compartment is the id of a matter or client. The empty string is no compartment, and null in JSON.
type Compartment string

// MarshalJSON writes no compartment as null.
func (c Compartment) MarshalJSON() ([]byte, error) {
	if c == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(c))
}

// UnmarshalText refuses an empty id: an unset variable in a client must not read as "no wall".
func (c *Compartment) UnmarshalText(id []byte) error {
	*c = Compartment(id)
	return CheckID(string(id))
}

// Owner is "everyone", "person:ID" or "key:ID".
type Owner string

// Everyone is every person in the tenant. It is neutral when owners are intersected.
const Everyone Owner = "everyone"

// Person is the owner that stands for one person.
func Person(id string) Owner { return Owner("person:" + id) }

// Key is the owner that stands for the holders of a shared key.
func Key(id string) Owner { return Owner("key:" + id) }

// Check reports why o is not an owner.
func (o Owner) Check() error {
	if o == Everyone {
		return nil
	}
	kind, id, _ := strings.Cut(string(o), ":")
	if (kind != "person" && kind != "key") || CheckID(id) != nil {
		return errors.New(`must be "everyone", "person:ID" or "key:ID"`)
	}
	return nil
}

// UnmarshalText reads an owner and checks its form.
func (o *Owner) UnmarshalText(text []byte) error {
	*o = Owner(text)
	return o.Check()
}

// MaxOwners is the most owners that one label may name.
const MaxOwners = 200

// Label says who may read an item. In a request, a field that is left out takes its default or adds nothing.
type Label struct {
	Classification Classification `json:"classification,omitzero"`
	Compartment    Compartment    `json:"compartment" required:"false"`
	Owners         []Owner        `json:"owners,omitzero"`
}

// Check returns the name of a field that is malformed, and why.
func (l Label) Check() (field string, err error) {
	if l.Compartment != "" {
		if err := CheckID(string(l.Compartment)); err != nil {
			return "compartment", err
		}
	}
	switch {
	case l.Owners != nil && len(l.Owners) == 0:
		return "owners", errors.New("must not be empty; leave it out for the default")
	case len(l.Owners) > MaxOwners:
		return "owners", fmt.Errorf("must name at most %d owners", MaxOwners)
	case slices.Contains(l.Owners, Everyone) && len(set(l.Owners)) > 1:
		return "owners", errors.New(`"everyone" must stand alone`)
	}
	for _, o := range l.Owners {
		if err := o.Check(); err != nil {
			return "owners", err
		}
	}
	return "", nil
}

// WithDefaults fills in what the author of a new item left out.
func (l Label) WithDefaults(author Asker) Label {
	if l.Classification == 0 {
		l.Classification = Confidential
	}
	switch {
	case l.Owners != nil:
		l.Owners = set(l.Owners)
	case l.Compartment != "":
		l.Owners = []Owner{Everyone}
	default:
		l.Owners = author.alone()
	}
	return l
}

// Narrows reports whether l admits nobody whom old refuses, whatever clearances and keys people come to hold.
func (l Label) Narrows(old Label) bool {
	return l.Classification >= old.Classification &&
		(old.Compartment == "" || l.Compartment == old.Compartment) &&
		(isEveryone(old.Owners) || subset(l.Owners, old.Owners))
}

func isEveryone(owners []Owner) bool { return len(owners) == 1 && owners[0] == Everyone }

// set returns a sorted copy without repeats.
func set[T ~string](values []T) []T { return slices.Compact(slices.Sorted(slices.Values(values))) }

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(v T) bool { return !slices.Contains(whole, v) })
}

// CheckIDs is CheckID for a list of at most limit names.
func CheckIDs(ids []string, limit int) error {
	if len(ids) > limit {
		return fmt.Errorf("must have at most %d entries", limit)
	}
	for _, id := range ids {
		if err := CheckID(id); err != nil {
			return fmt.Errorf("each entry %w", err)
		}
	}
	return nil
}

// CheckWindow returns the name of the end of a period that is malformed, and why. Either end may be nil.
func CheckWindow(from, until *time.Time) (field string, err error) {
	for i, edge := range []*time.Time{from, until} {
		if edge != nil && (edge.UTC().Year() < 1000 || edge.UTC().Year() > 9999) {
			return []string{"valid_from", "valid_until"}[i], errors.New("must lie in the years 1000 to 9999, in UTC; leave it out for no limit")
		}
	}
	if from != nil && until != nil && !until.After(*from) {
		return "valid_until", errors.New("must be after valid_from")
	}
	return "", nil
}
