package extract

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
)

// rtfDictionary primes the window of compressed RTF, as [MS-OXRTFCP] lays down.
const rtfDictionary = `{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript \fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0` +
	"\r\n" + `\par \pard\plain\f0\fs20\b\i\u\tab\tx`

// unpackRTF expands an Outlook body as far as it can. readRTF notices one that is cut short.
func unpackRTF(packed []byte) []byte {
	const header, window = 16, 4096
	if len(packed) < header {
		return nil
	}
	in := packed[header:]
	if string(packed[8:12]) == "MELA" {
		return in
	}
	out := append(make([]byte, window), rtfDictionary...)
	start := len(out)
	for len(in) > 0 {
		flags := in[0]
		in = in[1:]
		for bit := 0; bit < 8 && len(in) > 0; bit++ {
			if flags>>bit&1 == 0 {
				out, in = append(out, in[0]), in[1:]
				continue
			}
			if len(in) < 2 {
				return out[start:]
			}
			reference := int(binary.BigEndian.Uint16(in))
			in = in[2:]
			back := (len(out) - reference>>4) % window
			if back == 0 {
				return out[start:]
			}
			for range reference&15 + 2 {
				out = append(out, out[len(out)-back])
			}
		}
	}
	return out[start:]
}

// rtfGroup is the state that a closing brace restores.
type rtfGroup struct {
	skipped, deleted bool
	font             int
	// substitutes is how many characters follow each Unicode one, for older readers.
	substitutes int
}

type rtf struct {
	writer
	rtfGroup
	outer       []rtfGroup
	page        int
	defaultFont int
	fontPages   map[int]int
	toSkip      int
	line, notes strings.Builder
	// noteDepth is the depth of the footnote or comment being read, or 0.
	noteDepth int
	// Characters wait here until the run ends, since one may take several bytes or units.
	bytes []byte
	units []uint16
}

var (
	rtfSymbols = map[string]string{
		"line": "\n", "tab": "\t", "cell": cellGap, "nestcell": cellGap, "emdash": "—", "endash": "–", "bullet": "•", "lquote": "‘",
		"rquote": "’", "ldblquote": "“", "rdblquote": "”", "emspace": " ", "enspace": " ", "~": " ", "_": "-",
		"footnote": "\n[Footnote] ", "annotation": "\n[Comment] ",
	}
	rtfSkipped = map[string]bool{
		"fonttbl": true, "colortbl": true, "stylesheet": true, "info": true, "pict": true, "fldinst": true, "objdata": true,
		"listtable": true, "revtbl": true, "nonshppict": true, "sp": true, "xe": true, "tc": true,
	}
)

// readRTF reads what an RTF reader would show. HTML that Outlook wrapped in RTF shows its text that way too.
func readRTF(data []byte) (*Document, error) {
	r := rtf{substitutes: 1, page: 1252, fontPages: map[int]int{}}
	for len(data) > 0 && len(r.outer) < maxNesting {
		c := data[0]
		data = data[1:]
		switch c {
		case '\r', '\n':
		case '\\':
			data = r.control(data)
		case '{':
			r.flush()
			r.outer = append(r.outer, r.rtfGroup)
		case '}':
			r.flush()
			if len(r.outer) <= 1 {
				r.endParagraph()
				return r.document(RTF), nil
			}
			if len(r.outer) == r.noteDepth {
				r.noteDepth = 0
			}
			r.rtfGroup, r.outer, r.toSkip = r.outer[len(r.outer)-1], r.outer[:len(r.outer)-1], 0
		default:
			r.byte(c)
		}
	}
	return nil, damaged("RTF document")
}

func (r *rtf) byte(c byte) {
	switch {
	case r.toSkip > 0:
		r.toSkip--
	case !r.skipped:
		if len(r.units) > 0 {
			r.flush()
		}
		r.bytes = append(r.bytes, c)
	}
}

func (r *rtf) flush() {
	if len(r.bytes) > 0 {
		r.add(decode(r.bytes, codePage(cmp.Or(r.fontPages[r.font], r.page))))
	}
	r.add(string(utf16.Decode(r.units)))
	r.bytes, r.units = r.bytes[:0], r.units[:0]
}

func (r *rtf) add(text string) {
	switch {
	case r.skipped || r.deleted:
	case r.noteDepth > 0:
		r.notes.WriteString(text)
	default:
		r.line.WriteString(text)
	}
}

func (r *rtf) endParagraph() {
	r.citeTyped(r.line.String())
	r.write(strings.TrimSuffix(r.line.String(), cellGap))
	r.write(r.notes.String())
	r.line.Reset()
	r.notes.Reset()
}

// control reads what follows a backslash, and returns the rest.
func (r *rtf) control(data []byte) []byte {
	rest := bytes.TrimLeftFunc(data, func(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' })
	word := string(data[:len(data)-len(rest)])
	switch {
	case len(data) == 0:
		return nil
	case data[0] == '\'' && len(data) >= 3:
		if c, err := strconv.ParseUint(string(data[1:3]), 16, 8); err == nil {
			r.byte(byte(c))
		}
		return data[3:]
	case data[0] == '\\' || data[0] == '{' || data[0] == '}':
		r.byte(data[0])
		return data[1:]
	case bytes.HasPrefix(data, []byte(`*\shpinst`)), bytes.HasPrefix(data, []byte(`*\annotation`)): // a text box, a comment
		return data[1:]
	case word == "":
		r.word(string(data[:1]), 1)
		return data[1:]
	}
	after := bytes.TrimLeft(bytes.TrimPrefix(rest, []byte("-")), "0123456789")
	n, err := strconv.Atoi(string(rest[:len(rest)-len(after)]))
	if err != nil {
		n, after = 1, rest
	}
	after = bytes.TrimPrefix(after, []byte(" "))
	if word == "bin" {
		return after[min(max(n, 0), len(after)):]
	}
	r.word(word, n)
	return after
}

func (r *rtf) word(word string, n int) {
	if word != "u" || len(r.bytes) > 0 {
		r.flush()
	}
	switch word {
	case "u":
		r.units, r.toSkip = append(r.units, uint16(n)), r.substitutes
	case "uc":
		r.substitutes = n
	case "ansicpg":
		r.page = n
	case "deff":
		r.font, r.defaultFont = n, n
	case "f":
		r.font = n
	case "fcharset":
		r.fontPages[r.font] = fontPage(n)
	case "plain":
		r.font, r.deleted = r.defaultFont, false
	case "deleted", "revised":
		r.deleted = word == "deleted" && n != 0
		r.warnOfRevisions()
	case "footnote", "annotation":
		r.noteDepth = len(r.outer)
		r.add(rtfSymbols[word])
	case "objemb":
		r.warn(PartUnreadable, "a file that is embedded in the RTF was left out")
	case "par", "row", "sect", "page", "\n", "\r":
		if r.add("\n"); !r.skipped && !r.deleted && r.noteDepth == 0 {
			r.endParagraph()
		}
	default:
		r.skipped = r.skipped || word == "*" || rtfSkipped[word]
		r.add(rtfSymbols[word])
	}
}
