// Package refusal is the one kind of error that a caller is shown. Its words are written by the server and
// never quote a text, title or query. Any other error is a fault, and is shown to nobody.
package refusal

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
	"uuid"
)

// Kind sorts refusals by what the caller can do about them.
type Kind int

// The kinds of refusal.
const (
	Malformed Kind = iota + 1
	Invalid
	TooLarge
	Unsupported
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	Unavailable
	RateLimited
	// Upstream and UpstreamTimeout are failures of an outside service.
	Upstream
	UpstreamTimeout
)

// Error is a refusal.
type Error struct {
	Kind   Kind
	Code   string
	Field  string
	Detail string
	// Items and Compartment say what was asked for. They go to the audit log, never to the caller.
	Items       []uuid.UUID
	Compartment string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Detail
	}
	return e.Field + ": " + e.Detail
}

// New returns a refusal with a stable code and a sentence that a person can act on.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// At names the field of the request that caused the refusal.
func (e *Error) At(field string) *Error { e.Field = field; return e }

// About notes the items that were asked for.
func (e *Error) About(items ...uuid.UUID) *Error { e.Items = items; return e }

// In notes the compartment that was asked for.
func (e *Error) In(compartment string) *Error { e.Compartment = compartment; return e }

// Bad refuses the value of one field.
func Bad(field, format string, args ...any) *Error {
	return New(Invalid, "invalid", format, args...).At(field)
}

// Denied refuses something that the caller may know of but may not do.
func Denied(format string, args ...any) *Error { return New(Forbidden, "forbidden", format, args...) }

// Absent is the one reply for a thing that is hidden and a thing that does not exist.
func Absent(what string) *Error { return New(NotFound, "not_found", "no such %s", what) }

// As returns the refusal in err's chain, or nil.
func As(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// Text refuses a field that is longer than limit bytes, or that Postgres could not store as text.
func Text(field, value string, limit int) error {
	switch {
	case len(value) > limit:
		return New(Invalid, "too_long", "must be at most %d bytes long", limit).At(field)
	case strings.IndexByte(value, 0) >= 0:
		return Bad(field, "must not hold a NUL character")
	case !utf8.ValidString(value):
		return Bad(field, "must be UTF-8")
	}
	return nil
}

// Required is Text for a field that must not be blank.
func Required(field, value string, limit int) error {
	if strings.TrimSpace(value) == "" {
		return Bad(field, "is required")
	}
	return Text(field, value, limit)
}

// Count refuses a list of more than limit entries.
func Count(field string, n, limit int) error {
	if n > limit {
		return New(Invalid, "too_many", "must have at most %d entries", limit).At(field)
	}
	return nil
}

// Check refuses a value that reports a malformed field of its own. prefix is where its fields are in the request.
func Check(prefix string, value interface{ Check() (string, error) }) error {
	if field, err := value.Check(); err != nil {
		return Bad(prefix+field, "%s", err)
	}
	return nil
}

// First returns the first of the errors that is not nil.
func First(errs ...error) error { return cmp.Or(errs...) }
