// Package extract turns a file into text that can be cited by page or paragraph. It goes by a file's
// content, not its name, and it loses nothing silently: what it cannot read is a warning or a refusal.
//
// Files are parsed in child processes, under a deadline and a memory cap, so no file can stop the server.
// Content reaches them through pipes and is never written to disk.
package extract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Limits on one file, its attachments included.
const (
	MaxFile        = 512 << 20
	MaxText        = 64 << 20
	MaxAttachments = 1000
	// MaxDepth is how many messages deep an attachment may lie.
	MaxDepth    = 10
	maxName     = 500
	sectionSize = 256
)

// Format is what a file turned out to be.
type Format string

// The formats that are read. Text includes Markdown and CSV.
const (
	PDF  Format = "pdf"
	DOCX Format = "docx"
	XLSX Format = "xlsx"
	EML  Format = "eml"
	MSG  Format = "msg"
	HTML Format = "html"
	RTF  Format = "rtf"
	Text Format = "text"
)

// Document is what a file says.
type Document struct {
	Format Format
	// Title is a message's subject or a web page's title.
	Title string
	// Text is valid UTF-8 with no control characters but tabs and newlines. It is empty only if there are attachments.
	Text string
	// Sections are in order, and the first starts at 0.
	Sections    []Section
	Warnings    []Warning
	Attachments []Attachment
}

// Section is a stretch of text with one citation. It runs to the start of the next.
type Section struct {
	Start     int
	Page      int
	Paragraph string
}

// Attachment is a file or message inside another. Exactly one of Document and Refusal is set.
type Attachment struct {
	Name string
	// Bytes is nil for a message that Outlook embedded, which is not a file of its own.
	Bytes    []byte
	Document *Document
	Refusal  *refusal.Error
}

// Warning is something about a file that its text does not show.
type Warning struct {
	Code       string `json:"code"`
	Detail     string `json:"detail"`
	Pages      []int  `json:"pages,omitzero"`
	Attachment string `json:"attachment,omitzero" doc:"The attachment that this is about."`
	Reason     string `json:"reason,omitzero" doc:"For an attachment that was not read, the code that it would be refused with."`
}

// The codes of warnings.
const (
	PagesWithoutText     = "pages_without_text"
	PagesMostlyImage     = "pages_mostly_image"
	PagesUnreadable      = "pages_unreadable"
	TrackedChanges       = "tracked_changes"
	HiddenText           = "hidden_text"
	PartUnreadable       = "part_unreadable"
	AttachmentUnreadable = "attachment_unreadable"
)

// The codes of refusals.
const (
	Encrypted     = "encrypted"
	NoTextLayer   = "no_text_layer"
	Empty         = "empty_file"
	UnknownFormat = "unknown_format"
	Damaged       = "damaged_file"
	TooLarge      = "too_large"
	TimedOut      = "timed_out"
)

// AllWarnings adds to a document's own warnings those of its attachments, and one for each that was not read.
func (d *Document) AllWarnings() []Warning {
	all := append([]Warning{}, d.Warnings...)
	for _, a := range d.Attachments {
		if a.Refusal != nil {
			all = append(all, Warning{Code: AttachmentUnreadable, Detail: a.Refusal.Detail, Attachment: a.Name, Reason: a.Refusal.Code})
			continue
		}
		for _, w := range a.Document.AllWarnings() {
			w.Attachment = strings.TrimSuffix(a.Name+"/"+w.Attachment, "/")
			all = append(all, w)
		}
	}
	return all
}

// size is what a document counts for against MaxText. Each section is stored and indexed by itself, so none is free.
func (d *Document) size() int { return max(len(d.Text), sectionSize*len(d.Sections)) }

func (d *Document) warn(code, detail string, pages ...int) {
	if !slices.ContainsFunc(d.Warnings, func(w Warning) bool { return w.Detail == detail }) {
		d.Warnings = append(d.Warnings, Warning{Code: code, Detail: detail, Pages: pages})
	}
}

func (d *Document) warnOfRevisions() {
	d.warn(TrackedChanges, "the document has revisions (tracked changes): insertions were read, and deletions left out")
}

func (d *Document) attach(a Attachment) {
	if a.Name = line(a.Name, maxName); a.Name == "" {
		a.Name = fmt.Sprintf("attachment %d", len(d.Attachments)+1)
	}
	d.Attachments = append(d.Attachments, a)
}

func encrypted() *refusal.Error {
	return refusal.New(refusal.Invalid, Encrypted, "the file is encrypted; send a copy without the password or protection")
}

func noTextLayer() *refusal.Error {
	return refusal.New(refusal.Invalid, NoTextLayer, "the file has no text layer, as when it is scanned; run OCR on it first")
}

func unknown(what string) *refusal.Error {
	return refusal.New(refusal.Unsupported, UnknownFormat,
		"the file's format is not supported: it is %s; send PDF, DOCX, XLSX, EML, MSG, HTML, RTF, Markdown or text", what)
}

// damaged takes no cause, because a parser's error may quote the file.
func damaged(what string) *refusal.Error {
	return refusal.New(refusal.Invalid, Damaged, "the %s is damaged or cut short, and cannot be read", what)
}

func tooLarge(format string, args ...any) *refusal.Error {
	return refusal.New(refusal.TooLarge, TooLarge, format, args...)
}

func tooMuchText() *refusal.Error {
	return tooLarge("the file holds more than %d MiB of text, or %d pages and numbered paragraphs", MaxText>>20, MaxText/sectionSize)
}

func tooDeep() *refusal.Error {
	return tooLarge("the attachment is more than %d messages deep", MaxDepth)
}
