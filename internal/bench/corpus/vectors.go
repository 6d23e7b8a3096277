package corpus

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/ringfence/ringfence/retrieval/embed"
)

// Dimensions is the width of the default model's vectors.
const Dimensions = 384

// Vectors are the embeddings of a Text's queries and first passages.
type Vectors struct{ Passages, Queries [][]float32 }

// Embed returns the default model's vectors for the queries and for up to n
// passages. They are kept as they are made, so an interrupted run resumes.
func (t *Text) Embed(ctx context.Context, n int, progress io.Writer) (v Vectors, err error) {
	openings := make([]string, min(n, len(t.Passages)))
	for i := range openings {
		openings[i] = opening(t.Passages[i])
	}
	if v.Queries, err = embedInto(ctx, filepath.Join(t.Cache, "queries.f32"), t.Queries, progress); err != nil {
		return v, err
	}
	v.Passages, err = embedInto(ctx, filepath.Join(t.Cache, "passages.f32"), openings, progress)
	return v, err
}

// embedInto completes a file of little-endian float32 vectors, and reads it.
func embedInto(ctx context.Context, path string, texts []string, progress io.Writer) ([][]float32, error) {
	const vectorBytes = 4 * Dimensions
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if done := size / vectorBytes; int(done) < len(texts) {
		if err := embedTo(ctx, io.NewOffsetWriter(file, done*vectorBytes), texts[done:], progress); err != nil {
			return nil, err
		}
	}
	flat := make([]float32, len(texts)*Dimensions)
	if err := binary.Read(io.NewSectionReader(file, 0, int64(len(texts))*vectorBytes), binary.LittleEndian, flat); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return slices.Collect(slices.Chunk(flat, Dimensions)), nil
}

func embedTo(ctx context.Context, w io.Writer, texts []string, progress io.Writer) error {
	model, err := embed.Open(ctx, embed.Config{Source: embed.Default, Progress: progress})
	if err != nil {
		return err
	}
	bar := Bar(progress, "Embedding", len(texts))
	for batch := range slices.Chunk(texts, 256) {
		vectors, err := model.Embed(ctx, batch)
		if err != nil {
			return err
		}
		if len(vectors[0]) != Dimensions {
			return fmt.Errorf("the default model gives %d dimensions, not %d", len(vectors[0]), Dimensions)
		}
		if err := binary.Write(w, binary.LittleEndian, slices.Concat(vectors...)); err != nil {
			return err
		}
		_ = bar.Add(len(batch))
	}
	return nil
}

// Bar shows the progress of a long step.
func Bar(w io.Writer, step string, total int) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(step),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(2*time.Second),
		progressbar.OptionOnCompletion(func() { fmt.Fprintln(w) }))
}
