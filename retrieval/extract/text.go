package extract

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// decode reads bytes as a browser does. The library looks at only the first kilobyte, so it is told when the whole is UTF-8.
func decode(data []byte, declared string) string {
	if declared == "" && utf8.Valid(data) {
		declared = "utf-8"
	}
	encoding, _, _ := charset.DetermineEncoding(data, "text/plain; charset="+declared)
	text, _ := encoding.NewDecoder().Bytes(data) // decoders replace what they cannot read
	return strings.TrimPrefix(string(text), "\ufeff")
}

var (
	inlineData      = regexp.MustCompile(`data:[\w/+.-]+;base64,[A-Za-z0-9+/=]+`)
	terminalColour  = regexp.MustCompile(`\x1b\[[\d;]*m`)
	markdownHeading = regexp.MustCompile(`^#{1,6} `)
)

// readText keeps text and Markdown as written, but for colour codes, and pictures that are spelt out in base 64.
func readText(text string) *Document {
	text = inlineData.ReplaceAllString(clean(terminalColour.ReplaceAllString(text, "")), "data:")
	var w writer
	start, end := 0, 0
	flush := func() {
		piece := text[start:end]
		w.write(piece)
		if !strings.HasSuffix(piece, paragraphGap) {
			w.gap = lineGap
		}
		start = end
	}
	for l := range strings.Lines(text) {
		if number := w.due(l); number != "" || markdownHeading.MatchString(l) {
			flush()
			w.cite(number)
		}
		end += len(l)
	}
	flush()
	return w.document(Text)
}
