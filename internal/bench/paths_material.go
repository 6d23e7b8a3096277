package bench

import (
	"errors"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/sample"
)

// material is the real text and mail that a firm's papers, questions and answers are cut from.
type material struct {
	texts, queries []corpus.Document
	mail           []sample.File
}

func readMaterial(dir string) (m material, err error) {
	matching := func(pattern string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		return paths
	}
	for pattern, into := range map[string]*[]corpus.Document{"*/corpus.jsonl": &m.texts, "*/queries.jsonl": &m.queries} {
		for _, path := range matching(pattern) {
			documents, err := corpus.ReadDocuments(path)
			if err != nil {
				return m, err
			}
			*into = append(*into, slices.DeleteFunc(documents, func(d corpus.Document) bool { return strings.TrimSpace(d.Text) == "" })...)
		}
	}
	for _, path := range slices.Concat(matching("files/eml/*"), matching("files/msg/*")) {
		content, unread := os.ReadFile(path)
		m.mail, err = append(m.mail, sample.File{Name: filepath.Base(path), Bytes: content}), errors.Join(err, unread)
	}
	if len(m.texts) == 0 || len(m.queries) == 0 || len(m.mail) == 0 {
		return m, fmt.Errorf("%s must have */corpus.jsonl, */queries.jsonl and mail in files/eml or files/msg; name another with --data", dir)
	}
	return m, err
}

// cutWords returns n words, from as many documents as it takes.
func cutWords(random *rand.Rand, from []corpus.Document, n int) (words []string) {
	for len(words) < n {
		words = append(words, strings.Fields(from[random.IntN(len(from))].Text)...)
	}
	return words[:n]
}

// paragraphs joins words, with a break after every so many.
func paragraphs(words []string, every int, separator string) string {
	var parts []string
	for part := range slices.Chunk(words, every) {
		parts = append(parts, strings.Join(part, " "))
	}
	return strings.Join(parts, separator)
}

// formatAnswer gives words some of the Markdown and citations of a model's answer.
func formatAnswer(words []string) string {
	return "**" + words[0] + "** " + paragraphs(words[1:], 50, " [1]\n\n- ")
}

const wordsAPage = 450

func pdfOf(words []string) []byte {
	var pages []sample.Page
	for page := range slices.Chunk(words, wordsAPage) {
		ascii := strings.Map(func(r rune) rune { return either(r > '~', '?', r) }, paragraphs(page, 12, "\n"))
		pages = append(pages, sample.Page{Text: ascii})
	}
	return sample.PDF(pages...)
}

func docxOf(words []string) []byte {
	var body strings.Builder
	for paragraph := range slices.Chunk(words, 60) {
		body.WriteString("<w:p><w:r><w:t>" + html.EscapeString(strings.Join(paragraph, " ")) + "</w:t></w:r></w:p>")
	}
	return sample.Word(body.String())
}
