package walllist_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type JSON = apitest.JSON

var equal = apitest.Equal

const (
	preview = "POST /v1/walls/import?"
	apply   = preview + "apply=true&"
)

// The rows are in no useful order, which must not matter.
const chambers = `list,matter,key,person,name,classification,roles,client,managers,dispute,side,valid_until,reason
clearance,00123,,ann,,,,,,,,,
clearance,00123.0010,,bob,,,,,,,,2090-01-31,junior
clearance,00777.0001,,bob,,,,,,,,,
screen,00123.0010,,ann,,,,,,,,,acted for the other side
waiver,00777.0001,,bob,,,,,,,,,both clients consent
holder,,set,ann,,,,,,,,,
side,00123.0010,,,,,,,,lease,tenant,,
matter,00123.0010,,,Lease,,,00123,bob; ann,,,,
matter,00123.0004,,,Café,,,00123,,,,,
matter,00777.0001,,,Other,,,,,lease,landlord,,
client,00123,,,Acme,,,,,,,,
key,,set,,The set,,,,,,,,
person,,,ann,Ann Ó Dálaigh,Privileged,reviewer; loader,,,,,,
person,,,bob,Bob,confidential,,,,,,,
`

func firm(t *testing.T) *apitest.Firm {
	f := apitest.Start(t, apitest.Options{}).Firm()
	f.Root.OK(apply, []byte(chambers))
	return f
}

func export(p apitest.Person, query string) []byte {
	return []byte(p.Call("GET /v1/walls/export?"+query, nil).Body)
}

// badRows returns the lines of a refusal.
func badRows(p apitest.Person, status int, request string, file []byte) []string {
	return strings.Split(p.Refused(status, request, file).Str("detail"), "\n")[1:]
}

func begin(t *testing.T, lines []string, starts ...string) {
	t.Helper()
	equal(t, "lines in "+strings.Join(lines, "\n"), len(lines), len(starts))
	for i := range min(len(lines), len(starts)) {
		if !strings.HasPrefix(lines[i], starts[i]) {
			t.Errorf("got %q, want it to begin %q", lines[i], starts[i])
		}
	}
}

func TestAPreviewChangesNothingAndAnImportDoesWhatItSaid(t *testing.T) {
	f := apitest.Start(t, apitest.Options{}).Firm()
	empty := export(f.Root, "")
	shown := f.Root.OK(preview, []byte(chambers))
	equal(t, "after a preview", export(f.Root, ""), empty)
	equal(t, "access", shown["access"], "[map[gains:[00123 00123.0004] loses:[] person:ann] map[gains:[00123.0010 00777.0001] loses:[] person:bob]]")
	done := f.Root.OK(apply, []byte(chambers))
	equal(t, "applied", []any{shown["applied"], done["applied"], done["changes"]}, []any{false, true, shown["changes"]})
	me := f.As("ann").OK("GET /v1/me", nil)
	equal(t, "Ann", []any{me["name"], me["roles"], me["keys"], me["compartments"]}, "[Ann Ó Dálaigh [loader reviewer] [set] [00123 00123.0004]]")
	equal(t, "Bob's clearance", f.Root.OK("GET /v1/compartments/00123.0010/clearances/bob", nil)["valid_until"], "2090-01-31T00:00:00Z")
	logged, err := database.Column[string](t.Context(), f.Pool, `select compartment from events where action = 'screen.put'`)
	equal(t, "audit", []any{logged, err}, "[[00123.0010] <nil>]")
	f.As("ann").Refused(403, preview, []byte(chambers))
	f.As("bob").Refused(403, "GET /v1/walls/export", nil)
}

func TestOnlyTheColumnsGivenAreTouched(t *testing.T) {
	f := firm(t)
	f.Root.OK(apply+"list=people", []byte("id,active\nbob,no\n"))
	f.Root.OK(apply+"name=People.csv", []byte("person,name,active,classification\nbob,Robert,,\n"))
	equal(t, "Bob", f.Root.OK("GET /v1/people/bob", nil), "map[active:false classification:confidential id:bob name:Robert roles:[]]")
	f.Root.OK(apply+"list=matters", []byte("matter,sensitivity\n00123.0010,3\n"))
	equal(t, "the matter", f.Root.OK("GET /v1/compartments/00123.0010", nil),
		"map[client:00123 dispute:lease id:00123.0010 managers:[ann bob] name:Lease open:false sensitivity:3 side:tenant]")
	equal(t, "no dates given", f.Root.OK(apply+"list=clearances", []byte("matter,person\n00123.0010,bob\n")).Get("counts.unchanged"), 1)

	f.Root.OK(apply+"list=screens", []byte("action,matter,person\nRemove,00123.0010,ann\n"))
	replaced := f.Root.OK(apply+"list=clearances&replace_teams=true", []byte("matter,person\n00123.0010,ann\n"))
	equal(t, "a team replaced", []any{replaced.Each("changes", "action"), replaced.Each("changes", "person")}, "[[remove add] [bob ann]]")
	f.Root.OK("GET /v1/compartments/00777.0001/clearances/bob", nil)
}

