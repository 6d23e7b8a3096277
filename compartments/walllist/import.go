package walllist

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/audit"
	"github.com/ringfence/ringfence/internal/refusal"
)

// Options says how to read a file, and what to do with it.
type Options struct {
	Apply        bool      `query:"apply" doc:"Make the changes. By default they are only shown."`
	List         List      `query:"list" doc:"The list that the file holds, if no sheet name, file name or list column says."`
	Name         string    `query:"name" doc:"The file's name. screens.csv holds screens."`
	ReplaceTeams bool      `query:"replace_teams" doc:"For each matter that has a clearance row, remove the clearances that the file lacks."`
	DateOrder    DateOrder `query:"date_order" doc:"How to read 01/02/2030, which is otherwise refused."`
	TimeZone     string    `query:"time_zone" doc:"Of dates that have no offset. UTC by default."`
	Encoding     string    `query:"encoding" doc:"Of a CSV file with no byte-order mark. UTF-8 by default."`
	Ignore       []string  `query:"ignore" doc:"Headings of columns, and names of sheets, to leave out."`
}

// Report is what an import did, or would do.
type Report struct {
	Applied  bool                 `json:"applied"`
	Replayed bool                 `json:"replayed,omitzero" doc:"The file was applied earlier under this Idempotency-Key. Nothing was done now, so no changes are listed."`
	Sources  []Source             `json:"sources"`
	Counts   Counts               `json:"counts"`
	Changes  []Change             `json:"changes"`
	Access   []compartments.Shift `json:"access" doc:"Who gains or loses a compartment, once clients, screens and sides are counted."`
}

// Counts totals the changes, and the rows that made none.
type Counts struct {
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Removed   int `json:"removed"`
	Unchanged int `json:"unchanged"`
}

// Change is what one row does. A clearance that goes because the file lacks it has no row.
type Change struct {
	Place
	List   List    `json:"list"`
	Action string  `json:"action" enum:"add,change,remove"`
	ID     string  `json:"id" doc:"The person, key or matter."`
	Person string  `json:"person,omitzero" doc:"Whose clearance, screen, waiver or key it is."`
	Fields []Field `json:"fields,omitempty"`
}

