package extract

import (
	"cmp"
	"strings"
)

var noteKinds = []string{"footnote", "endnote", "comment"}

// notes holds the footnotes, endnotes and comments that have not been read yet.
type notes struct {
	byKey map[noteID]aside
	order []noteID
	// last and formats are by kind. Notes are numbered in the order of their references, not by id.
	last    map[string]int
	formats map[string]string
}

type noteID struct {
	kind, id string
	// ownMark is set on a reference that shows a mark of the author's choosing, and takes no number.
	ownMark bool
}

func noteKey(reference *node) noteID {
	mark := reference.attr("customMarkFollows")
	return noteID{strings.TrimSuffix(reference.name, "Reference"), reference.attr("id"), mark == "1" || mark == "true"}
}

func (w *word) readNotes(part func(kind string) string, document *node) *notes {
	n := &notes{byKey: map[noteID]aside{}, last: map[string]int{}, formats: map[string]string{"endnote": "lowerRoman"}}
	for _, kind := range noteKinds {
		settings := document.at("body", "sectPr", kind+"Pr")
		n.last[kind], n.formats[kind] = settings.number(1, "numStart")-1, cmp.Or(settings.value("numFmt"), n.formats[kind])
		addresses := map[string]string{}
		for _, r := range w.office.relations(part(kind + "s")) {
			addresses[r.id] = r.target
		}
		w.part(part(kind+"s"), kind+"s").each(kind, func(note *node) {
			if t := note.attr("type"); t != "" && t != "normal" {
				return // the rule above the notes
			}
			key := noteID{kind: kind, id: note.attr("id")}
			n.byKey[key], n.order = aside{content: note, links: links(note, addresses)}, append(n.order, key)
		})
	}
	return n
}

// links lists the addresses behind a note's text, which may be all that identifies the case it cites.
func links(n *node, addresses map[string]string) []string {
	var found []string
	for _, child := range n.all() {
		switch child.name {
		case "del", "moveFrom":
		case "hyperlink":
			shown := ""
			child.each("t", func(t *node) { shown += t.text })
			if address := addresses[child.attr("id")]; address != "" && shown != "" && !strings.Contains(address, shown) {
				found = append(found, address)
			}
		default:
			found = append(found, links(child, addresses)...)
		}
	}
	return found
}

func (n *notes) drop(key noteID) { delete(n.byKey, noteID{kind: key.kind, id: key.id}) }

// take returns a note the first time that it is asked for, and an empty aside after that.
func (n *notes) take(key noteID) aside {
	a, ok := n.byKey[noteID{kind: key.kind, id: key.id}]
	if !ok {
		return a
	}
	n.drop(key)
	name := strings.ToUpper(key.kind[:1]) + key.kind[1:]
	switch author := a.content.attr("author"); {
	case author != "":
		name += " by " + author
	case key.kind != "comment" && !key.ownMark:
		n.last[key.kind]++
		name += " " + numeral(n.last[key.kind], n.formats[key.kind])
	}
	a.prefix = "[" + name + "] "
	return a
}