func TestEveryBadRowIsReportedAndNothingApplies(t *testing.T) {
	f := firm(t)
	before := export(f.Root, "")
	begin(t, badRows(f.Root, 422, apply, []byte(`list,matter,person,valid_until,reason
screen,00123,bob,,"a good row
over two lines"

screen,00123,nobody
clearance,00123.0004,bob,01/02/2030
clearance,123.0004,bob
screen,00123,bob,,another reason
screen,00123,ann,2030-01-01
wall,00123,ann
screen,,ann
screen,00123.0004,ann,,one, two
matter,123.0004
clearance,00123.0004,ann,#N/A
screen,00123.0004,bob,,"unclosed
`)), `row 4: person: no such person as "nobody"`, `row 5: valid_until: "01/02/2030" is ambiguous`, `row 6: matter: no such matter as "123.0004"`,
		"row 7: contradicts row 2", "row 8: valid_until: is not a column of screens", `row 9: list: "wall" must be one of`, "row 10: matter: is required",
		`row 11: "two" is under no heading`, `row 12: matter: "123.0004" is new, and looks like "00123.0004"`, `row 13: valid_until: "#N/A"`, "row 14: has a stray")
	begin(t, badRows(f.Root, 403, apply, []byte("list,matter,person\nclearance,00123,root\nperson,,cat\nclearance,00123,cat\nclearance,00777.0001,cat\n")),
		"row 2: nobody may give themselves", `row 5: "cat" has been cleared for an opposing side`)
	begin(t, badRows(f.Root, 422, apply, []byte("matter,person\n00123,bob\n")), "row 1: nothing says which list")
	begin(t, badRows(f.Root, 422, apply+"list=clearances&name=screens.csv", []byte("matter,person\n00123,bob\n")), "row 1: the name of the sheet or file says")
	begin(t, badRows(f.Root, 422, apply+"list=clearances", []byte("matter,person,valid untl\n00123,bob,2030-01-01\n")), `row 1: "valid untl" is not a known heading`)
	begin(t, badRows(f.Root, 422, apply+"list=people", []byte("person,name\ncat,Ren\xe9e\n")), "row 2: name:")
	begin(t, badRows(f.Root, 422, apply+"list=matters", []byte("matter,sensitivity\nx,1\nTotal,1\n")), `row 3: matter: "Total" looks like a footer`)
	f.Root.Refused(422, apply, []byte{})
	f.Root.Refused(415, apply, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00"))
	f.Root.Refused(415, apply, []byte("PK\x03\x04 and nothing more"))
	equal(t, "afterwards", string(export(f.Root, "")), string(before))
}

func TestUntidyFilesReadAsCleanOnes(t *testing.T) {
	f := firm(t)
	const clean = "matter,person,valid_until,reason\n00123.0004,bob,2030-03-04,Renée's junior\n"
	want := f.Root.OK(preview+"list=clearances", []byte(clean)).List("changes")[0]["fields"]
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	dated := func(date string) string { return strings.Replace(clean, "2030-03-04", date, 1) }
	for file, options := range map[string]string{
		"\ufeff" + strings.NewReplacer(",", ";", "\n", "\r\n").Replace(clean): "",
		wide: "",
		"Teams, as of \"Monday\"\n\nMatter No., User ID ,Valid Until,REASON,Floor,Notes,\n,,,\n 00123.0004 ,bob,4th March 2030,Renée's junior,3,new\n\n": "ignore=floor",
		strings.Replace(clean, "é", "\xe9", 1): "encoding=windows-1252",
		clean + clean:                          "",
		dated("04/03/2030"):                    "date_order=dmy",
		dated("3/4/30 12:00 AM"):               "date_order=mdy",
		dated("2030-03-03 19:00"):              "time_zone=America/New_York",
		dated("2030-03-04T01:00:00+01:00"):     "time_zone=America/New_York",
	} {
		changes := f.Root.OK(preview+"list=clearances&"+options, []byte(file)).List("changes")
		equal(t, file, []any{len(changes), changes[0]["id"], changes[0]["fields"]}, []any{1, "00123.0004", want})
	}
	for _, date := range []string{"31/02/2030", "45000", "2030", "soon", "13/03/30", "2030-03-04 09:00 EST"} {
		begin(t, badRows(f.Root, 422, preview+"list=clearances", []byte(dated(date))), "row 2: valid_until:")
	}
}

func TestAWorkbookIsReadAsItIsShown(t *testing.T) {
	f := firm(t)
	book := excelize.NewFile()
	padded, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new("00000.0000")})
	_, err := book.NewSheet("Clearances")
	save := func(err error) []byte {
		file, failed := book.WriteToBuffer()
		equal(t, "writing", cmp.Or(err, failed), nil)
		return file.Bytes()
	}
	file := save(cmp.Or(err, book.SetCellStr("Sheet1", "A1", "Prepared by the clerks"),
		book.SetSheetRow("Clearances", "B3", &[]any{"Matter", "Person", "Until"}),
		book.SetSheetRow("Clearances", "B4", &[]any{123.0004, "ann", time.Date(2030, 3, 4, 0, 0, 0, 0, time.UTC)}),
		book.SetSheetRow("Clearances", "C5", &[]any{"bob"}), book.SetRowVisible("Clearances", 5, false),
		book.SetCellStyle("Clearances", "B4", "B4", padded), book.MergeCell("Clearances", "B4", "B5")))
	report := f.Root.OK(preview, file)
	equal(t, "rows", []any{report.Each("changes", "id"), report.Each("changes", "row"), report.Each("sources", "header_row")}, "[[00123.0004 00123.0004] [4 5] [0 3]]")
	equal(t, "date", report.List("changes")[0].Each("fields", "to"), "[2030-03-04T00:00:00Z]")
	begin(t, badRows(f.Root, 422, preview, save(book.SetSheetRow("Clearances", "B6", &[]any{123.001, "ann"}))), `sheet "Clearances", row 6: matter: "123.001" was stored as a number`)

	var cut bytes.Buffer
	from, _ := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	to := zip.NewWriter(&cut)
	for _, part := range from.File {
		r, _ := part.Open()
		content, _ := io.ReadAll(r)
		content, _, _ = bytes.Cut(content, []byte(`<row r="5"`))
		w, _ := to.Create(part.Name)
		_, _ = w.Write(content)
	}
	equal(t, "cutting a sheet short", to.Close(), nil)
	f.Root.Refused(415, preview, cut.Bytes())
}

