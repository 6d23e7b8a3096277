//go:build linux

package faulttest

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// memoryCap is for the server, and for each process that reads a file.
	memoryCap = 1536 * mib
	// anyList is the bound on every list, which is met first by one that is far too long.
	anyList = "at most 10000 entries"
)

// An excess is a request that is past a limit.
type excess struct {
	name, request string
	// body is sent with size as its Content-Length, or in chunks if that is negative.
	body func() io.Reader
	size int
	// copies are sent at once.
	copies int
	status int
	says   string
}

func whole(name, request, body string, status int, says string) excess {
	return excess{name: name, request: request, body: func() io.Reader { return strings.NewReader(body) }, size: len(body), status: status, says: says}
}

// repeated puts n of unit in place of the * in a body, without holding them in memory.
func repeated(name, request, body, unit string, n, status int, says string) excess {
	before, after, _ := strings.Cut(body, "*")
	block := strings.Repeat(unit, min(n, 64*kib))
	return excess{name: name, request: request, size: len(before) + n*len(unit) + len(after), status: status, says: says, body: func() io.Reader {
		parts := []io.Reader{strings.NewReader(before)}
		for left := n * len(unit); left > 0; left -= len(block) {
			parts = append(parts, strings.NewReader(block[:min(left, len(block))]))
		}
		return io.MultiReader(append(parts, strings.NewReader(after))...)
	}}
}

func (e excess) chunked() excess { e.name, e.size = e.name+", in chunks", -1; return e }

func (e excess) times(n int) excess {
	e.name, e.copies = fmt.Sprintf("%s, %d at once", e.name, n), n
	return e
}

func bodyLimit(request string) int {
	if strings.HasPrefix(request, "POST /v1/items") {
		return 64 * mib
	}
	return 4 * mib
}

