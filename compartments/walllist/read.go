package walllist

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// row is one row of a list. Its record has an entry, perhaps empty, for each column that the sheet has.
type row struct {
	Place
	list    List
	record  record
	removes bool
}

func (r row) identity() identity { return r.record.identity(r.list) }

// identity tells apart the records of all lists.
type identity struct {
	list       List
	id, person string
}

func (r record) identity(list List) identity {
	s := shapes[list]
	if list == Sides {
		list = Matters
	}
	if s.tie == "" {
		return identity{list, r[s.ids[0]], ""}
	}
	return identity{list, r[s.ids[0]], r[person]}
}

// problem is a reason why a row cannot be taken. Its refusal's field is the column.
type problem struct {
	Place
	*refusal.Error
}

// Source is a sheet, and how it was read.
type Source struct {
	Sheet     string   `json:"sheet,omitzero"`
	HeaderRow int      `json:"header_row" doc:"Rows above it were taken for a title. 0 if the sheet has no headings and was left out."`
	Rows      int      `json:"rows"`
	Ignored   []string `json:"ignored,omitempty" doc:"The headings of columns that were left out."`
}

// reading is a file's rows, and what is wrong with the others.
type reading struct {
	Options
	calendar
	sources  []Source
	rows     []row
	problems []problem
	// partial is set if a whole sheet could not be read, so that rows which depend on it cannot be judged.
	partial bool
}

func read(file []byte, o Options) (*reading, error) {
	zone, err := time.LoadLocation(o.TimeZone)
	if err != nil || zone == time.Local {
		return nil, refusal.Bad("time_zone", "must be the name of a time zone, such as Europe/London")
	}
	var sheets []*sheet
	if isZip(file) {
		sheets, err = readXLSX(file)
	} else {
		sheets = make([]*sheet, 1)
		sheets[0], err = readCSV(file, o.Encoding)
	}
	if err != nil {
		return nil, err
	}
	r := &reading{Options: o, calendar: calendar{o.DateOrder, zone}}
	for _, s := range sheets {
		named := listNames[fold(s.name)]
		if len(sheets) == 1 && named == "" {
			named = listNames[fold(strings.TrimSuffix(o.Name, path.Ext(o.Name)))]
		}
		r.sheet(s, named)
	}
	if r.problems == nil && !slices.ContainsFunc(r.sources, func(s Source) bool { return s.HeaderRow > 0 }) {
		return nil, refusal.Bad("file", "%s", noHeadings)
	}
	return r, nil
}

const noHeadings = "has no row of headings, such as person, name, classification or matter, person, reason"

func (r *reading) refuse(at Place, column, format string, args ...any) {
	r.problems = append(r.problems, problem{at, refusal.Bad(column, format, args...)})
}

// sheet reads the rows under the headings. named is the list that the sheet's or file's name stands for, if any.
func (r *reading) sheet(s *sheet, named List) {
	at, known := s.header()
	if known == 0 {
		// Only a sheet that looks like no table at all, such as a cover, may be passed over.
		if wide := slices.IndexFunc(s.lines, func(l line) bool { return len(l.cells) > 1 }); len(s.lines) > 0 && !r.ignores(s.name) && (named != "" || wide >= 0) {
			r.refuse(Place{s.name, s.lines[max(0, wide)].number}, "", "the sheet %s", noHeadings)
			r.partial = true
		}
	}
	if known == 0 || r.ignores(s.name) {
		r.sources = append(r.sources, Source{Sheet: s.name})
		return
	}
	header, before := s.lines[at], len(r.problems)
	columns, top := r.columns(s.name, header), Place{s.name, header.number}
	list := cmp.Or(named, r.List)
	switch {
	case r.List != "" && list != r.List:
		r.refuse(top, "", "the name of the sheet or file says that these are %s, not %s", list, r.List)
	case list == "" && !slices.Contains(columns, listColumn):
		// Screens and clearances have the same columns, so the headings must never decide.
		r.refuse(top, "", "nothing says which list this is; give the list, name the sheet or file after it, or add a list column (%s)", strings.Join(list.Values(), ", "))
	}
	source := Source{Sheet: s.name, HeaderRow: header.number}
	if len(r.problems) > before {
		r.sources, r.partial = append(r.sources, source), true
		return
	}
	for i, column := range columns {
		if column == ignored {
			source.Ignored = append(source.Ignored, header.cells[i].text)
		}
	}
	for _, l := range s.lines[at+1:] {
		if !slices.Equal(l.cells, header.cells) { // a printed report repeats its headings
			r.line(Place{s.name, l.number}, l, columns, list)
			source.Rows++
		}
	}
	r.sources = append(r.sources, source)
}

