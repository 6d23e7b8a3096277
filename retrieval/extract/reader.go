package extract

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// Options bound the reading of files. Each has a default.
type Options struct {
	// Deadline is for one file with its attachments, not counting the wait for a worker. It defaults to five minutes.
	Deadline time.Duration
	// Memory caps each worker, in bytes. It defaults to 3 GiB.
	Memory int64
	// Workers is how many files are read at once. It defaults to the number of CPUs, from two to four.
	Workers int
	// CacheDir keeps compiled code, and never content. It defaults to a folder in the user's cache.
	CacheDir string
}

const (
	idleTime = time.Minute
	// A worker that has grown past this is not kept, which gives its memory back at once.
	idleMemory = 512 << 20
)

// Reader reads files in worker processes, which it starts when needed. It is safe for concurrent use.
type Reader struct {
	options Options
	slots   chan struct{}

	mu     sync.Mutex
	idle   []*process
	closed bool
	most   int64
}

// NewReader starts nothing until the first file.
func NewReader(o Options) *Reader {
	o.Deadline, o.Memory = cmp.Or(o.Deadline, 5*time.Minute), cmp.Or(o.Memory, 3<<30)
	o.Workers = cmp.Or(o.Workers, min(max(runtime.GOMAXPROCS(0), 2), 4))
	if cache, err := os.UserCacheDir(); err == nil && o.CacheDir == "" {
		o.CacheDir = filepath.Join(cache, "ringfence", "pdfium")
	}
	return &Reader{options: o, slots: make(chan struct{}, o.Workers)}
}

// Close stops the idle workers, and each busy one when it finishes.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.idle {
		p.stop()
	}
	r.idle, r.closed = nil, true
}

// MostMemory is the most that a worker has held on finishing a file, in bytes.
func (r *Reader) MostMemory() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.most
}

// Read returns what a file and its attachments say, or a refusal that says why it cannot.
func (r *Reader) Read(ctx context.Context, name string, data []byte) (*Document, error) {
	if len(data) > MaxFile {
		return nil, tooLarge("a file may be at most %d MiB", MaxFile>>20)
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.options.Deadline,
		refusal.New(refusal.Invalid, TimedOut, "reading the file took more than %s; split it, or save it again", r.options.Deadline))
	defer cancel()
	d, err := r.one(ctx, name, data)
	if err != nil {
		return nil, err
	}
	if err := r.attachments(ctx, d, 1, &allowance{MaxAttachments, MaxText - d.size(), 2 * MaxFile}); err != nil {
		return nil, err
	}
	if d.Text == "" && !slices.ContainsFunc(d.Attachments, func(a Attachment) bool { return a.Document != nil }) {
		return nil, noTextLayer()
	}
	return d, nil
}

// allowance is what a file's remaining attachments may still add up to.
type allowance struct{ count, text, bytes int }

// attachments reads each in a request of its own, so that one which kills its worker costs only itself.
func (r *Reader) attachments(ctx context.Context, d *Document, depth int, left *allowance) error {
	for i := range d.Attachments {
		a := &d.Attachments[i]
		if err := r.attachment(ctx, a, depth, left); err != nil {
			if a.Refusal = refusal.As(err); a.Refusal == nil {
				return err
			}
			a.Document, a.Bytes = nil, nil
		}
	}
	return nil
}

func (r *Reader) attachment(ctx context.Context, a *Attachment, depth int, left *allowance) (err error) {
	left.count--
	left.bytes -= len(a.Bytes)
	switch {
	case a.Refusal != nil:
		return a.Refusal
	case depth > MaxDepth:
		return tooDeep()
	case left.count < 0 || left.bytes < 0:
		return tooLarge("the file has more than %d attachments, or more than %d MiB of them", MaxAttachments, 2*MaxFile>>20)
	case a.Document == nil:
		if a.Document, err = r.one(ctx, a.Name, a.Bytes); err != nil {
			return err
		}
	}
	if a.Document.size() > left.text {
		return tooMuchText()
	}
	left.text -= a.Document.size()
	return r.attachments(ctx, a.Document, depth+1, left)
}

func (r *Reader) one(ctx context.Context, name string, data []byte) (*Document, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	p, reused, err := r.take()
	if err != nil {
		return nil, err
	}
	result, ok := p.ask(ctx, name, data)
	if !ok {
		switch code := p.stop(); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case code == exitOverMemory:
			return nil, tooLarge("reading the file needs more than %d MiB of memory; split it, or save it again", r.options.Memory>>20)
		case reused: // the file is not to blame for a worker that died while idle
			return r.one(ctx, name, data)
		case code < 0:
			return nil, errors.New("the process that was reading a file was killed")
		}
		return nil, damaged("file")
	}
	r.keep(p, result.Memory)
	switch {
	case result.Refusal != nil:
		return nil, result.Refusal
	case result.Document == nil:
		return nil, errors.New(result.Fault)
	}
	return result.Document, nil
}

func (r *Reader) take() (p *process, reused bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.idle); n > 0 {
		p, r.idle = r.idle[n-1], r.idle[:n-1]
		p.retire.Stop()
		return p, true, nil
	}
	p, err = start(r.options)
	return p, false, err
}

func (r *Reader) keep(p *process, memory int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.most = max(r.most, memory)
	if r.closed || memory > idleMemory {
		go p.stop()
		return
	}
	r.idle = append(r.idle, p)
	p.retire = time.AfterFunc(idleTime, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.idle, p); i >= 0 {
			r.idle = slices.Delete(r.idle, i, i+1)
			p.stop()
		}
	})
}
