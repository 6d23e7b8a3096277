package warrant

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxText is the longest string that a field may hold, in bytes.
const MaxText = 500

// Value is a string or an integer. The two never equal each other, and money is an integer of minor units.
type Value struct {
	text    string
	number  int64
	integer bool
}

// Text is a string value.
func Text(s string) Value { return Value{text: s} }

// Integer is an integer value.
func Integer(n int64) Value { return Value{number: n, integer: true} }

// Types lists the JSON types that a value may have.
func (Value) Types() []string { return []string{"string", "integer"} }

// MarshalJSON writes a JSON string or number.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.integer {
		return json.Marshal(v.number)
	}
	return json.Marshal(v.text)
}

// UnmarshalJSON refuses fractions and exponents, so that no amount is ever rounded.
func (v *Value) UnmarshalJSON(raw []byte) error {
	var text string
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		*v = Integer(n)
	} else if raw[0] == '"' && json.Unmarshal(raw, &text) == nil && len(text) <= MaxText && !strings.ContainsRune(text, 0) {
		*v = Text(text)
	} else {
		return fmt.Errorf("must be a string of at most %d bytes, or a whole number (money in minor units)", MaxText)
	}
	return nil
}

// Bound is the values that one field may take: a list, or an inclusive range of integers.
type Bound struct {
	OneOf []Value `json:"one_of,omitzero"`
	Min   *int64  `json:"min,omitzero"`
	Max   *int64  `json:"max,omitzero"`
}

func (b Bound) check(name string) error {
	ranged := b.Min != nil || b.Max != nil
	switch {
	case ranged == (b.OneOf != nil):
		return errors.New("must have either one_of, or min or max")
	case !ranged && (len(b.OneOf) == 0 || len(b.OneOf) > MaxEntries):
		return fmt.Errorf("one_of must list 1 to %d values", MaxEntries)
	case b.Min != nil && b.Max != nil && *b.Min > *b.Max:
		return errors.New("min must not exceed max")
	case name == Items && (ranged || slices.ContainsFunc(b.OneOf, func(v Value) bool { return v.integer })):
		return errors.New("must be one_of a list of item ids")
	}
	return nil
}

// Covers reports whether every value is within the bound. The zero bound covers nothing.
func (b Bound) Covers(values ...Value) bool {
	return !slices.ContainsFunc(values, func(v Value) bool {
		if b.Min == nil && b.Max == nil {
			return !slices.Contains(b.OneOf, v)
		}
		return !v.integer || (b.Min != nil && v.number < *b.Min) || (b.Max != nil && v.number > *b.Max)
	})
}

// listed returns the bound's values, unless it is a range with more than a list could have.
func (b Bound) listed() ([]Value, bool) {
	if b.Min == nil && b.Max == nil {
		return b.OneOf, true
	}
	if b.Min == nil || b.Max == nil || uint64(*b.Max-*b.Min) >= MaxEntries {
		return nil, false
	}
	var values []Value
	for i := range *b.Max - *b.Min + 1 {
		values = append(values, Integer(*b.Min+i))
	}
	return values, true
}

func (b Bound) inside(other Bound) bool {
	if values, ok := b.listed(); ok {
		return other.Covers(values...)
	}
	m := b.meet(other)
	return m.OneOf == nil && same(m.Min, b.Min) && same(m.Max, b.Max)
}

func (b Bound) meet(other Bound) Bound {
	if b.OneOf == nil && other.OneOf == nil {
		return Bound{Min: tighter(b.Min, other.Min, func(a, b int64) bool { return a > b }), Max: tighter(b.Max, other.Max, func(a, b int64) bool { return a < b })}
	}
	if b.OneOf == nil {
		b, other = other, b
	}
	return Bound{OneOf: slices.DeleteFunc(slices.Clone(b.OneOf), func(v Value) bool { return !other.Covers(v) })}
}
