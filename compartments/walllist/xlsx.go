package walllist

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/xuri/excelize/v2"

	"github.com/ringfence/ringfence/internal/refusal"
)

// maxUnzipped bounds a workbook's XML, all of which stays in memory.
const maxUnzipped = 128 << 20

func isZip(file []byte) bool { return bytes.HasPrefix(file, []byte("PK\x03\x04")) }

func readXLSX(file []byte) ([]*sheet, error) {
	damaged := refusal.New(refusal.Unsupported, "unsupported_format", "is not an XLSX workbook, is damaged, or unzips to more than %d MiB", maxUnzipped>>20).At("file")
	book, err := excelize.OpenReader(bytes.NewReader(file), excelize.Options{UnzipSizeLimit: maxUnzipped, UnzipXMLSizeLimit: maxUnzipped})
	if err != nil {
		return nil, damaged
	}
	defer book.Close()
	var sheets []*sheet
	rows, cells := 0, 0
	for _, name := range book.GetSheetList() {
		s, err := readSheet(book, name)
		if refusal.As(err) != nil {
			return nil, err
		} else if err != nil {
			return nil, damaged
		}
		if sheets, rows = append(sheets, s), rows+len(s.lines); rows > MaxRows {
			return nil, errTooLarge("%d rows", MaxRows)
		}
		if cells += s.cells; cells > maxCells {
			return nil, errTooLarge("%d cells", maxCells)
		}
	}
	if sheets == nil {
		return nil, damaged
	}
	return sheets, nil
}

// lossy matches text that, if it is a number's, may not be what was typed: 123.0010 is kept as 123.001, and
// only fifteen digits are kept at all.
var lossy = regexp.MustCompile(`^(\d+\.\d+|\d{16,}|[\d.]+[Ee][+-]?\d+)$`)

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// readSheet reads hidden and filtered rows too: they are still part of the list.
func readSheet(book *excelize.File, name string) (*sheet, error) {
	shown, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	defer shown.Close()
	held, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	from1904 := properties.Date1904 != nil && *properties.Date1904
	s := &sheet{name: name}
	for number, reached := 1, 0; held.Next(); number++ {
		values, err := held.Columns(excelize.Options{RawCellValue: true})
		var texts []string
		if err == nil && slices.ContainsFunc(values, isNumber) { // only a number can be shown as something else
			for reached < number && shown.Next() {
				reached++
			}
			texts, err = shown.Columns()
		}
		if err != nil {
			return nil, err
		}
		l := line{number: number, cells: make([]cell, len(values))}
		for i, value := range values {
			c := &l.cells[i]
			c.text = tidy(value)
			serial, err := strconv.ParseFloat(value, 64)
			formatted := i >= len(texts) || texts[i] != value
			if err != nil || (!formatted && !lossy.MatchString(value)) {
				continue
			}
			reference, _ := excelize.CoordinatesToCellName(i+1, number)
			kind, err := book.GetCellType(name, reference)
			if err != nil {
				return nil, err
			}
			if kind != excelize.CellTypeUnset && kind != excelize.CellTypeNumber {
				continue
			}
			if c.number = value; formatted && i < len(texts) {
				c.text = cmp.Or(tidy(texts[i]), value)
				c.date, _ = excelize.ExcelDateToTime(serial, from1904)
			}
		}
		if err := s.add(l); err != nil {
			return nil, err
		}
	}
	// The row reader stops without a word at broken XML. This parses the whole sheet, and so reports it.
	merged, err := book.GetMergeCells(name, true)
	if err := cmp.Or(held.Error(), err); err != nil && len(s.lines) > 0 {
		return nil, err
	}
	for _, m := range merged {
		s.fillDown(m)
	}
	return s, nil
}

// fillDown gives each row of a merged cell its value, as when a matter is written once beside its whole team.
func (s *sheet) fillDown(m excelize.MergeCell) {
	column, top, _ := excelize.CellNameToCoordinates(m.GetStartAxis())
	_, bottom, _ := excelize.CellNameToCoordinates(m.GetEndAxis())
	at, found := slices.BinarySearchFunc(s.lines, top, func(l line, number int) int { return l.number - number })
	if !found || column < 1 || column > len(s.lines[at].cells) {
		return
	}
	for i := at + 1; i < len(s.lines) && s.lines[i].number <= bottom; i++ {
		l := &s.lines[i]
		l.cells = append(l.cells, make([]cell, max(0, column-len(l.cells)))...)
		l.cells[column-1] = s.lines[at].cells[column-1]
	}
}

// writeXLSX writes a sheet for each list. Every column is formatted as text, so ids typed in later keep their zeros.
func writeXLSX(w io.Writer, tables []table) error {
	book := excelize.NewFile()
	defer book.Close()
	if err := book.SetSheetName(book.GetSheetName(0), string(tables[0].list)); err != nil {
		return err
	}
	const textFormat = 49
	text, err := book.NewStyle(&excelize.Style{NumFmt: textFormat})
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := writeSheet(book, t, text); err != nil {
			return err
		}
	}
	return book.Write(w)
}

// writeSheet does not stream, since excelize's stream writer spills to temporary files.
func writeSheet(book *excelize.File, t table, style int) error {
	name, columns := string(t.list), shapes[t.list].columns()
	last, _ := excelize.ColumnNumberToName(len(columns))
	_, err := book.NewSheet(name)
	err = cmp.Or(err, book.SetColStyle(name, "A:"+last, style), book.SetColWidth(name, "A", last, 24),
		book.SetPanes(name, &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}),
		book.SetSheetRow(name, "A1", new(texts(columns))))
	for row, r := range t.records {
		for i, column := range columns {
			if reference, _ := excelize.CoordinatesToCellName(i+1, row+2); r[column] != "" && err == nil {
				err = book.SetCellStr(name, reference, r[column])
			}
		}
	}
	return err
}
