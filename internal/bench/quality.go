package bench

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/bench/corpus"
	"github.com/ringfence/ringfence/internal/localpg"
)

// Quality scores search on a folder in BEIR's layout, through the API.
type Quality struct {
	Setup
	Dir   string
	Split string // "train" or "test"
	// Embedder is passed to the server. Empty leaves its default.
	Embedder string
	// Unjudged is "drop", "keep" (as irrelevant), or "auto", which drops them
	// where the average query has at least deepJudging judgements.
	Unjudged string
}

const (
	deepJudging = 200
	// A hybrid search ranks as it does by default up to usualDepth. Dropping unjudged results needs all that one retrieval returns.
	usualDepth, fullDepth = 50, 200
)

// QualityRow is one mode's score.
type QualityRow struct {
	Mode     string  `json:"mode"`
	NDCG     float64 `json:"ndcg_at_10"`
	Queries  int     `json:"queries"`
	Split    string  `json:"split"`
	Unjudged string  `json:"unjudged"`
}

// Cells returns the row's columns.
func (r QualityRow) Cells() []Cell {
	return []Cell{{"mode", r.Mode}, {"nDCG@10", fmt.Sprintf("%.4f", r.NDCG)}, {"queries", fmt.Sprint(r.Queries)}, {"split", r.Split}, {"unjudged", r.Unjudged}}
}

// question is a query with the grade of each document judged for it.
type question struct {
	text   string
	grades map[string]int
}

// Run loads the documents into a new server and asks every judged query.
func (q Quality) Run(ctx context.Context) (rows []QualityRow, err error) {
	questions, judgements, err := q.readQuestions()
	if err != nil {
		return nil, err
	}
	if q.Unjudged == "auto" {
		if q.Unjudged = "keep"; judgements >= deepJudging*len(questions) {
			q.Unjudged = "drop"
		}
	}
	documents, err := corpus.ReadDocuments(filepath.Join(q.Dir, "corpus.jsonl"))
	if err != nil {
		return nil, err
	}
	scratch, err := q.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	var flags []string
	if q.Embedder != "" {
		flags = []string{"--embedder", q.Embedder}
	}
	server, err := q.Serve(ctx, filepath.Join(scratch, ours), localpg.Options{}, flags...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	admin, err := server.CreateTenant(ctx)
	if err != nil {
		return nil, err
	}
	reader, err := server.Enrol(ctx, admin, "reader")
	if err != nil {
		return nil, err
	}
	names, err := q.load(ctx, reader, documents)
	if err != nil {
		return nil, err
	}
	modes := []string{keyword, vector, hybrid}
	if q.Embedder == "none" {
		modes = modes[:1]
	}
	for _, mode := range modes {
		row := QualityRow{Mode: mode, Queries: len(questions), Split: q.Split, Unjudged: q.Unjudged}
		for _, question := range questions {
			var reply Results
			if err := reader.Do(ctx, http.MethodPost, retrievePath, Object{"query": question.text, "mode": mode, "limit": either(q.Unjudged == "drop", fullDepth, usualDepth)}, &reply); err != nil {
				return nil, err
			}
			var ranking []string
			for _, result := range reply.Results {
				ranking = append(ranking, names[result.ItemID])
			}
			row.NDCG += ndcg(ranking, question.grades, q.Unjudged == "drop") / float64(len(questions))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// load returns the name in the data set of each item stored.
func (q Quality) load(ctx context.Context, as Client, documents []corpus.Document) (map[string]string, error) {
	documents = slices.DeleteFunc(documents, func(d corpus.Document) bool { return strings.TrimSpace(d.Title+d.Text) == "" })
	names := map[string]string{}
	bar := corpus.Bar(q.Progress, "Loading", len(documents))
	// Small batches, because the server embeds each before it answers.
	for batch := range slices.Chunk(documents, 32) {
		var items []Object
		for _, d := range batch {
			if strings.TrimSpace(d.Text) == "" {
				d.Title, d.Text = "", d.Title
			}
			items = append(items, Object{"title": d.Title, "text": d.Text})
		}
		ids, err := as.AddItems(ctx, items)
		if err != nil {
			return nil, err
		}
		for i, id := range ids {
			names[id] = batch[i].ID
		}
		_ = bar.Add(len(batch))
	}
	for ; ; time.Sleep(time.Second) { // long documents may still be waiting for vectors
		var state struct {
			Pending int `json:"vectors_pending"`
		}
		if err := as.Do(ctx, http.MethodGet, "/v1/index", nil, &state); err != nil || state.Pending == 0 {
			return names, err
		}
	}
}

// readQuestions also returns how many judgements there are in all.
func (q Quality) readQuestions() ([]question, int, error) {
	file, err := os.Open(filepath.Join(q.Dir, "qrels", q.Split+".tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(filepath.Join(q.Dir, map[string]string{"test": "qrels.tsv", "train": "qrels-train.tsv"}[q.Split]))
	}
	if err != nil {
		return nil, 0, fmt.Errorf("no judgements for the %s split: %w", q.Split, err)
	}
	defer file.Close()
	table := csv.NewReader(file)
	table.Comma, table.FieldsPerRecord, table.LazyQuotes = '\t', 3, true
	lines, err := table.ReadAll()
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", file.Name(), err)
	}
	grades := map[string]map[string]int{}
	for i, line := range lines {
		grade, err := strconv.Atoi(line[2])
		if err != nil && i == 0 {
			continue // the heading
		} else if err != nil {
			return nil, 0, fmt.Errorf("%s, line %d: %w", file.Name(), i+1, err)
		}
		if grades[line[0]] == nil {
			grades[line[0]] = map[string]int{}
		}
		grades[line[0]][line[1]] = max(grade, 0)
	}
	queries, err := corpus.ReadDocuments(filepath.Join(q.Dir, "queries.jsonl"))
	if err != nil {
		return nil, 0, err
	}
	var questions []question
	for _, query := range queries {
		if judged := grades[query.ID]; judged != nil {
			questions = append(questions, question{query.Text, judged})
		}
	}
	if len(questions) == 0 || len(questions) != len(grades) {
		return nil, 0, fmt.Errorf("%s judges %d queries, and queries.jsonl has %d of them", file.Name(), len(grades), len(questions))
	}
	return questions, len(lines), nil
}

// ndcg is trec_eval's nDCG@10, whose gain is the grade. The ranking names the
// document of each passage, and a document takes its best passage's place.
func ndcg(ranking []string, grades map[string]int, dropUnjudged bool) float64 {
	var gains []int
	for i, name := range ranking {
		if grade, judged := grades[name]; (judged || !dropUnjudged) && !slices.Contains(ranking[:i], name) {
			gains = append(gains, grade)
		}
	}
	ideal := slices.Sorted(maps.Values(grades))
	slices.Reverse(ideal)
	if ideal[0] == 0 {
		return 0
	}
	return discounted(gains) / discounted(ideal)
}

func discounted(gains []int) (sum float64) {
	for i, gain := range gains[:min(len(gains), 10)] {
		sum += float64(gain) / math.Log2(float64(i+2))
	}
	return sum
}
