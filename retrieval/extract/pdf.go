package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// pdfEngine runs PDFium as WebAssembly, with no files mounted. Each PDF gets a fresh instance, so that
// nothing of one matter's file is in the memory that another's can reach.
type pdfEngine struct {
	// cacheDir keeps the compiled module, which takes seconds to make. It may be empty.
	cacheDir string
	pool     pdfium.Pool
}

func (e *pdfEngine) instance() (pdfium.Pdfium, error) {
	if e.pool == nil {
		config := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
		if e.cacheDir != "" {
			if cache, err := wazero.NewCompilationCacheWithDir(e.cacheDir); err == nil {
				config = config.WithCompilationCache(cache)
			}
		}
		pool, err := webassembly.Init(webassembly.Config{
			Context:  experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
			MaxTotal: 1, RuntimeConfig: config, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		})
		if err != nil && e.cacheDir != "" { // a full disk or a spoilt cache costs only time
			e.cacheDir = ""
			return e.instance()
		}
		if err != nil {
			return nil, err
		}
		e.pool = pool
	}
	return e.pool.GetInstanceWithContext(context.Background())
}

// pdfFile is an open PDF.
type pdfFile struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	form     references.FPDF_FORMHANDLE
	out      *Document
}

func (e *pdfEngine) read(data []byte) (*Document, error) {
	instance, err := e.instance()
	if err != nil {
		return nil, fmt.Errorf("start PDFium: %w", err)
	}
	defer instance.Close()
	opened, err := instance.OpenDocument(&requests.OpenDocument{FileReader: bytes.NewReader(data), FileReaderSize: int64(len(data))})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, encrypted()
	}
	if err != nil {
		return nil, damaged("PDF")
	}
	var w writer
	f := pdfFile{Pdfium: instance, document: opened.Document, out: &w.Document}
	count, err := f.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: f.document})
	if err != nil {
		return nil, damaged("PDF")
	}
	defer f.openForm()()
	pages, flagged, size := make([]string, count.PageCount), map[string][]int{}, 0
	for i := range pages {
		var code string
		pages[i], code = f.page(i)
		flagged[code] = append(flagged[code], i+1)
		if size += len(pages[i]); size > MaxText {
			return nil, tooMuchText()
		}
	}
	for i, text := range dehyphenate(pages) {
		w.section.Page = i + 1
		w.write(text)
	}
	f.attachments()
	if w.text.Len() == 0 && len(w.Attachments) == 0 {
		if len(flagged[PagesWithoutText]) == 0 {
			return nil, refuseUnreadablePDF()
		}
		return nil, noTextLayer()
	}
	for _, kind := range [][2]string{
		{PagesWithoutText, "these pages have no text layer: they are scanned or blank"},
		{PagesMostlyImage, "these pages are a picture with a few words, as a stamped scan is; only those words were read"},
		{PagesUnreadable, "these pages are damaged, or their fonts do not say which letters they show; they were left out"},
	} {
		if pages := flagged[kind[0]]; pages != nil {
			w.warn(kind[0], kind[1], pages...)
		}
	}
	return w.document(PDF), nil
}

func refuseUnreadablePDF() error {
	e := damaged("PDF")
	e.Detail = "the PDF is damaged, or its fonts do not say which letters they show; print it to a new PDF and run OCR"
	return e
}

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

// attachments reads the files of a portfolio.
func (f *pdfFile) attachments() {
	got, err := f.GetAttachments(&requests.GetAttachments{Document: f.document})
	if err != nil {
		f.out.warn(PartUnreadable, "the files attached to the PDF are damaged, and were left out")
		return
	}
	for _, a := range got.Attachments {
		f.out.attach(Attachment{Name: a.Name, Bytes: a.Content})
	}
}
