package audit

import (
	"crypto/sha256"
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// tree is as much of a Merkle tree as it takes to add to it: the root of each complete subtree, largest first.
type tree struct {
	size  int64
	peaks []tlog.Hash
}

var errPeaks = errors.New("the audit log's stored tree was altered in the database")

func unpackTree(size int64, packed []byte) (*tree, error) {
	if len(packed) != tlog.HashSize*bits.OnesCount64(uint64(size)) {
		return nil, errPeaks
	}
	t := &tree{size: size}
	for peak := range slices.Chunk(packed, tlog.HashSize) {
		t.peaks = append(t.peaks, tlog.Hash(peak))
	}
	return t, nil
}

func (t *tree) pack() (packed []byte) {
	for _, peak := range t.peaks {
		packed = append(packed, peak[:]...)
	}
	return packed
}

func (t *tree) add(h tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		h, t.peaks = tlog.NodeHash(t.peaks[last], h), t.peaks[:last]
	}
	t.size, t.peaks = t.size+1, append(t.peaks, h)
}

func (t *tree) root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.peaks[len(t.peaks)-1]
	for _, peak := range slices.Backward(t.peaks[:len(t.peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}
