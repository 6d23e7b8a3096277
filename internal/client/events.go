package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
)

// Events posts a request and passes on each server-sent event of the reply. An error event is returned as a *Problem.
func (c Client) Events(ctx context.Context, path string, body any, event func(name string, data []byte) error) error {
	received, reply := io.Pipe()
	defer received.Close()
	go func() { reply.CloseWithError(c.Do(ctx, http.MethodPost, path, body, reply)) }()
	lines := bufio.NewScanner(received)
	lines.Buffer(nil, 64<<20)
	var name string
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(": "))
		switch {
		case string(field) == "event":
			name = string(value)
		case string(field) != "data":
			name = ""
		case name == "error":
			problem := &Problem{Detail: "the answer was cut short"}
			_ = json.Unmarshal(value, problem)
			return problem
		default:
			if err := event(name, value); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}
