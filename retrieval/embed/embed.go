// Package embed turns texts into unit vectors, with a model run in this process or an
// OpenAI-compatible endpoint. A text's vector never depends on the texts sent with it, a model that
// cannot be run correctly is refused, and no error holds any of the text.
package embed

import (
	"context"
	"errors"
	"fmt"
	"github.com/ringfence/ringfence/internal/outside"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// Embedder is a model, wherever it runs.
type Embedder interface {
	// ID names the vector space: equal IDs give comparable vectors; any change of model gives a new ID.
	ID() string
	// Embed returns one unit-length vector a text. It is safe for concurrent use and honours ctx
	// promptly. A text's vector never depends on the other texts in the call.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
	// EmbedQuery is Embed for one short text that someone is waiting on. It is never queued behind
	// bulk work.
	EmbedQuery(ctx context.Context, text string) ([]float32, error)
}

// Default is the model that Open downloads.
const Default = "all-MiniLM-L6-v2"

// Config says which model to use.
type Config struct {
	// Source is Default, a model folder, or the base URL of an OpenAI-compatible endpoint, with or
	// without a trailing /embeddings.
	Source string
	// Model is the endpoint's name for its model. It may be empty.
	Model string
	// APIKey is sent to the endpoint as a bearer token.
	APIKey string
	// CacheDir is where Default is kept. Empty means ringfence/models in the user's cache folder.
	CacheDir string
	// Progress receives the download's progress bar. It may be nil.
	Progress io.Writer
}

func (c Config) isEndpoint() bool { return strings.Contains(c.Source, "://") }

// Check reports a Source that can never work. It is quick and uses no network.
func (c Config) Check() error {
	switch {
	case c.isEndpoint():
		_, err := outside.URL(c.Source, "")
		return err
	case c.Model != "" && c.Model != c.Source:
		return fmt.Errorf("the model name %q is for an endpoint, but the embedder %q is not an http(s) URL", c.Model, c.Source)
	case c.Source == Default:
		return nil
	}
	if info, err := os.Stat(c.Source); err != nil || !info.IsDir() {
		return fmt.Errorf("embedder %q is not %s, a model folder or an http(s) URL", c.Source, Default)
	}
	if _, err := describe(c.Source); err != nil {
		return fmt.Errorf("model folder %s: %w", c.Source, err)
	}
	return nil
}

// Remote reports whether texts would go to an endpoint that is not on loopback.
func (c Config) Remote() bool { return c.isEndpoint() && outside.Remote(c.Source) }

// Open loads the model, downloading Default if need be, or asks the endpoint for one vector. After
// a failure it can be called again.
func Open(ctx context.Context, c Config) (Embedder, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.isEndpoint() {
		return openEndpoint(ctx, c)
	}
	dir := c.Source
	if c.Source == Default {
		if c.CacheDir == "" {
			cache, err := os.UserCacheDir()
			if err != nil {
				return nil, fmt.Errorf("no folder to keep %s in: %w", Default, err)
			}
			c.CacheDir = filepath.Join(cache, "ringfence", "models")
		}
		dir = filepath.Join(c.CacheDir, Default)
		if err := miniLM.download(ctx, dir, c.Progress); err != nil {
			return nil, fmt.Errorf("download %s: %w", Default, err)
		}
	}
	e, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("model folder %s: %w", dir, err)
	}
	return e, nil
}

// normalise scales v to unit length.
func normalise(v []float32) error {
	var squares float64
	for _, x := range v {
		squares += float64(x) * float64(x)
	}
	if !(squares > 0) || math.IsInf(squares, 0) {
		return errors.New("the model gave a vector that is empty, zero or not finite")
	}
	inverse := 1 / math.Sqrt(squares)
	for i, x := range v {
		v[i] = float32(float64(x) * inverse)
	}
	return nil
}
