package corpus

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	// Matters is how many compartments the passages are filed in.
	Matters = 2_000
	// PeoplePerKind is how many different people there are of each kind of reader.
	PeoplePerKind = 32
	// TopK is how many results every search asks for.
	TopK = 10
)

// Reader is a kind of person, by the share of all passages that they may see.
type Reader struct {
	Name   string
	Share  float64
	People []Person
}

// Person is a reader with clearances of their own.
type Person struct {
	ID      string
	Matters []int
}

// Firm is a set of passages, numbered matter by matter, and those who search
// them. What a passage says has no bearing on its matter.
type Firm struct {
	Readers []Reader
	Seed    uint64

	text    *Text
	vectors Vectors
	mean    []float32
	offsets []int // for each round of recombination, the distance between parents
	content []int // for each passage, its place in the series of real and then recombined ones
	starts  []int // for each matter, its first passage
	byText  func() map[uint64]int
}

// NewFirm files n passages. If there are too few real ones, it recombines.
func NewFirm(t *Text, v Vectors, n int, seed uint64) (*Firm, error) {
	real := len(v.Passages)
	if most := real * (real - 1) / 2; n < 1 || n > most {
		return nil, fmt.Errorf("%d real passages can make 1 to %d distinct ones, not %d", real, most, n)
	}
	random := rand.New(rand.NewPCG(seed, 1))
	f := &Firm{Seed: seed, text: t, vectors: v, mean: make([]float32, Dimensions)}
	for _, vector := range v.Passages {
		for d, x := range vector {
			f.mean[d] += x / float32(real)
		}
	}
	// Distinct offsets below half the count never pair two passages twice.
	f.offsets = random.Perm((real - 1) / 2)
	f.content = random.Perm(n)
	f.starts = matterStarts(n, random)
	f.Readers = []Reader{{Name: "narrow", Share: 0.02}, {Name: "team", Share: 0.12}, {Name: "broad", Share: 0.97}}
	for i := range f.Readers {
		r := &f.Readers[i]
		for p := range PeoplePerKind {
			r.People = append(r.People, Person{fmt.Sprintf("%s-%d", r.Name, p), f.pickMatters(r.Share, random)})
		}
	}
	f.byText = sync.OnceValue(func() map[uint64]int {
		places := make(map[uint64]int, n)
		for i := range n {
			places[fingerprint(f.Text(i))] = i
		}
		return places
	})
	return f, nil
}

// matterStarts gives Zipf sizes: the largest matter holds 1% of the passages,
// a hundred times the smallest.
func matterStarts(n int, random *rand.Rand) []int {
	sums := make([]float64, Matters+1)
	for m, rank := range random.Perm(Matters) {
		sums[m+1] = sums[m] + 1/float64(rank+20)
	}
	starts := make([]int, Matters+1)
	for m, sum := range sums {
		starts[m] = int(math.Round(sum / sums[Matters] * float64(n)))
	}
	return starts
}

func (f *Firm) pickMatters(share float64, random *rand.Rand) []int {
	var matters []int
	room := int(share * float64(f.Size()))
	for _, m := range random.Perm(Matters) {
		if size := f.starts[m+1] - f.starts[m]; size > 0 && size <= room {
			matters = append(matters, m)
			room -= size
		}
	}
	slices.Sort(matters)
	return matters
}

// Size is the number of passages.
func (f *Firm) Size() int { return len(f.content) }

// Real is how many of them are not recombined.
func (f *Firm) Real() int { return min(f.Size(), len(f.vectors.Passages)) }

// Cache is the folder for everything made from this firm.
func (f *Firm) Cache() string { return fmt.Sprintf("%s/%d-seed-%d", f.text.Cache, f.Size(), f.Seed) }

// Name tells this firm from one of any other text, size or seed.
func (f *Firm) Name() string { return filepath.Base(f.text.Cache) + "-" + filepath.Base(f.Cache()) }

// Matter says where a passage is filed. Those from Size on, which are for
// loading during a search, go round the matters again.
func (f *Firm) Matter(passage int) int {
	next, _ := slices.BinarySearch(f.starts, passage%f.Size()+1)
	return next - 1
}

// parents returns the two real passages behind one, or a real one twice.
func (f *Firm) parents(passage int) (a, b int) {
	if passage < f.Size() {
		passage = f.content[passage]
	}
	real := len(f.vectors.Passages)
	round, a := passage/real, passage%real
	if round == 0 {
		return a, a
	}
	return a, (a + 1 + f.offsets[(round-1)%len(f.offsets)]) % real
}

// Text joins the first half of one parent to the second half of the other.
func (f *Firm) Text(passage int) string {
	a, b := f.parents(passage)
	first, second := f.text.Passages[a], f.text.Passages[b]
	return first[:middle(first)] + second[middle(second):]
}

func middle(text string) int {
	half := len(text) / 2
	if space := strings.LastIndexByte(text[:half], ' '); space >= 0 {
		return space
	}
	return strings.IndexByte(text, ' ')
}

// blend is mean + (a-mean + b-mean)/√2. Unlike an average, it keeps the real
// vectors' mean and covariance, so it neither crowds the centre nor copies a
// parent. Being linear, it applies to dot products as it does to coordinates.
func blend(a, b, mean float32) float32 { return mean + (a+b-2*mean)/math.Sqrt2 }

// Vector returns a passage's unit vector. The caller must not change it.
func (f *Firm) Vector(passage int) []float32 {
	vector, _ := f.vector(passage)
	return vector
}

// vector also returns the length that the blend had.
func (f *Firm) vector(passage int) ([]float32, float32) {
	a, b := f.parents(passage)
	if a == b {
		return f.vectors.Passages[a], 1
	}
	vector := make([]float32, Dimensions)
	for d := range vector {
		vector[d] = blend(f.vectors.Passages[a][d], f.vectors.Passages[b][d], f.mean[d])
	}
	length := float32(math.Sqrt(float64(dot(vector, vector))))
	for d := range vector {
		vector[d] /= length
	}
	return vector, length
}

func dot(a, b []float32) (sum float32) {
	for d, x := range a {
		sum += x * b[d]
	}
	return sum
}

// Queries is the number of queries.
func (f *Firm) Queries() int { return len(f.text.Queries) }

// Query returns a query's words and vector.
func (f *Firm) Query(q int) (string, []float32) { return f.text.Queries[q], f.vectors.Queries[q] }

// Ask says who makes a reader's nth search, and with which query. No pair
// comes again until every person has asked every query.
func (f *Firm) Ask(n int) (person, query int) {
	query = n % f.Queries()
	return (query + n/f.Queries()) % PeoplePerKind, query
}
