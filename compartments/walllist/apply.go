package walllist

import (
	"context"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
)

// take makes the change that a row asks for, if it is one.
func (m *merger) take(ctx context.Context, r row) error {
	who, s, counts := r.identity(), shapes[r.list], &m.report.Counts
	stored, exists := m.stored[who]
	change := Change{Place: r.Place, List: r.list, ID: who.id, Person: who.person}
	if r.removes {
		if err := m.editor.DeleteTie(ctx, s.tie, who.id, who.person, r.record[reason]); err != nil {
			return named(err, r)
		}
		if !exists {
			counts.Unchanged++
			return nil
		}
		counts.Removed++
		change.Action = remove
		m.report.Changes = append(m.report.Changes, change)
		return nil
	}
	if !exists {
		if err := m.mayAdd(r); err != nil {
			return err
		}
	}
	next := record{}
	maps.Copy(next, s.fresh)
	maps.Copy(next, stored)
	for _, column := range s.fields {
		value, given := r.record[column]
		if column == managers {
			value = join(splitPeople(value, m.knows))
		}
		if given && value != tidy(next[column]) {
			next[column] = value
		}
		if next[column] != stored[column] {
			change.Fields = append(change.Fields, Field{column, stored[column], next[column]})
		}
	}
	if exists && change.Fields == nil {
		counts.Unchanged++
		return nil
	}
	if err := m.put(ctx, who, next); err != nil {
		return named(err, r)
	}
	m.stored[who] = next
	if exists {
		change.Action = "change"
		counts.Changed++
	} else {
		change.Action = "add"
		counts.Added++
	}
	m.report.Changes = append(m.report.Changes, change)
	return nil
}

// footer matches the line of totals, or the rule, at the foot of a report.
var footer = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?([: ].*)?|[^\pL\pN]+)$`)

// mayAdd refuses a new id that is more likely a spreadsheet's doing than a new person or matter.
func (m *merger) mayAdd(r row) error {
	who, column := r.identity(), string(shapes[r.list].ids[0])
	if r.list == Sides {
		return named(refusal.Absent("compartment"), r)
	}
	if who.person == "" && footer.MatchString(who.id) {
		return refusal.Bad(column, "%s looks like a footer, not an id; delete the row", quote(who.id))
	}
	if padded, ok := m.unpadded[identity{who.list, strings.TrimLeft(who.id, "0"), who.person}]; ok && len(padded) > len(who.id) {
		return refusal.Bad(column, "%s is new, and looks like %s with its leading zeros lost; format the column as text", quote(who.id), quote(padded))
	}
	return nil
}

func (m *merger) knows(id string) bool { return m.stored[identity{People, id, ""}] != nil }

// named words the editor's refusal of a missing matter or key in the file's terms.
func named(err error, r row) error {
	if refused := refusal.As(err); refused != nil && refused.Kind == refusal.NotFound && refused.Field == "" {
		column := shapes[r.list].ids[0]
		return refusal.Bad(string(column), "no such %s as %s", column, quote(r.record[column]))
	}
	return err
}

// put stores a whole record. Its values were checked as they were read.
func (m *merger) put(ctx context.Context, who identity, r record) (err error) {
	switch who.list {
	case People:
		f := compartments.PersonFields{Name: r[name], Roles: splitRoles(r[roles]), Active: new(r[active] == "true"), Agent: r[agent] == "true"}
		if !f.Agent && m.stored[who][agent] == "true" {
			return refusal.Bad(string(agent), "an agent cannot become a person")
		}
		if err = f.Classification.UnmarshalText([]byte(r[classification])); err == nil {
			_, err = m.editor.PutPerson(ctx, who.id, f)
		}
	case Keys:
		_, err = m.editor.PutKey(who.id, compartments.KeyFields{Name: r[name]})
	case Matters:
		rank, _ := strconv.ParseInt(r[sensitivity], 10, 32)
		_, err = m.editor.PutCompartment(ctx, who.id, compartments.CompartmentFields{Name: r[name], Sensitivity: int32(rank), Open: r[open] == "true",
			Managers: splitPeople(r[managers], m.knows), Client: r[client], Dispute: r[dispute], Side: r[side]})
	default:
		terms := compartments.Terms{ValidFrom: unstamp(r[validFrom]), ValidUntil: unstamp(r[validUntil]), Reason: r[reason]}
		_, err = m.editor.PutTie(ctx, shapes[who.list].tie, who.id, compartments.Member{Person: who.person, Terms: terms})
	}
	return err
}

func unstamp(text string) *time.Time {
	if text == "" {
		return nil
	}
	t, _ := time.Parse(time.RFC3339Nano, text)
	return &t
}
