package index

import (
	"math/rand/v2"
	"testing"
)

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func TestKernelsCountVotes(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		block, floor := randomBytes(r, 384*lineBytes), 100+r.Int32N(56)
		var b ballot
		var want [blockSlots]int32
		for i, plane := range r.Perm(384)[:len(b)] {
			b[i] = uint32(plane * lineBytes)
			weight := int32(1)
			if i < 2*heavyVotes {
				weight = 2
			}
			if heavyVotes <= i && i < 2*heavyVotes+lightVotes {
				weight = -weight
				block[b[i]] = block[b[i]]&^3 | 2 // slot 0 gets every vote, and slot 1 none
			} else {
				block[b[i]] = block[b[i]]&^3 | 1
			}
			for slot := range want {
				want[slot] += weight * int32(block[int(b[i])+slot/8]>>(slot%8)&1)
			}
		}
		var got, portable tally
		countVotes(block, block, &b, floor, &got)
		countVotesPortable(block, &b, floor, &portable)
		if got != portable {
			t.Fatal("the kernel and the portable path disagree")
		}
		for slot, votes := range want {
			if n := got.votes(uint(slot/64), uint(slot)); n != 128+votes || bitmap(got.reached[:]).has(slot) != (n >= floor) {
				t.Fatalf("slot %d has %d votes, want %d, with floor %d", slot, n, 128+votes, floor)
			}
		}
	}
}

func TestKernelsMultiply(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for width := paddedWidth(1); width <= maxDimension; width += rotationSpan {
		row, query := randomBytes(r, width), make([]int16, width)
		for i := range query {
			query[i] = int16(r.Uint32())
		}
		if got, want := dotBytes(row, row, query), dotBytesPortable(row, query); got != want {
			t.Errorf("width %d: bytes give %d, want %d", width, got, want)
		}
		if got, want := dotNibbles(row[:width/2], row, query), dotNibblesPortable(row[:width/2], query); got != want {
			t.Errorf("width %d: nibbles give %d, want %d", width, got, want)
		}
	}
}
