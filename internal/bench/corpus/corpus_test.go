package corpus

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// testFirm has invented words, and random vectors that lean one way as real ones do.
func testFirm(t *testing.T, size int) *Firm {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var prose strings.Builder
	for range 400 {
		for range 80 {
			fmt.Fprintf(&prose, "word%c%c ", 'a'+random.IntN(26), 'a'+random.IntN(26))
		}
		prose.WriteString("\n\n")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "prose.txt"), []byte(prose.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := Open(dir, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	vectors := func(n int) (all [][]float32) {
		for range n {
			v := make([]float32, Dimensions)
			for d := range v {
				v[d] = float32(random.NormFloat64() + 0.5)
			}
			length := float32(math.Sqrt(float64(dot(v, v))))
			for d := range v {
				v[d] /= length
			}
			all = append(all, v)
		}
		return all
	}
	f, err := NewFirm(text, Vectors{vectors(len(text.Passages)), vectors(len(text.Queries))}, size, 1)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTheFirm(t *testing.T) {
	f := testFirm(t, 6000)

	t.Run("has distinct passages, and no query among them", func(t *testing.T) {
		if len(f.byText()) != f.Size() {
			t.Errorf("%d distinct texts of %d", len(f.byText()), f.Size())
		}
		all := strings.Join(f.text.Passages, "\n")
		for _, query := range f.text.Queries {
			if strings.Contains(all, query) {
				t.Errorf("%q is in the corpus", query)
			}
		}
	})
	t.Run("recombines without crowding the centre", func(t *testing.T) {
		var toMean float64
		for i := range f.Size() {
			toMean += float64(dot(f.Vector(i), f.mean)) / float64(f.Size())
		}
		if want := float64(dot(f.mean, f.mean)); math.Abs(toMean/want-1) > 0.02 {
			t.Errorf("mean similarity to the centre is %.3f, and for real vectors %.3f", toMean, want)
		}
	})
	t.Run("gives each person their share, of their own matters", func(t *testing.T) {
		for _, reader := range f.Readers {
			seen := map[string]bool{}
			for _, p := range reader.People {
				visible := 0
				for i := range f.Size() {
					if p.sees(f.Matter(i)) {
						visible++
					}
				}
				if share := float64(visible) / float64(f.Size()); math.Abs(share-reader.Share) > 0.002 || seen[fmt.Sprint(p.Matters)] {
					t.Errorf("%s sees %.3f, or just what another does", p.ID, share)
				}
				seen[fmt.Sprint(p.Matters)] = true
			}
		}
	})
	t.Run("knows the nearest readable passages", func(t *testing.T) {
		truth, err := f.VectorTruth(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, reader := range f.Readers {
			for _, n := range []int{0, 77} {
				person, q := f.Ask(n)
				var readable []int
				scores := map[int]float32{}
				for i := range f.Size() {
					if reader.People[person].sees(f.Matter(i)) {
						readable, scores[i] = append(readable, i), dot(f.vectors.Queries[q], f.Vector(i))
					}
				}
				slices.SortFunc(readable, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
				if !slices.Equal(truth[reader.Name][n], readable[:TopK]) {
					t.Errorf("%s, search %d: %v, want %v", reader.Name, n, truth[reader.Name][n], readable[:TopK])
				}
			}
		}
	})
	t.Run("knows readable keyword matches, and notices a leak", func(t *testing.T) {
		truth, err := f.KeywordTruth(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		narrow := f.Readers[0]
		if len(truth[narrow.Name][0]) < TopK {
			t.Fatalf("too few matches: %v", truth[narrow.Name][0])
		}
		for _, passage := range truth[narrow.Name][0] {
			if found, err := f.Identify(narrow.People[0], []string{f.Text(passage)}); err != nil || found[0] != passage {
				t.Errorf("passage %d is identified as %v, %v", passage, found, err)
			}
			if _, err := f.Identify(Person{ID: "outsider"}, []string{f.Text(passage)}); err == nil {
				t.Error("a passage without clearance was accepted")
			}
		}
	})
}

func TestRecallCountsTiesOnce(t *testing.T) {
	var top best
	for passage, score := range []float32{0, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1, 1, 0.5} {
		top.offer(passage, score)
	}
	if want := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}; !slices.Equal(top.passages, want) {
		t.Fatalf("kept %v", top.passages)
	}
	if got := Recall([][]int{top.passages, {1, 2}}, [][]int{{1, 2, 3, 4, 5, 6, 7, 8, 11, 12}, {}}); got != 9.0/12 {
		t.Errorf("recall %v", got)
	}
}
