package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/sample"
)

// A trial is one try of a feature. It keeps its first error, and sends nothing after it.
type trial struct {
	*firm
	ctx    context.Context
	as     string
	random *rand.Rand
	values map[string]any
	// took is the time of the last call alone.
	took time.Duration
	err  error
}

// An upload is one file, or a folder of them.
type upload []sample.File

func (f *firm) trial(ctx context.Context, as string) *trial {
	return &trial{firm: f, ctx: ctx, as: as, random: f.random(), values: Object{}}
}

func (f *firm) try(ctx context.Context, feature feature, way way) (time.Duration, error) {
	t := f.trial(ctx, cmp.Or(feature.as, partner))
	if feature.before != "" {
		t.request(feature.before)
	}
	way.call(t, feature)
	return t.took, t.err
}

func (t *trial) fail(err error) { t.err = cmp.Or(t.err, err) }

// value is what a name stands for. It is the same throughout a trial.
func (t *trial) value(name string) any {
	for _, known := range []Object{t.kept, t.values} {
		if value, ok := known[name]; ok {
			return value
		}
	}
	r, isRecipe := recipes[name]
	if !isRecipe {
		if t.values[name] = t.input(name); t.values[name] == nil {
			t.fail(fmt.Errorf("nothing is called $%s", name))
		}
		return t.values[name]
	}
	made := t.follow(r)
	if upload, ok := made.(upload); ok {
		upload[0].Name = name
	}
	if t.err == nil {
		either(strings.HasPrefix(name, "new_"), t.values, t.kept)[name] = made
	}
	return made
}

func (t *trial) follow(r recipe) any {
	defer func(as string) { t.as = as }(t.as)
	t.as = r.as
	reply := t.request(r.request)
	if r.field == "" {
		return upload{{Bytes: reply}}
	}
	return t.field(reply, r.field)
}

func (t *trial) decode(reply []byte, into any) { t.fail(json.Unmarshal(reply, into)) }

func (t *trial) field(reply []byte, name string) string {
	var fields Object
	t.decode(reply, &fields)
	return fmt.Sprint(fields[name])
}

var inputName = regexp.MustCompile(`\$[a-z_]+`)

func (t *trial) expand(text string, write func(any) string) string {
	return inputName.ReplaceAllStringFunc(text, func(name string) string { return write(t.value(name[1:])) })
}

func (t *trial) address(text string) string {
	return t.expand(text, func(v any) string { return url.QueryEscape(fmt.Sprint(v)) })
}

// body is JSON, or the bytes of a file.
func (t *trial) body(text string) []byte {
	return []byte(t.expand(text, func(v any) string {
		if file, ok := v.(upload); ok {
			return string(file[0].Bytes)
		}
		return string(Encode(v))
	}))
}

func splitRequest(request string) (method, address, body string) {
	method, rest, _ := strings.Cut(request, " ")
	address, body, _ = strings.Cut(rest, " ")
	return method, address, body
}

func (t *trial) request(request string) []byte {
	method, address, body := splitRequest(request)
	return t.send(method, t.address(address), t.body(body))
}

func (t *trial) send(method, address string, body []byte) []byte {
	return t.exchange(http.DefaultClient, method, address, body, http.Header{"Authorization": {"Bearer " + t.people[t.as].Token},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}})
}

// failures are what a reply with a good status holds if a tool, a stream or part of a batch failed.
var failures = []string{`"isError":true`, "event: error\n", `"error":{`}

// exchange is timed from sending the request until the last byte of the reply.
func (t *trial) exchange(client *http.Client, method, address string, body []byte, header http.Header) []byte {
	request, err := http.NewRequestWithContext(t.ctx, method, "http://"+t.server.Addr+address, bytes.NewReader(body))
	if t.fail(err); t.err != nil {
		return nil
	}
	request.Header = header
	began := time.Now()
	response, err := client.Do(request)
	if t.fail(err); err != nil {
		return nil
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	t.took = time.Since(began)
	t.fail(err)
	failed, from := response.StatusCode >= http.StatusBadRequest || strings.HasPrefix(response.Header.Get("Location"), "/sign-in"), 0
	for _, mark := range failures {
		if at := bytes.Index(reply, []byte(mark)); at >= 0 && address != "/openapi.json" {
			failed, from = true, max(0, at-200)
		}
	}
	if failed {
		from = max(from, bytes.Index(reply, []byte("<main")))
		t.fail(fmt.Errorf("%s %s: %s: %.400s", method, address, response.Status, reply[from:]))
	}
	return reply
}