func TestAnExportRoundTripsAndHoldsNoFormula(t *testing.T) {
	f := firm(t)
	f.Root.OK("PUT /v1/people/-smith,%20j;", JSON{"name": `=HYPERLINK("x")`})
	f.Root.OK("PUT /v1/people/scout", JSON{"agent": true})
	f.Root.OK("PUT /v1/compartments/+1", JSON{"name": "'=quoted", "sensitivity": -2, "managers": []string{"-smith, j;", "ann"}})
	f.Root.OK("PUT /v1/compartments/+1/clearances/ann", JSON{"valid_from": "2030-01-01T09:00:00.000123Z", "reason": "\t@one\r\ntwo "})
	for _, format := range []string{"format=csv", "format=xlsx", "list=sides"} {
		counts := f.Root.OK(apply, export(f.Root, format))
		equal(t, format+" back again", counts["changes"], "[]")
	}
	for _, format := range []string{"format=csv", "format=xlsx"} {
		other := f.Firm()
		other.Root.OK(apply, export(f.Root, format))
		equal(t, "an agent stays one", other.Root.OK("GET /v1/people/scout", nil)["agent"], true)
		equal(t, format+" in another firm", string(export(other.Root, "")), string(export(f.Root, "")))
	}
	begin(t, badRows(f.Root, 422, apply+"list=people", []byte("person,agent\nscout,no\n")), "row 2: agent:")
	rows, err := csv.NewReader(bytes.NewReader(export(f.Root, ""))).ReadAll()
	equal(t, "CSV", err, nil)
	for _, row := range rows {
		for _, field := range row {
			equal(t, field+" is a formula", strings.IndexAny(field, "=+-@\t\r") == 0, false)
		}
	}
	book, err := excelize.OpenReader(bytes.NewReader(export(f.Root, "format=xlsx")))
	equal(t, "XLSX", err, nil)
	formula, _ := book.GetCellFormula("people", "B2")
	text, _ := book.GetCellValue("people", "B2")
	equal(t, "a name", []string{formula, text}, []string{"", `=HYPERLINK("x")`})
}

func TestAScreenedAdminsListsOmitTheMatter(t *testing.T) {
	f := firm(t)
	sam := f.Person("sam", "admin")
	f.Root.OK("PUT /v1/compartments/00777.0001/screens/sam", nil)
	equal(t, "export", bytes.Contains(export(sam, ""), []byte("00777")), false)
	begin(t, badRows(sam, 403, preview+"list=clearances", []byte("matter,person\n00777.0001,bob\n")), "row 2: you can use no role")
	equal(t, "access", sam.OK(preview+"list=people", []byte("person,active\nbob,no\n")).Each("access", "loses"), "[[00123.0010]]")
}
