package corpus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ringfence/ringfence/retrieval/index"
)

// Judged is how many of each reader's searches have an exact answer.
const Judged = 200

// Truth holds, for each reader's first searches, the passages of the exact top
// TopK and any that tie with the last of them.
type Truth map[string][][]int

// best keeps the leading passages of one search, ties included.
type best struct {
	passages []int
	scores   []float32
}

func (b *best) offer(passage int, score float32) {
	if len(b.scores) >= TopK && score < b.scores[TopK-1] {
		return
	}
	at := len(b.scores)
	for at > 0 && b.scores[at-1] < score {
		at--
	}
	b.passages, b.scores = slices.Insert(b.passages, at, passage), slices.Insert(b.scores, at, score)
	for n := len(b.scores); n > TopK && b.scores[n-1] < b.scores[TopK-1]; n-- {
		b.passages, b.scores = b.passages[:n-1], b.scores[:n-1]
	}
}

// VectorTruth scores every passage that the person may see, in float32.
func (f *Firm) VectorTruth(ctx context.Context) (Truth, error) {
	return Cached(filepath.Join(f.Cache(), "vector-truth.json"), func() (Truth, error) {
		type recipe struct {
			a, b   int
			length float32
		}
		recipes := make([]recipe, f.Size())
		for i := range recipes {
			r := &recipes[i]
			r.a, r.b = f.parents(i)
			_, r.length = f.vector(i)
		}
		truth := Truth{}
		toReal := make([]float32, len(f.vectors.Passages))
		for n := 0; n < Judged && ctx.Err() == nil; n++ {
			person, q := f.Ask(n)
			_, query := f.Query(q)
			for i, vector := range f.vectors.Passages {
				toReal[i] = dot(query, vector)
			}
			toMean := dot(query, f.mean)
			for _, reader := range f.Readers {
				var top best
				for _, m := range reader.People[person].Matters {
					for i := f.starts[m]; i < f.starts[m+1]; i++ {
						if r := recipes[i]; r.a == r.b {
							top.offer(i, toReal[r.a])
						} else {
							top.offer(i, blend(toReal[r.a], toReal[r.b], toMean)/r.length)
						}
					}
				}
				truth[reader.Name] = append(truth[reader.Name], top.passages)
			}
		}
		return truth, ctx.Err()
	})
}

// KeywordTruth ranks by Ringfence's own BM25, asking for every match so that
// none can be skipped.
func (f *Firm) KeywordTruth(ctx context.Context) (Truth, error) {
	// A small ranking names the file, so that a change to BM25 is noticed.
	few, err := f.keywordIndex(min(f.Size(), 500))
	if err != nil {
		return nil, err
	}
	sample, err := few.Search(ctx, index.Query{Scope: few.Scope(func(index.Wall) bool { return true }), Text: f.Text(0), Limit: 50})
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("keyword-truth-%x.json", fingerprint(fmt.Sprint(sample)))
	return Cached(filepath.Join(f.Cache(), name), func() (Truth, error) {
		all, err := f.keywordIndex(f.Size())
		if err != nil {
			return nil, err
		}
		truth := Truth{}
		for _, reader := range f.Readers {
			for n := range Judged {
				person, q := f.Ask(n)
				words, _ := f.Query(q)
				scope := all.Scope(func(w index.Wall) bool { return reader.People[person].sees(int(binary.BigEndian.Uint32(w[:]))) })
				hits, err := all.Search(ctx, index.Query{Scope: scope, Text: words, Limit: f.Size()})
				if err != nil {
					return nil, err
				}
				var top best
				for _, hit := range hits {
					top.offer(int(hit.Item-1), float32(hit.Score))
				}
				truth[reader.Name] = append(truth[reader.Name], top.passages)
			}
		}
		return truth, nil
	})
}

func (f *Firm) keywordIndex(passages int) (*index.Index, error) {
	x := index.New()
	for i := range passages {
		var wall index.Wall
		binary.BigEndian.PutUint32(wall[:], uint32(f.Matter(i)))
		if err := x.Put(int64(i+1), wall, []index.Passage{{Terms: index.Terms("", f.Text(i))}}); err != nil {
			return nil, err
		}
	}
	return x, nil
}

func (p Person) sees(matter int) bool {
	_, found := slices.BinarySearch(p.Matters, matter)
	return found
}

// Identify turns the texts that a person was given into passage numbers. A
// text from behind a wall is an error.
func (f *Firm) Identify(p Person, texts []string) ([]int, error) {
	passages := make([]int, len(texts))
	for i, text := range texts {
		passage, ok := f.byText()[fingerprint(text)]
		if !ok {
			return nil, errors.New("a result is not one of the corpus's passages")
		}
		if !p.sees(f.Matter(passage)) {
			return nil, fmt.Errorf("%s was given a passage of matter %d, without clearance", p.ID, f.Matter(passage))
		}
		passages[i] = passage
	}
	return passages, nil
}

// Recall is the share of the exact results that the searches found.
func Recall(exact, found [][]int) float64 {
	var hits, wanted int
	for n := range min(len(exact), len(found)) {
		wanted += min(TopK, len(exact[n]))
		common := 0
		for _, passage := range exact[n] {
			if slices.Contains(found[n], passage) {
				common++
			}
		}
		hits += min(TopK, common)
	}
	if wanted == 0 {
		return 1
	}
	return float64(hits) / float64(wanted)
}
