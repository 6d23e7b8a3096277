package extract

import (
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
)

// stampLength is the most text that a page number, exhibit mark or court stamp comes to.
const stampLength = 120

// page returns a page's text, and the code of the warning that it calls for.
func (f *pdfFile) page(index int) (text, code string) {
	page := requests.Page{ByIndex: &requests.PageByIndex{Document: f.document, Index: index}}
	text, err := f.text(page)
	switch text = strings.TrimSpace(text); {
	case err != nil || isGibberish(text):
		text, code = "", PagesUnreadable
	case text == "":
		code = PagesWithoutText
	case len(text) <= stampLength && f.isPicture(page):
		code = PagesMostlyImage
	}
	return text + f.annotations(page), code
}

func (f *pdfFile) text(page requests.Page) (string, error) {
	loaded, err := f.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return "", err
	}
	defer func() { _, _ = f.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage}) }()
	count, err := f.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil || count.Count <= 0 {
		return "", err
	}
	got, err := f.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: count.Count})
	if err != nil {
		return "", err
	}
	return strings.TrimRight(got.Text, "\x00"), nil
}

// isGibberish notices glyph numbers standing in for letters, as a font without a Unicode map gives.
func isGibberish(text string) bool {
	odd, all := 0, 0
	for _, r := range text {
		if unicode.IsSpace(r) {
			continue
		}
		if all++; unicode.IsControl(r) || r == unicode.ReplacementChar || (r >= 0xe000 && r <= 0xf8ff) {
			odd++
		}
	}
	return odd > 10 && odd*4 > all
}

// isPicture reports whether images cover half of a page.
func (f *pdfFile) isPicture(page requests.Page) bool {
	size, err := f.GetPageSize(&requests.GetPageSize{Page: page})
	if err != nil {
		return false
	}
	var covered float64
	for i := range 100 {
		got, err := f.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			break
		}
		kind, err := f.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: got.PageObject})
		// Programs that paginate a bundle wrap each original page in a form.
		if err != nil || (kind.Type != enums.FPDF_PAGEOBJ_IMAGE && kind.Type != enums.FPDF_PAGEOBJ_FORM) {
			continue
		}
		if b, err := f.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: got.PageObject}); err == nil {
			covered += float64((b.Right - b.Left) * (b.Top - b.Bottom))
		}
	}
	return covered*2 > size.Width*size.Height
}
