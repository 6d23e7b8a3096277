package walllist

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ringfence/ringfence/internal/formula"
	"github.com/ringfence/ringfence/internal/refusal"
)

// readCSV takes as separator whichever gives the most headings.
func readCSV(file []byte, encodingName string) (*sheet, error) {
	encoding, err := htmlindex.Get(cmp.Or(encodingName, "utf-8"))
	if err != nil {
		return nil, refusal.Bad("encoding", "must be the name of an encoding, such as windows-1252")
	}
	if file, _, err = transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), file); err != nil {
		return nil, err
	}
	if bytes.IndexByte(file, 0) >= 0 {
		return nil, refusal.New(refusal.Unsupported, "unsupported_format",
			"is neither XLSX nor CSV text; save an .xls or password-protected workbook as plain .xlsx, and give encoding for UTF-16 with no byte-order mark").At("file")
	}
	text := lineBreaks.Replace(string(file))
	best, most := ',', 0
	for _, separator := range ",;\t|" {
		if top, err := split(text, separator, maxTitleRows+1); err == nil {
			if _, known := top.header(); known > most {
				best, most = separator, known
			}
		}
	}
	return split(text, best, MaxRows+1)
}

// maxRowBytes stops a row before it is split, which takes a hundred bytes for each separator.
const maxRowBytes = 1 << 20

func split(text string, separator rune, limit int) (*sheet, error) {
	row := &io.LimitedReader{R: strings.NewReader(text)}
	r := csv.NewReader(row)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.ReuseRecord = separator, -1, separator != '\t', true
	s := new(sheet)
	for folded := 0; len(s.lines) < limit; { // folded counts the line breaks inside cells
		row.N = maxRowBytes
		fields, err := r.Read()
		var l line
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			l = line{number: bad.StartLine - folded, fault: "has a stray or unclosed quotation mark"}
			if row.N == 0 { // there is no telling where the next row begins
				return s, s.add(l)
			}
		} else if row.N == 0 {
			return nil, errTooLarge("%d columns, and 1 MiB in a row", maxColumns)
		} else if err != nil { // the end, since a string cannot fail to be read
			break
		} else {
			start, _ := r.FieldPos(0)
			l.number = start - folded
			for _, field := range fields {
				l.cells, folded = append(l.cells, cell{text: formula.Unguard(tidy(field))}), folded+strings.Count(field, "\n")
			}
		}
		if err := s.add(l); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// writeCSV writes one table, whose first column says which list each row is of.
func writeCSV(w io.Writer, tables []table) error {
	var header []Column
	for _, column := range []Column{matter, key, person, name, classification, roles, active, agent, client, sensitivity, open, managers, dispute, side, validFrom, validUntil, reason} {
		if anyHas(tables, column) {
			header = append(header, column)
		}
	}
	// Without the byte-order mark, Excel reads UTF-8 as a legacy encoding.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	rows := [][]string{append([]string{string(listColumn)}, texts(header)...)}
	for _, t := range tables {
		for _, r := range t.records {
			row := []string{string(t.list)}
			for _, column := range header {
				row = append(row, formula.Guard(tidy(r[column])))
			}
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
