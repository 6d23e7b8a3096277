package walllist

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	"github.com/ringfence/ringfence/labels"
)

// DateOrder says how to read a date such as 01/02/2030. The zero value refuses one that could be read both ways.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Values names the orders.
func (DateOrder) Values() []string { return []string{string(DayFirst), string(MonthFirst)} }

// UnmarshalText reads the name of an order.
func (o *DateOrder) UnmarshalText(name []byte) error { return labels.Parse(o, name) }

// calendar reads dates. One with no offset is in zone, and one with no time is at the start of its day.
type calendar struct {
	order DateOrder
	zone  *time.Location
}

var (
	timeOfDay   = regexp.MustCompile(`(?i)[ T]\s*(\d{1,2}:\d\d.*)$`)
	numericDate = regexp.MustCompile(`^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d\d)$`)
	ordinal     = regexp.MustCompile(`(?i)(\d)(st|nd|rd|th)\b`)

	dayLayouts = []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06",
		"Mon 2 Jan 2006", "Monday 2 January 2006", "Monday January 2 2006"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07"}

	errNoDate = errors.New("is not a date; write it as 2030-01-31 or 2030-01-31T09:00:00Z")
)

func (cal calendar) read(c cell) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, c.text)
	if err != nil {
		t, err = cal.parse(c.text)
	}
	if d := c.date; d.Year() >= 1950 { // a small number with a format is no date
		t, err = time.Date(d.Year(), d.Month(), d.Day(), d.Hour(), d.Minute(), d.Second(), 0, cal.zone), nil
	}
	if year := t.UTC().Year(); err == nil && (year < 1000 || year > 9999) {
		err = errNoDate
	}
	return t, err
}

func (cal calendar) parse(text string) (time.Time, error) {
	clock := "00:00"
	if at := timeOfDay.FindStringSubmatchIndex(text); at != nil {
		text, clock = text[:at[0]], strings.Replace(strings.ToUpper(strings.Join(strings.Fields(text[at[2]:]), "")), "UTC", "Z", 1)
	}
	day, err := cal.day(strings.Trim(text, " ,"))
	if err != nil {
		return day, err
	}
	for _, layout := range clockLayouts {
		for _, zone := range zoneLayouts {
			if t, err := time.ParseInLocation(time.DateOnly+" "+layout+zone, day.Format(time.DateOnly)+" "+clock, cal.zone); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errNoDate
}

func (cal calendar) day(text string) (time.Time, error) {
	if parts := numericDate.FindStringSubmatch(text); parts != nil {
		first, _ := strconv.Atoi(parts[1])
		second, _ := strconv.Atoi(parts[2])
		year := parts[3]
		if cal.order == "" && (len(year) == 2 || (first != second && first <= 12 && second <= 12)) {
			return time.Time{}, errors.New("is ambiguous; write it as 2030-01-31, or give the date order as dmy or mdy")
		}
		if cal.order == MonthFirst || (cal.order == "" && second > 12) {
			first, second = second, first
		}
		if len(year) == 2 {
			year = "20" + year
		}
		text = fmt.Sprint(year, " ", second, " ", first)
	}
	words := strings.FieldsFunc(ordinal.ReplaceAllString(text, "$1"), func(r rune) bool { return strings.ContainsRune(" ,./-", r) })
	for _, layout := range dayLayouts {
		if t, err := time.Parse(layout, strings.Join(words, " ")); err == nil {
			if strings.HasSuffix(layout, " 06") && t.Year() < 2000 { // as for numeric dates
				t = t.AddDate(100, 0, 0)
			}
			return t, nil
		}
	}
	return time.Time{}, errNoDate
}
