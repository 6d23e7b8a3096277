package index

import (
	"iter"
	"math/bits"
)

// A bitmap is a set of small numbers.
type bitmap []uint64

func bitmapWords(n int) int { return (n + 63) / 64 }

func (b bitmap) bit(i int) uint64 { return b[uint(i)/64] >> (uint(i) % 64) & 1 }
func (b bitmap) has(i int) bool   { return b.bit(i) != 0 }
func (b bitmap) add(i int)        { b[uint(i)/64] |= 1 << (uint(i) % 64) }

// addRange adds from to last, both included.
func (b bitmap) addRange(from, last uint) {
	word := ^uint64(0) << (from % 64)
	for i := from / 64; i < last/64; i++ {
		b[i] |= word
		word = ^uint64(0)
	}
	b[last/64] |= word & (^uint64(0) >> (63 - last%64))
}

func (b bitmap) count() int { return b.overlap(b) }

// overlap counts the members of b that are also in other, which is at least as long.
func (b bitmap) overlap(other bitmap) int {
	n := 0
	other = other[:len(b)]
	for i, word := range b {
		n += bits.OnesCount64(word & other[i])
	}
	return n
}

func (b bitmap) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// extended returns s lengthened to n, into its spare capacity or zeros. It doubles, since append's
// gentler growth would copy a large slice many times.
func extended[S ~[]E, E any](s S, n int) S {
	if n > cap(s) {
		s = append(make(S, 0, max(n, 2*cap(s))), s...)
	}
	return s[:max(n, len(s))]
}
