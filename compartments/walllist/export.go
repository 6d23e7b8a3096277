package walllist

import (
	"context"
	"io"
	"slices"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
)

// Format is a kind of file. The zero value is CSV.
type Format string

// The formats.
const (
	CSV  Format = "csv"
	XLSX Format = "xlsx"
)

// Values names the formats.
func (Format) Values() []string { return []string{string(CSV), string(XLSX)} }

// UnmarshalText reads the name of a format.
func (f *Format) UnmarshalText(name []byte) error { return labels.Parse(f, name) }

// MediaType is the format's Content-Type.
func (f Format) MediaType() string {
	if f == XLSX {
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	}
	return "text/csv; charset=utf-8"
}

// Selection says what to export.
type Selection struct {
	Format Format `query:"format" doc:"csv by default."`
	List   List   `query:"list" doc:"Only this list. By default, all of them."`
}

// table is the rows of one list.
type table struct {
	list    List
	records []record
}

func anyHas(tables []table, column Column) bool {
	return slices.ContainsFunc(tables, func(t table) bool { return slices.Contains(shapes[t.list].columns(), column) })
}

// Export reads the people and walls that an admin or reviewer oversees, and returns a function that writes them.
func Export(ctx context.Context, c *compartments.Caller, s Selection) (write func(io.Writer) error, err error) {
	var roster compartments.Roster
	var tables []table
	err = c.Rehearse(ctx, "walls.export", func(e *compartments.Editor) (err error) {
		roster, err = e.Roster(ctx)
		return err
	}, func(*compartments.Editor) error {
		tables = s.tables(records(roster))
		return nil
	})
	if s.Format == XLSX {
		return func(w io.Writer) error { return writeXLSX(w, tables) }, err
	}
	return func(w io.Writer) error { return writeCSV(w, tables) }, err
}

func (s Selection) tables(all map[List][]record) (tables []table) {
	if s.List == Sides {
		return []table{{Sides, slices.DeleteFunc(all[Matters], func(r record) bool { return r[dispute] == "" })}}
	}
	for _, list := range lists {
		if list == s.List || (s.List == "" && list != Sides) {
			tables = append(tables, table{list, all[list]})
		}
	}
	return tables
}
