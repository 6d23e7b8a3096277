package embed

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/ringfence/ringfence/internal/outside"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"
)

const (
	endpointBatch  = 128
	maxAnswerBytes = 1 << 18 // for each text: room for 8,192 values written out in full
	maxRetryWait   = 20 * time.Second
)

// patience is how hard a request is tried.
type patience struct {
	attempts int
	timeout  time.Duration // for each attempt
}

var (
	bulkPatience  = patience{4, 2 * time.Minute}
	queryPatience = patience{1, 10 * time.Second}
)

// endpoint is a model behind OpenAI's embeddings API.
type endpoint struct {
	id, url, model, key string
	width               int
	client              *http.Client
}

func openEndpoint(ctx context.Context, c Config) (Embedder, error) {
	u, err := outside.URL(c.Source, "/embeddings")
	if err != nil {
		return nil, err
	}
	e := &endpoint{url: u.String(), model: c.Model, key: c.APIKey, client: outside.Client()}
	probe, err := only(e.Embed(ctx, []string{"ringfence"}))
	if err != nil {
		return nil, err
	}
	u.User = nil
	e.width = len(probe)
	e.id = fmt.Sprintf("endpoint:%s:%d", cmp.Or(c.Model, fmt.Sprintf("%.8x", sha256.Sum256([]byte(u.String())))), e.width)
	return e, nil
}

func (e *endpoint) ID() string { return e.id }

func (e *endpoint) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	return only(e.embed(ctx, []string{text}, queryPatience))
}

func (e *endpoint) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return e.embed(ctx, texts, bulkPatience)
}

func (e *endpoint) embed(ctx context.Context, texts []string, p patience) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for start := 0; start < len(texts); start += endpointBatch {
		end := min(start+endpointBatch, len(texts))
		if err := e.batch(ctx, vectors[start:end], texts[start:end], p); err != nil {
			return nil, fmt.Errorf("embedding endpoint: %w", err)
		}
	}
	return vectors, nil
}

func (e *endpoint) batch(ctx context.Context, vectors [][]float32, texts []string, p patience) error {
	input := make([]string, len(texts))
	for i, text := range texts {
		input[i] = cmp.Or(text, " ") // the API refuses an empty string
	}
	body, err := json.Marshal(struct {
		Model  string   `json:"model,omitempty"`
		Input  []string `json:"input"`
		Format string   `json:"encoding_format"`
	}{e.model, input, "base64"})
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		answer, err := e.post(ctx, body, len(texts)*maxAnswerBytes, p.timeout)
		if err == nil {
			return e.decode(vectors, answer)
		}
		r, ok := errors.AsType[refusal](err)
		if !ok || attempt == p.attempts || r.status != http.StatusTooManyRequests && r.status < 500 {
			return err
		}
		wait := 250 * time.Millisecond << attempt
		if seconds, err := strconv.ParseUint(r.retryAfter, 10, 32); err == nil {
			wait = min(time.Duration(seconds)*time.Second, maxRetryWait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// refusal leaves out the answer's body, where servers often repeat the input.
type refusal struct {
	status     int
	retryAfter string
}

func (r refusal) Error() string {
	hint := map[int]string{
		http.StatusUnauthorized: "; check the key",
		http.StatusNotFound:     "; check the URL, which usually ends in /v1, and the model name",
	}[r.status]
	return fmt.Sprintf("answered %d %s%s", r.status, http.StatusText(r.status), hint)
}

func (e *endpoint) post(ctx context.Context, body []byte, limit int, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		req.Header.Set("Authorization", "Bearer "+e.key)
	}
	res, err := e.client.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, whose query may hold a key
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, refusal{res.StatusCode, res.Header.Get("Retry-After")}
	}
	return io.ReadAll(http.MaxBytesReader(nil, res.Body, int64(limit)))
}

func (e *endpoint) decode(vectors [][]float32, body []byte) error {
	var answer struct {
		Data []struct {
			Index     int
			Embedding wireVector
		}
	}
	if json.Unmarshal(body, &answer) != nil {
		return errors.New("the answer is not a list of embeddings in OpenAI's format")
	}
	if len(answer.Data) != len(vectors) {
		return fmt.Errorf("answered %d texts with %d vectors", len(vectors), len(answer.Data))
	}
	for _, d := range answer.Data {
		if d.Index < 0 || d.Index >= len(vectors) || vectors[d.Index] != nil {
			return errors.New("the answer repeats an index, or has one out of range")
		}
		if e.width != 0 && len(d.Embedding) != e.width {
			return fmt.Errorf("answered with %d dimensions after %d: its model has changed", len(d.Embedding), e.width)
		}
		if err := normalise(d.Embedding); err != nil {
			return err
		}
		vectors[d.Index] = d.Embedding
	}
	return nil
}

// wireVector is an array of numbers, or little-endian float32s in base64.
type wireVector []float32

func (v *wireVector) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]float32)(v))
	}
	// Some JSON encoders escape the slash.
	text := bytes.ReplaceAll(data[1:len(data)-1], []byte(`\/`), []byte("/"))
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw)%4 != 0 {
		return errors.New("not float32s in base64")
	}
	*v = make(wireVector, len(raw)/4)
	for i := range *v {
		(*v)[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
	}
	return nil
}
