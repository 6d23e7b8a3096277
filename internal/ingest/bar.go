package ingest

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A bar shows progress on a terminal. The zero bar shows nothing.
type bar struct{ drawn *progressbar.ProgressBar }

func newBar(w io.Writer, doing string, total int64, inBytes bool) bar {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || total == 0 {
		return bar{}
	}
	return bar{progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())}
}

// A bar that cannot be drawn is no reason to stop loading, so these drop their errors.

func (b bar) add(n int64) {
	if b.drawn != nil {
		_ = b.drawn.Add64(n)
	}
}

func (b bar) clear() {
	if b.drawn != nil {
		_ = b.drawn.Clear()
	}
}
