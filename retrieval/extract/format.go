package extract

import (
	"bytes"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/ringfence/ringfence/internal/refusal"
)

// parser reads files in this process. Only a worker uses it.
type parser struct{ pdf pdfEngine }

// parse reads one file, and leaves the attachments that are files unread.
func (p *parser) parse(name string, data []byte) (*Document, error) {
	d, err := p.byContent(strings.ToLower(path.Ext(name)), data)
	switch {
	case err != nil:
		return nil, err
	case d.size() > MaxText:
		return nil, tooMuchText()
	case d.Text == "" && len(d.Attachments) == 0:
		return nil, refusal.New(refusal.Invalid, Empty, "the file is empty: it holds no text")
	}
	return d, nil
}

var (
	image = regexp.MustCompile(`^(.PNG\r\n|GIF8[79]a|II\*\x00|MM\x00\*|(?s:.{6})(JFIF|Exif)\x00)`)
	// Text that is a program's data, and would be junk in an index.
	machineText = regexp.MustCompile(`^\s*(%!PS|<\?xml|<svg\b)`)
)

// byContent lets the extension settle only what content cannot: whether a memo is a message, or some tags a page.
func (p *parser) byContent(extension string, data []byte) (*Document, error) {
	head := data[:min(len(data), 1024)]
	switch {
	case bytes.HasPrefix(head, []byte("%PDF-")):
		return p.pdf.read(data)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return readOffice(data)
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")):
		return readCompound(data)
	case bytes.HasPrefix(head, []byte(`{\rtf`)):
		return readRTF(data)
	case image.Match(head):
		return nil, unknown("an image, with no text layer")
	case isMail(extension, data):
		return readMail(data)
	case bytes.Contains(head, []byte("%PDF-")) && bytes.Contains(data, []byte("endobj")):
		return p.pdf.read(data)
	case isBinary(decode(head, "")):
		return nil, unknown("of an unknown kind")
	}
	text := decode(data, "")
	opening := text[:min(len(text), 4096)]
	switch {
	case isBinary(text):
		return nil, unknown("of an unknown kind")
	case strings.HasPrefix(opening, "-----BEGIN PGP MESSAGE-----"):
		return nil, encrypted()
	case isMail(extension, []byte(clean(opening))): // saved again by an editor, with a byte-order mark or other line ends
		return readMail([]byte(clean(text)))
	case isHTML(extension, opening):
		return readHTML(text)
	case machineText.MatchString(opening):
		return nil, unknown("XML or PostScript")
	}
	return readText(text), nil
}

// isBinary allows the stray control character that old documents have. Random bytes have one in ten.
func isBinary(text string) bool {
	controls := 0
	for _, r := range text {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			controls++
		}
	}
	return controls > 1 && controls*50 > len(text)
}
