package index

import "golang.org/x/sys/cpu"

// Each kernel gives exactly what its portable twin does. Meanwhile it prefetches next, which is
// what a later call will read.

func countVotes(block, next []byte, b *ballot, floor int32, t *tally) {
	if cpu.X86.HasAVX2 {
		countVotesAVX2(&block[0], &next[0], b, floor, t)
	} else {
		countVotesPortable(block, b, floor, t)
	}
}

func dotNibbles(nibbles, next []byte, query []int16) int32 {
	if cpu.X86.HasAVX2 {
		return dotNibblesAVX2(&nibbles[0], &next[0], &query[0], len(nibbles))
	}
	return dotNibblesPortable(nibbles, query)
}

func dotBytes(bytes, next []byte, query []int16) int32 {
	if cpu.X86.HasAVX2 {
		return dotBytesAVX2(&bytes[0], &next[0], &query[0], len(bytes))
	}
	return dotBytesPortable(bytes, query)
}

//go:noescape
func countVotesAVX2(block, next *byte, b *ballot, floor int32, t *tally)

//go:noescape
func dotNibblesAVX2(nibbles, next *byte, query *int16, n int) int32

//go:noescape
func dotBytesAVX2(bytes, next *byte, query *int16, n int) int32
