package review

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/ringfence/ringfence/internal/formula"
	"github.com/ringfence/ringfence/labels"
)

// row is a line of the CSV. Every section has the same columns, so that the file can be filtered as one table.
type row struct {
	section                  string
	at, until                time.Time
	person, what             string
	item                     uuid.UUID
	label                    labels.Label
	times, by, reason, notes string
}

var csvHeader = []string{"section", "at", "until", "person", "name", "what", "item_id", "compartment", "classification", "owners",
	"times", "decided_by", "reason", "notes"}

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339Nano)
}

func join[T ~string](values []T, separator string) string {
	var kept []string
	for _, v := range values {
		if v != "" {
			kept = append(kept, string(v))
		}
	}
	return strings.Join(kept, separator)
}

func when(is bool, text string) string {
	if is {
		return text
	}
	return ""
}

func notes(parts ...string) string { return join(parts, ", ") }

func describe(l labels.Label) string {
	// To a lay reader, "everyone" would say that there was no wall.
	narrowed := len(l.Owners) > 0 && l.Owners[0] != labels.Everyone
	return notes(l.Classification.String(), when(l.Compartment != "", "in "+string(l.Compartment)), when(narrowed, "owned by "+join(l.Owners, " ")))
}

// WriteCSV writes the report as one table.
func (r *Report) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	_ = out.Write(csvHeader) // the first error is kept for out.Error
	r.rows(func(x row) {
		_ = out.Write([]string{x.section, stamp(x.at), stamp(x.until), formula.Guard(x.person), formula.Guard(r.Names[x.person]), formula.Guard(x.what),
			when(x.item != uuid.Nil(), x.item.String()), formula.Guard(string(x.label.Compartment)), x.label.Classification.String(),
			formula.Guard(join(x.label.Owners, " ")), x.times, formula.Guard(x.by), formula.Guard(x.reason), formula.Guard(x.notes)})
	})
	out.Flush()
	return out.Error()
}

func (r *Report) rows(write func(row)) {
	forEach := func(items []uuid.UUID, x row) {
		if items == nil {
			write(x)
		}
		for _, x.item = range items {
			write(x)
		}
	}
	in := func(id string) labels.Label { return labels.Label{Compartment: labels.Compartment(id)} }
	write(row{section: "report", at: r.From, until: r.Until, person: r.Reviewer, item: r.Item, label: in(r.Compartment),
		what:  when(r.Summary.Held, "held") + when(!r.Summary.Held, "needs_attention"),
		times: strconv.Itoa(r.Summary.Disclosures), notes: notes(when(r.ForClient, "for_client"), when(r.Partial, "partial"))})
	for _, s := range r.Access {
		write(row{section: "access", at: s.From, until: s.Until, person: s.Person, what: string(s.Access),
			label: labels.Label{Classification: s.Ceiling, Compartment: labels.Compartment(s.Compartment)}, by: s.Began.By, reason: s.Began.Reason,
			notes: notes("began: "+s.Began.Action, when(!s.Until.IsZero(), "ended: "+s.Ended.Action), when(s.Ended.By != "", "ended by: "+s.Ended.By))})
	}
	for _, id := range r.Brokers {
		write(row{section: "broker", person: id})
	}
	for _, c := range r.Changes {
		x := row{section: "change", at: c.At, person: c.Person, what: c.Action, label: in(c.Compartment), by: c.By, reason: c.Reason}
		if c.To.Classification != 0 {
			x.label, x.notes = c.To, "was: "+describe(c.From)
		}
		if c.ValidFrom != nil {
			x.notes = "valid from: " + stamp(*c.ValidFrom)
		}
		if c.ValidUntil != nil {
			x.until = *c.ValidUntil
		}
		x.notes = notes(when(c.Widened, "widened"), x.notes)
		forEach(c.Items, x)
	}
	for _, s := range r.Shown {
		write(row{section: "shown", at: s.First, until: s.Last, person: s.Person, what: string(s.Via), item: s.ItemID, label: s.Label, times: strconv.Itoa(s.Times),
			notes: notes(when(s.Breach != labels.Admitted, "breach: "+string(s.Breach)), when(s.Outside, "outside"), when(s.BeforeScreen, "before_screen"),
				when(s.Broker != "", "broker: "+s.Broker))})
	}
	for _, refused := range r.Refusals {
		forEach(refused.Items, row{section: "refusal", at: refused.At, person: refused.Person, what: refused.Action, notes: refused.Code})
	}
	write(row{section: "labels", at: r.MadeAt, what: "checked", times: strconv.Itoa(r.Labels.Checked)})
	for _, d := range r.Labels.Disagreements {
		write(row{section: "disagreement", what: join(d.Faults, " "), item: d.ItemID, label: d.Stored, notes: "expected: " + describe(d.Expected)})
	}
	if r.Log != nil {
		write(row{section: "log", at: r.MadeAt, what: when(!r.Log.Verified, "not_") + "verified", notes: r.Log.Problem})
	}
	c := r.Checkpoint
	write(row{section: "checkpoint", at: c.At, what: c.Origin, times: strconv.FormatInt(c.Size, 10), notes: "root: " + c.Root})
}
