package peer

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/internal/bench/corpus"
)

// Qdrant is a connection to a server, which any number of sessions share.
type Qdrant struct{ client *qdrant.Client }

// DialQdrant connects to a gRPC address such as http://127.0.0.1:6334.
func DialQdrant(address string) (Qdrant, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return Qdrant{}, err
	}
	port, err := strconv.Atoi(parsed.Port())
	if err != nil {
		return Qdrant{}, fmt.Errorf("give Qdrant's address with its gRPC port, as in http://127.0.0.1:6334, not %q", address)
	}
	// One connection lets concurrent requests share a write.
	client, err := qdrant.NewClient(&qdrant.Config{Host: parsed.Hostname(), Port: port, UseTLS: parsed.Scheme == "https",
		PoolSize: 1, KeepAliveTime: -1, SkipCompatibilityCheck: true})
	return Qdrant{client}, err
}

// Close ends the connection.
func (q Qdrant) Close() error { return q.client.Close() }

// Settle waits until a collection whose name has the prefix holds that many points, and until none that
// has the prefix is being written or optimised.
func (q Qdrant) Settle(ctx context.Context, prefix string, points int) error {
	// A collection is green for a moment between one optimisation and the next.
	for calm := 0; calm < 4; {
		settled, err := q.settled(ctx, prefix, points)
		if err != nil {
			return err
		}
		if calm++; !settled {
			calm = 0
		}
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

func (q Qdrant) settled(ctx context.Context, prefix string, points int) (bool, error) {
	names, err := q.client.ListCollections(ctx)
	if err != nil {
		return false, err
	}
	full := false
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		info, err := q.client.GetCollectionInfo(ctx, name)
		switch {
		case err != nil:
			return false, err
		case info.GetStatus() == qdrant.CollectionStatus_Red:
			return false, fmt.Errorf("the collection %s is broken: %s", name, info.GetOptimizerStatus().GetError())
		case info.GetStatus() == qdrant.CollectionStatus_Grey: // after a restart, optimisation waits for any update
			return false, q.client.UpdateCollection(ctx, &qdrant.UpdateCollection{CollectionName: name, OptimizersConfig: &qdrant.OptimizersConfigDiff{}})
		case info.GetStatus() != qdrant.CollectionStatus_Green || info.GetUpdateQueue().GetLength() > 0:
			return false, nil
		}
		full = full || info.GetPointsCount() >= uint64(points)
	}
	return full, nil
}

// Collection is the peer's points: no text, only vectors, a matter and a classification.
type Collection struct {
	Qdrant
	Name string
}

// The collection's payload fields and named vectors.
const (
	matterField         = "matter"
	classificationField = "classification"

	graphVector  = "int8"
	sparseVector = "words"
)

// scans are further copies of each vector, with no graph. Qdrant takes a quantised scan only below a
// threshold that is built into the segment, so this is the one way to choose it for a query. A firm would
// keep only the copy that wins; the other costs a search nothing. TurboQuant scans no faster than these.
var scans = map[string]*qdrant.QuantizationConfig{
	"1-bit": qdrant.NewQuantizationBinary(&qdrant.BinaryQuantization{
		QueryEncoding: qdrant.NewBinaryQuantizationQueryEncodingSetting(qdrant.BinaryQuantizationQueryEncoding_Scalar4Bits)}),
	"scalar": qdrant.NewQuantizationScalar(&qdrant.ScalarQuantization{Type: qdrant.QuantizationType_Int8}),
}

// graphFrom is the number of visible points from which Qdrant uses the graph.
const graphFrom = 10_000

// loadingSegmentKB holds about 10,000 points.
const loadingSegmentKB = 7_500

// Load builds the firm's collection unless it is there, and waits until it is one optimised segment.
func (q Qdrant) Load(ctx context.Context, f *corpus.Firm, g Graph, progress io.Writer) (Collection, error) {
	c := Collection{q, fmt.Sprintf("bench-%s-hnsw-%d-%d", f.Name(), g.M, g.EFConstruction)}
	exists, err := q.client.CollectionExists(ctx, c.Name)
	if err == nil && !exists {
		err = c.create(ctx, g)
	}
	if err != nil {
		return c, err
	}
	held, err := q.client.Count(ctx, &qdrant.CountPoints{CollectionName: c.Name, Exact: new(true)})
	if err == nil && held < uint64(f.Size()) {
		err = c.fill(ctx, f, int(held), progress)
	}
	if err != nil {
		return c, err
	}
	// Every segment is searched with the full effort, so one is fastest.
	err = q.client.UpdateCollection(ctx, &qdrant.UpdateCollection{CollectionName: c.Name,
		OptimizersConfig: &qdrant.OptimizersConfigDiff{IndexingThreshold: new(uint64(1)), MaxSegmentSize: new(uint64(1 << 30))}})
	if err != nil {
		return c, err
	}
	fmt.Fprint(progress, "Waiting for the Qdrant peer's graph (slow, but kept)... ")
	began := time.Now()
	err = q.Settle(ctx, c.Name, f.Size())
	fmt.Fprintln(progress, time.Since(began).Round(time.Second))
	return c, err
}

func (c Collection) create(ctx context.Context, g Graph) error {
	dense := func(graph *qdrant.HnswConfigDiff, quantisation *qdrant.QuantizationConfig) *qdrant.VectorParams {
		return &qdrant.VectorParams{Size: corpus.Dimensions, Distance: qdrant.Distance_Dot, Datatype: qdrant.Datatype_Float16.Enum(),
			HnswConfig: graph, QuantizationConfig: quantisation}
	}
	vectors := map[string]*qdrant.VectorParams{graphVector: dense(
		&qdrant.HnswConfigDiff{M: new(uint64(g.M)), EfConstruct: new(uint64(g.EFConstruction)), FullScanThreshold: new(uint64(graphFrom * 2 * corpus.Dimensions >> 10))},
		qdrant.NewQuantizationScalar(&qdrant.ScalarQuantization{Type: qdrant.QuantizationType_Int8}))}
	for name, quantisation := range scans {
		vectors[name] = dense(&qdrant.HnswConfigDiff{M: new(uint64(0))}, quantisation)
	}
	return c.client.CreateCollection(ctx, &qdrant.CreateCollection{
		CollectionName:      c.Name,
		VectorsConfig:       qdrant.NewVectorsConfigMap(vectors),
		SparseVectorsConfig: qdrant.NewSparseVectorsConfig(map[string]*qdrant.SparseVectorParams{sparseVector: {Modifier: qdrant.Modifier_Idf.Enum()}}),
		// Until a segment is indexed, each new point costs a walk of its terms' whole postings there.
		// So loading fills small segments, and builds no graphs.
		OptimizersConfig: &qdrant.OptimizersConfigDiff{DefaultSegmentNumber: new(uint64(1)), MaxSegmentSize: new(uint64(loadingSegmentKB)), IndexingThreshold: new(uint64(0))},
	})
}

// fill makes the payload indexes, and then writes the points in order, from the batch at which a load that held so many stopped.
func (c Collection) fill(ctx context.Context, f *corpus.Firm, held int, progress io.Writer) error {
	for field, params := range map[string]*qdrant.IntegerIndexParams{
		matterField: {Lookup: new(true), Range: new(false), IsPrincipal: new(true)},
		// A graph for each classification would repeat the main one.
		classificationField: {Lookup: new(false), Range: new(true), EnableHnsw: new(false)},
	} {
		_, err := c.client.CreateFieldIndex(ctx, &qdrant.CreateFieldIndexCollection{CollectionName: c.Name, Wait: new(true),
			FieldName: field, FieldType: qdrant.FieldType_FieldTypeInteger.Enum(), FieldIndexParams: qdrant.NewPayloadIndexParamsInt(params)})
		if err != nil {
			return err
		}
	}
	const batch = 500
	from := held - held%batch
	bar := corpus.Bar(progress, "Loading the Qdrant peer", f.Size()-from)
	for first := from; first < f.Size(); first += batch {
		var points []*qdrant.PointStruct
		for i := first; i < min(first+batch, f.Size()); i++ {
			dense := qdrant.NewVectorDense(f.Vector(i))
			vectors := map[string]*qdrant.Vector{graphVector: dense, sparseVector: qdrant.NewVectorSparse(passageWords(f.Text(i)))}
			for name := range scans {
				vectors[name] = dense
			}
			points = append(points, &qdrant.PointStruct{Id: qdrant.NewIDNum(uint64(i)), Vectors: qdrant.NewVectorsMap(vectors),
				Payload: qdrant.NewValueMap(map[string]any{matterField: f.Matter(i), classificationField: 2})})
		}
		if _, err := c.client.Upsert(ctx, &qdrant.UpsertPoints{CollectionName: c.Name, Wait: new(true), Points: points}); err != nil {
			return err
		}
		_ = bar.Add(len(points))
	}
	return nil
}
