package qdrant

import (
	"context"
	"fmt"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ringfence/ringfence/retrieval/index"
)

const collectionPrefix = "ringfence-"

// The names of a point's vectors and of its payload's fields.
const (
	denseVector      = "meaning"
	sparseVector     = "terms"
	itemField        = "item"
	compartmentField = "compartment"
	wallField        = "wall"
	locksField       = "locks"
	markField        = "mark"
)

const (
	// scannedPoints is how many visible points of a segment are scanned outright, instead of through its graph.
	scannedPoints = 60_000
	// unindexedKB is the size at which a segment gets a graph.
	unindexedKB = 10_000
	// Each point costs a pass over its terms' postings in a segment that has no graph, so those are kept small.
	loadingKB, loadedKB = 4_000, 1_000_000
	// loadedPoints is the most that are loaded before graphs are begun, so that segments do not become too many.
	loadedPoints = 500_000
)

// collection is one collection in Qdrant.
type collection struct {
	*nodes
	name string
}

// create makes the collection afresh. It builds no graphs until buildGraphs is called.
//
//nolint:staticcheck // Qdrant 1.18 does not know the settings that replace OnDiskPayload and AlwaysRam
func (c collection) create(ctx context.Context, dimensions, shards, replicas int) error {
	if err := c.drop(ctx); err != nil {
		return err
	}
	half := qdrant.Datatype_Float16.Enum()
	request := &qdrant.CreateCollection{CollectionName: c.name, ReplicationFactor: new(uint32(replicas)), OnDiskPayload: new(true),
		OptimizersConfig: &qdrant.OptimizersConfigDiff{IndexingThreshold: new(uint64(0)), MaxSegmentSize: new(uint64(loadingKB))},
		// Without the IDF modifier, which would count hidden points.
		SparseVectorsConfig: qdrant.NewSparseVectorsConfig(map[string]*qdrant.SparseVectorParams{
			sparseVector: {Index: &qdrant.SparseIndexConfig{Datatype: half}}})}
	if shards > 0 {
		request.ShardNumber = new(uint32(shards))
	}
	if dimensions > 0 {
		width, _ := index.Space(dimensions)
		request.VectorsConfig = qdrant.NewVectorsConfigMap(map[string]*qdrant.VectorParams{denseVector: {
			Size: uint64(width + pins), Distance: qdrant.Distance_Dot, Datatype: half, OnDisk: new(true)}})
		request.QuantizationConfig = qdrant.NewQuantizationScalar(&qdrant.ScalarQuantization{Type: qdrant.QuantizationType_Int8, AlwaysRam: new(true)})
		request.HnswConfig = &qdrant.HnswConfigDiff{M: new(uint64(32)), EfConstruct: new(uint64(128)), FullScanThreshold: new(uint64(scannedPoints * 2 * width / 1024))}
	}
	if _, err := call(ctx, c.nodes, writeTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.CollectionOperationResponse, error) {
		return q.Collections().Create(ctx, request)
	}); err != nil {
		return err
	}
	for _, field := range []string{wallField, compartmentField, locksField, itemField} {
		lookup := &qdrant.IntegerIndexParams{Lookup: new(true), Range: new(false), EnableHnsw: new(field == compartmentField),
			IsPrincipal: new(field == wallField)} // a wall's points then lie together
		if _, err := call(ctx, c.nodes, writeTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.PointsOperationResponse, error) {
			return q.Points().CreateFieldIndex(ctx, &qdrant.CreateFieldIndexCollection{CollectionName: c.name, Wait: new(true), FieldName: field,
				FieldType: qdrant.FieldType_FieldTypeInteger.Enum(), FieldIndexParams: qdrant.NewPayloadIndexParamsInt(lookup)})
		}); err != nil {
			return err
		}
	}
	return nil
}

