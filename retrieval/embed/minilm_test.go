package embed

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
)

var openDefault = sync.OnceValues(func() (Embedder, error) {
	return Open(context.Background(), Config{Source: Default})
})

// realModel shares the user's model cache. Only a failed download skips.
func realModel(t testing.TB) *encoder {
	t.Helper()
	e, err := openDefault()
	if err != nil && strings.HasPrefix(err.Error(), "download ") {
		t.Skipf("SKIPPED: this test needs the real model, which could not be had: %v", err)
	}
	must(t, err)
	return e.(*encoder)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func TestMatchesReferenceImplementation(t *testing.T) {
	e := realModel(t)
	var golden []struct {
		Text   string
		Tokens []int32
		Vector wireVector
	}
	must(t, readJSON("testdata", "golden.json", &golden))
	for i, g := range golden {
		if p, _ := e.fill([]string{g.Text}); !slices.Equal(p.tokens, g.Tokens) {
			t.Errorf("text %d: tokens %v, want %v", i, p.tokens, g.Tokens)
		}
		got, err := e.EmbedQuery(t.Context(), g.Text)
		must(t, errors.Join(err, normalise(g.Vector)))
		if cosine := dot(got, g.Vector); !(0.995 <= cosine && cosine <= 1.00001) {
			t.Errorf("text %d: cosine %g to the full-precision vector", i, cosine)
		}
	}
}

func TestDefaultKeepsItsID(t *testing.T) {
	// A new ID makes every installation embed all its text again.
	if id := realModel(t).ID(); id != "bert:43e006ae8334a3d7" {
		t.Errorf("ID is %s", id)
	}
}

func BenchmarkQuery(b *testing.B) {
	e := realModel(b)
	b.ReportAllocs()
	for b.Loop() {
		_, err := e.EmbedQuery(b.Context(), "what is the limitation period for a breach of trust")
		must(b, err)
	}
}

func BenchmarkPassages(b *testing.B) {
	e := realModel(b)
	passage := strings.Repeat("The tenant must keep the premises in good repair. ", 12)
	passages, tokens := slices.Repeat([]string{passage}, 16), len(e.words.appendTokens(nil, passage, 256))+2
	b.ReportAllocs()
	for b.Loop() {
		_, err := e.Embed(b.Context(), passages)
		must(b, err)
	}
	b.ReportMetric(float64(b.N*len(passages)*tokens)/b.Elapsed().Seconds(), "tokens/s")
}
