// Package walllist reads and writes a firm's people and walls as CSV and XLSX.
//
// An import goes through compartments.Editor, so every rule and audit event of a single change applies to
// it. It applies whole or not at all, touches only the fields that the file has columns for, and refuses
// what it would have to guess. Whatever is exported can be imported, and changes nothing.
package walllist

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
)

// List is a kind of row.
type List string

// The lists.
const (
	People     List = "people"
	Keys       List = "keys"
	Matters    List = "matters"
	Sides      List = "sides"
	Screens    List = "screens"
	Waivers    List = "waivers"
	Holders    List = "holders"
	Clearances List = "clearances"
)

// lists is in the order of import: each depends only on those before it.
var lists = []List{People, Keys, Matters, Sides, Screens, Waivers, Holders, Clearances}

// Values names the lists.
func (List) Values() []string { return texts(lists) }

// UnmarshalText reads the name of a list, in any spelling that a sheet may have.
func (l *List) UnmarshalText(name []byte) error {
	return labels.Parse(l, []byte(listNames[fold(string(name))]))
}

// Column is a field of a row.
type Column string

const (
	listColumn     Column = "list"
	idColumn       Column = "id" // stands for the first column of a list that is not of ties
	action         Column = "action"
	matter         Column = "matter"
	key            Column = "key"
	person         Column = "person"
	name           Column = "name"
	classification Column = "classification"
	roles          Column = "roles"
	active         Column = "active"
	agent          Column = "agent"
	client         Column = "client"
	sensitivity    Column = "sensitivity"
	open           Column = "open"
	managers       Column = "managers"
	dispute        Column = "dispute"
	side           Column = "side"
	validFrom      Column = "valid_from"
	validUntil     Column = "valid_until"
	reason         Column = "reason"
)

// shape is what the rows of a list hold.
type shape struct {
	// ids identify a row, and fields are the rest.
	ids, fields []Column
	tie         compartments.TieKind
	// fresh is a new row's value for each field that cannot be empty. A blank cell leaves such a field as it is.
	fresh record
}

var shapes = map[List]shape{
	People: {ids: []Column{person}, fields: []Column{name, classification, roles, active, agent},
		fresh: record{classification: "public", active: "true", agent: "false"}},
	Keys: {ids: []Column{key}, fields: []Column{name}},
	Matters: {ids: []Column{matter}, fields: []Column{name, client, sensitivity, open, managers, dispute, side},
		fresh: record{sensitivity: "0", open: "false"}},
	Sides:      {ids: []Column{matter}, fields: []Column{dispute, side}},
	Screens:    {ids: []Column{matter, person}, fields: []Column{reason}, tie: compartments.Screen},
	Waivers:    {ids: []Column{matter, person}, fields: []Column{reason}, tie: compartments.Waiver},
	Holders:    {ids: []Column{key, person}, fields: []Column{validFrom, validUntil, reason}, tie: compartments.Holder},
	Clearances: {ids: []Column{matter, person}, fields: []Column{validFrom, validUntil, reason}, tie: compartments.Clearance},
}

func (s shape) columns() []Column { return slices.Concat(s.ids, s.fields) }

// "Walls" and "access" name no list here: firms use each for both those let in and those kept out.
var listNames = spellings(map[List]string{
	People: "person, persons, users, staff", Keys: "key", Matters: "matter, compartments, compartment, clients, client", Sides: "side",
	Screens: "screen, screened, exclusions", Waivers: "waiver", Holders: "holder, key holders", Clearances: "clearance, cleared, teams, inclusions",
})

var columnNames = spellings(map[Column]string{
	listColumn: "type", idColumn: "", action: "", key: "key id", person: "person id, user, user id",
	matter: "matter id, matter number, matter no, compartment, compartment id", name: "full name",
	classification: "ceiling", roles: "role", active: "", agent: "", client: "client id, client number, client no", sensitivity: "", open: "", managers: "manager",
	dispute: "", side: "", validFrom: "from, start, start date", validUntil: "until, end, end date, expires", reason: "",
})

// asides are headings that firms' lists often have, and that cannot bear on access.
var asides = spellings(map[string]string{"notes": "note, remarks, comment, comments, description, email, phone, job title, department, office, " +
	"practice area, person name, matter name, client name"})

func spellings[T ~string](others map[T]string) map[string]T {
	all := map[string]T{}
	for value, spelt := range others {
		for _, spelling := range append(strings.Split(spelt, ","), string(value)) {
			all[fold(spelling)] = value
		}
	}
	delete(all, "")
	return all
}

// fold drops the case, spacing and punctuation of a heading.
func fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = string(v)
	}
	return all
}

// record is a row with each value in the one form that an export writes, so that equal values compare equal.
type record map[Column]string

// records returns the roster by list. Sides are among the matters.
func records(r compartments.Roster) map[List][]record {
	all := map[List][]record{}
	for _, p := range r.People {
		all[People] = append(all[People], record{person: p.ID, name: p.Name, classification: p.Classification.String(),
			roles: join(texts(p.Roles)), active: strconv.FormatBool(p.Active), agent: strconv.FormatBool(p.Agent)})
	}
	for _, k := range r.Keys {
		all[Keys] = append(all[Keys], record{key: k.ID, name: k.Name})
	}
	for _, c := range r.Compartments {
		all[Matters] = append(all[Matters], record{matter: c.ID, name: c.Name, client: c.Client, sensitivity: strconv.Itoa(int(c.Sensitivity)),
			open: strconv.FormatBool(c.Open), managers: join(c.Managers), dispute: c.Dispute, side: c.Side})
	}
	for list, s := range shapes {
		for _, t := range r.Ties[s.tie] {
			all[list] = append(all[list], record{s.ids[0]: t.Target, person: t.Person, validFrom: stamp(t.ValidFrom), validUntil: stamp(t.ValidUntil), reason: t.Reason})
		}
	}
	return all
}

// join puts several values in a cell. An id can hold a semicolon, but never a line break.
func join(values []string) string {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if strings.ContainsAny(strings.Join(values, ""), ";,") {
		return strings.Join(values, "\n")
	}
	return strings.Join(values, "; ")
}

func stamp(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
}
