package bench

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A way is one of the interfaces.
type way struct {
	name, heading string
	offers        func(feature) bool
	call          func(*trial, feature)
}

var ways = []way{
	{"rest", "REST", func(f feature) bool { return f.rest != "" }, func(t *trial, f feature) { t.request(f.rest) }},
	{"chat", "Chat", func(f feature) bool { return f.chat != "" }, func(t *trial, f feature) { t.request(f.chat) }},
	{"mcp", "MCP", func(f feature) bool { return f.tool != "" }, (*trial).callTool},
	{"cli", "CLI", func(f feature) bool { return f.command != "" }, func(t *trial, f feature) { t.run(f.command) }},
	{"pages", "Pages", func(f feature) bool { return f.page != "" }, (*trial).openPage},
	{"python", "Python", func(f feature) bool { return f.clients }, func(t *trial, f feature) {
		t.drive(f, "python/src", filepath.Join(t.root, "clients", ".venv", "bin", "python"), "-B", "-c", pythonDriver)
	}},
	{"typescript", "TypeScript", func(f feature) bool { return f.clients }, func(t *trial, f feature) {
		t.drive(f, "typescript", "node", "--input-type=module", "-e", nodeDriver)
	}},
}

func (t *trial) callTool(f feature) {
	_, _, body := splitRequest(f.rest)
	name, arguments, _ := strings.Cut(f.tool, " ")
	t.request(`POST /mcp {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + cmp.Or(arguments, body) + `}}`)
}

// run is timed from starting the program until it has ended.
func (t *trial) run(command string) {
	dir, err := os.MkdirTemp(t.scratch, "files-")
	t.fail(err)
	defer os.RemoveAll(dir)
	args := strings.Fields(command)
	for i := range args {
		args[i] = t.expand(args[i], func(v any) string {
			files, ok := v.(upload)
			if !ok {
				return fmt.Sprint(v)
			}
			for _, file := range files {
				t.fail(os.WriteFile(filepath.Join(dir, file.Name), file.Bytes, 0o600))
			}
			return either(len(files) > 1, dir, filepath.Join(dir, files[0].Name))
		})
	}
	if t.err != nil {
		return
	}
	cmd := t.server.command(t.ctx, args...)
	cmd.Env = append(cmd.Env, "RINGFENCE_URL=http://"+t.server.Addr, "RINGFENCE_PUBLIC_URL=http://"+t.server.Addr,
		"RINGFENCE_TOKEN="+t.people[t.as].Token, "RINGFENCE_DATA="+t.server.data, "RINGFENCE_TENANT="+tenant)
	began := time.Now()
	_, err = output(cmd)
	t.took = time.Since(began)
	t.fail(err)
}

// openPage sends a form as a browser would, but follows no redirect.
func (t *trial) openPage(f feature) {
	if t.browsers[t.as] == nil {
		var err error
		t.browsers[t.as], err = signIn(t.ctx, t.server, t.as)
		t.fail(err)
	}
	method, address, form := splitRequest(f.page)
	var parts bytes.Buffer
	multi, fields, hasFiles := multipart.NewWriter(&parts), url.Values{}, false
	for field := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' }) {
		name, text, _ := strings.Cut(field, "=")
		fields.Set(name, t.expand(text, func(v any) string {
			switch v := v.(type) {
			case []string:
				return strings.Join(v, "\n")
			case upload:
				for _, file := range v {
					part, _ := multi.CreateFormFile(name, file.Name) // a buffer takes every write
					_, _ = part.Write(file.Bytes)
				}
				hasFiles = true
				return ""
			}
			return fmt.Sprint(v)
		}))
		t.fail(multi.WriteField(name, fields.Get(name)))
	}
	t.fail(multi.Close())
	header := http.Header{"Content-Type": {either(hasFiles, multi.FormDataContentType(), plainForm)}, "Accept": {either(address == "/ask", "text/event-stream", "text/html")}}
	t.exchange(t.browsers[t.as], method, t.address(address), either(hasFiles, parts.Bytes(), []byte(fields.Encode())), header)
}

var (
	//go:embed paths_driver.py
	pythonDriver string
	//go:embed paths_driver.mjs
	nodeDriver string
)

// A driver is a program that makes each call that it is sent with one of the clients, and replies with its time.
type driver struct {
	cmd     *exec.Cmd
	calls   io.WriteCloser
	replies *json.Decoder
}

func (d *driver) stop() error { return errors.Join(d.calls.Close(), d.cmd.Wait()) }

func startDriver(cmd *exec.Cmd) (*driver, error) {
	calls, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &driver{cmd, calls, json.NewDecoder(replies)}, cmd.Start()
}

// drive calls through the client in a folder of clients/.
func (t *trial) drive(f feature, folder, program string, args ...string) {
	const hint = "the client did not run; run clients/check first, or leave it out with --via: %w"
	if t.drivers[folder] == nil {
		cmd := exec.CommandContext(t.ctx, program, args...)
		cmd.Dir, cmd.Stderr = filepath.Join(t.root, "clients", folder), os.Stderr
		started, err := startDriver(cmd)
		if err != nil {
			t.fail(fmt.Errorf(hint, err))
			return
		}
		t.drivers[folder] = started
	}
	method, address, body := splitRequest(f.rest)
	path, query, _ := strings.Cut(t.address(address), "?")
	call := Object{"url": "http://" + t.server.Addr, "token": t.people[t.as].Token, "method": method, "path": path, "query": query}
	if strings.HasPrefix(body, "{") {
		call["json"] = json.RawMessage(t.body(body))
	} else if body != "" {
		call["file"] = t.body(body)
	}
	if t.err != nil {
		return
	}
	var reply struct {
		Seconds float64
		Error   string
	}
	d := t.drivers[folder]
	if err := errors.Join(json.NewEncoder(d.calls).Encode(call), d.replies.Decode(&reply)); err != nil {
		t.fail(fmt.Errorf(hint, err))
	} else if reply.Error != "" {
		t.fail(errors.New(reply.Error))
	}
	t.took = time.Duration(reply.Seconds * float64(time.Second))
}
