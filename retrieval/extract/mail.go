package extract

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/jhillyerd/enmime/v2"
	"github.com/jhillyerd/enmime/v2/mediatype"
)

var (
	shownHeaders     = []string{"From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject"}
	transportHeaders = []string{"Message-ID", "MIME-Version", "Received", "Return-Path", "Content-Type", "Content-Transfer-Encoding", "Delivered-To"}
	headerLine       = regexp.MustCompile(`^([!-9;-~]+)[ \t]*:`)
	mailboxLine      = regexp.MustCompile(`^\s*(From (?:[^\s:]+@[^\n]*|[^\n:]*\d:\d\d[^\n]*)\n)?`)
	nextMessage      = regexp.MustCompile(`\nFrom \S+ +\w{3} \w{3} [ \d]\d \d\d:\d\d[^\n]*\n[\w-]+: `)
)

// isMail tells a message from a memo that opens with From and To, whose other headings would be lost if it were read as one.
func isMail(extension string, data []byte) bool {
	data = data[len(mailboxLine.Find(data[:min(len(data), 1024)])):]
	shown, transport, others := 0, 0, 0
	for l := range bytes.Lines(data[:min(len(data), 256<<10)]) {
		if bytes.Count(l, []byte("\r")) > 2 { // its lines do not end in line feeds
			return false
		}
		m := headerLine.FindSubmatch(l)
		named := func(header string) bool { return strings.EqualFold(header, string(m[1])) }
		if len(bytes.TrimRight(l, "\r\n")) == 0 || (m == nil && shown+transport+others == 0) {
			break
		}
		switch {
		case l[0] == ' ' || l[0] == '\t':
		case m == nil:
			others++
		case slices.ContainsFunc(shownHeaders, named):
			shown++
		case slices.ContainsFunc(transportHeaders, named):
			transport++
		default:
			others++
		}
	}
	if extension == ".eml" {
		return shown+transport > 0
	}
	return shown+transport > 1 && (transport > 0 || others == 0)
}

// message builds the text of a mail, whichever way it was saved.
type message struct {
	writer
	sealed bool
}

func (m *message) header(name, value string) {
	if value = line(value, MaxText); value == "" {
		return
	}
	if name == "Subject" {
		m.Title = value
	}
	m.write(name + ": " + value)
	m.gap = lineGap
}

// body writes the first version of a body, and then each line of the others that has a word not yet written.
// Versions usually agree, but the plain one may be only a note that says to read the other.
func (m *message) body(versions ...string) {
	m.gap = paragraphGap
	if len(versions) == 1 {
		m.write(versions[0])
		return
	}
	written := map[string]bool{}
	for _, version := range versions {
		version = clean(version)
		var fresh strings.Builder
		for l := range strings.Lines(version) {
			if len(written) == 0 || slices.ContainsFunc(strings.FieldsFunc(l, notWord), func(w string) bool { return !written[w] }) {
				fresh.WriteString(l)
			}
		}
		m.write(fresh.String())
		for word := range strings.FieldsFuncSeq(version, notWord) {
			written[word] = true
		}
	}
}

// textOf takes the text of a body that was read as a document.
func (m *message) textOf(d *Document, err error) string {
	if err != nil {
		m.warn(PartUnreadable, "a version of the message's body is damaged, and was left out")
		return ""
	}
	for _, w := range d.Warnings {
		m.warn(w.Code, w.Detail)
	}
	return d.Text
}

// envelopedData is the object identifier that opens an encrypted S/MIME body.
const envelopedData = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03"

func (m *message) attachFile(name, kind string, data []byte) {
	switch {
	case strings.HasSuffix(kind, "-signature"):
	case bytes.Contains(data[:min(len(data), 32)], []byte(envelopedData)), strings.HasSuffix(name, ".rpmsg"),
		kind == "application/pgp-encrypted":
		m.sealed = true
	case kind == "message/rfc822" || kind == "multipart/signed":
		m.attach(Attachment{Name: strings.TrimSuffix(cmp.Or(name, "message"), ".eml") + ".eml", Bytes: data})
	default:
		m.attach(Attachment{Name: name, Bytes: data})
	}
}

func (m *message) finish(format Format) (*Document, error) {
	if m.sealed {
		return nil, encrypted()
	}
	return m.document(format), nil
}

func readMail(data []byte) (*Document, error) {
	separator := mailboxLine.FindSubmatch(data[:min(len(data), 1024)])
	if data = data[len(separator[0]):]; separator[1] != nil && nextMessage.Match(data) {
		return nil, unknown("a mailbox of several messages")
	}
	// Charsets are taken as declared, never guessed.
	root, err := enmime.NewParser(enmime.DisableCharacterDetection(true), enmime.MinCharsetDetectRunes(math.MaxInt),
		enmime.SetCustomParseMediaType(mediaType), enmime.SkipMalformedParts(true), enmime.MultipartWOBoundaryAsSinglePart(true),
		enmime.SetReadPartErrorPolicy(enmime.AllowCorruptTextPartErrorPolicy)).ReadParts(bytes.NewReader(data))
	if err != nil {
		return nil, damaged("message")
	}
	var m message
	for _, name := range shownHeaders {
		m.header(name, enmime.DecodeRFC2047(decode([]byte(strings.Join(root.Header.Values(name), ", ")), "")))
	}
	m.body(m.part(root))
	return m.finish(EML)
}

// mediaType disbelieves a claim to be ASCII, which programs make by default for text in UTF-8.
func mediaType(header string) (kind string, params map[string]string, invalid []string, err error) {
	kind, params, invalid, err = mediatype.Parse(header)
	if strings.EqualFold(params["charset"], "us-ascii") {
		delete(params, "charset")
	}
	return kind, params, invalid, err
}

// part returns the text that a part adds to the body, and attaches the rest.
func (m *message) part(p *enmime.Part) string {
	for _, e := range p.Errors {
		if e.Severe || e.Name == enmime.ErrorMissingBoundary || e.Name == enmime.ErrorCharsetConversion || e.Name == enmime.ErrorContentEncoding {
			m.warn(PartUnreadable, "a part of the message is cut short or wrongly encoded, so some of it may be missing")
		}
	}
	if p.FirstChild != nil {
		var texts []string
		for child := p.FirstChild; child != nil; child = child.NextSibling {
			texts = append(texts, m.part(child))
		}
		if p.ContentType != "multipart/alternative" {
			return strings.Join(texts, paragraphGap)
		}
		var merged message
		merged.body(texts...)
		return merged.text.String()
	}
	isBody := p.Disposition != "attachment" && p.FileName == ""
	switch {
	case isBody && p.ContentType == "text/html":
		return m.textOf(readHTML(decode(p.Content, "")))
	case isBody && (p.ContentType == "text/plain" || p.ContentType == "" || p.ContentType == "text"):
		return decode(p.Content, "")
	case isBody && (p.ContentType == "text/rfc822-headers" || p.ContentType == "message/delivery-status"):
		return decode(p.Content, "")
	case isBody && strings.HasPrefix(p.ContentType, "multipart/"):
		m.warn(PartUnreadable, "the parts of the message could not be told apart, and were left out")
	default:
		m.attachFile(p.FileName, p.ContentType, p.Content)
	}
	return ""
}