func fields(conversation string) (all []excess) {
	type limit struct {
		name, request, body string
		most                int
	}
	turns := "POST /v1/conversations/" + conversation + "/turns"
	for _, l := range []limit{
		{"text", "POST /v1/items", `{"text":"*"}`, 20 * mib},
		{"title", "POST /v1/items", `{"text":"a","title":"*"}`, 2000},
		{"url", "POST /v1/items", `{"text":"a","url":"*"}`, 4000},
		{"external id", "POST /v1/items", `{"text":"a","external_id":"*"}`, 2000},
		{"claim's value", "POST /v1/items", `{"text":"a","claim":{"attribute":"a","value":"*"}}`, 2000},
		{"query", "POST /v1/retrieve", `{"query":"*"}`, 16 * kib},
		{"id", "POST /v1/retrieve", `{"query":"a","compartment":"*"}`, 128},
		{"question", turns, `{"question":"*"}`, 256 * kib},
		{"question to ask", "POST /v1/ask", `{"question":"*"}`, 256 * kib},
		{"question in a chat", "POST /v1/chat/completions", `{"model":"ringfence","messages":[{"role":"user","content":"*"}]}`, 256 * kib},
		{"answer", turns, `{"question":"a","answer":"*"}`, mib},
		{"name", "PUT /v1/people/eve", `{"name":"*"}`, 500},
		{"reason", "PUT /v1/compartments/a/screens/cat", `{"reason":"*"}`, 2000},
		{"act's field", "POST /v1/acts", `{"action":"a","fields":{"a":"*"}}`, 500},
	} {
		says := fmt.Sprintf("%d bytes", l.most)
		all = append(all, repeated(l.name+" just past", l.request, l.body, "x", l.most+1, 422, says),
			repeated(l.name+" far past", l.request, l.body, "x", min(1000*l.most, bodyLimit(l.request)-kib), 422, says))
	}
	for _, l := range []struct {
		limit
		entry string
	}{
		{limit{"batch", "POST /v1/items/batch", `{"items":[*]}`, 1000}, `{}`},
		{limit{"derived_from", "POST /v1/items", `{"text":"a","derived_from":[*]}`, 1000}, `""`},
		{limit{"owners", "POST /v1/items", `{"text":"a","label":{"owners":[*]}}`, 200}, `"key:a"`},
		{limit{"sources", turns, `{"question":"a","sources":[*]}`, 1000}, `""`},
		{limit{"cited", turns, `{"question":"a","cited":[*]}`, 1000}, `""`},
		{limit{"turns to check", "POST /v1/turns/check", `{"ids":[*]}`, 1000}, `""`},
		{limit{"vector", "POST /v1/retrieve", `{"query":"a","vector":[*]}`, 4096}, `1`},
		{limit{"items in a use", "POST /v1/uses", `{"items":[*],"use":{"mode":"verify","consequence":"low"}}`, 200}, `""`},
		{limit{"premises", "POST /v1/acts", `{"action":"a","premises":[*]}`, 100}, `""`},
		{limit{"items to erase", "POST /v1/erasures", `{"items":[*]}`, 1000}, `""`},
		{limit{"team", "PUT /v1/compartments/a/clearances", `{"members":[*]}`, 5000}, `{}`},
		{limit{"changes to preview", "POST /v1/previews", `{"changes":[*]}`, 1000}, `{}`},
	} {
		body, entry := strings.Replace(l.body, "*", "*"+l.entry, 1), l.entry+","
		all = append(all, repeated(l.name+" just past", l.request, body, entry, l.most, 422, fmt.Sprint("at most ", l.most)),
			repeated(l.name+" far past", l.request, body, entry, (bodyLimit(l.request)-kib)/len(entry), 422, anyList))
	}
	longList := `{"derived_from":[` + strings.Repeat(`"",`, 9000) + `""]},`
	return append(all,
		whole("managers", "PUT /v1/compartments/b", `{"managers":["`+strings.Join(numbers(101), `","`)+`"]}`, 422, "at most 100"),
		whole("results", "POST /v1/retrieve", `{"query":"a","limit":201}`, 422, "to 200"),
		whole("a page", "GET /v1/items?limit=2000000000", "", 422, "to 200"),
		whole("a parameter", "GET /v1/items?cursor="+strings.Repeat("x", 4097), "", 422, "4096 bytes"),
		whole("headers", "GET /v1/items?cursor="+strings.Repeat("x", mib), "", 431, "Too Large"),
		repeated("a chat's history", "POST /v1/chat/completions", `{"model":"ringfence","messages":[*{"role":"user","content":"a"}]}`,
			`{"role":"assistant"},`, 190_000, 422, "at most 1000"),
		excess{name: "many long lists", request: "POST /v1/items/batch", size: -1, status: 422, says: "at most 2000000 values", body: func() io.Reader {
			return strings.NewReader(`{"items":[` + strings.Repeat(longList, 2000) + `{}]}`)
		}},
		repeated("deep JSON", "POST /v1/items", `{"text":*`, "[", 60*mib, 400, "not valid JSON"),
		repeated("deep JSON in a chat", "POST /v1/chat/completions", `{"tools":*`, "[", 3*mib, 400, "JSON"),
		repeated("deep JSON to MCP", "POST /mcp", `{"params":*`, "[", 3*mib, 400, ""),
		repeated("text far past", "POST /v1/items", `{"text":"*"}`, "x", 63*mib, 422, "20971520 bytes").times(12),
		repeated("batch far past", "POST /v1/items/batch", `{"items":[*{}]}`, "{},", 21*mib, 422, anyList).chunked().times(12))
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func bodies() (all []excess) {
	for request, most := range map[string]int{"POST /v1/retrieve": 4 * mib, "POST /v1/chat/completions": 4 * mib, "POST /mcp": 4 * mib, "POST /v1/items": 64 * mib,
		"POST /v1/items/batch": 64 * mib, "POST /v1/walls/import": 32 * mib, "POST /v1/files?name=a.txt": 512 * mib, "POST /sign-in": mib} {
		past := func(how string, size int) excess {
			return repeated(request+" "+how, request, "*", "x", size, 413, fmt.Sprintf("at most %d bytes", most))
		}
		all = append(all, past("just past", most+1), past("far past", 2*most+1024*mib), past("far past", 2*most+1024*mib).chunked())
		if most <= 64*mib {
			all = append(all, past("just past", most+1).chunked().times(8))
		}
	}
	return all
}

// bomb is an Office file whose one part is size spaces. If claimed is not zero, the file says that it is that long instead.
func bomb(t *testing.T, part string, size int64, claimed uint64) string {
	var honest, file bytes.Buffer
	archive := zip.NewWriter(&honest)
	w, err := archive.Create(part)
	must(t, err)
	_, err = io.CopyN(w, filler(' '), size)
	must(t, cmp.Or(err, archive.Close()))
	parts, err := zip.NewReader(bytes.NewReader(honest.Bytes()), int64(honest.Len()))
	must(t, err)
	parts.File[0].UncompressedSize64 = cmp.Or(claimed, uint64(size))
	archive = zip.NewWriter(&file)
	must(t, cmp.Or(archive.Copy(parts.File[0]), archive.Close()))
	return file.String()
}

func files(t *testing.T) []excess {
	const upload, list, document = "POST /v1/files?name=a", "POST /v1/walls/import?list=people", "word/document.xml"
	return []excess{
		repeated("a file's text", upload, "*", "word ", 64*mib/5+2, 413, "64 MiB of text"),
		whole("a zip bomb", upload, bomb(t, document, 257*mib, 0), 413, "256 MiB of XML").times(8),
		whole("a zip bomb of pictures", upload, bomb(t, "word/media/a.png", mib, 1024*mib+1), 413, "1024 MiB"),
		whole("a zip bomb that understates its size", upload, bomb(t, document, 64*mib, kib), 422, "damaged"),
		whole("a wall list that is a zip bomb", list, bomb(t, "xl/worksheets/sheet1.xml", mib, 128*mib+1), 415, "128 MiB"),
		repeated("rows just past", list, "person\n*", "a\n", 200_001, 413, "200000 rows"),
		repeated("rows far past", list, "person\n*", "a\n", 15*mib, 413, "200000 rows").times(3),
		repeated("columns just past", list, "person,name\n*a", "a,", 200, 413, "200 columns"),
		repeated("columns far past", list, "person,name\n*a", ",", 31*mib, 413, "200 columns"),
		repeated("a row that a quotation mark leaves open", list, "person,name\n\"*", "a,b\n", 7*mib, 422, "quotation mark"),
		repeated("cells", list, "person,name\n*", strings.Repeat(",", 199)+"a\n", 150_000, 413, "5000000 cells"),
	}
}

// send writes the body while it awaits the reply, which may come first.
func (f *firm) send(t *testing.T, e excess) {
	framing := "Content-Length: " + strconv.Itoa(e.size)
	if e.size < 0 {
		framing = "Transfer-Encoding: chunked"
	}
	conn := f.begin(t, "")
	defer conn.Close()
	go func() { // it fails once the server has refused the rest
		_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s\r\n"+
			"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\r\n", e.request, f.tokens["root"], framing)
		if e.size >= 0 {
			_, _ = io.Copy(conn, e.body())
		} else if _, err := io.Copy(httputil.NewChunkedWriter(conn), e.body()); err == nil {
			_, _ = io.WriteString(conn, "0\r\n\r\n")
		}
	}()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Errorf("no reply: %v", err)
		return
	}
	if said, _ := io.ReadAll(reply.Body); reply.StatusCode != e.status || !strings.Contains(string(said), e.says) {
		t.Errorf("got %d %.300s, want %d and %q", reply.StatusCode, said, e.status, e.says)
	}
}

// The cap is RLIMIT_DATA, which needs no privilege, counts Go's heap and not the addresses that it only reserves, and passes
// to the processes that read files. The kernel can let one allocation overshoot it, so the peak is checked too.
func TestEveryLimitRefusesUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	f := newFirm(t, t.TempDir(), withModel(t))
	pid := f.cmd.Process.Pid
	must(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	root := f.as(t, "root")
	for _, table := range [][]excess{fields(root.OK("POST /v1/conversations", nil).Str("id")), bodies(), files(t)} {
		for _, e := range table {
			t.Run(e.name, func(t *testing.T) {
				var senders sync.WaitGroup
				for range max(1, e.copies) {
					senders.Go(func() { f.send(t, e) })
				}
				senders.Wait()
			})
			peak, err := strconv.Atoi(status(pid, "VmHWM"))
			if err != nil || peak*kib > memoryCap {
				t.Fatalf("after %s the server is dead, or has held %d MiB", e.name, peak/kib)
			}
			root.OK("GET /v1/me", nil)
		}
	}
	t.Logf("the server held at most %s kB", status(pid, "VmHWM"))
	equal(t, "stored", root.OK("GET /v1/items", nil)["items"], "[]")
	f.underLoad(t, func(*load) {})
}
