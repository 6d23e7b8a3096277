package answer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ringfence/ringfence/retrieval"
)

// A citation is a short list of small numbers in brackets, which "[1998] UKHL 52" is not.
var citationMark = regexp.MustCompile(`^\[(\d{1,3}(?:\s*,\s*\d{1,3})*)\]`)

// Cites reads the citation that text begins with, if any, and returns its numbers and its length in bytes.
func Cites(text []byte) (numbers []string, length int) {
	mark := citationMark.FindSubmatch(text)
	if mark == nil {
		return nil, 0
	}
	return strings.Fields(strings.ReplaceAll(string(mark[1]), ",", " ")), len(mark[0])
}

func citations(text string, passages []retrieval.Result, all bool) (found []retrieval.Citation) {
	var cited []string
	raw := []byte(text)
	for at, b := range raw {
		if b == '[' {
			numbers, _ := Cites(raw[at:])
			cited = append(cited, numbers...)
		}
	}
	for i, p := range passages {
		if all || slices.Contains(cited, strconv.Itoa(i+1)) {
			found = append(found, retrieval.Citation{Number: i + 1, ItemID: p.ItemID, PassageID: p.PassageID, Page: p.Page, Paragraph: p.Paragraph})
		}
	}
	return found
}