// Field is a value that changes.
type Field struct {
	Column Column `json:"column"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// parsing lets one file be parsed at a time, since even a small one can unzip to maxUnzipped.
var parsing = semaphore.NewWeighted(1)

// Import previews or applies a CSV or XLSX file for an admin. If any row is bad, nothing changes, and the
// refusal has a line for each.
func Import(ctx context.Context, c *compartments.Caller, file []byte, o Options) (Report, error) {
	const applying = "walls.import"
	admin := func() error { return c.Require(compartments.Admin) }
	// Nobody else gets as far as having a file parsed.
	if err := c.Attempt(ctx, applying, admin); err != nil {
		return Report{}, err
	}
	if err := parsing.Acquire(ctx, 1); err != nil {
		return Report{}, err
	}
	r, err := func() (*reading, error) {
		defer parsing.Release(1)
		return read(file, o)
	}()
	if err != nil {
		return Report{}, err
	}
	if r.partial {
		return Report{}, refuseAll(r.problems, r.sources)
	}
	var m *merger
	try := func(e *compartments.Editor) error {
		m = &merger{editor: e, problems: slices.Clone(r.problems), report: Report{Applied: o.Apply, Sources: r.sources}}
		if err := admin(); err != nil {
			return err
		}
		if _, m.report.Replayed = e.Earlier(); m.report.Replayed {
			return nil
		}
		if err := m.merge(ctx, r); err != nil {
			return err
		}
		e.Record(audit.Event{Detail: m.report.Counts})
		return refuseAll(m.problems, r.sources)
	}
	if o.Apply {
		err = c.Edit(ctx, applying, try)
	} else {
		err = c.Rehearse(ctx, "walls.preview", try, func(*compartments.Editor) error { return nil })
	}
	if err != nil {
		return Report{}, err
	}
	m.report.Access = slices.DeleteFunc(m.editor.Shifts(time.Now()), func(s compartments.Shift) bool { return len(s.Gains)+len(s.Loses) == 0 })
	return m.report, nil
}

// refuseAll lists the problems in the order of the file. If one is a refusal of authority, so is the whole,
// which puts the attempt in the audit log.
func refuseAll(problems []problem, sources []Source) error {
	if len(problems) == 0 {
		return nil
	}
	sheet := func(p problem) int {
		return slices.IndexFunc(sources, func(s Source) bool { return s.Sheet == p.Sheet })
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(sheet(a)-sheet(b), a.Row-b.Row)
	})
	all := refusal.New(refusal.Invalid, "bad_rows", "")
	lines := []string{"nothing was changed, because of these rows:"}
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%s: %s", p.Place, p.Error.Error()))
		if (p.Kind == refusal.Forbidden || p.Kind == refusal.Conflict) && all.Kind == refusal.Invalid {
			all.Kind, all.Compartment = p.Kind, p.Compartment
		}
	}
	all.Detail = strings.Join(lines, "\n")
	return all
}

// merger lays rows over what is stored.
type merger struct {
	editor *compartments.Editor
	stored map[identity]record
	// unpadded gives each stored id that begins with zeros, by what is left without them.
	unpadded map[identity]string
	problems []problem
	report   Report
}

func (m *merger) merge(ctx context.Context, r *reading) error {
	roster, err := m.editor.Roster(ctx)
	if err != nil {
		return err
	}
	all := records(roster)
	m.stored, m.unpadded = map[identity]record{}, map[identity]string{}
	for list, found := range all {
		for _, stored := range found {
			who := stored.identity(list)
			if m.stored[who] = stored; who.person == "" && who.id[0] == '0' {
				m.unpadded[identity{list, strings.TrimLeft(who.id, "0"), ""}] = who.id
			}
		}
	}
	rows := wholeMatters(m.distinct(r.rows))
	if r.ReplaceTeams {
		rows = append(rows, unlisted(rows, all[Clearances])...)
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		if a.rank() != b.rank() || a.identity().list != Matters {
			return a.rank() - b.rank()
		}
		// Someone cleared for a client with two new, opposing matters is let into the first.
		return strings.Compare(a.record[matter], b.record[matter])
	})
	return m.editor.Together(func() error {
		for _, next := range rows {
			err := m.take(ctx, next)
			if refused := refusal.As(err); refused != nil {
				m.problems = append(m.problems, problem{next.Place, refused})
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// wholeMatters makes one row of all that are about a matter and its side, so that it is never put without the side
// that the file gives it. None contradicts another, so a value gives way to nothing and a blank to any value.
func wholeMatters(rows []row) (kept []row) {
	first := map[identity]int{}
	for _, r := range rows {
		who := r.identity()
		at, again := first[who]
		if !again {
			if who.list == Matters {
				first[who], r.record = len(kept), maps.Clone(r.record)
			}
			kept = append(kept, r)
			continue
		}
		whole := &kept[at]
		for column, value := range r.record {
			whole.record[column] = cmp.Or(whole.record[column], value)
		}
		if whole.list == Sides && r.list == Matters {
			whole.list, whole.Place = Matters, r.Place
		}
	}
	return kept
}

// rank orders rows so that the order of the file does not matter: a new admin comes before the old one steps
// down, a client before its matters, and a removal before what might depend on it.
func (r row) rank() int {
	rank := 2 * slices.Index(lists, r.list)
	if (r.list == People && (!strings.Contains(r.record[roles], string(compartments.Admin)) || r.record[active] == "false")) ||
		r.record[client] != "" || (shapes[r.list].tie != "" && !r.removes) {
		rank++
	}
	return rank
}

// distinct drops a row that repeats another, and refuses one that contradicts it.
func (m *merger) distinct(rows []row) (kept []row) {
	seen := map[identity][]row{}
	for _, r := range rows {
		earlier := seen[r.identity()]
		if at := slices.IndexFunc(earlier, r.contradicts); at >= 0 {
			m.problems = append(m.problems, problem{r.Place, refusal.Bad("", "contradicts %s", earlier[at].Place)})
		} else if slices.ContainsFunc(earlier, func(other row) bool { return maps.Equal(r.record, other.record) }) {
			m.report.Counts.Unchanged++
		} else {
			seen[r.identity()], kept = append(earlier, r), append(kept, r)
		}
	}
	return kept
}

func (r row) contradicts(other row) bool {
	for column, value := range r.record {
		// A matter's row in a mixed table has blank cells for the side that a later row gives it.
		if said, ok := other.record[column]; ok && said != value && (r.list == other.list || (said != "" && value != "")) {
			return true
		}
	}
	return r.removes != other.removes
}

// unlisted returns removals for the stored clearances that rows lack, on the matters that they have any for.
func unlisted(rows []row, clearances []record) (removals []row) {
	listed := map[identity]bool{}
	for _, r := range rows {
		if who := r.identity(); r.list == Clearances {
			listed[who] = true
			who.person = ""
			listed[who] = listed[who] || !r.removes
		}
	}
	for _, stored := range clearances {
		if who := stored.identity(Clearances); !listed[who] && listed[identity{Clearances, who.id, ""}] {
			removals = append(removals, row{list: Clearances, removes: true, record: record{matter: who.id, person: who.person, reason: "not in the imported team"}})
		}
	}
	return removals
}
