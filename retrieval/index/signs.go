package index

// Slots are scanned a block at a time. One component's signs for one block fill a cache line.
const (
	blockSlots = 512
	blockWords = blockSlots / 64
	lineBytes  = blockSlots / 8
)

func blocks(slots int) int { return (slots + blockSlots - 1) / blockSlots }

// signs holds a plane of bits for each component, marking the slots where it is positive, so that
// a query reads only the components that matter most to it.
type signs struct {
	bytes                    []byte
	planeStride, blockStride int
}

// sealedSigns keeps each plane in one piece, which memory streams best. An odd number of lines
// between planes spreads them over the cache's sets.
func sealedSigns(a *arena, width, slots int) signs {
	stride := (blocks(slots) | 1) * lineBytes
	return signs{allocated[byte](a, width*stride), stride, lineBytes}
}

// grown makes room for more slots in signs that keep each block in one piece.
func (s signs) grown(width, slots int) signs {
	return signs{extended(s.bytes, blocks(slots)*width*lineBytes), lineBytes, width * lineBytes}
}

func (s signs) block(i int) []byte { return s.bytes[i*s.blockStride:] }

func (s signs) set(slot int, row []byte) {
	coarse := row[:len(row)/3]
	low := s.block(slot / blockSlots)[slot%blockSlots/8:]
	high, bit, at := low[len(coarse)*s.planeStride:], byte(1)<<(slot%8), 0
	for _, pair := range coarse {
		low[at] |= byte(int8(pair<<4)>>7) & bit
		high[at] |= byte(int8(pair)>>7) & bit
		at += s.planeStride
	}
}
