package web

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/compartments/walllist"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
)

func (p *Pages) wallRoutes() {
	p.handle("GET /walls", (*visit).gridPage)
	p.handle("GET /walls/matters", func(v *visit) error {
		kept := slices.DeleteFunc(slices.Clone(v.Compartments.All), func(n compartments.Named) bool { return !v.c.Keeps(labels.Compartment(n.ID)) })
		w := v.window("name", kept, namesAPage)
		rows := make([]compartments.Compartment, len(w.Names))
		for i, n := range w.Names {
			var err error
			if rows[i], err = v.c.Compartment(v.ctx, n.ID); err != nil {
				return err
			}
		}
		return v.show("matters", data{"Window": w, "Rows": rows})
	})
	p.handle("GET /walls/people", func(v *visit) error { return v.show("people", v.window("name", v.People.All, namesAPage)) })
	p.handle("GET /walls/keys", func(v *visit) error { return v.show("keys", v.window("name", v.Keys.All, namesAPage)) })
	p.handle("GET /walls/matter", (*visit).matterPage)
	p.handle("GET /walls/person", (*visit).personPage)
	p.handle("GET /walls/key", (*visit).keyPage)
	p.handle("POST /walls/change", (*visit).changeWalls)
	p.handle("GET /walls/import", func(v *visit) error { return v.show("import", data{"Lists": walllist.List("").Values()}) })
	p.handleUpTo(2*walllist.MaxFile, "POST /walls/import", (*visit).importWalls)
	p.handle("GET /walls/export", func(v *visit) error {
		format := cmp.Or(one[walllist.Format](&v.form, "format"), walllist.CSV)
		if v.bad != nil {
			return v.bad
		}
		write, err := walllist.Export(v.ctx, v.c, walllist.Selection{Format: format})
		if err != nil {
			return err
		}
		return v.download(format.MediaType(), "walls."+string(format), write)
	})
}

const namesAPage = 50

// A window is one page of a list of names, after a filter.
type window struct {
	Names []compartments.Named
	// First and Last count from 1. Earlier and Later are the offsets of the pages either side.
	First, Last, Total, Earlier, Later int
	Param                              string
}

// window filters names by the field of that name, and pages them by the field with "_from" added.
func (f *form) window(field string, all []compartments.Named, size int) window {
	wanted := strings.ToLower(f.Get(field))
	all = slices.DeleteFunc(slices.Clone(all), func(n compartments.Named) bool {
		return wanted != "" && !strings.Contains(strings.ToLower(n.Name+"\n"+n.ID), wanted)
	})
	start := min(max(f.whole(field+"_from"), 0), len(all))
	end := min(start+size, len(all))
	return window{all[start:end], start + 1, end, len(all), max(start-size, 0), end, field + "_from"}
}

func (w window) ids() []string {
	ids := make([]string, len(w.Names))
	for i, n := range w.Names {
		ids[i] = n.ID
	}
	return ids
}

func (v *visit) gridPage() error {
	if v.KeepsWalls && !v.Has(compartments.Admin, compartments.Reviewer) {
		return v.redirect("/walls/matters")
	}
	people, matters := v.window("people", v.People.All, 30), v.window("matters", v.Compartments.All, 8)
	grid, err := v.c.Grid(v.ctx, people.ids(), matters.ids())
	if err != nil {
		return err
	}
	return v.show("grid", data{"People": people, "Matters": matters, "Grid": grid})
}

// ties is a page of one kind of tie, for a table.
type ties struct {
	Kind compartments.TieKind
	database.Page[compartments.Tie]
	Removable bool
}

func (v *visit) ties(kind compartments.TieKind, removable bool) (ties, error) {
	page, err := v.c.Ties(v.ctx, kind, v.Get("id"), v.paging(string(kind), 100))
	return ties{kind, page, removable}, err
}

func (v *visit) matterPage() error {
	if v.Get("id") == "" {
		return v.show("matter", data{"Matter": compartments.Compartment{}})
	}
	matter, err := v.c.Compartment(v.ctx, v.Get("id"))
	if err != nil {
		return err
	}
	admin := v.Has(compartments.Admin)
	d := data{"Matter": matter, "Changes": admin || !v.Has(compartments.Reviewer) || slices.Contains(matter.Managers, v.Me.ID)}
	if d["Clearances"], err = v.ties(compartments.Clearance, d["Changes"].(bool)); err != nil {
		return err
	}
	if v.Has(compartments.Admin, compartments.Reviewer) {
		for name, kind := range map[string]compartments.TieKind{"Screens": compartments.Screen, "Waivers": compartments.Waiver} {
			if d[name], err = v.ties(kind, admin); err != nil {
				return err
			}
		}
	}
	return v.show("matter", d)
}

func (v *visit) personPage() error {
	if v.Get("id") == "" {
		return v.show("person", data{"Person": compartments.Person{Active: true, Classification: labels.Confidential}})
	}
	person, err := v.c.Person(v.ctx, v.Get("id"))
	if err != nil {
		return err
	}
	d := data{"Person": person}
	if v.Has(compartments.Admin, compartments.Reviewer) {
		all := window{Names: v.Compartments.All}
		grid, err := v.c.Grid(v.ctx, []string{person.ID}, all.ids())
		if err != nil {
			return err
		}
		var barred, cleared []compartments.Named
		bars := map[string]compartments.Bar{}
		for i, n := range all.Names {
			switch bars[n.ID] = grid[0][i]; bars[n.ID] {
			case compartments.NoClearance:
			case compartments.Screened, compartments.OpposingSide:
				barred = append(barred, n)
			default:
				cleared = append(cleared, n)
			}
		}
		d["Matters"], d["Bars"] = v.window("name", append(barred, cleared...), namesAPage), bars
	}
	return v.show("person", d)
}

func (v *visit) keyPage() error {
	key, err := v.c.Key(v.ctx, v.Get("id"))
	if err != nil {
		return err
	}
	holders, err := v.ties(compartments.Holder, v.Has(compartments.Admin))
	if err != nil {
		return err
	}
	return v.show("key", data{"Key": key, "Holders": holders})
}

// maxListed is the most rows of a preview that a page has. It says how many there are in all.
const maxListed = 500

func firstOf[T any](all []T) []T { return all[:min(len(all), maxListed)] }

// importWalls previews a file. The preview carries the file back, so that what is applied is what was shown.
func (v *visit) importWalls() error {
	content, err := base64.StdEncoding.DecodeString(v.Get("content"))
	f := file{v.Get("name"), content}
	if len(v.files) > 0 {
		f = v.files[0]
	}
	if err != nil || f.name == "" {
		return refusal.Bad("file", "choose a CSV or XLSX file")
	}
	o := walllist.Options{Apply: v.ticked("apply"), Name: f.name, ReplaceTeams: v.ticked("replace_teams"), TimeZone: v.Get("time_zone"), Encoding: v.Get("encoding"),
		List: one[walllist.List](&v.form, "list"), DateOrder: one[walllist.DateOrder](&v.form, "date_order"), Ignore: v.lines("ignore")}
	if v.bad != nil {
		return v.bad
	}
	report, err := walllist.Import(v.ctx, v.c, f.data, o)
	if err != nil {
		return err
	}
	v.values.Set("name", f.name)
	v.values.Set("content", base64.StdEncoding.EncodeToString(f.data))
	return v.show("imported", data{"Report": report, "Changes": firstOf(report.Changes), "Access": firstOf(report.Access)})
}
