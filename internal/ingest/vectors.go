package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/ringfence/ringfence/internal/terminal"
)

// patience is how long the count of pending passages may stand still. A long document's fall all at once.
const patience = 15 * time.Minute

type indexState struct {
	Vectors bool  `json:"vectors"`
	Pending int64 `json:"vectors_pending"`
}

// awaitVectors watches the server embed what was stored. Nothing depends on the watching, so however it
// ends the run has not failed.
func (l *load) awaitVectors(ctx context.Context) {
	var state indexState
	err := l.get(ctx, "/v1/index", &state)
	if err == nil && state.Pending > 0 {
		fmt.Fprintf(l.Out, "Keyword search finds everything stored now. The server is making vectors for %s.\n", terminal.Count(int(state.Pending), "passage"))
		if l.NoWait {
			return
		}
		fmt.Fprintln(l.Out, "Waiting for them; Ctrl-C stops only the waiting.")
		state, err = l.watch(ctx, state)
	}
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(l.Out, "The server carries on with the vectors.")
	case err != nil:
		fmt.Fprintln(l.Out, terminal.Line("Stopped waiting for vectors: "+err.Error()))
	case !state.Vectors:
		fmt.Fprintln(l.Out, "Keyword search finds everything stored now. The server has no embedding model in use.")
	default:
		fmt.Fprintln(l.Out, "Keyword and vector search are up to date.")
	}
}

func (l *load) watch(ctx context.Context, state indexState) (indexState, error) {
	bar := newBar(l.Progress, "Embedding", state.Pending, false)
	defer bar.clear()
	for moved, lowest := time.Now(), state.Pending; state.Pending > 0; {
		select {
		case <-ctx.Done():
			return state, ctx.Err()
		case <-time.After(l.Pause):
		}
		before := state.Pending
		if err := l.get(ctx, "/v1/index", &state); err != nil {
			return state, err
		}
		bar.add(max(lowest-state.Pending, 0))
		if lowest = min(lowest, state.Pending); state.Pending != before {
			moved = time.Now()
		} else if time.Since(moved) > patience {
			return state, fmt.Errorf("none were made in %.0f minutes; the server's log says why", patience.Minutes())
		}
	}
	return state, nil
}
