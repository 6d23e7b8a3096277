package embed

import (
	"context"
	"errors"
	"math"
)

// staticLimit is how many tokens of a text a Model2Vec model reads.
func staticLimit(dir string) (int, error) {
	config := struct {
		Limit *int `json:"max_length"`
	}{new(512)}
	if err := readJSON(dir, configFile, &config); err != nil {
		return 0, err
	}
	if config.Limit == nil {
		return math.MaxInt32, nil
	}
	if *config.Limit < 1 {
		return 0, errors.New(configFile + " gives no usable max_length")
	}
	return *config.Limit, nil
}

// static is a Model2Vec model: a text's vector is the mean of its known tokens' vectors.
type static struct {
	id    string
	words *wordPiece
	table table
	limit int
}

func newStatic(id string, words *wordPiece, limit int, w *weights) (Embedder, error) {
	if _, ok := w.tensors["mapping"]; ok {
		return nil, errors.New("a Model2Vec model with a quantised vocabulary is not supported")
	}
	width := 0
	if shape := w.tensors["embeddings"].Shape; len(shape) == 2 {
		width = shape[1]
	}
	s := &static{id, words, w.table("embeddings", words.size, width), limit}
	if _, ok := w.tensors["weights"]; ok {
		for token, weight := range w.matrix(nil, "weights", 1, words.size) {
			s.table.steps[token] *= weight
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	return s, nil
}

func (s *static) ID() string { return s.id }

func (s *static) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	return only(s.Embed(ctx, []string{text}))
}

func (s *static) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := newVectors(len(texts), s.table.width)
	var tokens []int32
	for i, text := range texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		tokens = s.words.appendTokens(tokens[:0], text, s.limit)
		for _, token := range tokens {
			if token != s.words.unknown {
				s.table.addTo(vectors[i], token)
			}
		}
		if normalise(vectors[i]) != nil {
			// A text with no known token has no direction. The last axis, which carries the least
			// after Model2Vec's PCA, is far from every other text.
			vectors[i][s.table.width-1] = 1
		}
	}
	return vectors, nil
}

func only(vectors [][]float32, err error) ([]float32, error) {
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}
