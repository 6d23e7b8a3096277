package ingest

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ringfence/ringfence/internal/terminal"
)

// A place is a file, or a line of one.
type place struct {
	path string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.path
	}
	return fmt.Sprintf("%s, line %d", p.path, p.line)
}

type failure struct {
	place
	why string
}

// A tally is what became of each document. It is safe for concurrent use while documents are being sent.
type tally struct {
	mu       sync.Mutex
	progress io.Writer
	bar      bar
	started  time.Time
	failures []failure

	stored, unchanged, relabelled, private, hidden int
}

func newTally(progress io.Writer) *tally { return &tally{progress: progress, started: time.Now()} }

func (t *tally) count(unchanged, relabelled, private bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if unchanged {
		t.unchanged++
	} else {
		t.stored++
	}
	if relabelled {
		t.relabelled++
	}
	if private {
		t.private++
	}
}

func (t *tally) fail(at place, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures = append(t.failures, failure{at, cause(err).Error()})
}

func (t *tally) warn(at place, warning string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bar.clear()
	fmt.Fprintln(t.progress, terminal.Line(fmt.Sprintf("warning: %s: %s", at, warning)))
}

func (t *tally) advance(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bar.add(bytes)
}

func (t *tally) summarise(out io.Writer) {
	fmt.Fprintf(out, "%d stored, %d unchanged, %d failed, in %.1f s.\n", t.stored, t.unchanged, len(t.failures), time.Since(t.started).Seconds())
	if t.relabelled > 0 {
		fmt.Fprintf(out, "Changed the label of %s.\n", terminal.Count(t.relabelled, "document"))
	}
	if t.hidden > 0 {
		fmt.Fprintf(out, "Left out %s.\n", terminal.Count(t.hidden, "hidden or lock file"))
	}
	if t.private > 0 {
		fmt.Fprintf(out, "Only you can read %s; --compartment or --owner lets others in.\n", terminal.Count(t.private, "document"))
	}
}

// listFailures gives each failure a line, but a run of lines that failed alike shares one.
func (t *tally) listFailures(out io.Writer) {
	if len(t.failures) == 0 {
		return
	}
	slices.SortStableFunc(t.failures, func(a, b failure) int { return cmp.Or(strings.Compare(a.path, b.path), a.line-b.line) })
	fmt.Fprintln(out, "\nNot stored:")
	for rest := t.failures; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n] == (failure{place{first.path, first.line + n}, first.why}) {
			n++
		}
		where := first.String()
		if n > 1 {
			where = fmt.Sprintf("%s, lines %d to %d", first.path, first.line, rest[n-1].line)
		}
		fmt.Fprintln(out, terminal.Line("  "+where+": "+first.why))
		rest = rest[n:]
	}
}
