package extract

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"
)

// process is the server's end of a worker.
type process struct {
	cmd      *exec.Cmd
	in       io.Writer
	requests *gob.Encoder
	replies  *gob.Decoder
	// retire stops a worker that has been idle for long.
	retire *time.Timer
}

func start(o Options) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "(reading files)")
	if runtime.GOOS == "linux" {
		cmd.Path = "/proc/self/exe" // still this build after an upgrade has replaced the file
	}
	// It inherits no secrets, and its standard error is dropped, since a panic may quote the file.
	cmd.Env = []string{memoryVariable + "=" + strconv.FormatInt(o.Memory, 10), cacheVariable + "=" + o.CacheDir}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start a process to read files: %w", err)
	}
	return &process{cmd: cmd, in: in, requests: gob.NewEncoder(in), replies: gob.NewDecoder(out)}, nil
}

// ask has the worker read one file. If ok is false the worker is dead or dying, and must be stopped.
func (p *process) ask(ctx context.Context, name string, data []byte) (r reply, ok bool) {
	spare := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })
	err := p.requests.Encode(request{name, len(data)})
	if err == nil {
		_, err = p.in.Write(data)
	}
	if err == nil {
		err = p.replies.Decode(&r)
	}
	return r, spare() && err == nil
}

// stop returns the worker's exit code, or -1 if it had to be killed.
func (p *process) stop() int {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}
