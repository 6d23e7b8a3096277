package peer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// The ways in which Qdrant finds the nearest vectors.
const (
	exact = "exact"
	scan  = "scan"
	hnsw  = "hnsw"
	acorn = "acorn"
)

// QdrantPlan is one way to make Qdrant search: by vectors if it has a Method, by Words, or by both, fused.
type QdrantPlan struct {
	Method, Vector string
	// Effort is a graph's ef, or the number of a scan's candidates that are rescored.
	Effort int
	Words  bool
	// Apart and WordsApart choose the form of each ranking's filter. They change no result.
	Apart, WordsApart bool
}

// Forms returns the plan, which has one ranking, with each form of filter that might suit the share seen.
func (p QdrantPlan) Forms(share float64) []QdrantPlan {
	if share >= 0.5 || p.Method == hnsw || p.Method == acorn {
		return []QdrantPlan{p}
	}
	apart := p
	apart.Apart, apart.WordsApart = !p.Words, p.Words
	return []QdrantPlan{p, apart}
}

// With fuses a search by vector with one by words.
func (p QdrantPlan) With(words QdrantPlan) QdrantPlan {
	p.Words, p.WordsApart = true, words.WordsApart
	return p
}

func (p QdrantPlan) String() string {
	form := map[bool]string{true: " apart"}
	words := "sparse" + form[p.WordsApart]
	var name string
	switch p.Method {
	case "":
		return words
	case exact:
		name = exact
	case scan:
		name = fmt.Sprintf("scan %s rescore=%d", p.Vector, p.Effort)
	default:
		name = fmt.Sprintf("%s %s ef=%d", p.Method, p.Vector, p.Effort)
	}
	if name += form[p.Apart]; p.Words {
		name += " + " + words
	}
	return name
}

// scanUpTo ends the trying of scans for a reader who sees most points. At a fifth of it the graph is twice as fast.
const scanUpTo = 100_000

// QdrantLadders returns each way of searching by vector that might suit a reader who sees this share of
// the passages, as plans in rising order of effort.
func QdrantLadders(share float64, passages int) [][]QdrantPlan {
	climb := func(method, vector string, most int) (ladder []QdrantPlan) {
		for effort := 12; effort <= most; effort += effort / 6 {
			ladder = append(ladder, QdrantPlan{Method: method, Vector: vector, Effort: effort})
		}
		return ladder
	}
	var ladders [][]QdrantPlan
	visible := share * float64(passages)
	if visible < scanUpTo || share < 0.5 {
		ladders = append(ladders, []QdrantPlan{{Method: exact, Vector: graphVector}})
		for _, vector := range slices.Sorted(maps.Keys(scans)) {
			ladders = append(ladders, climb(scan, vector, 1000))
		}
	}
	if visible > graphFrom {
		ladders = append(ladders, climb(hnsw, graphVector, 4000))
		// ACORN steps over hidden points. Where few are hidden it only adds work.
		if share < 0.5 {
			ladders = append(ladders, climb(acorn, graphVector, 1000))
		}
	}
	return ladders
}

// graphRescored is how many of a graph's candidates are rescored. Eight bits misplace few.
const graphRescored = 2 * corpus.TopK

func (p QdrantPlan) params(limit int) *qdrant.SearchParams {
	rescore := func(candidates int) *qdrant.QuantizationSearchParams {
		return &qdrant.QuantizationSearchParams{Rescore: new(true), Oversampling: new(max(1, float64(candidates)/float64(limit)))}
	}
	switch p.Method {
	case exact:
		return &qdrant.SearchParams{Exact: new(true)}
	case scan:
		return &qdrant.SearchParams{Quantization: rescore(p.Effort)}
	}
	return &qdrant.SearchParams{HnswEf: new(uint64(p.Effort)), Quantization: rescore(graphRescored),
		Acorn: &qdrant.AcornSearchParams{Enable: new(p.Method == acorn), MaxSelectivity: new(1.0)}}
}

// Query asks Qdrant alone, and returns the best passages that the view allows.
func (c Collection) Query(ctx context.Context, p QdrantPlan, view View, words string, vector []float32) ([]int, error) {
	if view.blind {
		return nil, nil
	}
	request := &qdrant.QueryPoints{CollectionName: c.Name, Limit: new(uint64(corpus.TopK))}
	switch {
	case p.Method == "":
		request.Query, request.Using, request.Filter = qdrant.NewQuerySparse(queryWords(words)), new(sparseVector), view.filter(p.WordsApart)
	case !p.Words:
		request.Query, request.Using, request.Filter, request.Params = qdrant.NewQueryDense(vector), &p.Vector, view.filter(p.Apart), p.params(corpus.TopK)
	default:
		limit := new(uint64(fusionDepth))
		request.Query, request.Prefetch = qdrant.NewQueryFusion(qdrant.Fusion_RRF), []*qdrant.PrefetchQuery{
			{Query: qdrant.NewQueryDense(vector), Using: &p.Vector, Filter: view.filter(p.Apart), Limit: limit, Params: p.params(fusionDepth)},
			{Query: qdrant.NewQuerySparse(queryWords(words)), Using: new(sparseVector), Filter: view.filter(p.WordsApart), Limit: limit},
		}
	}
	points, err := c.client.Query(ctx, request)
	passages := make([]int, len(points))
	for i, point := range points {
		passages[i] = int(point.GetId().GetNum())
	}
	return passages, err
}
