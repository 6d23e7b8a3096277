package qdrant

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/qdrant/go-client/qdrant"

	"github.com/ringfence/ringfence/retrieval/index"
)

// ordinalBits leaves room in a point's id for more passages than the longest text has.
const ordinalBits = 24

func pointID(item int64, ordinal int) *qdrant.PointId {
	return qdrant.NewIDNum(uint64(item)<<ordinalBits | uint64(ordinal))
}

func hitOf(p *qdrant.ScoredPoint, unit float64) index.Hit {
	id := p.GetId().GetNum()
	return index.Hit{Item: int64(id >> ordinalBits), Ordinal: int(id & (1<<ordinalBits - 1)), Score: float64(p.GetScore()) * unit}
}

// pins are two more components, at either end of what a component can be. Qdrant quantises to the range of a
// segment's values, and they keep that range from depending on anything stored. A query has zeros there.
const pins = 2

func pinned(packed []byte, dimensions int) ([]float32, error) {
	vector, err := index.Unpack(packed, dimensions)
	_, bound := index.Space(dimensions)
	return append(vector, -bound, bound), err
}

// sparse gives terms as a sparse vector. They are disguised by a secret, since anyone can hash a dictionary.
// Of two that then collide, the heavier stays.
func sparse[W uint8 | int32](disguise cipher.Block, terms iter.Seq2[index.Term, W]) (indices []uint32, values []float32) {
	var pairs []uint64
	var plain, hidden [aes.BlockSize]byte
	for term, weight := range terms {
		binary.LittleEndian.PutUint64(plain[:], uint64(term))
		disguise.Encrypt(hidden[:], plain[:])
		pairs = append(pairs, binary.LittleEndian.Uint64(hidden[:])<<32|uint64(weight))
	}
	slices.Sort(pairs)
	for i, pair := range pairs {
		if i == len(pairs)-1 || pairs[i+1]>>32 != pair>>32 {
			indices, values = append(indices, uint32(pair>>32)), append(values, float32(uint32(pair)))
		}
	}
	return indices, values
}

func (f *feed) point(item int64, ordinal int, behind *wall, p index.Passage) (*qdrant.PointStruct, error) {
	vectors := map[string]*qdrant.Vector{sparseVector: qdrant.NewVectorSparse(sparse(f.disguise, index.Impacts(p.Terms)))}
	if p.Vector != nil {
		dense, err := pinned(p.Vector, f.dimensions)
		if err != nil {
			return nil, err
		}
		vectors[denseVector] = qdrant.NewVectorDense(dense)
	}
	payload := behind.payload()
	payload[itemField] = qdrant.NewValueInt(item)
	return &qdrant.PointStruct{Id: pointID(item, ordinal), Vectors: qdrant.NewVectorsMap(vectors), Payload: payload}, nil
}
