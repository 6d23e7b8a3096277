package extract

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// lineEndHyphen is what PDFium puts for a hyphen and the line break after it.
const lineEndHyphen = '\ufffe'

// dehyphenate settles each hyphen at the end of a line by how the document spells the word elsewhere:
// "judg-ment" is joined, and "third-party" is not.
func dehyphenate(pages []string) []string {
	if !slices.ContainsFunc(pages, func(page string) bool { return strings.ContainsRune(page, lineEndHyphen) }) {
		return pages
	}
	words := map[string]bool{}
	for _, page := range pages {
		for word := range strings.FieldsFuncSeq(strings.ToLower(page), func(r rune) bool { return notWord(r) && r != '-' && r != lineEndHyphen }) {
			words[word] = true
		}
	}
	for i, page := range pages {
		var text strings.Builder
		before := ""
		for piece := range strings.SplitSeq(page, string(lineEndHyphen)) {
			left := before[len(strings.TrimRightFunc(before, unicode.IsLetter)):]
			right := piece[:len(piece)-len(strings.TrimLeftFunc(piece, unicode.IsLetter))]
			if text.Len() > 0 && keepsHyphen(left, right, words) {
				text.WriteByte('-')
			}
			text.WriteString(piece)
			before = piece
		}
		pages[i] = text.String()
	}
	return pages
}

func keepsHyphen(left, right string, words map[string]bool) bool {
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	left, right = strings.ToLower(left), strings.ToLower(right)
	switch {
	case left == "" || right == "":
		return true
	case words[left+right]:
		return false
	}
	return words[left+"-"+right] || (unicode.IsLower(last) && unicode.IsUpper(first)) ||
		left == "non" || left == "self" || (len(left) > 2 && len(right) > 2 && words[left] && words[right])
}
