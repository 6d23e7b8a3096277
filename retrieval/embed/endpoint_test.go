package embed

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// lengths answers each text with (its length, 1, 0, …), last text first.
func lengths(width int, packed bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Input  []string
			Format string `json:"encoding_format"`
		}
		if json.NewDecoder(r.Body).Decode(&in) != nil || r.URL.Path != "/v1/embeddings" || in.Format != "base64" ||
			r.Header.Get("Authorization") != "Bearer key" || slices.Contains(in.Input, "") || len(in.Input) > endpointBatch {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var data []map[string]any
		for i, text := range slices.Backward(in.Input) {
			vector := make([]float32, width)
			vector[0], vector[1] = float32(len(text)), 1
			var embedding any = vector
			if packed {
				embedding, _ = binary.Append(nil, binary.LittleEndian, vector)
			}
			data = append(data, map[string]any{"index": i, "embedding": embedding})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}
}

func openMock(t testing.TB, path, model string, serve http.HandlerFunc) Embedder {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	e, err := Open(t.Context(), Config{Source: server.URL + path, Model: model, APIKey: "key"})
	must(t, err)
	return e
}

func TestEndpointOrdersAndNormalises(t *testing.T) {
	texts := make([]string, 2*endpointBatch+3)
	for i := range texts {
		texts[i] = strings.Repeat("a", i)
	}
	for path, packed := range map[string]bool{"/v1": true, "/v1/embeddings/": false} {
		vectors, err := openMock(t, path, "m", lengths(3, packed)).Embed(t.Context(), texts)
		must(t, err)
		for i := range texts {
			if v := vectors[i]; math.Abs(float64(v[0]/v[1])-float64(max(i, 1))) > 1e-3 || math.Abs(float64(dot(v, v)-1)) > 1e-6 {
				t.Fatalf("%s: vector %d is %v", path, i, v)
			}
		}
	}
}

func TestEndpointID(t *testing.T) {
	id := func(model string, width int) string { return openMock(t, "/v1", model, lengths(width, true)).ID() }
	ids := []string{id("m", 3), id("m", 3), id("n", 3), id("m", 4), id("", 3), id("", 3)}
	if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); ids[0] != ids[1] || len(distinct) != 5 {
		t.Errorf("only the first two should be equal: %q", ids)
	}
}

func TestEndpointFailures(t *testing.T) {
	const secret = "privileged"
	for _, c := range []struct {
		status, requests int
		body, words      string
	}{
		{400, 1, secret, "400"},
		{401, 1, secret, "check the key"},
		{307, 1, secret, "307"},
		{429, 4, secret, "429"},
		{503, 4, secret, "503"},
		{200, 1, secret, "OpenAI's format"},
		{200, 1, `{"data":[{"embedding":"` + secret + `"}]}`, "OpenAI's format"},
		{200, 1, `{"data":[{"embedding":[1,0]}]}`, "2 texts with 1 vectors"},
		{200, 1, `{"data":[{"embedding":[1,0]},{"embedding":[1,0]}]}`, "repeats an index"},
		{200, 1, `{"data":[{"embedding":[1,0,0]},{}]}`, "model has changed"},
		{200, 1, `{"data":[{"embedding":[0,0]},{}]}`, "zero"},
		{200, 1, strings.Repeat(" ", 3*maxAnswerBytes), "too large"},
	} {
		var requests atomic.Int32
		e := openMock(t, "/v1", "m", func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				lengths(2, true)(w, r)
				return
			}
			w.Header().Set("Retry-After", "0")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := e.Embed(t.Context(), []string{secret, secret})
		wantError(t, err, c.words)
		if sent := int(requests.Load()) - 1; sent != c.requests || err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %d requests, error %v", c.words, sent, err)
		}
	}
}

func TestEndpointRecovers(t *testing.T) {
	var requests atomic.Int32
	e := openMock(t, "/v1", "m", func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		lengths(2, true)(w, r)
	})
	if e.ID() != "endpoint:m:2" {
		t.Errorf("ID is %s", e.ID())
	}
}

func BenchmarkEndpoint(b *testing.B) {
	e, texts := openMock(b, "/v1", "m", lengths(384, true)), slices.Repeat([]string{strings.Repeat("lease ", 100)}, 1024)
	for b.Loop() {
		_, err := e.Embed(b.Context(), texts)
		must(b, err)
	}
	b.ReportMetric(float64(b.N*len(texts))/b.Elapsed().Seconds(), "vectors/s")
}
