package database

import (
	"encoding/base64"
	"strings"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Sizes of a page of a list.
const (
	DefaultPage = 50
	MaxPage     = 200
)

// Paging asks for one page of a list. A cursor holds only the sort key of an entry that the reader was
// shown, so it says nothing of hidden entries, and nothing is gained by forging or borrowing one.
type Paging struct {
	Limit  *int   `query:"limit" minimum:"1" maximum:"200" doc:"Entries a page; 50 by default."`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

// Page is one page of a list.
type Page[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"next_cursor"`
}

// BadCursor refuses a cursor that the list did not give out.
func BadCursor() error { return refusal.Bad("cursor", "is not a cursor of this list") }

// Limit checks a requested number of entries.
func Limit(asked *int, byDefault int) (int, error) {
	switch {
	case asked == nil:
		return byDefault, nil
	case *asked < 1 || *asked > MaxPage:
		return 0, refusal.Bad("limit", "must be from 1 to %d", MaxPage)
	}
	return *asked, nil
}

// After returns the page size and the sort key that the page starts after; "" on the first page.
func (p Paging) After() (limit int, key string, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil || refusal.Text("cursor", string(raw), 2048) != nil {
		return 0, "", BadCursor()
	}
	limit, err = Limit(p.Limit, DefaultPage)
	return limit, string(raw), err
}

// Moment is the sort key of lists that run newest first.
type Moment struct {
	At time.Time
	ID uuid.UUID
}

// Key is the form that Cut takes.
func (m Moment) Key() string { return m.At.Format(time.RFC3339Nano) + " " + m.ID.String() }

// Before is After for a list that runs newest first.
func (p Paging) Before() (limit int, m Moment, err error) {
	limit, key, err := p.After()
	if err != nil || key == "" {
		return limit, Moment{At: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, err
	}
	at, id, _ := strings.Cut(key, " ")
	if m.At.UnmarshalText([]byte(at)) != nil || m.ID.UnmarshalText([]byte(id)) != nil {
		return 0, m, BadCursor()
	}
	return limit, m, nil
}

// Cut makes a page from entries fetched one past the limit.
func Cut[T any](entries []T, limit int, key func(T) string) Page[T] {
	if len(entries) <= limit {
		return Page[T]{Items: entries}
	}
	cursor := base64.RawURLEncoding.EncodeToString([]byte(key(entries[limit-1])))
	return Page[T]{Items: entries[:limit], NextCursor: &cursor}
}