func (r *reading) ignores(heading string) bool {
	return heading != "" && slices.ContainsFunc(r.Ignore, func(ignored string) bool { return strings.EqualFold(tidy(ignored), heading) })
}

const ignored Column = "-"

// columns refuses a heading that it does not know: a misspelt valid_until must not make a clearance last for ever.
func (r *reading) columns(sheet string, header line) []Column {
	columns, at := header.headings(), Place{sheet, header.number}
	for i, column := range columns {
		switch heading := header.cells[i].text; {
		case r.ignores(heading) || (column == "" && asides[fold(heading)] != ""):
			columns[i] = ignored
		case column == "" && heading != "":
			r.refuse(at, "", "%s is not a known heading; correct it, or say to ignore it", quote(heading))
		case column != "" && slices.Contains(columns[:i], column):
			r.refuse(at, string(column), "has two columns")
		}
	}
	return columns
}

func (r *reading) line(at Place, l line, columns []Column, list List) {
	if l.fault != "" {
		r.refuse(at, "", "%s", l.fault)
		return
	}
	cells := append(l.cells, make([]cell, max(0, len(columns)-len(l.cells)))...)
	if i := slices.Index(columns, listColumn); i >= 0 && (cells[i].text != "" || list == "") {
		if err := list.UnmarshalText([]byte(cells[i].text)); err != nil {
			r.refuse(at, string(listColumn), "%s %s", quote(cells[i].text), err)
			return
		}
		if r.List != "" && list != r.List {
			r.refuse(at, string(listColumn), "says %s, but the list was given as %s", list, r.List)
			return
		}
	}
	s, before := shapes[list], len(r.problems)
	next := row{Place: at, list: list, record: record{}}
	for i, c := range cells {
		var column Column
		if i < len(columns) {
			column = columns[i]
		}
		if column == idColumn && s.tie == "" {
			column = s.ids[0]
		}
		belongs := slices.Contains(s.ids, column) || slices.Contains(s.fields, column) || column == action
		switch {
		case column == ignored || column == listColumn:
		case c.text == "":
			if belongs && s.fresh[column] == "" && next.record[column] == "" {
				next.record[column] = ""
			}
		case column == "":
			r.refuse(at, "", "%s is under no heading", quote(c.text))
		case !belongs:
			r.refuse(at, string(column), "is not a column of %s, which have %s", list, strings.Join(texts(s.columns()), ", "))
		case next.record[column] != "":
			r.refuse(at, string(column), "has two columns")
		default:
			value, err := r.value(column, c)
			if next.record[column] = value; err != nil {
				r.refuse(at, string(column), "%s %s", quote(c.text), err)
			}
		}
	}
	for _, column := range s.ids {
		if next.record[column] == "" && len(r.problems) == before {
			r.refuse(at, string(column), "is required")
		}
	}
	if next.removes = next.record[action] == remove; next.removes && s.tie == "" {
		r.refuse(at, string(action), "%s cannot be removed; a leaver is made inactive", list)
	}
	if delete(next.record, action); len(r.problems) == before {
		r.rows = append(r.rows, next)
	}
}

func quote(text string) string { return fmt.Sprintf("%.60q", text) }
