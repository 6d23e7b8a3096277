package retrieval

import (
	"strings"

	"github.com/ringfence/ringfence/retrieval/extract"
)

// headingSize is the longest text that is taken to be a heading of what follows.
const headingSize = 200

// citedPassages splits a file's text so that no passage spans two pages or two numbered paragraphs.
func citedPassages(title string, d *extract.Document) []*passage {
	passages, start := []*passage{}, 0
	for i, s := range d.Sections {
		end := len(d.Text)
		if i+1 < len(d.Sections) {
			next := d.Sections[i+1]
			end = next.Start
			if end-start <= headingSize && next.Page == s.Page && (s.Paragraph == "" || strings.HasPrefix(next.Paragraph, s.Paragraph+".")) {
				continue
			}
		}
		for _, p := range split(title, d.Text[start:end]) {
			p.page, p.paragraph = int32(s.Page), s.Paragraph
			passages = append(passages, p)
		}
		start = end
	}
	return passages
}
