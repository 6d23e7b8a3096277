package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Soak keeps a mixed load on one server. It fails on any 5xx, on any reply that holds text from behind its reader's
// walls, and on memory that grows. The oldest work is erased as more is stored, so the index has no reason to grow.
type Soak struct {
	Setup
	Clients  int
	Duration time.Duration
	// Flags are added to those of ringfence serve.
	Flags []string
}

const (
	soakPeriods = 10
	// Memory is judged over at least this long: the third and fourth periods, when caches have filled, against the last two.
	leastJudged = 5 * time.Minute
	mostGrowth  = 1.15
)

// SoakRow is one tenth of a soak.
type SoakRow struct {
	Minute float64 `json:"minute"`
	// Statuses counts replies. Status 0 is a request that got none.
	Statuses map[int]int `json:"statuses"`
	P50      float64     `json:"p50_ms"`
	P99      float64     `json:"p99_ms"`
	// Stored counts the documents and turns that the load has added so far, and Live those not yet named in an erasure.
	Stored int `json:"stored"`
	Live   int `json:"live"`
	// Memory is the median of the server's resident size, in MiB. Postgres and the processes that read files are not counted.
	Memory     float64 `json:"memory_mib"`
	PeakMemory float64 `json:"peak_memory_mib"`
}

// Cells returns the row's columns.
func (r SoakRow) Cells() []Cell {
	var statuses []string
	for _, status := range slices.Sorted(maps.Keys(r.Statuses)) {
		statuses = append(statuses, fmt.Sprintf("%d:%d", status, r.Statuses[status]))
	}
	return []Cell{{"minute", fmt.Sprintf("%.3g", r.Minute)}, {"MiB", figure("%.0f", r.Memory)}, {"peak MiB", figure("%.0f", r.PeakMemory)},
		{"stored", fmt.Sprint(r.Stored)}, {"live", fmt.Sprint(r.Live)}, {"p50 ms", figure("%.0f", r.P50)}, {"p99 ms", figure("%.0f", r.P99)},
		{"statuses", strings.Join(statuses, " ")}}
}

// Run returns the rows that it has, whether or not the soak passed.
func (s Soak) Run(ctx context.Context) (rows []SoakRow, err error) {
	if s.Clients < 1 || s.Duration < time.Second {
		return nil, errors.New("--clients must be positive, and --duration at least a second")
	}
	models, stop, err := listen(soakModels())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	err = s.onEmptyServer(ctx, func(server *Server, admin Client) error {
		firm, err := newSoakFirm(ctx, server, admin, min(s.Clients, soakPeople))
		if err != nil {
			return err
		}
		s.say("%d clients for %s", s.Clients, s.Duration)
		running, end := context.WithCancel(ctx)
		var clients sync.WaitGroup
		for n := range s.Clients {
			clients.Go(func() { firm.work(ctx, running.Done(), n) })
		}
		for period := 1; period <= soakPeriods && err == nil; period++ {
			var memory []float64
			if memory, err = sampleMemory(ctx, server, s.Duration/soakPeriods); err == nil {
				row := firm.tally.close()
				row.Minute, row.Memory, row.PeakMemory = s.Duration.Minutes()*float64(period)/soakPeriods, memory[len(memory)/2], slices.Max(memory)
				rows = append(rows, row)
				s.say("minute %.3g: %.0f MiB, statuses %v", row.Minute, row.Memory, row.Statuses)
			}
		}
		end()
		clients.Wait()
		s.say("Tasks finished: %v", firm.tally.finished)
		if err != nil {
			return errors.Join(err, firm.tally.verdict())
		}
		return errors.Join(firm.tally.verdict(), s.judgeMemory(rows), firm.verifyLog(ctx))
	}, append([]string{"--embedder", "http://" + models + "/v1", "--model-url", "http://" + models + "/v1"}, s.Flags...)...)
	return rows, err
}

// sampleMemory returns the server's sizes over a period, in MiB and in order of size.
func sampleMemory(ctx context.Context, server *Server, period time.Duration) (sizes []float64, err error) {
	for end := time.Now().Add(period); sizes == nil || time.Now().Before(end); {
		time.Sleep(min(period/5, time.Second))
		size, err := server.Memory(ctx)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, float64(size)/(1<<20))
	}
	slices.Sort(sizes)
	return sizes, nil
}

func (s Soak) judgeMemory(rows []SoakRow) error {
	if s.Duration < leastJudged {
		s.say("Memory is not judged in a run of under %s.", leastJudged)
		return nil
	}
	early, late := (rows[2].Memory+rows[3].Memory)/2, (rows[soakPeriods-2].Memory+rows[soakPeriods-1].Memory)/2
	if late > mostGrowth*early {
		return fmt.Errorf("memory grew from %.0f to %.0f MiB", early, late)
	}
	s.say("Memory went from %.0f to %.0f MiB.", early, late)
	return nil
}

// soakTally is what the clients have seen.
type soakTally struct {
	mu        sync.Mutex
	statuses  map[int]int
	latencies []time.Duration
	finished  map[string]int
	faults    map[string]int
	stored    int
	live      []string
}

func (t *soakTally) reply(status int, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.statuses[status]++
	t.latencies = append(t.latencies, took)
}

// done notes how a task ended.
func (t *soakTally) done(task string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.finished[task]++
	} else if !errors.Is(err, errOvertaken) {
		t.faults[task+": "+err.Error()]++
	}
}

// store notes new items, and returns the oldest once there are too many.
func (t *soakTally) store(ids ...string) (expired []string) {
	const kept, erasedTogether = 1000, 100
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stored, t.live = t.stored+len(ids), append(t.live, ids...); len(t.live) >= kept+erasedTogether {
		expired, t.live = t.live[:erasedTogether], t.live[erasedTogether:]
	}
	return expired
}

// close ends a period.
func (t *soakTally) close() SoakRow {
	t.mu.Lock()
	defer t.mu.Unlock()
	row := SoakRow{Statuses: t.statuses, Stored: t.stored, Live: len(t.live)}
	if len(t.latencies) > 0 {
		timing := summarise(t.latencies, 1)
		row.P50, row.P99 = timing.P50, timing.P99
	}
	t.statuses, t.latencies = map[int]int{}, nil
	return row
}

func (t *soakTally) verdict() (err error) {
	const listed = 20
	for _, fault := range slices.Sorted(maps.Keys(t.faults))[:min(len(t.faults), listed)] {
		err = errors.Join(err, fmt.Errorf("%d times, %s", t.faults[fault], fault))
	}
	return err
}
