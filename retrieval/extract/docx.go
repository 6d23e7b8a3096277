package extract

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// word reads a Word document as it would stand with every tracked change accepted.
type word struct {
	writer
	office    office
	numbering *numbering
	notes     *notes
	// cited is the list number that the current section is cited by.
	cited listNumber
	// autonumbers counts AUTONUM fields, which store no result.
	autonumbers int
}

// story is a flow of paragraphs: the body, a header, a note or a text box. Only the body's can be cited.
type story struct {
	*word
	isBody bool
	// prefix goes before the story's first text.
	prefix string
	line   strings.Builder
	// asides wait for the end of the paragraph that anchors them, so that they break no sentence.
	asides []aside
	// fields has an entry for each open field, true while its instruction is being read.
	fields []bool
}

type aside struct {
	prefix  string
	content *node
	links   []string
}

func readWord(o office, main string) (*Document, error) {
	root, err := o.tree(main)
	if err != nil {
		return nil, damaged("Word document")
	}
	if root.at("body") == nil {
		return nil, unknown("an Office document of an unknown kind")
	}
	w := &word{office: o}
	relations := o.relations(main)
	part := func(kind string) string {
		if i := slices.IndexFunc(relations, func(r relation) bool { return r.kind == kind }); i >= 0 {
			return relations[i].target
		}
		return path.Join(path.Dir(main), kind+".xml")
	}
	w.numbering = newNumbering(w.part(part("numbering"), "numbering"), w.part(part("styles"), "styles"))
	w.notes = w.readNotes(part, root)
	(&story{word: w, isBody: true}).read(root.at("body"))
	w.cite("")
	for _, key := range w.notes.order {
		w.aside(w.notes.take(key))
	}
	w.margins(relations)
	w.attachEmbedded(o, relations)
	if w.text.Len() == 0 && len(w.Attachments) == 0 && slices.ContainsFunc(relations, func(r relation) bool { return r.kind == "image" }) {
		return nil, noTextLayer()
	}
	return w.document(DOCX), nil
}

// part returns nil for a part that is absent or damaged.
func (w *word) part(name, what string) *node {
	root, err := w.office.tree(name)
	if err != nil && w.office[name] != nil {
		w.warn(PartUnreadable, "the document's "+what+" part is damaged, and was left out")
	}
	return root
}

// margins reads each distinct header, footer, diagram and chart.
func (w *word) margins(relations []relation) {
	seen := map[string]bool{}
	for _, r := range relations {
		if !slices.Contains([]string{"header", "footer", "diagramData", "chart"}, r.kind) {
			continue
		}
		root := w.part(r.target, r.kind)
		var text strings.Builder
		root.each("t", func(t *node) { text.WriteString(t.text) })
		if !seen[text.String()] {
			seen[text.String()] = true
			w.aside(aside{content: root})
		}
	}
}

// attachEmbedded treats the files that were inserted into a document as its attachments.
func (d *Document) attachEmbedded(o office, relations []relation) {
	seen := map[string]bool{}
	for _, r := range relations {
		if r.external || seen[r.target] || (r.kind != "package" && r.kind != "oleObject" && r.kind != "aFChunk") {
			continue
		}
		seen[r.target] = true
		a := Attachment{Name: path.Base(r.target)}
		var err error
		if a.Bytes, err = o.bytes(r.target); err != nil {
			a.Refusal = damaged("embedded file")
		}
		if root, ok := openCompound(a.Bytes); ok {
			if wrapped := root.object(a.Name); wrapped.Bytes != nil {
				a = wrapped
			}
		}
		d.attach(a)
	}
}

func (w *word) aside(a aside) {
	(&story{word: w, prefix: a.prefix}).read(a.content)
	for _, link := range a.links {
		w.gap = " "
		w.write("<" + link + ">")
	}
}

func (s *story) read(n *node) {
	s.children(n)
	s.endLine()
}

func (s *story) children(n *node) {
	for _, child := range n.all() {
		s.element(child)
	}
}

func (s *story) element(n *node) {
	switch n.name {
	case "p":
		s.paragraph(n)
	case "tbl":
		s.enclose(n, paragraphGap)
	case "tr":
		if !s.deleted(n, n.at("trPr", "del")) {
			s.enclose(n, lineGap)
		}
	case "tc":
		if !s.deleted(n, n.at("tcPr", "cellDel")) {
			s.enclose(n, cellGap)
		}
	case "del", "moveFrom":
		s.deleted(n, n)
	case "ins", "moveTo":
		s.warnOfRevisions()
		s.children(n)
	case "sdt":
		if !n.on("sdtPr", "showingPlcHdr") {
			s.children(n.at("sdtContent"))
		}
	case "AlternateContent":
		// The branches say the same thing to different readers.
		hasText := false
		n.at("Choice").each("t", func(*node) { hasText = true })
		if hasText {
			s.children(n.at("Choice"))
		} else {
			s.children(n.at("Fallback"))
		}
	case "txbxContent":
		s.asides = append(s.asides, aside{content: n})
	case "footnoteReference", "endnoteReference", "commentReference":
		s.asides = append(s.asides, s.notes.take(noteKey(n)))
	case "pPr", "rPr", "tblPr", "sectPr", "rt":
	default:
		s.inline(n)
	}
}

