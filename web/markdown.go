package web

import (
	"bytes"
	"html/template"
	"regexp"
	"strconv"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	md "github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

// markdown has no parser for HTML, images or links, so they stay as the characters that were written. An
// address that a document has talked a model into writing could carry text out.
var markdown = goldmark.New(
	goldmark.WithParser(md.NewParser(
		md.WithBlockParsers(
			util.Prioritized(md.NewSetextHeadingParser(), 100), util.Prioritized(md.NewThematicBreakParser(), 200),
			util.Prioritized(md.NewListParser(), 300), util.Prioritized(md.NewListItemParser(), 400),
			util.Prioritized(md.NewCodeBlockParser(), 500), util.Prioritized(md.NewATXHeadingParser(), 600),
			util.Prioritized(md.NewFencedCodeBlockParser(), 700), util.Prioritized(md.NewBlockquoteParser(), 800),
			util.Prioritized(md.NewParagraphParser(), 1000)),
		md.WithInlineParsers(util.Prioritized(md.NewCodeSpanParser(), 100), util.Prioritized(citationParser{}, 200), util.Prioritized(md.NewEmphasisParser(), 500)))),
	goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(html.WithHardWraps()))

// sanitiser is the second line of defence. The only link that it keeps is to a passage.
var sanitiser = func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements("p", "br", "hr", "em", "strong", "code", "pre", "blockquote", "ul", "ol", "li",
		"h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td")
	p.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	p.AllowAttrs("href").Matching(regexp.MustCompile(`^/items/[0-9a-f-]{36}\?passage=\d+#passage$`)).OnElements("a")
	return p
}()

// maxMarkdown is the longest answer that is formatted. Markdown can take time out of all proportion to its length.
const maxMarkdown = 32 << 10

// maxCells bounds a table, whose every row is padded to the width of its widest.
const maxCells = 20000

func cells(answer string) int {
	widest, rows := 0, 0
	for line := range strings.Lines(answer) {
		widest, rows = max(widest, strings.Count(line, "|")), rows+1
	}
	return widest * rows
}

// passageAddress opens an item at one of its passages.
func passageAddress(passageID string) string {
	item, ordinal, _ := strings.Cut(passageID, ".")
	return "/items/" + item + "?passage=" + ordinal + "#passage"
}

var citationsKey = md.NewContextKey()

// renderAnswer formats an answer, and links its citations to their passages.
func renderAnswer(answer string, citations []retrieval.Citation) template.HTML {
	var out bytes.Buffer
	context := md.NewContext()
	context.Set(citationsKey, citations)
	if len(answer) > maxMarkdown || cells(answer) > maxCells || markdown.Convert([]byte(answer), &out, md.WithContext(context)) != nil {
		return template.HTML(`<p class="verbatim">` + template.HTMLEscapeString(answer) + `</p>`)
	}
	return template.HTML(sanitiser.SanitizeReader(&out).String())
}

// citationParser turns "[1]" and "[1, 2]" into links, where the turn has citations with those numbers.
type citationParser struct{}

func (citationParser) Trigger() []byte { return []byte{'['} }

func (citationParser) Parse(parent ast.Node, block text.Reader, context md.Context) ast.Node {
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindBlockquote { // a number in a quotation is the document's own
			return nil
		}
	}
	line, _ := block.PeekLine()
	numbers, length := answer.Cites(line)
	if numbers == nil {
		return nil
	}
	var links []ast.Node
	for _, number := range numbers {
		link := citationLink(context.Get(citationsKey).([]retrieval.Citation), number)
		if link == nil {
			return nil
		}
		links = append(links, link)
	}
	block.Advance(length)
	for _, link := range links[:len(links)-1] {
		parent.AppendChild(parent, link)
	}
	return links[len(links)-1]
}

func citationLink(citations []retrieval.Citation, number string) *ast.Link {
	for _, c := range citations {
		if strconv.Itoa(c.Number) == number {
			link := ast.NewLink()
			link.Destination = []byte(passageAddress(c.PassageID))
			link.AppendChild(link, ast.NewString([]byte("["+number+"]")))
			return link
		}
	}
	return nil
}