// buildGraphs has the graphs built if the collection has at least so many points, and reports whether they are nearly done.
func (c collection) buildGraphs(ctx context.Context, points uint64) (bool, error) {
	reply, err := call(ctx, c.nodes, readTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.GetCollectionInfoResponse, error) {
		return q.Collections().Get(ctx, &qdrant.GetCollectionInfoRequest{CollectionName: c.name})
	})
	if err != nil || reply.GetResult().GetPointsCount() < points {
		return false, err
	}
	// Grey is for work that a restart has left unscheduled.
	if info := reply.GetResult(); info.GetConfig().GetOptimizerConfig().GetIndexingThreshold() > 0 && info.GetStatus() != qdrant.CollectionStatus_Grey {
		// Each point counts once for its terms, and once more when its vector is in a graph.
		return info.GetStatus() == qdrant.CollectionStatus_Green || 10*info.GetIndexedVectorsCount() > 19*info.GetPointsCount(), nil
	}
	_, err = call(ctx, c.nodes, writeTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.CollectionOperationResponse, error) {
		return q.Collections().Update(ctx, &qdrant.UpdateCollection{CollectionName: c.name,
			OptimizersConfig: &qdrant.OptimizersConfigDiff{IndexingThreshold: new(uint64(unindexedKB)), MaxSegmentSize: new(uint64(loadedKB))}})
	})
	return false, err
}

func (c collection) exists(ctx context.Context) (bool, error) {
	reply, err := call(ctx, c.nodes, readTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.CollectionExistsResponse, error) {
		return q.Collections().CollectionExists(ctx, &qdrant.CollectionExistsRequest{CollectionName: c.name})
	})
	return reply.GetResult().GetExists(), err
}

// drop succeeds if the collection does not exist.
func (c collection) drop(ctx context.Context) error {
	_, err := call(ctx, c.nodes, writeTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.CollectionOperationResponse, error) {
		return q.Collections().Delete(ctx, &qdrant.DeleteCollection{CollectionName: c.name})
	})
	return err
}

// update returns once the operations, in order, are durable and can be searched.
func (c collection) update(ctx context.Context, operations ...*qdrant.PointsUpdateOperation) error {
	_, err := call(ctx, c.nodes, writeTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.UpdateBatchResponse, error) {
		reply, err := q.Points().UpdateBatch(ctx, &qdrant.UpdateBatchPoints{CollectionName: c.name, Wait: new(true), Operations: operations})
		for _, result := range reply.GetResult() {
			if result.GetStatus() != qdrant.UpdateStatus_Completed {
				return nil, fmt.Errorf("an update ended as %s", result.GetStatus())
			}
		}
		return reply, err
	})
	return err
}

// markPoint has no vector, so no search finds it, and no item has its id.
const markPoint = 0

func setMark(mark string) *qdrant.PointsUpdateOperation {
	return upsert([]*qdrant.PointStruct{{Id: qdrant.NewIDNum(markPoint), Vectors: qdrant.NewVectorsMap(nil),
		Payload: map[string]*qdrant.Value{markField: qdrant.NewValueString(mark)}}})
}

// mark is "" if the collection is missing or has none.
func (c collection) mark(ctx context.Context) (string, error) {
	reply, err := call(ctx, c.nodes, readTimeout, func(ctx context.Context, q *qdrant.GrpcClient) (*qdrant.GetResponse, error) {
		return q.Points().Get(ctx, &qdrant.GetPoints{CollectionName: c.name, Ids: []*qdrant.PointId{qdrant.NewIDNum(markPoint)}, WithPayload: qdrant.NewWithPayload(true)})
	})
	if status.Code(err) == codes.NotFound {
		return "", nil
	}
	if len(reply.GetResult()) == 0 {
		return "", err
	}
	return reply.GetResult()[0].GetPayload()[markField].GetStringValue(), err
}

func upsert(points []*qdrant.PointStruct) *qdrant.PointsUpdateOperation {
	return qdrant.NewPointsUpdateUpsert(&qdrant.PointsUpdateOperation_PointStructList{Points: points})
}

func pointsOf(items []int64) *qdrant.PointsSelector {
	return qdrant.NewPointsSelectorFilter(&qdrant.Filter{Must: []*qdrant.Condition{qdrant.NewMatchInts(itemField, items...)}})
}

func remove(items []int64) *qdrant.PointsUpdateOperation {
	return qdrant.NewPointsUpdateDeletePoints(&qdrant.PointsUpdateOperation_DeletePoints{Points: pointsOf(items)})
}

func move(items []int64, to *wall) *qdrant.PointsUpdateOperation {
	return qdrant.NewPointsUpdateSetPayload(&qdrant.PointsUpdateOperation_SetPayload{PointsSelector: pointsOf(items), Payload: to.payload()})
}
