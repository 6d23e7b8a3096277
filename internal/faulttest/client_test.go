//go:build linux

package faulttest

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

// begin opens a connection that takes little of a reply, and sends the start of a request.
func (s *server) begin(t *testing.T, start string) *net.TCPConn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(*s.url.Load(), "http://"))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	_, err = io.WriteString(conn, start)
	must(t, err)
	return conn.(*net.TCPConn)
}

// onWire is a whole request as it is sent.
func (f *firm) onWire(person string, w write) string {
	body, raw := w.body.([]byte)
	if !raw && w.body != nil {
		body, _ = json.Marshal(w.body, json.Deterministic(true))
	}
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\n\r\n%s",
		w.request, f.tokens[person], w.word, len(body), body)
}

// held reports whether the server's end of a connection is still open. To read from it would end the stall.
func held(t *testing.T, conn net.Conn) bool {
	const established = "01"
	table, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	return strings.Contains(string(table),
		fmt.Sprintf(":%04X 0100007F:%04X %s", conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port, established))
}

func TestClientsThatStallOrHangUp(t *testing.T) {
	t.Parallel()
	model := apitest.NewModel(t)
	model.Reply = func(_ http.ResponseWriter, _ *http.Request, say func(string)) {
		if !strings.Contains(model.Heard(), "endless") {
			say("Yes.")
			return
		}
		for range 100 { // six times as long in JSON, and so more than the sockets hold
			say(strings.Repeat("\x01", 10_000))
		}
	}
	f := newFirm(t, t.TempDir(), "RINGFENCE_MODEL_URL="+model.URL)
	ann := f.as(t, "ann")
	large := ann.OK("POST /v1/files?name=large.html&compartment=a", []byte("<html><p>Bundle</p><!--"+strings.Repeat("x", 8<<20)+"--></html>")).Str("id")
	download := f.onWire("dan", write{request: "GET /v1/items/" + large + "/file"})
	conversation := ann.OK("POST /v1/conversations", nil).Str("id")

	var stalled []*net.TCPConn
	unread := func(request string) *net.TCPConn {
		conn := f.begin(t, request)
		line, err := bufio.NewReaderSize(conn, 16).ReadString('\n')
		equal(t, "the reply begins", []any{strings.TrimSpace(line), err}, "[HTTP/1.1 200 OK <nil>]")
		return conn
	}
	stream := f.write(ask, "")
	stream.body = JSON{"question": "endless " + stream.word, "compartment": "a", "stream": true}
	stalled = append(stalled, unread(f.onWire("ann", stream)))
	for range manyAtOnce / 2 {
		stalled = append(stalled, unread(download))
		f.shown(large)
	}
	must(t, unread(download).Close())
	f.shown(large)
	var unfinished []write
	for kind := range manyAtOnce {
		w := f.write(kind, conversation)
		request := f.onWire("ann", w)
		unfinished, stalled = append(unfinished, w), append(stalled, f.begin(t, request[:len(request)-1]), f.begin(t, request[:30]))
		must(t, f.begin(t, request[:len(request)-1]).Close())
	}

	f.underLoad(t, func(*load) {})
	for _, conn := range stalled {
		eventually(t, "each stalled client is dropped", func() bool { return !held(t, conn) })
	}
	for _, w := range unfinished {
		equal(t, "stored by a request that did not all arrive", f.holding(t, w.word), "[]")
	}
	eventually(t, "the streamed answer is stored", func() bool { return len(f.holding(t, stream.word)) == 1 })
	f.audit(t)
}

func TestAWriteThatIsSentAgainHappensOnce(t *testing.T) {
	t.Parallel()
	f := newFirm(t, t.TempDir(), withModel(t))
	conversation := f.as(t, "ann").OK("POST /v1/conversations", nil).Str("id")
	eachKind := func(do func(write)) (writes []write) {
		for kind := range kindsOfWrite {
			writes = append(writes, f.write(kind, conversation))
			do(writes[kind])
		}
		return writes
	}
	sendAgain := func(t *testing.T, writes []write) {
		for _, w := range writes {
			f.acknowledged(w, f.as(t, "ann").Once(w.word).OK(w.request, w.body))
		}
		f.audit(t)
	}
	loseReply := func(w write) {
		conn := f.begin(t, f.onWire("ann", w))
		eventually(t, "the write is stored", func() bool { return len(f.holding(t, w.word)) > 0 })
		must(t, conn.Close())
	}
	t.Run("after its reply was lost", func(t *testing.T) { sendAgain(t, eachKind(loseReply)) })
	t.Run("after the server died", func(t *testing.T) {
		writes := append(eachKind(loseReply), eachKind(func(w write) { f.begin(t, f.onWire("ann", w)) })...)
		f.crash()
		sendAgain(t, writes)
	})
	t.Run("while the first is under way", func(t *testing.T) {
		sendAgain(t, eachKind(func(w write) {
			var replies [4]apitest.Reply
			var senders sync.WaitGroup
			for i := range replies {
				senders.Go(func() { replies[i] = f.as(t, "ann").Once(w.word).Call(w.request, w.body) })
			}
			senders.Wait()
			for _, r := range replies {
				equal(t, w.request+" answers each copy alike", []any{r.Status / 100, idOf(r.JSON)}, []any{2, idOf(replies[0].JSON)})
			}
		}))
	})
}
