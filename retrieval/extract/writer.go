package extract

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Gaps between pieces of text.
const (
	cellGap      = " | "
	lineGap      = "\n"
	paragraphGap = "\n\n"
)

// writer builds a Document's text and sections.
type writer struct {
	Document
	text strings.Builder
	// gap goes before the next text, if any comes.
	gap     string
	section Section
	// counted is the whole part of the last paragraph number.
	counted int
}

// write adds text, and a paragraph's gap after it.
func (w *writer) write(text string) {
	if text = strings.TrimSpace(clean(text)); text == "" {
		return
	}
	if w.text.Len() > 0 {
		w.text.WriteString(w.gap)
	}
	if n := len(w.Sections); n == 0 || w.Sections[n-1].Page != w.section.Page || w.Sections[n-1].Paragraph != w.section.Paragraph {
		w.section.Start = w.text.Len()
		w.Sections = append(w.Sections, w.section)
	}
	w.text.WriteString(text)
	w.gap = paragraphGap
}

// cite starts the paragraph with this number, or with none.
func (w *writer) cite(number string) {
	w.section.Paragraph = number
	if n, ok := wholePart(number); ok {
		w.counted = n
	}
}

func wholePart(number string) (int, bool) {
	whole, _, _ := strings.Cut(number, ".")
	n, err := strconv.Atoi(whole)
	return n, err == nil
}

var typedNumber = regexp.MustCompile(`^(?:(\d{1,4}(?:\.\d{1,3}){1,5})\.?|(\d{1,4})\.|\[(\d{1,4})\])(?:[\s\x{a0}]|$)`)

// citeTyped starts a paragraph if text opens with a number that is due, or nearly. Any other number is taken for
// a year, an amount, or a paragraph quoted from elsewhere.
func (w *writer) citeTyped(text string) bool {
	number := w.due(text)
	if number != "" {
		w.cite(number)
	}
	return number != ""
}

func (w *writer) due(text string) string {
	m := typedNumber.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return ""
	}
	number := m[1] + m[2] + m[3]
	n, _ := wholePart(number)
	// A first paragraph after a heading starts a schedule, or another judge's reasons.
	if (n > w.counted && n <= w.counted+3) || (m[1] != "" && n == w.counted && n > 0) || (n == 1 && w.section.Paragraph == "") {
		return number
	}
	return ""
}

func (w *writer) document(format Format) *Document {
	w.Format, w.Text, w.Title = format, w.text.String(), line(w.Title, maxName)
	return &w.Document
}

var respell = strings.NewReplacer("\r\n", "\n", "ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi", "ﬄ", "ffl", "ﬅ", "st", "ﬆ", "st")

// clean spells text as someone searching would type it. It stops short of NFKC, which reads 10² as 102.
func clean(text string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch r {
		case '\n', '\t':
			return r
		case '\r', '\v', '\f', '\u0085', '\u2028', '\u2029':
			return '\n'
		case '\u00a0', '\u2007', '\u202f':
			return ' '
		case '\u2010', '\u2011':
			return '-'
		case '\u00ad', '\u200b', '\u2060', '\ufeff', '\ufffe', '\uffff':
			return -1
		}
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, respell.Replace(text)))
}

// line is text on one line of at most limit bytes.
func line(text string, limit int) string {
	text = strings.Join(strings.Fields(clean(text)), " ")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

func notWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
