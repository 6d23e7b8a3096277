package walllist

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Limits on a file.
const (
	MaxFile    = 32 << 20
	MaxRows    = 200_000
	maxColumns = 200
	// maxCells bounds memory, since a blank cell takes one byte of a file, or none.
	maxCells = 25 * MaxRows
	// maxTitleRows is how many rows that are not blank may come before the headings.
	maxTitleRows = 50
)

// sheet is a CSV file, or one sheet of a workbook.
type sheet struct {
	name  string
	lines []line
	cells int
}

// line is a row that is not blank, numbered as a spreadsheet shows it.
type line struct {
	number int
	cells  []cell
	// fault is set if the row could not be split into cells.
	fault string
}

type cell struct {
	// text is what the cell shows.
	text string
	// number is what a workbook holds, if the cell is a number that its text may not spell out.
	number string
	// date is that number as a date, where the cell has a format.
	date time.Time
}

// tidy drops what cannot be seen around a value, and gives line breaks and spaces one form.
func tidy(text string) string {
	return strings.TrimFunc(strings.ReplaceAll(lineBreaks.Replace(text), "\u00a0", " "), func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// add keeps a row unless it is blank.
func (s *sheet) add(l line) error {
	for len(l.cells) > 0 && l.cells[len(l.cells)-1].text == "" {
		l.cells = l.cells[:len(l.cells)-1]
	}
	switch s.cells += len(l.cells); {
	case len(l.cells) > maxColumns:
		return errTooLarge("%d columns", maxColumns)
	case len(s.lines) >= MaxRows:
		return errTooLarge("%d rows", MaxRows)
	case s.cells > maxCells:
		return errTooLarge("%d cells", maxCells)
	case len(l.cells) > 0 || l.fault != "":
		l.cells = slices.Clone(l.cells) // without the blanks
		s.lines = append(s.lines, l)
	}
	return nil
}

func errTooLarge(format string, limit int) error {
	return refusal.New(refusal.TooLarge, "file_too_large", "must have at most "+format, limit).At("file")
}

// headings returns the column that each cell names, or "".
func (l line) headings() []Column {
	columns := make([]Column, len(l.cells))
	for i, c := range l.cells {
		columns[i] = columnNames[fold(c.text)]
	}
	return columns
}

// header finds the row of headings: the first to name an id and something else or, failing that, an id alone.
// known is how many columns it names, and 0 if there is none.
func (s *sheet) header() (at, known int) {
	for i, l := range s.lines[:min(len(s.lines), maxTitleRows+1)] {
		named := slices.DeleteFunc(l.headings(), func(c Column) bool { return c == "" })
		switch {
		case !slices.ContainsFunc(named, func(c Column) bool { return c == idColumn || c == person || c == matter || c == key }):
		case len(named) > 1:
			return i, len(named)
		case known == 0:
			at, known = i, 1
		}
	}
	return at, known
}

// Place is where in a file a row is.
type Place struct {
	Sheet string `json:"sheet,omitzero"`
	Row   int    `json:"row,omitzero"`
}

func (p Place) String() string {
	if p.Sheet == "" {
		return fmt.Sprint("row ", p.Row)
	}
	return fmt.Sprintf("sheet %q, row %d", p.Sheet, p.Row)
}
