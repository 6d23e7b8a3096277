package extract

import (
	"cmp"
	"strconv"
	"strings"
)

const listLevels = 9

// numbering computes the numbers that Word shows beside paragraphs, which a file does not store.
type numbering struct {
	styles, abstracts, instances map[string]*node
	defaultStyle                 string
	lists                        map[string]*list
	// Lists that share an abstract definition count as one.
	counts map[*node]*count
}

// list is a numbering instance, with its overrides applied.
type list struct {
	levels [listLevels]*node
	starts [listLevels]int
	// restart is set until the first paragraph at a level whose start is overridden.
	restart [listLevels]bool
	count   *count
}

type count struct {
	value   [listLevels]int
	running [listLevels]bool
}

// listNumber is a paragraph's place in a list.
type listNumber struct {
	label string
	level int
	count *count
	// compound says that the label spells out the levels above it, as 4.2 does.
	compound bool
}

func byAttribute(root *node, name, key string) map[string]*node {
	found := map[string]*node{}
	root.each(name, func(n *node) { found[n.attr(key)] = n })
	return found
}

func newNumbering(definitions, styles *node) *numbering {
	n := &numbering{
		styles: byAttribute(styles, "style", "styleId"), abstracts: byAttribute(definitions, "abstractNum", "abstractNumId"),
		instances: byAttribute(definitions, "num", "numId"), lists: map[string]*list{}, counts: map[*node]*count{},
	}
	for id, style := range n.styles {
		if style.attr("type") == "paragraph" && (style.attr("default") == "1" || style.attr("default") == "true") {
			n.defaultStyle = id
		}
	}
	return n
}

// lineage lists a paragraph's style and those that it is based on, nearest first.
func (n *numbering) lineage(properties *node) []*node {
	var styles []*node
	for s := n.styles[cmp.Or(properties.value("pStyle"), n.defaultStyle)]; s != nil && len(styles) < 20; s = n.styles[s.value("basedOn")] {
		styles = append(styles, s)
	}
	return styles
}

func (n *numbering) isHeading(properties *node) bool {
	level := properties.number(-1, "outlineLvl")
	for _, style := range n.lineage(properties) {
		if level < 0 {
			level = style.number(-1, "pPr", "outlineLvl")
		}
	}
	return (level >= 0 && level < listLevels) || strings.HasPrefix(properties.value("pStyle"), "Heading")
}

func (n *numbering) list(id string) *list {
	if l, ok := n.lists[id]; ok {
		return l
	}
	instance := n.instances[id]
	abstract := n.abstracts[instance.value("abstractNumId")]
	if link := abstract.value("numStyleLink"); link != "" {
		linked := n.instances[n.styles[link].value("pPr", "numPr", "numId")]
		abstract = cmp.Or(n.abstracts[linked.value("abstractNumId")], abstract)
	}
	if instance == nil || abstract == nil {
		return nil
	}
	if n.counts[abstract] == nil {
		n.counts[abstract] = &count{}
	}
	l := &list{count: n.counts[abstract]}
	levels, overrides := byAttribute(abstract, "lvl", "ilvl"), byAttribute(instance, "lvlOverride", "ilvl")
	for i := range listLevels {
		override := overrides[strconv.Itoa(i)]
		l.levels[i] = cmp.Or(override.at("lvl"), levels[strconv.Itoa(i)])
		l.starts[i] = override.number(l.levels[i].number(0, "start"), "startOverride")
		l.restart[i] = override.at("startOverride") != nil
	}
	n.lists[id] = l
	return l
}

// next counts a paragraph, and returns its number. The label is empty if it has none.
func (n *numbering) next(properties *node) listNumber {
	id, level := properties.value("numPr", "numId"), properties.number(-1, "numPr", "ilvl")
	styles := n.lineage(properties)
	for _, style := range styles {
		id = cmp.Or(id, style.value("pPr", "numPr", "numId"))
	}
	l := n.list(id)
	if l == nil || id == "0" {
		return listNumber{}
	}
	for _, style := range styles {
		for i, definition := range l.levels {
			if level < 0 && definition.value("pStyle") == style.attr("styleId") {
				level = i
			}
		}
		if level < 0 {
			level = style.number(-1, "pPr", "numPr", "ilvl")
		}
	}
	if level = max(level, 0); level >= listLevels || l.levels[level] == nil {
		return listNumber{}
	}
	l.advance(level)
	return l.number(level)
}

func (l *list) advance(level int) {
	c := l.count
	for i := range level + 1 {
		switch {
		case !c.running[i] || (i == level && l.restart[i]):
			c.value[i], c.running[i], l.restart[i] = l.starts[i], true, false
		case i == level:
			c.value[i]++
		}
	}
	for i := level + 1; i < listLevels; i++ {
		// lvlRestart counts levels from one, and zero means never.
		if level < l.levels[i].number(i, "lvlRestart") {
			c.running[i] = false
		}
	}
}

func (l *list) format(level int) string {
	definition := l.levels[level]
	return cmp.Or(definition.value("numFmt"), definition.value("AlternateContent", "Fallback", "numFmt"))
}

func (l *list) number(level int) listNumber {
	number := listNumber{level: level, count: l.count}
	if l.format(level) == "bullet" {
		number.label = "•"
		return number
	}
	number.label = line(l.levels[level].value("lvlText"), 200)
	for i := range listLevels {
		place, format, shown := "%"+strconv.Itoa(i+1), l.format(i), ""
		if !strings.Contains(number.label, place) {
			continue
		}
		if l.levels[level].on("isLgl") && format != "decimalZero" && numeral(1, format) != "" {
			format = "decimal"
		}
		if i <= level && l.levels[i] != nil {
			shown = numeral(l.count.value[i], format)
		}
		number.label, number.compound = strings.ReplaceAll(number.label, place, shown), number.compound || i < level
	}
	return number
}
