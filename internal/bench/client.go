package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/ringfence/ringfence/internal/client"
)

// Object is a JSON object.
type Object = map[string]any

// Client calls the API as one person.
type Client struct{ Addr, Token string }

func (c Client) api() client.Client { return client.Client{URL: "http://" + c.Addr, Token: c.Token} }

// Do sends body as JSON and decodes the answer into reply. Either may be nil.
func (c Client) Do(ctx context.Context, method, path string, body, reply any) error {
	api := c.api()
	if body != nil {
		api.Header, body = http.Header{"Content-Type": {"application/json"}}, Encode(body)
	}
	res, err := api.Send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	return readReply(res, method, path, reply)
}

func readReply(res *http.Response, method, path string, reply any) error {
	if res.StatusCode >= http.StatusMultipleChoices {
		problem, _ := io.ReadAll(io.LimitReader(res.Body, 1000))
		return fmt.Errorf("%s %s: %s: %s", method, path, res.Status, bytes.TrimSpace(problem))
	}
	if reply != nil {
		if err := json.NewDecoder(res.Body).Decode(reply); err != nil {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
	}
	_, err := io.Copy(io.Discard, res.Body)
	return err
}

// Encode returns the JSON of a value that is known to have one.
func Encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// AddItems stores documents in batches and returns their ids, in order.
func (c Client) AddItems(ctx context.Context, items []Object) ([]string, error) {
	var ids []string
	for batch := range slices.Chunk(items, batchSize) {
		var reply struct {
			Items []struct {
				ID    string
				Error json.RawMessage
			}
		}
		if err := c.Do(ctx, http.MethodPost, "/v1/items/batch", Object{"items": batch}, &reply); err != nil {
			return nil, err
		}
		for _, item := range reply.Items {
			if item.ID == "" {
				return nil, fmt.Errorf("an item was refused: %s", item.Error)
			}
			ids = append(ids, item.ID)
		}
	}
	return ids, nil
}

const batchSize = 1000

// Results is the reply to a retrieval.
type Results struct {
	Results []struct {
		ItemID string `json:"item_id"`
		Text   string
	}
}

// Wire is one HTTP connection for timed requests. It shares the machine with
// the server, so it does as little as it can: about what a Postgres driver does.
type Wire struct {
	net.Conn
	replies *bufio.Reader
	request []byte
}

// Dial opens a Wire.
func Dial(addr string) (*Wire, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Wire{Conn: conn, replies: bufio.NewReaderSize(conn, 64<<10)}, nil
}

// Send makes a request whose body is already encoded. The answer is read to
// its end, and decoded only if reply is not nil.
func (w *Wire) Send(as Client, method, path string, body []byte, reply any) error {
	w.request = fmt.Appendf(w.request[:0],
		"%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		method, path, as.Addr, as.Token, len(body), body)
	if _, err := w.Write(w.request); err != nil {
		return err
	}
	res, err := http.ReadResponse(w.replies, nil)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer res.Body.Close()
	return readReply(res, method, path, reply)
}

// OverHTTP makes a Load's Connect function, giving each client a Wire.
func OverHTTP(addr string, call func(w *Wire, n int) error) func() (Caller, error) {
	return func() (Caller, error) {
		w, err := Dial(addr)
		if err != nil {
			return Caller{}, err
		}
		return Caller{Call: func(n int) error { return call(w, n) }, Close: w.Close}, nil
	}
}

// listen serves a handler on loopback until stop is called.
func listen(handler http.Handler) (addr string, stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), server.Close, nil
}
