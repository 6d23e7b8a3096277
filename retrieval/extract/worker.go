package extract

import (
	"bufio"
	"encoding/gob"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"

	"github.com/ringfence/ringfence/internal/refusal"
)

// A worker is this executable, started with these variables and no others.
const (
	memoryVariable = "RINGFENCE_EXTRACT_WORKER_MEMORY"
	cacheVariable  = "RINGFENCE_EXTRACT_WORKER_CACHE"
	exitOverMemory = 3
)

// request is followed on the pipe by Size bytes.
type request struct {
	Name string
	Size int
}

type reply struct {
	Document *Document
	Refusal  *refusal.Error
	Fault    string
	// Memory is how much the worker now holds.
	Memory int64
}

// Taking over before main makes a worker of any program that links this package, test binaries included.
func init() {
	if limit, err := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64); err == nil {
		go work(limit) // not on this goroutine, which is tied to its thread until init ends
		select {}
	}
}

func work(limit int64) {
	// Ctrl-C reaches the whole process group, and the server may still want this file finished.
	signal.Ignore(os.Interrupt)
	// A core dump would put content on disk.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	debug.SetMemoryLimit(limit / 4 * 3)
	p := parser{pdf: pdfEngine{cacheDir: os.Getenv(cacheVariable)}}
	in := bufio.NewReader(os.Stdin)
	requests, replies := gob.NewDecoder(in), gob.NewEncoder(os.Stdout)
	parent := os.Getppid()
	for {
		var r request
		if requests.Decode(&r) != nil {
			syscall.Exit(0)
		}
		stop := watch(limit, parent)
		data := make([]byte, r.Size)
		if _, err := io.ReadFull(in, data); err != nil {
			syscall.Exit(0)
		}
		d, err := p.parse(r.Name, data)
		result := reply{Document: d, Refusal: refusal.As(err), Memory: memoryHeld()}
		if err != nil && result.Refusal == nil {
			result.Fault = err.Error()
		}
		if replies.Encode(result) != nil {
			syscall.Exit(0)
		}
		stop()
	}
}

// watch ends the process if it outgrows its cap or loses its parent. It measures, because macOS does not
// enforce memory rlimits. PDFium's memory is part of Go's heap, and so is counted.
func watch(limit int64, parent int) (stop func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
				if memoryHeld() > limit || os.Getppid() != parent {
					syscall.Exit(exitOverMemory)
				}
			}
		}
	}()
	return func() { close(done) }
}

func memoryHeld() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
