package extract

import (
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	htmlPage = regexp.MustCompile(`(?is)^\s*(<\?xml.*?>\s*)?(<!--.*?-->\s*)*<(!doctype\s+html|html|head|body|meta|title|style|script|link)[\s>]`)
	htmlTag  = regexp.MustCompile(`(?i)<(html|body|div|p|h[1-6]|table|span|br|a|b|i|ul|ol|pre|font|section|article|main|center)[\s>/]`)
)

func isHTML(extension, opening string) bool {
	switch extension {
	case ".md", ".markdown":
		return htmlPage.MatchString(opening)
	case ".html", ".htm", ".xhtml":
		return htmlPage.MatchString(opening) || htmlTag.MatchString(opening)
	}
	return htmlPage.MatchString(opening) || (strings.HasPrefix(strings.TrimSpace(opening), "<") && htmlTag.MatchString(opening))
}

// webPage walks a page, gathering the text of one block at a time.
type webPage struct {
	writer
	block strings.Builder
	// marker is the number of a list item whose text has yet to come.
	marker            string
	lists, preformats int
}

func readHTML(text string) (*Document, error) {
	root, err := html.ParseWithOptions(strings.NewReader(text), html.ParseOptionEnableScripting(false))
	if err != nil {
		return nil, damaged("web page")
	}
	var p webPage
	p.children(root)
	p.flush()
	if p.text.Len() == 0 {
		p.write(p.Title)
	}
	return p.document(HTML), nil
}

func (p *webPage) flush() {
	text := p.block.String()
	p.block.Reset()
	if strings.TrimSpace(text) == "" {
		return
	}
	if p.marker != "" {
		text, p.marker = p.marker+". "+strings.TrimSpace(text), ""
	}
	if p.preformats == 0 {
		lines := strings.Split(text, "\n")
		for i, l := range lines {
			lines[i] = strings.Join(strings.Fields(l), " ")
		}
		text = strings.Join(lines, "\n")
	}
	if p.lists <= 1 {
		p.citeTyped(text)
	}
	p.write(text)
}

func (p *webPage) children(n *html.Node) {
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.ElementNode:
			p.element(child)
		case child.Type != html.TextNode:
		case p.preformats > 0:
			p.block.WriteString(child.Data)
		default:
			p.block.WriteString(strings.ReplaceAll(child.Data, "\n", " "))
		}
	}
}

func (p *webPage) enclose(n *html.Node, gap string) {
	p.flush()
	before := p.text.Len()
	p.children(n)
	if p.flush(); p.text.Len() > before {
		p.gap = gap
	}
}

func (p *webPage) element(n *html.Node) {
	switch n.DataAtom {
	case atom.Script, atom.Style, atom.Template, atom.Iframe, atom.Noembed, atom.Noframes, atom.Rt, atom.Rp:
	case atom.Title:
		if p.Title == "" && n.FirstChild != nil && n.Namespace == "" {
			p.Title = n.FirstChild.Data
		}
	case atom.Del:
		p.warnOfRevisions()
	case atom.Br:
		p.block.WriteByte('\n')
	case atom.Pre:
		p.flush()
		p.preformats++
		p.enclose(n, paragraphGap)
		p.preformats--
	case atom.Ol:
		p.list(n)
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.flush()
		p.cite("")
		p.enclose(n, paragraphGap)
	case atom.Td, atom.Th:
		p.enclose(n, cellGap)
	case atom.Tr, atom.Li, atom.Dt, atom.Dd, atom.Div, atom.Option:
		p.enclose(n, lineGap)
	case atom.P, atom.Table, atom.Ul, atom.Dl, atom.Blockquote, atom.Hr, atom.Section, atom.Article, atom.Header, atom.Footer,
		atom.Nav, atom.Aside, atom.Main, atom.Address, atom.Figure, atom.Figcaption, atom.Caption, atom.Form, atom.Fieldset,
		atom.Legend, atom.Details, atom.Summary, atom.Center, atom.Textarea, atom.Button:
		p.enclose(n, paragraphGap)
	default:
		p.children(n)
	}
}

var listFormats = map[string]string{"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}

func (p *webPage) list(n *html.Node) {
	p.flush()
	p.lists++
	next := 1
	if start, err := strconv.Atoi(attribute(n, "start")); err == nil {
		next = start
	}
	for child := range n.ChildNodes() {
		if child.DataAtom == atom.Li {
			if value, err := strconv.Atoi(attribute(child, "value")); err == nil {
				next = value
			}
			p.marker = numeral(next, listFormats[attribute(n, "type")])
			next++
		}
		if child.Type == html.TextNode {
			p.block.WriteString(child.Data)
		}
		p.element(child)
	}
	p.flush()
	p.lists--
	p.marker, p.gap = "", paragraphGap
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}
