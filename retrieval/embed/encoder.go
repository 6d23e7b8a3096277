package embed

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
)

// encoder shares the CPU among the callers of a BERT model.
type encoder struct {
	id          string
	words       *wordPiece
	model       *bert
	first, last int32 // the tokens that frame a text
	// bulk holds a token for each pass of Embed that is running. Callers take turns a pass at a time,
	// so a short call is not held up until a long one ends.
	bulk   chan struct{}
	passes sync.Pool
	// wake writes to the pipe that yield reads from wait. Both ends close when the encoder is collected.
	wait *os.File
	wake func()
}

func newEncoder(id string, words *wordPiece, model *bert) (Embedder, error) {
	first, firstErr := words.special("[CLS]")
	last, lastErr := words.special("[SEP]")
	if err := errors.Join(firstErr, lastErr); err != nil {
		return nil, err
	}
	wait, wake, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &encoder{
		wait: wait, wake: func() { _, _ = wake.WriteString(".") },
		id: id, words: words, model: model, first: first, last: last,
		bulk:   make(chan struct{}, runtime.GOMAXPROCS(0)),
		passes: sync.Pool{New: func() any { return model.newPass() }},
	}, nil
}

func (e *encoder) ID() string { return e.id }

func (e *encoder) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	p, _ := e.fill([]string{text})
	defer e.passes.Put(p)
	vector := make([]float32, e.model.Width)
	if err := p.run([][]float32{vector}, ctx.Err); err != nil {
		return nil, err
	}
	return vector, nil
}

func (e *encoder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := newVectors(len(texts), e.model.Width)
	group, ctx := errgroup.WithContext(ctx)
	pause := func() error {
		e.yield()
		return ctx.Err()
	}
	for done := 0; done < len(texts); {
		select {
		case e.bulk <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		p, n := e.fill(texts[done:])
		out := vectors[done : done+n]
		done += n
		group.Go(func() error {
			defer func() { e.passes.Put(p); <-e.bulk }()
			return p.run(out, pause)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return vectors, nil
}

// yield lets waiting requests run. runtime.Gosched is not enough: while any goroutine can run, Go looks
// at the network only every 10 ms, and a search would pay that for each trip to the database. A
// goroutine that waits on a pipe resumes only once the network has been looked at.
func (e *encoder) yield() {
	var signal [1]byte
	go e.wake()
	_, _ = e.wait.Read(signal[:])
}

// fill loads a pass with as many of the texts as fit, which is at least one.
func (e *encoder) fill(texts []string) (*pass, int) {
	p := e.passes.Get().(*pass)
	p.tokens, p.ends = p.tokens[:0], p.ends[:0]
	for _, text := range texts {
		tokens := append(e.words.appendTokens(append(p.tokens, e.first), text, p.MaxTokens-2), e.last)
		if len(tokens) > p.MaxTokens {
			p.tokens = tokens[:len(p.tokens)]
			break
		}
		p.tokens, p.ends = tokens, append(p.ends, len(tokens))
	}
	return p, len(p.ends)
}

func newVectors(n, width int) [][]float32 {
	vectors, values := make([][]float32, n), make([]float32, n*width)
	for i := range vectors {
		vectors[i] = values[i*width:][:width:width]
	}
	return vectors
}