func (s *story) inline(n *node) {
	switch n.name {
	case "r":
		if n.on("rPr", "vanish") && n.at("t") != nil {
			s.warn(HiddenText, "the document has text that is formatted as hidden; it was read")
		}
		s.children(n)
	case "t":
		s.add(n.text)
	case "tab", "ptab":
		s.add("\t")
	case "br", "cr":
		s.add("\n")
	case "noBreakHyphen":
		s.add("-")
	case "sym":
		// Codes in the private range mean something only in their font.
		if code, err := strconv.ParseUint(n.attr("char"), 16, 16); err == nil && !unicode.Is(unicode.Co, rune(code)) {
			s.add(string(rune(code)))
		}
	case "fldChar":
		s.field(n)
	case "instrText":
		if strings.HasPrefix(strings.TrimSpace(n.text)+" ", "AUTONUM ") {
			s.autonumbers++
			s.line.WriteString(strconv.Itoa(s.autonumbers) + ". ")
		}
	default:
		s.children(n)
	}
}

func (s *story) add(text string) {
	if !slices.Contains(s.fields, true) {
		s.line.WriteString(text)
	}
}

func (s *story) field(n *node) {
	last := len(s.fields) - 1
	switch kind := n.attr("fldCharType"); {
	case kind == "begin":
		s.add(formValue(n.at("ffData")))
		s.fields = append(s.fields, true)
	case last < 0:
	case kind == "separate":
		s.fields[last] = false
	case kind == "end":
		s.fields = s.fields[:last]
	}
}

// formValue is what a tick box or drop-down list shows.
func formValue(field *node) string {
	if box := field.at("checkBox"); box != nil {
		if cmp.Or(box.at("checked"), box.at("default")).on() {
			return "☒"
		}
		return "☐"
	}
	var entries []string
	field.each("listEntry", func(n *node) { entries = append(entries, n.value()) })
	if i := field.number(field.number(0, "ddList", "default"), "ddList", "result"); i >= 0 && i < len(entries) {
		return entries[i]
	}
	return ""
}

// deleted reports whether there is a mark of deletion, and if so drops the notes that n anchors.
func (s *story) deleted(n, mark *node) bool {
	if mark == nil {
		return false
	}
	s.warnOfRevisions()
	for _, kind := range noteKinds {
		n.each(kind+"Reference", func(reference *node) { s.notes.drop(noteKey(reference)) })
	}
	// A field may be only partly deleted, and must still close.
	n.each("fldChar", func(mark *node) { s.field(&node{attrs: mark.attrs}) })
	return true
}

func (s *story) enclose(n *node, gap string) {
	before := s.text.Len()
	if s.read(n); s.text.Len() > before {
		s.gap = gap
	}
}

func (s *story) paragraph(n *node) {
	properties := n.at("pPr")
	s.children(n)
	if properties.at("rPr", "del") != nil || properties.at("rPr", "moveFrom") != nil {
		s.warnOfRevisions()
		return // its mark is deleted, so it runs into the next paragraph and has no number
	}
	text := strings.TrimSpace(s.line.String())
	var number listNumber
	if text != "" || properties.at("sectPr") == nil { // a bare section break is not counted
		number = s.numbering.next(properties)
	}
	if s.isBody && (text != "" || number.label != "") {
		s.place(number, text, properties)
	}
	if number.label != "" {
		s.line.Reset()
		s.line.WriteString(number.label + " " + text)
	}
	s.endLine()
}

// citable matches 12, 4.2, A1, Section 2.01 and Article IV, and not (a), (1) or iv.
var citable = regexp.MustCompile(`^(\pL{0,3}\d[^)]*|\pL{3,} .+|§.+)$`)

// place decides what a paragraph is cited as. Sub-paragraphs and unnumbered quotations belong to the paragraph above.
func (s *story) place(number listNumber, text string, properties *node) {
	label := strings.Trim(number.label, " .:[]-–—")
	isSub := s.section.Paragraph != "" && number.count == s.cited.count && number.level > s.cited.level && !number.compound
	switch {
	case citable.MatchString(label) && !isSub:
		s.cited = number
		s.cite(label)
	case len(text) < 200 && s.numbering.isHeading(properties) && !isSub:
		s.cite("")
		s.citeTyped(text)
	case number.label == "":
		s.citeTyped(text)
	}
}

func (s *story) endLine() {
	if text := strings.TrimSpace(s.line.String()); text != "" {
		s.write(s.prefix + text)
		s.prefix = ""
	}
	s.line.Reset()
	for _, a := range s.asides {
		s.aside(a)
	}
	s.asides = nil
}
