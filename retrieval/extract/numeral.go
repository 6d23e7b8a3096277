package extract

import (
	"fmt"
	"strconv"
	"strings"
)

// numeral writes n in one of Word's number formats. Formats of other scripts come out in digits.
func numeral(n int, format string) string {
	if format == "none" || format == "bullet" {
		return ""
	}
	if (n < 1 || n > 3999) && format != "decimalZero" {
		return strconv.Itoa(n)
	}
	switch format {
	case "decimalZero":
		return fmt.Sprintf("%02d", n)
	case "lowerLetter":
		return strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case "upperLetter":
		return strings.ToUpper(numeral(n, "lowerLetter"))
	case "lowerRoman":
		return strings.ToLower(roman(n))
	case "upperRoman":
		return roman(n)
	case "ordinal":
		if n%10 > 3 || n%100/10 == 1 {
			return strconv.Itoa(n) + "th"
		}
		return strconv.Itoa(n) + []string{"th", "st", "nd", "rd"}[n%10]
	case "cardinalText":
		return inWords(n, cardinals, "y")
	case "ordinalText":
		return inWords(n, ordinals, "ieth")
	}
	return strconv.Itoa(n)
}

func roman(n int) string {
	var text string
	for i, letters := range strings.Fields("M CM D CD C XC L XL X IX V IV I") {
		value := []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}[i]
		text += strings.Repeat(letters, n/value)
		n %= value
	}
	return text
}

const (
	cardinals = "One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve Thirteen Fourteen Fifteen Sixteen Seventeen Eighteen Nineteen"
	ordinals  = "First Second Third Fourth Fifth Sixth Seventh Eighth Ninth Tenth Eleventh Twelfth Thirteenth Fourteenth Fifteenth " +
		"Sixteenth Seventeenth Eighteenth Nineteenth"
	tens = "Twent Thirt Fort Fift Sixt Sevent Eight Ninet"
)

func inWords(n int, units, roundEnding string) string {
	switch {
	case n < 20:
		return strings.Fields(units)[n-1]
	case n > 99:
		return strconv.Itoa(n)
	case n%10 == 0:
		return strings.Fields(tens)[n/10-2] + roundEnding
	}
	return strings.Fields(tens)[n/10-2] + "y-" + strings.ToLower(strings.Fields(units)[n%10-1])
}
