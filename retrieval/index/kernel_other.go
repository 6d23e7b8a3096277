//go:build !amd64

package index

func countVotes(block, _ []byte, b *ballot, floor int32, t *tally) {
	countVotesPortable(block, b, floor, t)
}

func dotNibbles(nibbles, _ []byte, query []int16) int32 { return dotNibblesPortable(nibbles, query) }
func dotBytes(bytes, _ []byte, query []int16) int32     { return dotBytesPortable(bytes, query) }
