package web

import (
	"bytes"
	"cmp"
	"encoding"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval/extract"
)

const (
	maxForm   = 1 << 20
	maxUpload = extract.MaxFile + maxForm
)

// A form is the query of a GET or the body of a POST, never both. Reading a field that is malformed sets bad,
// which a page checks once it has read them all.
type form struct {
	values url.Values
	files  []file
	bad    error
}

type file struct {
	name string
	data []byte
}

var errForm = refusal.New(refusal.Malformed, "malformed", "the form did not arrive whole; go back and send it again")

// readForm keeps files in memory, so that no copy is left on disk.
func (v *visit) readForm(limit int64) (err error) {
	raw := []byte(v.r.URL.RawQuery)
	if v.r.Method == http.MethodPost {
		if raw, err = api.ReadBody(v.w, v.r, limit); err != nil {
			return err
		}
	}
	if kind, params, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		err = v.readParts(multipart.NewReader(bytes.NewReader(raw), params["boundary"]))
	} else {
		v.values, err = url.ParseQuery(string(raw))
	}
	if err != nil {
		return errForm
	}
	for _, values := range v.values {
		for _, value := range values {
			if err := refusal.Text("form", value, int(limit)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *form) readParts(parts *multipart.Reader) error {
	for f.values = (url.Values{}); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut short
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		switch {
		case err != nil:
			return err
		case part.FileName() != "":
			f.files = append(f.files, file{part.FileName(), content})
		default:
			f.values.Add(part.FormName(), string(content))
		}
	}
}

// Get returns a field without the space around it.
func (f *form) Get(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(f.values.Get(name), "\r\n", "\n"))
}

// Fields is the form as it was sent, less some fields, for a page that sends it on.
func (f *form) Fields(except ...string) url.Values {
	fields := url.Values{}
	for name, values := range f.values {
		if !slices.Contains(except, name) {
			fields[name] = values
		}
	}
	return fields
}

func (f *form) ticked(name string) bool { return f.Get(name) != "" }

// lines returns the lines of a field that are not blank. It is nil if there are none.
func (f *form) lines(name string) (lines []string) {
	for line := range strings.Lines(f.Get(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (f *form) refuse(name, why string) { f.bad = cmp.Or(f.bad, error(refusal.Bad(name, "%s", why))) }

type parser[T any] interface {
	*T
	encoding.TextUnmarshaler
}

// every parses each value of a field that is not blank.
func every[T any, P parser[T]](f *form, name string) (all []T) {
	for _, text := range f.values[name] {
		var value T
		if text == "" {
			continue
		}
		if err := P(&value).UnmarshalText([]byte(text)); err != nil {
			f.refuse(name, err.Error())
		}
		all = append(all, value)
	}
	return all
}

// one parses a field, and gives the zero value if it is blank.
func one[T any, P parser[T]](f *form, name string) (value T) {
	if all := every[T, P](f, name); len(all) > 0 {
		return all[0]
	}
	return value
}

// number is nil if the field is blank.
func (f *form) number(name string, bits int) *int64 {
	if f.Get(name) == "" {
		return nil
	}
	n, err := strconv.ParseInt(f.Get(name), 10, bits)
	if err != nil {
		f.refuse(name, "must be a whole number, and not a huge one")
	}
	return &n
}

// whole is number, with 0 for a blank.
func (f *form) whole(name string) int { return int(*cmp.Or(f.number(name, 32), new(int64))) }

// period reads a first and a last day, in UTC, as the first moment in it and the first moment after it.
func (f *form) period() (from, until *time.Time) {
	day := func(name string, after int) *time.Time {
		if f.Get(name) == "" {
			return nil
		}
		at, err := time.Parse(time.DateOnly, f.Get(name))
		if err != nil {
			f.refuse(name, "must be a date such as 2026-03-31")
		}
		return new(at.AddDate(0, 0, after))
	}
	return day("from", 0), day("until", 1)
}

func (f *form) paging(cursor string, limit int) database.Paging {
	return database.Paging{Limit: &limit, Cursor: f.Get(cursor)}
}

func (f *form) matter() labels.Compartment { return one[labels.Compartment](f, "matter") }

func (f *form) label() labels.Label {
	l := labels.Label{Classification: one[labels.Classification](f, "classification"), Compartment: f.matter(), Owners: every[labels.Owner](f, "owner")}
	for _, person := range f.lines("person_owners") {
		l.Owners = append(l.Owners, labels.Person(person))
	}
	return l
}
