package index

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// spellings covers what Unicode decomposition leaves distinct but people type alike.
var spellings = strings.NewReplacer("’", "'", "‘", "'", "ʼ", "'", "§", " section ", "¶", " paragraph ",
	"æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ı", "i")

// fold removes differences of case, accent and typography.
func fold(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	var b strings.Builder
	b.Grow(len(text))
	// Folding tables are slow, so only the words that need them go through them.
	for chunk := range strings.SplitAfterSeq(text, " ") {
		if isASCII(chunk) {
			b.WriteString(strings.ToLower(chunk))
			continue
		}
		bare := strings.Map(func(r rune) rune {
			if 0x300 <= r && r <= 0x36f || unicode.Is(unicode.Cf, r) {
				return -1
			}
			return r
		}, cases.Fold().String(norm.NFKD.String(chunk)))
		b.WriteString(spellings.Replace(norm.NFC.String(bare)))
	}
	return b.String()
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// A word is a run of letters and digits, or one character of a script written without spaces.
type word struct {
	text     string
	before   string // what separates it from the previous word
	after    string // the rest of the text
	unspaced bool
}

// words yields the words of folded text.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		for {
			start := strings.IndexFunc(text, inWord)
			if start < 0 {
				return
			}
			w := word{before: text[:start]}
			text = text[start:]
			r, n := utf8.DecodeRuneInString(text)
			if w.unspaced = isUnspaced(r); w.unspaced {
				w.text = text[:n]
			} else if n = initials(text); n > 0 {
				w.text = strings.ReplaceAll(text[:n], ".", "")
			} else {
				n = wordLength(text)
				w.text = strings.ReplaceAll(strings.TrimSuffix(text[:n], "'s"), "'", "")
			}
			text = text[n:]
			w.after = text
			if !yield(w) {
				return
			}
		}
	}
}

// wordLength measures the word that text starts with, apostrophes within it included.
func wordLength(text string) int {
	if len(text) > 1 && text[0] == 's' && isDigit(text[1]) {
		return 1 // "s21" is "s 21"
	}
	for i, r := range text {
		if r == '\'' && i+1 < len(text) && isLetter(text[i+1]) {
			continue
		}
		if !inWord(r) || isUnspaced(r) {
			return i
		}
	}
	return len(text)
}

// initials measures a dotted abbreviation such as "u.s.c" at the start of text, or returns 0.
func initials(text string) int {
	n := 1
	for isLetter(text[n-1]) && n+1 < len(text) && text[n] == '.' && isLetter(text[n+1]) &&
		(n+2 == len(text) || !isLetter(text[n+2])) {
		n += 2
	}
	if n == 1 {
		return 0
	}
	return n
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return isLetter(byte(r)) || isDigit(byte(r))
	}
	return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

func isUnspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// subdivides reports whether w narrows a number just before it, as in "21(b)" and "12.3".
func (w word) subdivides() bool {
	if w.before == "." || w.before == "," {
		return isDigit(w.text[0])
	}
	return len(w.text) <= 4 && strings.HasPrefix(w.after, ")") && strings.Trim(w.before, ") ") == "("
}

// provisions spells out the abbreviations that come before the number of a provision.
var provisions = map[string]string{
	"s": "section", "ss": "section", "sec": "section", "secs": "section", "art": "article", "arts": "article",
	"para": "paragraph", "paras": "paragraph", "reg": "regulation", "regs": "regulation", "r": "rule",
	"rr": "rule", "cl": "clause", "sch": "schedule", "sched": "schedule", "pt": "part", "ch": "chapter",
}

// spelled returns the word, in full if it abbreviates a kind of provision and a number follows.
func (w word) spelled() string {
	if len(w.text) <= 5 {
		if next := strings.TrimLeft(w.after, ". \t\r\n"); next != "" && isDigit(next[0]) && provisions[w.text] != "" {
			return provisions[w.text]
		}
	}
	return w.text
}

// stopWords are indexed, but count in a query only when it has nothing else.
var stopWords = wordSet(`a about am an and are as at be been being but by can could did do does for from
	had has have he her his how i if in into is it its me my no not of on or our she should so such than
	that the their them then there these they this those to v was we were what when where which who whom
	why will with would you your`)
