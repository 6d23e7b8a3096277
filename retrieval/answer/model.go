package answer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/outside"
	"github.com/ringfence/ringfence/internal/refusal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
)

// ModelConfig names an OpenAI-compatible chat endpoint.
type ModelConfig struct {
	URL, Name, APIKey string
	// Ceiling is the highest classification that may be sent. Only an endpoint on loopback has a default.
	Ceiling labels.Classification
	// Patience is how long the model may be silent.
	Patience time.Duration
}

// Model is a chat endpoint with its ceiling.
type Model struct {
	url, name, key string
	ceiling        labels.Classification
	patience       time.Duration
	client         *http.Client
}

// NewModel checks a configuration without using the network. It returns nil if no URL is given.
func NewModel(c ModelConfig) (*Model, error) {
	if c.URL == "" && c.Name != "" {
		return nil, errors.New("--model needs --model-url")
	} else if c.URL == "" {
		return nil, nil
	}
	u, err := outside.URL(c.URL, "/chat/completions")
	if err != nil {
		return nil, err
	}
	if c.Ceiling == 0 && outside.Remote(c.URL) {
		return nil, errors.New("the model is not on this machine: say with --model-ceiling which classifications may be sent to it")
	}
	return &Model{u.String(), c.Name, c.APIKey, cmp.Or(c.Ceiling, labels.Privileged), cmp.Or(c.Patience, 2*time.Minute), outside.Client()}, nil
}

// piece is some of an answer, or why there is no more.
type piece struct {
	text string
	err  error
}

// The model's own words are never passed on or logged: servers often repeat the prompt in them.
var (
	errSilent  = refusal.New(refusal.UpstreamTimeout, "model_timeout", "the model did not answer in time")
	errLimited = refusal.New(refusal.RateLimited, "model_rate_limited", "the model is refusing requests for now; try again shortly")
	errBroken  = refusal.New(refusal.Upstream, "model_error", "the model's answer broke off or could not be read")
	errTooLong = refusal.New(refusal.Upstream, "model_error", "the model's answer ran past %d bytes", retrieval.MaxAnswer)
)

// start returns once the model has accepted the request. The channel is closed after the last piece.
func (m *Model) start(ctx context.Context, messages []message) (<-chan piece, error) {
	body, err := json.Marshal(struct {
		Model    string    `json:"model,omitzero"`
		Messages []message `json:"messages"`
		Stream   bool      `json:"stream"`
	}{m.name, messages, true})
	if err != nil {
		return nil, err
	}
	call, abandon := context.WithCancelCause(ctx)
	silence := time.AfterFunc(m.patience, func() { abandon(errSilent) })
	finish := func() { silence.Stop(); abandon(nil) }
	response, err := m.post(call, body) //nolint:bodyclose // closed when the last piece has been read
	if err != nil {
		defer finish()
		return nil, cmp.Or(context.Cause(call), err)
	}
	pieces := make(chan piece, 256)
	go func() {
		defer close(pieces)
		defer finish()
		defer response.Body.Close()
		send := func(p piece) {
			silence.Stop() // a slow listener is not the model's fault
			select {
			case pieces <- p:
			case <-ctx.Done():
			}
			silence.Reset(m.patience)
		}
		if !read(response, func(text string) { send(piece{text: text}) }) {
			send(piece{err: cmp.Or(context.Cause(call), error(errBroken))})
		}
	}()
	return pieces, nil
}

func (m *Model) post(ctx context.Context, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if m.key != "" {
		request.Header.Set("Authorization", "Bearer "+m.key)
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, refusal.New(refusal.Upstream, "model_unreachable", "the model cannot be reached")
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	_ = response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests {
		return nil, errLimited
	}
	return nil, refusal.New(refusal.Upstream, "model_error", "the model answered with status %d", response.StatusCode)
}

// completion is a whole reply or one chunk of a stream.
type completion struct {
	Choices []struct {
		Message      message `json:"message"`
		Delta        message `json:"delta"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Error any `json:"error"`
}

// read emits the text of a reply, and reports whether the model finished it.
func read(response *http.Response, emit func(string)) (finished bool) {
	take := func(raw []byte) (c completion, ok bool) {
		ok = json.Unmarshal(raw, &c, jsontext.AllowInvalidUTF8(true)) == nil && c.Error == nil
		if ok && len(c.Choices) > 0 {
			emit(c.Choices[0].Message.Content + c.Choices[0].Delta.Content)
			finished = finished || c.Choices[0].FinishReason != ""
		}
		return c, ok
	}
	const most = 8 * retrieval.MaxAnswer
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		raw, err := io.ReadAll(io.LimitReader(response.Body, most))
		c, ok := take(raw)
		return err == nil && ok && len(c.Choices) > 0
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, most)
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if data = bytes.TrimSpace(data); !isData {
			continue
		}
		if string(data) == "[DONE]" {
			return true
		}
		if _, ok := take(data); !ok {
			return false
		}
	}
	return finished
}
