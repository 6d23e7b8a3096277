package api_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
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
