package index

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// A corpus makes up passages whose words and vectors cluster, and often repeat so that scores tie.
type corpus struct {
	*rand.Rand
	topics [][]float32
	made   []*sample
}

type sample struct {
	text   string
	vector []float32
	Passage
}

func newCorpus(seed uint64, dimension int) *corpus {
	c := &corpus{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 20 {
		c.topics = append(c.topics, c.around(make([]float32, dimension)))
	}
	return c
}

func (c *corpus) around(centre []float32) []float32 {
	v, squares := make([]float32, len(centre)), 0.0
	for i := range v {
		v[i] = centre[i] + float32(c.NormFloat64()/math.Sqrt(float64(len(v))))
		squares += float64(v[i] * v[i])
	}
	for i := range v {
		v[i] /= float32(math.Sqrt(squares))
	}
	return v
}

func (c *corpus) vector() []float32 { return c.around(c.topics[c.IntN(len(c.topics))]) }

// skewed returns a number below n, far more often a small one.
func (c *corpus) skewed(n int) int { return int(math.Pow(float64(n+1), c.Float64())) - 1 }

func (c *corpus) text(words int) string {
	var b strings.Builder
	for range words {
		fmt.Fprintf(&b, "w%d ", c.skewed(3000))
	}
	return b.String()
}

func (c *corpus) sample() *sample {
	if len(c.made) > 0 && c.IntN(3) == 0 {
		return c.made[c.skewed(len(c.made))]
	}
	s := &sample{text: c.text(c.IntN(30))}
	s.Terms = Terms("", s.text)
	if c.IntN(10) > 0 {
		s.vector = c.vector()
		s.Vector = Pack(s.vector)
	}
	c.made = append(c.made, s)
	return s
}

func wall(n int) Wall { return Wall{byte(n), byte(n >> 8), byte(n >> 16)} }

func everything(Wall) bool { return true }

func put(t testing.TB, x *Index, item int64, w Wall, samples ...*sample) {
	t.Helper()
	var passages []Passage
	for _, s := range samples {
		passages = append(passages, s.Passage)
	}
	if err := x.Put(item, w, passages); err != nil {
		t.Fatal(err)
	}
}

func search(t testing.TB, x *Index, q Query) []Hit {
	t.Helper()
	hits, err := x.Search(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return hits
}

func written(text string) *sample {
	return &sample{text: text, Terms: Terms("", text)}
}
