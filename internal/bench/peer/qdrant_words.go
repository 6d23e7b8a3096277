package peer

import (
	"encoding/binary"
	"slices"

	"github.com/ringfence/ringfence/retrieval/index"
)

// queryWords returns a text's stems and their counts, without stop words. They come from Ringfence's
// analyser, so that both sides read the same postings, but without the terms that it adds for citations.
func queryWords(text string) (stems []uint32, counts []float32) {
	// Each is a six-byte hash, whose two lowest bits are zero for a stem, and a count.
	for mention := range slices.Chunk(index.Terms("", text), 7) {
		if stem := binary.LittleEndian.Uint32(mention[2:]); mention[0]&3 == 0 && !slices.Contains(stems, stem) {
			stems, counts = append(stems, stem), append(counts, float32(mention[6]))
		}
	}
	return stems, counts
}

// passageWords gives each stem the part of BM25 that depends on the passage. Qdrant supplies the rest.
func passageWords(text string) (stems []uint32, weights []float32) {
	const k1, b, usualLength = 0.9, 0.4, 100
	stems, weights = queryWords(text)
	var length float32
	for _, count := range weights {
		length += count
	}
	for i, count := range weights {
		weights[i] = count / (count + k1*(1-b+b*length/usualLength))
	}
	return stems, weights
}
