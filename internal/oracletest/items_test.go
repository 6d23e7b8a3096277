package oracletest_test

import (
	"fmt"
	"slices"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

var owners = []string{"key:circle", "key:set", "person:ann", "person:bob", "person:cat", "person:dan"}

// label makes a whole label, most often one that person passes.
func (h *history) label(person string) oracle.Label {
	choices := make([]oracle.Label, 6)
	for i := range choices {
		l := oracle.Label{Classification: pick(h, []int{0, 0, 1, 1, 2, 2, 3}), Owners: where(owners, func(string) bool { return h.chance(55) })}
		if len(l.Owners) == 0 || h.chance(40) {
			l.Owners = []string{oracle.Everyone}
		}
		if h.chance(45) {
			l.Compartment = pick(h, walled)
		}
		choices[i] = l
	}
	return mostly(h, choices, func(l oracle.Label) bool { return h.Passes(person, l) })
}

func wire(l oracle.Label) JSON {
	label := JSON{"classification": oracle.Classifications[l.Classification], "compartment": nil}
	if l.Compartment != "" {
		label["compartment"] = l.Compartment
	}
	if l.Owners != nil {
		label["owners"] = l.Owners
	}
	return label
}

// defaulted sometimes leaves fields out of a new item's label. It returns what is meant and what is sent.
func (h *history) defaulted(author string) (oracle.Label, JSON) {
	l := h.label(author)
	sent := wire(l)
	if h.chance(15) {
		delete(sent, "classification")
		l.Classification = 2
	}
	if h.chance(15) {
		delete(sent, "owners")
		if l.Owners = []string{oracle.Everyone}; l.Compartment == "" {
			l.Owners = []string{"person:" + author}
		}
	}
	return l, sent
}

// naming is the rules for a label that someone asks for.
func (h *history) naming(person string, l oracle.Label) []rule {
	return []rule{{!h.Cleared(person, l.Compartment), 404}, {!h.MayName(person, l), 403}}
}

// draft gives a new item a title and a text that share a marker found nowhere else.
func (h *history) draft(kind, author string) *oracle.Item {
	h.texts++
	marker := fmt.Sprintf("zq%dx%dq", h.seed, h.texts)
	item := &oracle.Item{Kind: kind, Author: author, Title: "re " + marker, Text: pick(h, topics) + " " + pick(h, topics) + " " + marker}
	item.Versions = &[]*oracle.Item{item}
	return item
}

func (h *history) keep(item *oracle.Item, reply JSON) {
	item.ID = reply.Str("id")
	h.Items, h.byID[item.ID] = append(h.Items, item), item
}

// readable picks an item, most often one that person can read.
func (h *history) readable(person string) *oracle.Item {
	now := h.Now()
	return mostly(h, h.Items, func(i *oracle.Item) bool { return now.Reads(person, i) })
}

func (h *history) loads(person string, i *oracle.Item) bool {
	return i.Author == person && i.Kind == "document" && h.ActsAs(person, "loader", i.Compartments()...)
}

func (h *history) administers(person string, i *oracle.Item) bool {
	return h.ActsAs(person, "admin", i.Compartments()...)
}

// knows reports whether an item exists for a person, who need not be able to read it.
func (h *history) knows(person string, i *oracle.Item) bool {
	return !i.Erased && (h.Now().Reads(person, i) || h.loads(person, i) || h.administers(person, i))
}

func (h *history) filing(author string, l oracle.Label) int {
	if h.ActsAs(author, "loader", l.Compartment) {
		return 201
	}
	return statusOf(201, append(h.naming(author, l), rule{!h.Passes(author, l), 403})...)
}

func (h *history) addDocument() {
	item := h.draft("document", pick(h, people))
	label, sent := h.defaulted(item.Author)
	body := JSON{"title": item.Title, "text": item.Text, "label": sent}
	if h.chance(50) {
		item.ExternalID = fmt.Sprint("dms-", h.texts)
		body["external_id"] = item.ExternalID
	}
	if reply, ok := h.write(item.Author, "POST /v1/items", body, h.filing(item.Author, label)); ok {
		item.Label, item.Sent = label, label
		h.keep(item, reply)
		h.same("a new document's label", reply.Get("label"), wire(label))
	}
}

// addVersion sends an external id again, with the label sent before or a new one, and with new or unchanged content.
func (h *history) addVersion() {
	versioned := where(h.Items, func(i *oracle.Item) bool { return i.ExternalID != "" })
	if len(versioned) == 0 {
		return
	}
	old := pick(h, versioned)
	item := h.draft("document", old.Author)
	item.ExternalID, item.Sent = old.ExternalID, old.Sent
	var current *oracle.Item
	for _, i := range versioned {
		known := h.Now().Reads(i.Author, i) || h.loads(i.Author, i) || i.Erased && h.Passes(i.Author, i.Label)
		if i.ExternalID == old.ExternalID && !i.Superseded && known && (current == nil || !current.Erased) {
			current, item.Sent = i, i.Sent
		}
	}
	if h.chance(30) {
		item.Sent = h.label(item.Author)
	}
	item.Label = item.Sent
	want, relabels := h.filing(item.Author, item.Label), false
	if current != nil {
		if h.chance(25) && current.File == "" {
			item.Title, item.Text = current.Title, current.Text
		}
		changed := item.Text != current.Text || current.Unlisted
		if want, relabels = 201, (!alike(item.Sent, current.Sent) || changed && narrows(item.Sent, current.Label)) && !alike(item.Sent, current.Label); relabels {
			want = h.relabelling(201, item.Author, current, item.Label)
		}
		want = statusOf(want, rule{current.Erased || current.Withdrawn, 409})
	}
	reply, ok := h.write(item.Author, "POST /v1/items", JSON{"title": item.Title, "text": item.Text, "external_id": item.ExternalID, "label": wire(item.Sent)}, want)
	if !ok {
		return
	}
	if current != nil {
		if relabels {
			h.setLabel(item.Author, current, item.Label)
		}
		if current.Sent = item.Sent; item.Text == current.Text && !current.Unlisted {
			h.same("the id of unchanged content", reply.Str("id"), current.ID)
			return
		}
		for _, version := range *current.Versions {
			version.Superseded = true
		}
		item.Label, item.Pinned, item.Versions = current.Label, current.Pinned, current.Versions
		*item.Versions = append(*item.Versions, item)
	}
	h.keep(item, reply)
	h.same("a new version's label", reply.Get("label"), wire(item.Label))
}

func alike(a, b oracle.Label) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func (h *history) addNote() {
	note := h.draft("note", pick(h, people))
	for range 1 + h.rand.IntN(2) {
		if source := h.readable(note.Author); !slices.Contains(note.Sources, source) {
			note.Sources = append(note.Sources, source)
		}
	}
	label, sent := h.defaulted(note.Author)
	want := statusOf(201, append([]rule{{!h.Now().ReadsAll(note.Author, note.Sources), 404}}, h.naming(note.Author, label)...)...)
	if reply, ok := h.write(note.Author, "POST /v1/items", JSON{"title": note.Title, "text": note.Text, "label": sent, "derived_from": ids(note.Sources)}, want); ok {
		note.Added = note.Sources
		h.Now().Fix(note, label)
		h.keep(note, reply)
		h.sameLabel(h.Now(), reply, note)
	}
}

func narrows(to, from oracle.Label) bool {
	return to.Classification >= from.Classification && (from.Compartment == "" || to.Compartment == from.Compartment) &&
		!slices.ContainsFunc(to.Owners, func(owner string) bool { return !from.Keeps(owner) })
}

func (h *history) relabelling(success int, actor string, item *oracle.Item, to oracle.Label) int {
	switch narrower := narrows(to, item.Label); {
	case !h.knows(actor, item):
		return 404
	case item.Kind != "document":
		return 409
	case h.administers(actor, item) || h.loads(actor, item) && (narrower || !item.Pinned):
		return statusOf(success, rule{h.Screened(actor, to.Compartment), 404})
	case actor == item.Author && narrower:
		return statusOf(success, h.naming(actor, to)...)
	}
	return 403
}

func (h *history) setLabel(actor string, item *oracle.Item, to oracle.Label) {
	for _, version := range *item.Versions {
		version.Label, version.Pinned = to, version.Pinned || h.Has(actor, "admin")
	}
}

// source picks an item, most often a document that something derives from, and someone to act on it.
func (h *history) source() (*oracle.Item, string) {
	item := mostly(h, h.Items, func(i *oracle.Item) bool {
		return i.Kind == "document" && !i.Erased && slices.ContainsFunc(h.Items, func(d *oracle.Item) bool { return slices.Contains(d.Added, i) })
	})
	return item, pick(h, []string{"root", "root", item.Author, item.Author, pick(h, people)})
}

func (h *history) relabel() {
	item, actor := h.source()
	to := h.label(item.Author)
	for try := 0; actor != "root" && try < 4 && !narrows(to, item.Label); try++ {
		to = h.label(item.Author)
	}
	if _, ok := h.write(actor, "PUT /v1/items/"+item.ID+"/label", wire(to), h.relabelling(200, actor, item, to)); ok {
		h.setLabel(actor, item, to)
	}
}

func (h *history) withdraw() {
	item, actor := h.source()
	if h.chance(40) {
		item = h.readable(actor)
	}
	keepDerived := h.chance(40)
	want := statusOf(204, rule{!h.knows(actor, item), 404}, rule{actor != item.Author && !h.administers(actor, item), 403})
	if _, ok := h.write(actor, fmt.Sprintf("DELETE /v1/items/%s?keep_derived=%t", item.ID, keepDerived), nil, want); ok {
		for _, version := range *item.Versions {
			version.Unlisted, version.Withdrawn = version.Unlisted || keepDerived, version.Withdrawn || !keepDerived
		}
	}
}

func (h *history) restore() {
	item, actor := mostly(h, h.Items, func(i *oracle.Item) bool { return i.Withdrawn || i.Unlisted }), h.keeper()
	want := statusOf(200, rule{!h.knows(actor, item), 404}, rule{!h.administers(actor, item), 403})
	if _, ok := h.write(actor, "POST /v1/items/"+item.ID+"/restore", nil, want); ok {
		for _, version := range *item.Versions {
			version.Unlisted, version.Withdrawn = false, false
		}
	}
}
