package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/retrieval"
)

// A change is what one form proposes.
type change struct {
	retrieval.Proposed
	// Words asks whether to go ahead, and Details gives the rest.
	Words   string
	Details []string
	// Reasoned is set if a reason is kept with it.
	Reasoned bool
	// Back is the page that it came from, and Then the page that shows the result.
	Back, Then string
	apply      func() error
}

// changeWalls previews a change, and makes it once the preview is sent back. Only an admin may be told what a
// change would do to each person, so others are just asked to confirm.
func (v *visit) changeWalls() error {
	ch := v.readChange()
	if v.bad != nil {
		return v.bad
	}
	if v.ticked("apply") {
		return v.then(cmp.Or(ch.Then, ch.Back), ch.apply())
	}
	d := data{"Change": ch}
	if v.Has(compartments.Admin) {
		preview, err := v.api.Library.Preview(v.ctx, v.c, retrieval.Proposal{Changes: []retrieval.Proposed{ch.Proposed}})
		if err != nil {
			return err
		}
		d["Preview"], d["Effects"] = preview, firstOf(preview.People)
	}
	return v.show("change", d)
}

func (v *visit) readChange() *change {
	action, id := v.Get("change"), v.Get("id")
	subject, verb, _ := strings.Cut(action, ".")
	ch := new(change)
	ch.apply = func() error {
		return v.c.Edit(v.ctx, action, func(e *compartments.Editor) error { return e.Amend(v.ctx, ch.Amendment) })
	}
	page := "/walls/matter"
	switch {
	case action == compartments.PersonPut:
		page = "/walls/person"
		v.readPerson(ch, id)
	case action == compartments.KeyPut:
		page = "/walls/key"
		v.mustBeNew(v.Keys, id)
		ch.PutKey = &compartments.KeyChange{ID: id, Name: v.Get("name")}
		ch.Words = "Save the key “" + cmp.Or(v.Get("name"), id) + "”?"
	case action == compartments.CompartmentPut:
		v.readMatter(ch, id)
	case subject == "item":
		page = "/library/label"
		v.readItemChange(ch, verb, id)
	default:
		if subject == string(compartments.Holder) {
			page = "/walls/key"
		}
		v.readTie(ch, action, id)
	}
	if ch.Back = page + "?id=" + url.QueryEscape(id); v.ticked("new") {
		ch.Back, ch.Then = "/walls", ch.Back
	}
	return ch
}

// mustBeNew stops a form for adding from replacing what is there.
func (v *visit) mustBeNew(known compartments.Names, id string) {
	if v.ticked("new") && known.Has(id) {
		v.refuse("id", "is taken; choose another, or change the one that has it from its own page")
	}
}

func (v *visit) readPerson(ch *change, id string) {
	v.mustBeNew(v.People, id)
	f := compartments.PersonFields{Name: v.Get("name"), Classification: v.label().Classification,
		Roles: every[compartments.Role](&v.form, "role"), Active: new(v.ticked("active")), Agent: v.ticked("agent")}
	ch.PutPerson = &compartments.PersonChange{ID: id, PersonFields: f}
	ch.Words = "Save " + cmp.Or(f.Name, id) + "?"
	ch.Details = []string{"Ceiling: " + cmp.Or(f.Classification.String(), "public") + ".", "Roles: " + cmp.Or(series(v.values["role"]), "none") + "."}
	if !*f.Active {
		ch.Details = append(ch.Details, "Not active: they cannot sign in or read anything.")
	}
}

func (v *visit) readMatter(ch *change, id string) {
	v.mustBeNew(v.Compartments, id)
	f := compartments.CompartmentFields{Name: v.Get("name"), Sensitivity: int32(v.whole("sensitivity")), Open: v.ticked("open"),
		Managers: v.lines("managers"), Client: v.Get("client"), Dispute: v.Get("dispute"), Side: v.Get("side")}
	ch.PutCompartment = &compartments.Compartment{ID: id, CompartmentFields: f}
	ch.Words = "Save " + cmp.Or(f.Name, id) + "?"
	ch.Details = []string{"Closed: only those who are cleared can read it."}
	if f.Open {
		ch.Details = []string{"Open: everyone who is not screened can read it."}
	}
	if f.Dispute != "" {
		ch.Details = append(ch.Details, fmt.Sprintf("On the side “%s” of the dispute “%s”.", f.Side, f.Dispute))
	}
}

func (v *visit) readTie(ch *change, action, id string) {
	tie := &compartments.TieChange{ID: id, Person: v.Get("person"), Reason: v.Get("reason")}
	tie.ValidFrom, tie.ValidUntil = v.period()
	matter, key := v.Matter(id), v.Keys.Of(id)
	kind, known := map[string]struct {
		field         **compartments.TieChange
		words, target string
	}{
		"holder.put":       {&ch.PutHolder, "Give %s the key “%s”?", key},
		"holder.delete":    {&ch.DeleteHolder, "Take the key “%[2]s” from %[1]s?", key},
		"clearance.put":    {&ch.PutClearance, "Clear %s for %s?", matter},
		"clearance.delete": {&ch.DeleteClearance, "Remove the clearance of %s for %s?", matter},
		"screen.put":       {&ch.PutScreen, "Screen %s from %s?", matter},
		"screen.delete":    {&ch.DeleteScreen, "Lift the screen that keeps %s from %s?", matter},
		"waiver.put":       {&ch.PutWaiver, "Record a waiver that lets %s be on %s as well as an opposing side?", matter},
		"waiver.delete":    {&ch.DeleteWaiver, "Remove the waiver of %s on %s?", matter},
	}[action]
	if !known {
		v.refuse("change", "is not one that can be made here")
		return
	}
	*kind.field, ch.Words, ch.Reasoned = tie, fmt.Sprintf(kind.words, v.Who(tie.Person), kind.target), true
	if tie.ValidFrom != nil || tie.ValidUntil != nil {
		ch.Details = []string{fmt.Sprintf("First day: %s. Last day: %s. The effects below are today’s.", cmp.Or(v.Get("from"), "today"), cmp.Or(v.Get("until"), "none"))}
	}
}

func (v *visit) readItemChange(ch *change, verb, id string) {
	library, reason := v.api.Library, v.Get("reason")
	switch verb {
	case "relabel":
		label := v.label()
		ch.RelabelItem, ch.Reasoned = &retrieval.LabelChange{ID: id, Label: label}, true
		ch.Words = "Relabel this document?"
		ch.Details = []string{fmt.Sprintf("%s, in %s, owned by %s.", capital(label.Classification), cmp.Or(v.Matter(label.Compartment), "no matter"), v.Owners(label)),
			"Every answer that drew on it follows it if it narrows, and is never opened wider than when it was stored."}
		ch.apply = func() error { return errorOf(library.Relabel(v.ctx, v.c, id, label, reason)) }
	case "withdraw":
		ch.WithdrawItem, ch.Reasoned, ch.Then = &retrieval.WithdrawalChange{ID: id}, true, "/library"
		ch.Words = "Withdraw this item?"
		ch.Details = []string{"Nobody will be able to read it, or any answer or note that drew on it, until an admin restores it.", "To restore it, they will need its id: " + id}
		ch.apply = func() error { return library.Withdraw(v.ctx, v.c, id, retrieval.Withdrawal{Reason: reason}) }
	case "restore":
		ch.RestoreItem, ch.Words = &retrieval.Restoration{ID: id}, "Restore this item?"
		ch.apply = func() error { return errorOf(library.Restore(v.ctx, v.c, id)) }
	default:
		v.refuse("change", "is not one that can be made here")
	}
}

func errorOf[T any](_ T, err error) error { return err }
