package web

import (
	"cmp"
	"net/http"
	"unicode/utf8"

	"github.com/ringfence/ringfence/api"
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

func (p *Pages) libraryRoutes() {
	p.handle("GET /library", (*visit).libraryPage)
	// A search is posted, to keep its words out of the browser's history and any proxy's log.
	p.handle("POST /library", (*visit).libraryPage)
	p.handle("GET /library/add", func(v *visit) error {
		return v.show("add", data{"Label": labels.Label{Classification: labels.Confidential}})
	})
	p.handleUpTo(maxUpload, "POST /library/add", (*visit).addFiles)
	p.handle("GET /library/label", (*visit).labelPage)
	p.handle("GET /items/{id}", (*visit).itemPage)
	p.handle("POST /items/{id}", (*visit).itemPage)
	p.handle("GET /items/{id}/file", func(v *visit) error {
		original, err := p.api.Library.Original(v.ctx, v.c, v.id())
		if err != nil {
			return err
		}
		return v.download("application/octet-stream", original.Name, original.Write)
	})
	p.handle("POST /items/{id}/confirmation", func(v *visit) error {
		return v.then("/items/"+v.id(), errorOf(p.api.Library.Confirm(v.ctx, v.c, v.id())))
	})
}

// A finding is a passage that a search found.
type finding struct {
	retrieval.Result
	Reference, Address string
}

func (v *visit) libraryPage() error {
	const listed = 25
	matter := v.matter()
	if v.bad != nil {
		return v.bad
	}
	if v.Get("query") == "" || v.r.Method != http.MethodPost {
		items, err := v.api.Library.Items(v.ctx, v.c, retrieval.ItemFilter{Paging: v.paging("cursor", listed), Compartment: matter})
		if err != nil {
			return err
		}
		return v.show("library", data{"Items": items})
	}
	found, err := v.api.Library.Retrieve(v.ctx, v.c, retrieval.Query{Query: v.Get("query"), Compartment: matter, Limit: new(listed)})
	if err != nil {
		return err
	}
	findings := make([]finding, len(found.Results))
	for i, r := range found.Results {
		findings[i] = finding{r, answer.Reference(r), passageAddress(r.PassageID)}
	}
	return v.show("library", data{"Searched": true, "Findings": findings})
}

// An upload is what became of one file.
type upload struct {
	Name string
	retrieval.AddedFile
	Problem *api.Problem
}

func (v *visit) addFiles() error {
	l := v.label()
	if len(v.files) == 0 {
		v.refuse("file", "choose at least one")
	}
	if v.bad != nil {
		return v.bad
	}
	uploads := make([]upload, len(v.files))
	for i, f := range v.files {
		n := retrieval.NewFile{Name: f.name, Classification: l.Classification, Owners: l.Owners, DeferVectors: true}
		if l.Compartment != "" {
			n.Compartment = &l.Compartment
		}
		added, err := v.api.Library.AddFile(v.ctx, v.c, n, f.data)
		if uploads[i] = (upload{Name: f.name, AddedFile: added}); err != nil {
			uploads[i].Problem = v.api.ProblemFor(v.r, err)
		}
	}
	return v.show("added", uploads)
}

// An excerpt is as much of an item's text as one page has, with any cited passage set apart.
type excerpt struct {
	Before, Cited, After string
	// Start and End are its place in the whole text. Earlier is the start of the page before.
	Start, End, Earlier int
	More                bool
}

const excerptSize = 60 << 10

func excerptOf(text string, start int, cited retrieval.Place) excerpt {
	boundary := func(at int) int {
		for at = min(max(at, 0), len(text)); at < len(text) && !utf8.RuneStart(text[at]); {
			at++
		}
		return at
	}
	if cited.End > excerptSize {
		start = cited.Start - excerptSize/4
	}
	e := excerpt{Start: boundary(start)}
	e.End, e.Earlier = boundary(e.Start+excerptSize), max(e.Start-excerptSize, 0)
	if e.More = e.End < len(text); cited.End > 0 && cited.Start >= e.Start && cited.End <= e.End {
		e.Before, e.Cited, e.After = text[e.Start:cited.Start], text[cited.Start:cited.End], text[cited.End:e.End]
	} else {
		e.Before = text[e.Start:e.End]
	}
	return e
}

func (v *visit) itemPage() error {
	ordinal, start := cmp.Or(v.number("passage", 32), new(int64(-1))), v.whole("at")
	u := use.Use{Subject: v.Get("subject"), Purpose: v.Get("purpose"), Consequence: cmp.Or(one[use.Consequence](&v.form, "consequence"), use.Low)}
	if v.bad != nil {
		return v.bad
	}
	item, place, err := v.api.Library.ItemAt(v.ctx, v.c, v.id(), int32(*ordinal))
	if err != nil {
		return err
	}
	if item.Kind == retrieval.TurnKind {
		return v.redirect("/turns/" + item.ID.String())
	}
	if claim := item.Claim; claim != nil && v.r.Method != http.MethodPost {
		u.Subject, u.Purpose = claim.Subject, cmp.Or(append([]string{claim.CollectionPurpose}, claim.Purposes...)...)
	}
	decided, err := v.api.Library.Decide(v.ctx, v.c, retrieval.Uses{Items: []string{v.id()}, Use: &u})
	if err != nil {
		return err
	}
	d := data{"Item": item, "Text": excerptOf(item.Text, start, place), "Place": place, "Use": u, "Consequences": u.Consequence.Values(),
		"Decision": decided.Decisions[0].Decision, "Keeps": item.Author == v.Me.ID || v.Has(compartments.Admin)}
	if item.Kind == retrieval.Note {
		ancestry, err := v.api.Library.Ancestry(v.ctx, v.c, v.id())
		if err != nil {
			return err
		}
		d["Lineage"] = v.drawLineage(ancestry, false)
	}
	return v.show("item", d)
}

// labelPage is for whoever keeps an item, who need not be able to read it.
func (v *visit) labelPage() error {
	if v.Get("id") == "" {
		return refusal.Bad("id", "is required")
	}
	label, err := v.api.Library.Label(v.ctx, v.c, v.Get("id"))
	if err != nil {
		return err
	}
	d := data{"Label": label}
	if person := v.Get("person"); person != "" {
		if d["Explanation"], err = v.api.Library.Explain(v.ctx, v.c, v.Get("id"), person); err != nil {
			return err
		}
	}
	return v.show("label", d)
}
