package api

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Limits on any JSON body, which no request that keeps to its own fields' limits can pass.
const (
	maxEntries = 10_000
	maxValues  = 2_000_000
)

// decode reads a JSON body strictly: no unknown or repeated fields, and no invalid UTF-8. An empty body is
// an empty object. Its errors name the field and never quote a value.
func decode(raw []byte, into any) error {
	raw = bytes.TrimPrefix(raw, []byte("\ufeff"))
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	if err := checkCounts(raw); err != nil {
		return err
	}
	err := json.Unmarshal(raw, into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(e.Err, json.ErrUnknownName) {
			return refusal.New(refusal.Invalid, "unknown_field", "is not a field of this request").At(fieldAt(e.JSONPointer))
		}
		if e.JSONKind != '"' && e.JSONKind != 0 && !decodesItself(e.GoType) {
			e.Err = nil
		}
		return refusal.Bad(fieldAt(e.JSONPointer), "%s", expectation(e.GoType, e.Err))
	}
	malformed := refusal.New(refusal.Malformed, "malformed_json", "is not valid JSON in UTF-8").At("body")
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		malformed.Field = fieldAt(e.JSONPointer)
		malformed.Detail += " (at byte " + strconv.FormatInt(e.ByteOffset, 10) + ")"
		if errors.Is(err, jsontext.ErrDuplicateName) {
			malformed.Detail = "is given twice"
		}
	}
	return malformed
}

// checkCounts refuses a body that would take far more memory decoded than it does as text: three bytes of JSON
// can stand for a struct of hundreds. It leaves bad syntax for the decoder to word.
func checkCounts(raw []byte) error {
	if bytes.Count(raw, []byte(",")) < maxEntries {
		return nil
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for values := 0; ; {
		token, err := tokens.ReadToken()
		if err != nil {
			return nil
		}
		kind, entries := tokens.StackIndex(tokens.StackDepth())
		if token.Kind() == '{' || token.Kind() == '[' || (kind == '{' && entries%2 == 1) {
			continue // a value is counted where it ends, and a name not at all
		}
		if kind == '{' {
			entries /= 2
		}
		if entries > maxEntries {
			return refusal.New(refusal.Invalid, "too_many", "is far too long: any list may have at most %d entries, and most may have fewer", maxEntries).
				At(fieldAt(tokens.StackPointer().Parent()))
		}
		if values++; values > maxValues {
			return refusal.New(refusal.Invalid, "too_many", "must have at most %d values in all", maxValues).At("body")
		}
	}
}

// fieldAt turns /label/owners/0 into label.owners[0].
func fieldAt(pointer jsontext.Pointer) string {
	var field strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field.WriteString("[" + token + "]")
		} else {
			field.WriteString("." + token)
		}
	}
	if field.Len() == 0 {
		return "body"
	}
	return shorten(strings.TrimPrefix(field.String(), "."))
}

// shorten bounds a name that the caller chose.
func shorten(name string) string { return strings.ToValidUTF8(name[:min(len(name), 100)], "") }

// expectation says what a value of type t must look like. cause is the error from parsing text as one, if any.
func expectation(t reflect.Type, cause error) string {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == nil:
		return "is not valid"
	case t == reflect.TypeFor[time.Time]():
		return "must be an RFC 3339 time, such as 2030-01-31T09:00:00Z"
	case decodesItself(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if cause != nil {
			return cause.Error()
		}
		return "must be a string"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "must be true or false"
	case reflect.String:
		return "must be a string"
	case reflect.Slice, reflect.Array:
		return "must be a list"
	case reflect.Struct, reflect.Map:
		return "must be an object"
	case reflect.Float32, reflect.Float64:
		return "must be a number"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "must be a whole number of at most " + strconv.Itoa(t.Bits()) + " bits"
	}
	return "is not valid"
}

func decodesItself(t reflect.Type) bool {
	return t != nil && t != reflect.TypeFor[time.Time]() && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}
