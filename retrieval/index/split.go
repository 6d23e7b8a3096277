package index

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// PassageSize is the longest passage in bytes: about what a small embedding model reads.
const PassageSize = 1500

// A Span is a passage's place in its text, in bytes, with no white space at either end.
type Span struct{ Start, End int }

// Split divides text into passages of at most size bytes, losing only white space. It cuts at a
// paragraph if it can, then at the end of a sentence, a clause or a word, and never inside a rune.
// Blank text has no passages.
func Split(text string, size int) []Span {
	size = max(size, utf8.UTFMax)
	rest := strings.TrimRightFunc(text, unicode.IsSpace)
	end := len(rest)
	var spans []Span
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		if rest == "" {
			return spans
		}
		n := len(rest)
		if n > size {
			// Neither this passage nor the last should be a scrap.
			n = cut(rest, size/3, min(size, n-size/3))
		}
		start := end - len(rest)
		spans = append(spans, Span{start, start + len(strings.TrimRightFunc(rest[:n], unicode.IsSpace))})
		rest = rest[n:]
	}
}

// A pause says how good a place is to cut.
type pause int

const (
	insideWord pause = iota
	afterAbbreviation
	afterWord
	afterClause
	afterSentence
	afterParagraph
)

// cut returns the last of the best places to cut text in (from, to].
func cut(text string, from, to int) int {
	best, at := insideWord, 0
	previous := rune(0)
	for i, r := range text {
		if i > to && at > 0 {
			break
		}
		p := insideWord
		switch {
		case i <= from:
		case unicode.IsSpace(r) && !unicode.IsSpace(previous):
			p = pauseAt(text, i)
		case strings.ContainsRune("。！？", previous):
			p = afterSentence
		}
		if p >= best {
			best, at = p, i
		}
		previous = r
	}
	if at == 0 {
		return len(text)
	}
	return at
}

// pauseAt judges the run of white space that starts at text[i].
func pauseAt(text string, i int) pause {
	if text[i] == ' ' && isLetter(text[i-1]) && isLetter(text[i+1]) {
		return afterWord // the usual case, quickly
	}
	after := strings.TrimLeftFunc(text[i:], unicode.IsSpace)
	gap := text[i : len(text)-len(after)]
	lines := max(strings.Count(gap, "\n"), strings.Count(gap, "\r"))
	if lines > 1 || strings.ContainsAny(gap, "\f\u2029") {
		return afterParagraph
	}
	before := strings.TrimRight(text[:i], `"')]”’`)
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case last == '.' && abbreviated(before[:len(before)-1]):
		return afterAbbreviation
	case strings.ContainsRune(".!?。！？", last) && !unicode.IsLower(next):
		return afterSentence
	case lines > 0 || last == ';' || last == ':':
		return afterClause
	}
	return afterWord
}

var abbreviations = wordSet(`al app art arts ch cf cir cl co corp ct dr ed eg etc ex fed fig hon ibid id ie inc
	jj jr lj ltd mr mrs ms no nos para paras pp prof pt pub reg regs rev rr sch sec secs seq ss st stat
	subs supp viz vol vs`)

// abbreviated reports whether a full stop after text would close an initial or an abbreviation.
func abbreviated(text string) bool {
	word := text[len(strings.TrimRightFunc(text, unicode.IsLetter)):]
	return utf8.RuneCountInString(word) == 1 || abbreviations[strings.ToLower(word)]
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
