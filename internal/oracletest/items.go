package oracletest

import "slices"

// Everyone is the owner that excludes nobody.
const Everyone = "everyone"

// Label is whole, or else asked for, and then its zero fields add nothing.
type Label struct {
	Classification int
	Compartment    string
	Owners         []string
}

// Item is a document, a note or a turn.
type Item struct {
	ID, Kind, Author string
	// Title and Text are a turn's question and answer.
	Title, Text string
	// Label is a document's present label, or the one fixed when a note or turn was stored.
	Label Label
	// Sources is everything that a note or turn was given. Added is what a turn was the first to be given.
	Sources, Added []*Item
	// Drew is every compartment in the lineage when a note or turn was stored.
	Drew         []string
	Conversation *Conversation

	// Versions has every version of a document, this one included. Sent is the label that its author last sent.
	Versions                                *[]*Item
	ExternalID                              string
	Sent                                    Label
	Withdrawn, Unlisted, Superseded, Erased bool
	// File is what a download gives, and "" for an item that did not come from a file.
	File string
	// Pinned is set once an admin has relabelled a document.
	Pinned bool
}

// Conversation holds what its next turn will inherit.
type Conversation struct {
	ID, Asker string
	Shared    bool
	Audience  string
	// Scope is the compartment in the conversation's label.
	Scope string
	// Asked is the conversation's label and the compartment of each scoped retrieval.
	Asked []Label
	// Given is every item retrieved or added and every turn, in order. Fresh came after the last turn.
	Given, Fresh []*Item
	Turns        []*Item
	// Before is the turns that led up to a fork.
	Before []*Item
}

// Give adds items to what a conversation has been given.
func (c *Conversation) Give(items ...*Item) {
	for _, item := range items {
		if !slices.Contains(c.Fresh, item) {
			c.Given, c.Fresh = append(c.Given, item), append(c.Fresh, item)
		}
	}
}

// Lineage is the item and everything that it was made from, however remotely.
func (i *Item) Lineage() []*Item {
	all := []*Item{i}
	for n := 0; n < len(all); n++ {
		for _, source := range all[n].Sources {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return all
}

// Compartments is every compartment that the item drew on when stored, or does now.
func (i *Item) Compartments() (all []string) {
	for _, ancestor := range i.Lineage() {
		all = append(append(all, ancestor.Label.Compartment), ancestor.Drew...)
	}
	return distinct(all)
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// Moment answers questions about a world that is standing still. It remembers its answers, because the
// recursion is otherwise exponential in the length of a conversation.
type Moment struct {
	*World
	labels map[*Item]Label
	reads  map[reading]bool
}

type reading struct {
	person string
	item   *Item
}

// Now is good until the world next changes.
func (w *World) Now() Moment { return Moment{w, map[*Item]Label{}, map[reading]bool{}} }

// Fix sets the label of a new note or turn, from its sources and the labels asked for.
func (m Moment) Fix(item *Item, asked ...Label) {
	for _, l := range asked {
		item.Drew = append(item.Drew, l.Compartment)
	}
	item.Drew = item.Compartments()
	item.Label = m.derive(item, asked)
}

// InForce is the label that the API shows.
func (m Moment) InForce(item *Item) Label {
	if item.Kind == "document" {
		return item.Label
	}
	if _, known := m.labels[item]; !known {
		m.labels[item] = m.derive(item, []Label{item.Label})
	}
	return m.labels[item]
}

// AsSource is the label that a source passes on within a conversation, which is nil for a note.
func (m Moment) AsSource(source *Item, within *Conversation) Label {
	l := m.InForce(source)
	if c := source.Conversation; c != nil && c != within && !c.Shared {
		l.Owners = []string{"person:" + source.Author}
	}
	return l
}

func (m Moment) derive(item *Item, own []Label) Label {
	all := slices.Clone(own)
	for _, source := range item.Sources {
		all = append(all, m.AsSource(source, item.Conversation))
	}
	var derived Label
	var candidates []string
	for _, l := range all {
		derived.Classification = max(derived.Classification, l.Classification)
		candidates = append(candidates, l.Owners...)
	}
	for _, compartment := range item.Compartments() { // in order of id, so a tie goes to the smaller
		if derived.Compartment == "" || m.Compartments[compartment].Sensitivity > m.Compartments[derived.Compartment].Sensitivity {
			derived.Compartment = compartment
		}
	}
	for _, owner := range distinct(candidates) {
		if !slices.ContainsFunc(all, func(l Label) bool { return !l.Keeps(owner) }) {
			derived.Owners = append(derived.Owners, owner)
		}
	}
	if slices.Contains(derived.Owners, Everyone) {
		derived.Owners = []string{Everyone}
	}
	if len(derived.Owners) == 0 || len(item.Compartments()) > 1 {
		derived.Owners = []string{"person:" + item.Author}
	}
	return derived
}

// Keeps reports whether an owner survives intersection with the label's owners.
func (l Label) Keeps(owner string) bool {
	return l.Owners == nil || slices.Contains(l.Owners, Everyone) || slices.Contains(l.Owners, owner)
}

// Reads reports whether a person can read an item.
func (m Moment) Reads(person string, item *Item) bool {
	key := reading{person, item}
	if _, known := m.reads[key]; !known {
		m.reads[key] = !item.Withdrawn && !item.Erased && m.admits(person, item) && m.ReadsAll(person, item.Sources)
	}
	return m.reads[key]
}

// ReadsAll reports whether a person can read every one of the items.
func (m Moment) ReadsAll(person string, items []*Item) bool {
	return !slices.ContainsFunc(items, func(item *Item) bool { return !m.Reads(person, item) })
}

func (m Moment) admits(person string, item *Item) bool {
	l := m.InForce(item)
	for _, compartment := range item.Compartments() {
		if !m.Cleared(person, compartment) {
			return false
		}
	}
	switch {
	case item.Kind != "document" && person == item.Author:
		l.Owners = []string{Everyone}
	case item.Kind == "turn" && !item.Conversation.Shared:
		return false
	}
	return m.Passes(person, l)
}

// MayName reports whether a person may ask for a label on a turn, note or conversation.
func (w *World) MayName(person string, l Label) bool {
	l.Owners = []string{Everyone}
	return w.Passes(person, l)
}

// Sealed reports whether a conversation's asker has lost access to something in it.
func (m Moment) Sealed(c *Conversation) bool {
	return !m.ReadsAll(c.Asker, c.Given) || slices.ContainsFunc(c.Asked, func(l Label) bool { return !m.MayName(c.Asker, l) })
}

// Search is the filters of a retrieval.
type Search struct {
	Kinds, Audiences []string
	Compartment      string
}

// Finds reports whether a search may return an item, if it matches.
func (m Moment) Finds(person string, s Search, item *Item) bool {
	if !m.Reads(person, item) || item.Unlisted || item.Superseded || !slices.Contains(s.Kinds, item.Kind) {
		return false
	}
	if s.Compartment == "" && len(s.Audiences) == 0 {
		return true
	}
	elsewhere := slices.ContainsFunc(item.Compartments(), func(c string) bool { return c != s.Compartment })
	return !elsewhere && !slices.ContainsFunc(s.Audiences, func(owner string) bool { return !m.AsSource(item, nil).Keeps(owner) })
}
