package api_test

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
	"uuid"
)

func TestStalledUploadsHoldUpNoOther(t *testing.T) {
	f, ann, bob := chambers(t)
	for range 5 {
		conn := succeeds(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(f.URL, "http://")))(t)
		t.Cleanup(func() { _ = conn.Close() })
		succeeds(fmt.Fprintf(conn, "POST /v1/files HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n", ann.Token))(t)
		equal(t, "the server is reading", succeeds(bufio.NewReader(conn).ReadString('\n'))(t), "HTTP/1.1 100 Continue\r\n")
	}
	id := ann.OK("POST /v1/files?name=note.txt&compartment=a", []byte("The guarantee")).Str("id")
	equal(t, "found", bob.Find("guarantee"), []string{id})
}

func TestOneSlowCallerLeavesRoomForOthers(t *testing.T) {
	f, ann, _ := chambers(t)
	const mib = 1 << 20
	for route, largest := range map[string]int{"/v1/walls/import": 32 * mib, "/v1/items/batch": 64 * mib} {
		for range 4 {
			conn := succeeds(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(f.URL, "http://")))(t)
			defer conn.Close()
			succeeds(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", route, ann.Token, largest))(t)
			_ = conn.SetWriteDeadline(time.Now().Add(500 * time.Millisecond))
			_, _ = conn.Write(make([]byte, largest-1)) // the server takes only some of these
		}
	}
	began, padding := time.Now(), strings.Repeat(strings.Repeat(" ", mib/2)+"\n", 4)
	f.Root.OK("POST /v1/walls/import?apply=true", []byte("list,matter,person\nscreen,a,ann\n"+padding))
	f.Root.OK("POST /v1/items/batch", []byte(`{"items": [{"text": "The guarantee", "label": {}}]}`+padding))
	equal(t, "answered before the slow bodies were given up on", time.Since(began) < 20*time.Second, true)
}

func TestAClaimStoredWhileABodyIsOnItsWayIsStillJudged(t *testing.T) {
	f, ann, _ := chambers(t)
	body := func(item string) []byte {
		return succeeds(json.Marshal(JSON{"items": []string{item}, "use": using("mira", "dining", "personalise", "low")}))(t)
	}
	for range 3 { // the server also catches up by itself, once a second
		ann.OK("GET /v1/index", nil) // and on any request that finds it behind
		conn := succeeds(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(f.URL, "http://")))(t)
		defer conn.Close()
		succeeds(fmt.Fprintf(conn, "POST /v1/uses HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
			ann.Token, len(body(uuid.New().String()))))(t)
		replies := bufio.NewReader(conn)
		reply := func() string {
			r := succeeds(http.ReadResponse(replies, nil))(t)
			defer r.Body.Close()
			return string(succeeds(io.ReadAll(r.Body))(t))
		}
		reply() // the server has authenticated the request
		succeeds(conn.Write(body(remember(ann, "vegetarian", known("kabir", "preference", "dining")))))(t)
		equal(t, "Kabir's preference is denied for Mira", strings.Contains(reply(), `"mode":"deny"`), true)
	}
}
