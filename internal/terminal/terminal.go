// Package terminal writes for a person at a command line. Text that came from a document, a file name or a
// server is shown as text: it cannot move the cursor, reorder a line, or pass for the command's own words.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ringfence/ringfence/labels"
)

const width = 88

func controls(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line returns text as one line that a terminal only displays.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case controls(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// JSON escapes the control characters that JSON allows inside a string. The value is unchanged.
func JSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r > '~' && controls(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Wrap fills a paragraph that begins with lead, and indents the lines after the first to match.
func Wrap(lead, text string) string {
	var out strings.Builder
	out.WriteString(lead)
	margin := utf8.RuneCountInString(lead)
	column := margin
	for i, word := range strings.Fields(Line(text)) {
		length := utf8.RuneCountInString(word)
		if i > 0 && column+1+length > width {
			out.WriteString("\n" + strings.Repeat(" ", margin))
			column = margin
		} else if i > 0 {
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += length
	}
	return out.String() + "\n"
}

// Label puts a whole label in words.
func Label(l labels.Label) string {
	place := "no compartment"
	if l.Compartment != "" {
		place = "in " + string(l.Compartment)
	}
	owners := make([]string, len(l.Owners))
	for i, owner := range l.Owners {
		owners[i] = string(owner)
	}
	return fmt.Sprintf("%s, %s, owned by %s", l.Classification, place, strings.Join(owners, " or "))
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
