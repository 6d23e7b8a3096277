package walllist

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
)

const remove = "remove"

var (
	spreadsheetError = regexp.MustCompile(`^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!|SPILL!|CALC!|#+)$`)
	scientific       = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)
	wholeNumber      = regexp.MustCompile(`^[+-]?\d+([.,]0{1,2})?$`)

	truths  = spellings(map[string]string{"true": "yes, y, 1", "false": "no, n, 0"})
	actions = spellings(map[string]string{"add": "put", remove: "delete"})
)

// value returns a cell that is not blank in the form that a record holds. Its error follows the cell's text.
func (cal calendar) value(column Column, c cell) (string, error) {
	switch {
	case strings.ContainsRune(c.text, utf8.RuneError):
		return "", errors.New("has bytes that are not in the file's encoding; save it as UTF-8, or give the encoding, such as windows-1252")
	case spreadsheetError.MatchString(c.text):
		return "", errors.New("is a spreadsheet's error, not a value")
	}
	switch column {
	case person, matter, key, client, dispute, side, managers:
		return c.text, checkID(column, c)
	case action:
		return oneOf(actions, c.text, "must be add or remove")
	case active, agent, open:
		return oneOf(truths, c.text, "must be yes or no")
	case classification:
		var level labels.Classification
		err := level.UnmarshalText([]byte(strings.ToLower(c.text)))
		return level.String(), err
	case roles:
		held := splitRoles(strings.ToLower(c.text))
		for _, role := range held {
			if err := role.UnmarshalText([]byte(role)); err != nil {
				return "", err
			}
		}
		return join(texts(held)), nil
	case sensitivity:
		whole, _, _ := strings.Cut(strings.Replace(c.text, ",", ".", 1), ".")
		n, err := strconv.ParseInt(whole, 10, 32)
		if err != nil || !wholeNumber.MatchString(c.text) {
			return "", errors.New("must be a whole number, with no separators")
		}
		return strconv.FormatInt(n, 10), nil
	case validFrom, validUntil:
		t, err := cal.read(c)
		return stamp(&t), err
	}
	return c.text, nil
}

func oneOf(values map[string]string, text, otherwise string) (string, error) {
	if value, ok := values[strings.ToLower(text)]; ok {
		return value, nil
	}
	return "", errors.New(otherwise)
}

var separators = strings.NewReplacer(".", "", "-", "", "/", "")

// spellsOut reports whether a number's format shows all its digits, adding only zeros and separators.
func (c cell) spellsOut() bool {
	digits := func(s string) string { return strings.Trim(separators.Replace(s), "0") }
	shown, _ := strconv.ParseFloat(c.text, 64)
	held, _ := strconv.ParseFloat(c.number, 64)
	return c.text != c.number && len(digits(c.text)) <= 15 && (digits(c.text) == digits(c.number) || (shown == held && c.text[0] == '0'))
}

// checkID takes a number for an id only if it is whole, or has a format that spells it out.
func checkID(column Column, c cell) error {
	switch {
	case scientific.MatchString(c.text), c.number != "" && !c.spellsOut():
		return errors.New("was stored as a number, which may have changed it; format the column as text and type it again")
	case column == managers:
		return nil
	}
	return labels.CheckID(c.text)
}

func splitRoles(text string) (held []compartments.Role) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(";,| \n", r) }) {
		held = append(held, compartments.Role(word))
	}
	return held
}

// splitPeople splits a cell at line breaks, then semicolons, then commas, but never inside a known person's id.
func splitPeople(text string, known func(string) bool) []string {
	pieces := []string{text}
	for _, separator := range []string{"\n", ";", ","} {
		var finer []string
		for _, piece := range pieces {
			if known(piece) {
				finer = append(finer, piece)
				continue
			}
			for part := range strings.SplitSeq(piece, separator) {
				finer = append(finer, tidy(part))
			}
		}
		pieces = finer
	}
	return slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" })
}
