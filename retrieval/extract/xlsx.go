package extract

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// readWorkbook gives each sheet a page, and each row a line of cells as Excel shows them.
func readWorkbook(o office, data []byte) (*Document, error) {
	// With the two limits equal, excelize unpacks nothing into temporary files.
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{
		UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked, ShortDatePattern: "yyyy-mm-dd"})
	if err != nil {
		return nil, damaged("workbook")
	}
	defer book.Close()
	var w writer
	for i, sheet := range book.GetSheetList() {
		w.section.Page, w.gap = i+1, paragraphGap
		if err := w.sheet(book, sheet); err != nil {
			return nil, damaged("workbook")
		}
	}
	w.section.Page, w.gap = 0, paragraphGap
	var embedded []relation
	for _, part := range slices.Sorted(maps.Keys(o)) {
		if !strings.HasSuffix(part, ".xml") {
			continue
		}
		if strings.HasPrefix(part, "xl/worksheets/") {
			embedded = append(embedded, o.relations(part)...)
		}
		if strings.HasPrefix(part, "xl/drawings/") || strings.HasPrefix(part, "xl/diagrams/data") {
			w.shapes(o, part)
		}
	}
	w.attachEmbedded(o, embedded)
	return w.document(XLSX), nil
}

func (w *writer) sheet(book *excelize.File, sheet string) error {
	rows, err := book.GetRows(sheet)
	if err != nil {
		return err
	}
	heading := "Sheet: " + sheet
	add := func(text string) {
		w.write(heading)
		w.write(text)
		heading, w.gap = "", lineGap
	}
	for _, cells := range rows {
		if strings.TrimSpace(strings.Join(cells, "")) != "" {
			add(strings.Join(cells, cellGap))
		}
	}
	comments, err := book.GetComments(sheet)
	if err != nil {
		w.warn(PartUnreadable, "a sheet's comments are damaged, and were left out")
	}
	for _, c := range comments {
		text := c.Text
		for _, run := range c.Paragraph {
			text += run.Text
		}
		add("[Comment on " + c.Cell + "] " + text)
	}
	return nil
}

// shapes reads the text boxes that float over a sheet.
func (w *writer) shapes(o office, part string) {
	root, err := o.tree(part)
	if err != nil {
		w.warn(PartUnreadable, "a sheet's drawings are damaged, and were left out")
	}
	root.each("p", func(p *node) {
		var text strings.Builder
		p.each("t", func(t *node) { text.WriteString(t.text) })
		w.write(text.String())
	})
}
