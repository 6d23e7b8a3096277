package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ringfence/ringfence/compartments/walllist"
)

type wallsCommands struct {
	Import wallsImportCommand `cmd:"" help:"Show what a CSV or XLSX list would change and, with --apply, change it."`
	Export wallsExportCommand `cmd:"" help:"Write people and walls as CSV or XLSX."`
}

type wallsImportCommand struct {
	File         string   `arg:"" type:"existingfile" help:"A CSV file or XLSX workbook."`
	Apply        bool     `help:"Make the changes, all or none."`
	List         string   `placeholder:"LIST" help:"What the file holds, if it does not say: people, keys, matters, sides, screens, waivers, holders or clearances."`
	ReplaceTeams bool     `help:"For each matter that has a clearance row, remove the clearances that the file lacks."`
	DateOrder    string   `placeholder:"dmy|mdy" help:"How to read 01/02/2030, which is otherwise refused."`
	TimeZone     string   `placeholder:"ZONE" help:"Of dates that have no offset, such as Europe/London (default: UTC)."`
	Encoding     string   `placeholder:"NAME" help:"Of a CSV file with no byte-order mark, such as windows-1252 (default: UTF-8)."`
	Ignore       []string `placeholder:"HEADING" help:"Columns or sheets to leave out."`
	JSON         bool     `help:"Print the report as JSON."`
	remoteFlags
}

func (c *wallsImportCommand) Run(ctx context.Context) error {
	file, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	path := "/v1/walls/import?" + given(url.Values{"name": {filepath.Base(c.File)}, "apply": {strconv.FormatBool(c.Apply)}, "list": {c.List},
		"replace_teams": {strconv.FormatBool(c.ReplaceTeams)}, "date_order": {c.DateOrder}, "time_zone": {c.TimeZone}, "encoding": {c.Encoding}, "ignore": c.Ignore})
	if c.JSON {
		return c.client().Do(ctx, http.MethodPost, path, file, os.Stdout)
	}
	var report walllist.Report
	if err := c.client().Do(ctx, http.MethodPost, path, file, &report); err != nil {
		return err
	}
	return printImport(report)
}

// given encodes the parameters that have a value.
func given(query url.Values) string {
	for name, values := range query {
		if strings.Join(values, "") == "" {
			delete(query, name)
		}
	}
	return query.Encode()
}

func printImport(report walllist.Report) error {
	out := bufio.NewWriter(os.Stdout)
	for _, change := range report.Changes {
		fmt.Fprintf(out, "%-6s %-10s %s", change.Action, change.List, strings.TrimSpace(change.ID+" "+change.Person))
		for _, f := range change.Fields {
			if change.Action == "add" {
				fmt.Fprintf(out, "  %s=%q", f.Column, f.To)
			} else {
				fmt.Fprintf(out, "  %s=%q (was %q)", f.Column, f.To, f.From)
			}
		}
		fmt.Fprintln(out)
	}
	for _, shift := range report.Access {
		if len(shift.Gains) > 0 {
			fmt.Fprintln(out, shift.Person, "gains", shift.Gains)
		}
		if len(shift.Loses) > 0 {
			fmt.Fprintln(out, shift.Person, "loses", shift.Loses)
		}
	}
	for _, source := range report.Sources {
		if source.HeaderRow == 0 {
			fmt.Fprintf(os.Stderr, "Left out sheet %q.\n", source.Sheet)
		} else if source.Ignored != nil {
			fmt.Fprintf(os.Stderr, "Left out the columns %q.\n", source.Ignored)
		}
	}
	outcome, n := "Nothing has been changed: add --apply to do so.", report.Counts
	if report.Applied {
		outcome = "Applied."
	}
	fmt.Fprintf(out, "%d added, %d changed, %d removed, %d unchanged. %s\n", n.Added, n.Changed, n.Removed, n.Unchanged, outcome)
	return out.Flush()
}

type wallsExportCommand struct {
	File   string `arg:"" optional:"" help:"Where to write, ending in .csv or .xlsx. By default, standard output."`
	Format string `placeholder:"csv|xlsx" help:"By default, the file's extension, or csv."`
	List   string `placeholder:"LIST" help:"Only this list."`
	remoteFlags
}

func (c *wallsExportCommand) Run(ctx context.Context) error {
	format := cmp.Or(c.Format, strings.ToLower(strings.TrimPrefix(filepath.Ext(c.File), ".")))
	var file bytes.Buffer // so that a refusal leaves an earlier export as it was
	if err := c.client().Do(ctx, http.MethodGet, "/v1/walls/export?"+given(url.Values{"format": {format}, "list": {c.List}}), nil, &file); err != nil {
		return err
	}
	if c.File != "" {
		return os.WriteFile(c.File, file.Bytes(), 0o600)
	}
	_, err := file.WriteTo(os.Stdout)
	return err
}
