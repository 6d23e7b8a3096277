// Package formula keeps a spreadsheet from evaluating the text of a CSV field.
package formula

import (
	"regexp"
	"strings"
)

// A formula can begin at the start of a field or, where a spreadsheet splits fields on something other than
// commas, after that. Apostrophes already there count as part of it, which makes Guard reversible.
const (
	signs    = "-=+@－＝＋＠"
	boundary = `(^|[;\t\r\n])`
	start    = `('*[ \p{Z}"]*[` + signs + `])`
)

var bare, guarded = regexp.MustCompile(boundary + start), regexp.MustCompile(boundary + `'` + start)

// Guard puts an apostrophe wherever a formula could begin.
func Guard(field string) string {
	if !strings.ContainsAny(field, signs) {
		return field
	}
	return bare.ReplaceAllString(field, "$1'$2")
}

// Unguard reverses Guard.
func Unguard(field string) string {
	if !strings.Contains(field, "'") {
		return field
	}
	return guarded.ReplaceAllString(field, "$1$2")
}
