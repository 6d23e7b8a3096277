package review

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/labels"
)

//go:embed report.html
var pageSource string

// maxPrinted is the most rows of one table that the page lists. It says so, and the CSV has them all.
const maxPrinted = 2000

var actionWords = map[string]string{
	"clearance.put": "Clearance given", "clearance.delete": "Clearance removed", "screen.put": "Screened", "screen.delete": "Screen lifted",
	"waiver.put": "Waiver recorded", "waiver.delete": "Waiver removed", "compartment.put": "Matter set up or changed",
	"person.put": "Person’s record changed", "involvement.put": "Cleared for an opposing side",
	"item.relabel": "Relabelled", "item.withdraw": "Withdrawn", "item.restore": "Restored", "item.erase": "Erased",
	"hold.put": "Legal hold placed", "hold.delete": "Legal hold released",
	"retrieve": "Search", "item.read": "Open an item", "item.list": "List items", "item.add": "File an item", "turn.read": "Open an answer",
	"turn.add": "Store an answer", "conversation.reload": "Reopen a conversation", "conversation.open": "Start a conversation",
	byDate: "Date set in the clearance", byOther: "A change outside this matter",
}

// ActionWords puts an audit action in plain words, where there are any for it.
func ActionWords(action string) string { return cmp.Or(actionWords[action], action) }

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"moment": func(at time.Time) string { return at.UTC().Format("2 Jan 2006, 15:04:05") },
	"words":  ActionWords,
	"plain":  func(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") },
	"fault":  func(f Fault) string { return faults[f] },
	"label":  describe,
}).Parse(pageSource))

// printed is as much of a list as the page shows.
type printed[T any] struct {
	Rows []T
	More int
}

func printing[T any](all []T, keep func(T) bool) (p printed[T]) {
	for _, row := range all {
		switch {
		case keep != nil && !keep(row):
		case len(p.Rows) < maxPrinted:
			p.Rows = append(p.Rows, row)
		default:
			p.More++
		}
	}
	return p
}

// sheet is a report as the page's template takes it.
type sheet struct {
	*Report
	Drawing                            drawing
	Spans                              printed[Span]
	Exceptions, Decisions              printed[Change]
	Improper, BeforeScreen, Everything printed[Showing]
	Refused                            printed[Refusal]
	Disagreements                      printed[Disagreement]
}

// Who gives a person's name with their id, which is what the log holds.
func (s sheet) Who(id string) string {
	if name := s.Names[id]; name != "" && name != id {
		return name + " (" + id + ")"
	}
	return cmp.Or(id, "the operator")
}

// Traced reports whether the review is of one item.
func (s sheet) Traced() bool { return s.Item != uuid.Nil() }

// With lets one template lay out several lists.
func (s sheet) With(list any) any { return map[string]any{"Sheet": s, "List": list} }

// WriteHTML writes the report as a printable page that loads nothing and runs nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	exception := func(c Change) bool { return c.Widened || isWaiver(c) }
	out := bufio.NewWriter(w)
	err := page.Execute(out, sheet{Report: r, Drawing: r.draw(), Spans: printing(r.Access, nil),
		Exceptions: printing(r.Changes, exception), Decisions: printing(r.Changes, func(c Change) bool { return !exception(c) }),
		Improper:     printing(r.Shown, Showing.improper),
		BeforeScreen: printing(r.Shown, func(s Showing) bool { return s.BeforeScreen }), Everything: printing(r.Shown, nil),
		Refused: printing(r.Refusals, nil), Disagreements: printing(r.Labels.Disagreements, nil)})
	return cmp.Or(err, out.Flush())
}

func (s Showing) improper() bool { return s.Breach != labels.Admitted || s.Outside }

// drawing is the access timeline. Places are in thousandths of the period.
type drawing struct {
	Dates []string
	Lanes []*lane
}

// lane is one person's line for one compartment.
type lane struct {
	Person, Compartment string
	Bars                []bar
	// Marks gives what happened at each place: shown, improper or refused.
	Marks map[mark]bool
}

type bar struct {
	Access   Access
	X, Width int
}

type mark struct {
	X    int
	Kind string
}

// Marked lists the marks with the gravest last, so that they are drawn on top.
func (l *lane) Marked() (marks []mark) {
	for m := range l.Marks {
		marks = append(marks, m)
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Or(strings.Compare(b.Kind, a.Kind), a.X-b.X) })
	return marks
}

// Drawing lays out the report's access timeline as the printable page has it, for a template.
func (r *Report) Drawing() any { return r.draw() }

func (r *Report) draw() (d drawing) {
	start := r.Until
	earliest := func(at time.Time) {
		if at.Before(start) {
			start = at
		}
	}
	for _, s := range r.Access {
		earliest(s.From)
	}
	for _, s := range r.Shown {
		earliest(s.First)
	}
	for _, refused := range r.Refusals {
		earliest(refused.At)
	}
	if start.Before(r.From) {
		start = r.From
	}
	length := max(r.Until.Sub(start), time.Second)
	place := func(at time.Time) int { return int(min(max(1000*at.Sub(start).Seconds()/length.Seconds(), 0), 1000)) }
	layout := "2 Jan 2006"
	if length < 5*24*time.Hour {
		layout = "2 Jan 15:04:05"
	}
	for quarter := range int64(5) {
		d.Dates = append(d.Dates, start.Add(time.Duration(int64(length)/4*quarter)).Format(layout))
	}
	lanes := map[string][]*lane{}
	add := func(person, compartment string) *lane {
		l := &lane{Person: person, Compartment: compartment, Marks: map[mark]bool{}}
		lanes[person], d.Lanes = append(lanes[person], l), append(d.Lanes, l)
		return l
	}
	// find returns the person's lane for a compartment or, failing that, their first.
	find := func(person string, in []labels.Compartment) *lane {
		if lanes[person] == nil {
			return add(person, "")
		}
		return lanes[person][max(0, slices.IndexFunc(lanes[person], func(l *lane) bool { return slices.Contains(in, labels.Compartment(l.Compartment)) }))]
	}
	var l *lane
	for _, s := range r.Access {
		if l == nil || l.Person != s.Person || l.Compartment != s.Compartment {
			l = add(s.Person, s.Compartment)
		}
		x := min(place(s.From), 997)
		l.Bars = append(l.Bars, bar{s.Access, x, max(3, place(cmp.Or(s.Until, r.Until))-x)})
	}
	for _, s := range r.Shown {
		kind, marks := cmp.Or(when(s.improper(), "improper"), "shown"), find(s.Person, s.wall.Compartments).Marks
		marks[mark{place(s.First), kind}], marks[mark{place(s.Last), kind}] = true, true
	}
	for _, refused := range r.Refusals {
		find(refused.Person, nil).Marks[mark{place(refused.At), "refused"}] = true
	}
	return d
}
