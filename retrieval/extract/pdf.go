package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	pdfwasm "github.com/klippa-app/go-pdfium/experimental/wazy"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/samyfodil/wazy"
	"github.com/samyfodil/wazy/api"
	"golang.org/x/sync/errgroup"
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
		config := wazy.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | api.CoreFeatureExceptionHandling)
		if e.cacheDir != "" {
			if cache, err := wazy.NewCompilationCacheWithDir(e.cacheDir); err == nil {
				config = config.WithCompilationCache(cache)
			}
		}
		pool, err := pdfwasm.Init(pdfwasm.Config{
			Context:  api.WithCompilationWorkers(api.WithMemoryAllocator(context.Background(), api.MemoryAllocatorFunc(newMemory)), runtime.GOMAXPROCS(0)),
			MaxTotal: maxInstances, RuntimeConfig: config, FSConfig: wazy.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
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

// memory is an instance's own. Left to itself, the runtime would recycle that of earlier instances.
type memory []byte

func newMemory(capacity, _ uint64) api.LinearMemory { return new(make(memory, 0, capacity)) }

func (m *memory) Reallocate(size uint64) []byte {
	*m = append(*m, make([]byte, int(size)-len(*m))...)
	return *m
}

func (m *memory) Free() { *m = nil }

// pdfFile is a PDF that is open in an instance of its own.
type pdfFile struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	form     references.FPDF_FORMHANDLE
	// out gathers warnings and attachments.
	out Document
}

const (
	// A PDF gets one instance for each pagesPerInstance pages, up to maxInstances or the number of CPUs.
	pagesPerInstance = 6
	maxInstances     = 4
)

func (e *pdfEngine) open(data []byte) (*pdfFile, error) {
	instance, err := e.instance()
	if err != nil {
		return nil, fmt.Errorf("start PDFium: %w", err)
	}
	opened, err := instance.OpenDocument(&requests.OpenDocument{FileReader: bytes.NewReader(data), FileReaderSize: int64(len(data))})
	if err == nil {
		return &pdfFile{Pdfium: instance, document: opened.Document}, nil
	}
	_ = instance.Close()
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, encrypted()
	}
	return nil, damaged("PDF")
}

// pages shares the pages out among instances, of which first is one. It returns each page's text and warning code.
func (e *pdfEngine) pages(first *pdfFile, data []byte) (texts, codes []string, err error) {
	count, err := first.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: first.document})
	if err != nil {
		return nil, nil, damaged("PDF")
	}
	n := count.PageCount
	texts, codes = make([]string, n), make([]string, n)
	files := make([]*pdfFile, max(1, min(n/pagesPerInstance, maxInstances, runtime.GOMAXPROCS(0))))
	var size atomic.Int64
	var shares errgroup.Group
	for share := range files {
		shares.Go(func() (err error) {
			f := first
			if share > 0 {
				if f, err = e.open(data); err != nil {
					return err
				}
				defer f.Close()
			}
			files[share] = f
			defer f.openForm()()
			for i := share * n / len(files); i < (share+1)*n/len(files); i++ {
				if texts[i], codes[i] = f.page(i); size.Add(int64(len(texts[i]))) > MaxText {
					return tooMuchText()
				}
			}
			return nil
		})
	}
	if err := shares.Wait(); err != nil {
		return nil, nil, err
	}
	for _, f := range files[1:] {
		first.out.Attachments = append(first.out.Attachments, f.out.Attachments...)
	}
	return texts, codes, nil
}

func (e *pdfEngine) read(data []byte) (*Document, error) {
	f, err := e.open(data)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	pages, codes, err := e.pages(f, data)
	if err != nil {
		return nil, err
	}
	f.attachments()
	w, flagged := writer{Document: f.out}, map[string][]int{}
	for i, text := range dehyphenate(pages) {
		w.section.Page, flagged[codes[i]] = i+1, append(flagged[codes[i]], i+1)
		w.write(text)
	}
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
