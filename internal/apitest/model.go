package apitest

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Model stands in for an outside chat model, and records all that it is sent.
type Model struct {
	URL string
	// Reply, if set, replaces the usual answer. It streams with say, and the answer ends when it returns.
	Reply func(w http.ResponseWriter, r *http.Request, say func(string))

	mu      sync.Mutex
	prompts []string
}

// NewModel runs one until the test ends. Its usual answer is "Answer N rests on [1].", counting from 1.
func NewModel(t testing.TB) *Model {
	m := new(Model)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		prompt, _ := io.ReadAll(r.Body)
		m.mu.Lock()
		m.prompts = append(m.prompts, string(prompt))
		n, reply := len(m.prompts), m.Reply
		m.mu.Unlock()
		w.Header().Set("Content-Type", "text/event-stream")
		say := func(text string) {
			chunk, _ := json.Marshal(JSON{"choices": []JSON{{"delta": JSON{"content": text}}}})
			fmt.Fprintf(w, "data: %s\n\n", chunk)
			_ = http.NewResponseController(w).Flush()
		}
		if reply != nil {
			reply(w, r, say)
		} else {
			say(fmt.Sprintf("Answer %d rests", n))
			say(" on [1].")
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	m.URL = server.URL + "/v1"
	return m
}

// Heard returns the requests that have arrived since it was last called, joined.
func (m *Model) Heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	heard := strings.Join(m.prompts, "")
	for i := range m.prompts {
		m.prompts[i] = ""
	}
	return heard
}
