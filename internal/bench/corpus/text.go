// Package corpus makes the benchmarks' workload from a folder of real text:
// passages, vectors, queries, matters, readers and the exact answers. The same
// folder, size and seed always give the same workload.
package corpus

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/ringfence/ringfence/retrieval/index"
)

const (
	// EmbeddedWords is how much of a passage is embedded. Whole passages would
	// cost five times as much, and the speed of a search does not depend on it.
	EmbeddedWords = 24

	maxPassages  = 50_000
	maxQueries   = 1_000
	passageBytes = 800
)

// Document is a line of a JSON Lines file in BEIR's layout.
type Document struct {
	ID    string `json:"_id"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// ReadDocuments reads a JSON Lines file, gzipped if its name ends in .gz.
func ReadDocuments(path string) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	var documents []Document
	for lines := json.NewDecoder(r); ; {
		var d Document
		if err := lines.Decode(&d); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s, record %d: %w", path, len(documents)+1, err)
		}
		documents = append(documents, d)
	}
}

// Text is a sample of distinct real passages in random order, and queries cut
// from other passages.
type Text struct {
	Passages []string
	Queries  []string
	// Cache is the folder for everything made from this text.
	Cache string `json:"-"`
}

// Open samples the .jsonl, .jsonl.gz, .txt and .md files under dir. The sample
// is kept in a folder under cache, named after their content.
func Open(dir, cache string) (*Text, error) {
	var files []string
	content := sha256.New()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || !isLines(name) && !isPlain(name) {
			return err
		}
		path := filepath.Join(dir, name)
		files = append(files, path)
		bytes, err := os.ReadFile(path)
		content.Write(bytes)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the corpus %s (name a folder with --corpus): %w", dir, err)
	}
	cache = filepath.Join(cache, fmt.Sprintf("%.6x", content.Sum(nil)))
	t, err := Cached(filepath.Join(cache, "text.json"), func() (*Text, error) { return sample(files) })
	if err != nil {
		return nil, fmt.Errorf("corpus %s: %w", dir, err)
	}
	t.Cache = cache
	return t, nil
}

func isLines(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".jsonl") }
func isPlain(name string) bool { return filepath.Ext(name) == ".txt" || filepath.Ext(name) == ".md" }

func readFile(path string) ([]Document, error) {
	if isLines(path) {
		return ReadDocuments(path)
	}
	text, err := os.ReadFile(path)
	return []Document{{Text: string(text)}}, err
}

func sample(files []string) (*Text, error) {
	var all []string
	// Passages that open alike would get the same vector.
	openings := map[string]bool{}
	for _, path := range files {
		documents, err := readFile(path)
		if err != nil {
			return nil, err
		}
		for _, d := range documents {
			text := strings.ToValidUTF8(d.Text, " ")
			for _, span := range index.Split(text, passageBytes) {
				words := strings.FieldsFunc(text[span.Start:span.End], func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
				passage := strings.Join(words, " ")
				if key := strings.ToLower(opening(passage)); len(words) >= EmbeddedWords && !openings[key] {
					openings[key] = true
					all = append(all, passage)
				}
			}
		}
	}
	random := rand.New(rand.NewPCG(0, 0))
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })

	var t Text
	asked := map[string]bool{}
	for wanted := min(maxQueries, len(all)/10); len(t.Queries) < wanted && len(all) > 0; all = all[1:] {
		if query := cutQuery(all[0], random); query != "" && !asked[query] {
			asked[query] = true
			t.Queries = append(t.Queries, query)
		}
	}
	t.Passages = all[:min(len(all), maxPassages)]
	if len(t.Passages) < 100 {
		return nil, fmt.Errorf("it gives %d usable passages, and at least 100 are needed", len(t.Passages))
	}
	return &t, nil
}

func opening(passage string) string {
	words := strings.SplitN(passage, " ", EmbeddedWords+1)
	return strings.Join(words[:min(len(words), EmbeddedWords)], " ")
}

// cutQuery picks four to eight consecutive plain words whose first and last
// are long enough to carry meaning. It returns "" if it finds none.
func cutQuery(passage string, random *rand.Rand) string {
	words := strings.Fields(passage)
	for range 20 {
		n := 4 + random.IntN(5)
		run := words[random.IntN(len(words)-n+1):][:n]
		query := strings.Join(run, " ")
		plain := !strings.ContainsFunc(query, func(r rune) bool { return r != ' ' && !unicode.IsLetter(r) })
		if plain && len(run[0]) > 4 && len(run[n-1]) > 4 {
			return query
		}
	}
	return ""
}

func fingerprint(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
