package index

import "encoding/binary"

// A ballot names the planes that vote on how near each slot is to a query, by their offsets in a
// block. They are the query's largest components: heavy ones for, heavy ones against, light ones
// against and light ones for, in that order. A heavy vote counts twice.
type ballot [2 * (heavyVotes + lightVotes)]uint32

const (
	heavyVotes = 32 // of each sign; the kernels take planes sixteen at a time
	lightVotes = 48
)

// A tally holds, for each slot of a block, 128 plus the votes for it less the votes against.
type tally struct {
	digits  [8][blockWords]uint64 // binary, lowest first
	reached [blockWords]uint64    // the slots whose votes are at least the floor
}

func (t *tally) votes(word, bit uint) int32 {
	word, bit = word%blockWords, bit%64
	d := &t.digits
	return int32(d[0][word]>>bit&1 | d[1][word]>>bit&1<<1 | d[2][word]>>bit&1<<2 | d[3][word]>>bit&1<<3 |
		d[4][word]>>bit&1<<4 | d[5][word]>>bit&1<<5 | d[6][word]>>bit&1<<6 | d[7][word]>>bit&1<<7)
}

// countVotesPortable counts 64 slots at once with carry-save adders. To subtract, it adds to the
// complement of the count.
func countVotesPortable(block []byte, b *ballot, floor int32, t *tally) {
	for word := range blockWords {
		planes := block[word*8:]
		c := counter{6: ^uint64(0)}
		c.add(planes, b[:heavyVotes])
		c.complement()
		c.add(planes, b[heavyVotes:2*heavyVotes])
		c = counter{^uint64(0), c[0], c[1], c[2], c[3], c[4], c[5], c[6]}
		c.add(planes, b[2*heavyVotes:2*heavyVotes+lightVotes])
		c.complement()
		c.add(planes, b[2*heavyVotes+lightVotes:])
		reached := ^uint64(0)
		for i, digit := range c {
			t.digits[i][word] = digit
			if floor>>i&1 != 0 {
				reached &= digit
			} else {
				reached |= digit
			}
		}
		t.reached[word] = reached
	}
}

// A counter is the binary digits of 64 counts.
type counter [8]uint64

func (c *counter) complement() {
	for i := range c {
		c[i] = ^c[i]
	}
}

func (c *counter) add(planes []byte, offsets []uint32) {
	plane := func(offset uint32) uint64 { return binary.LittleEndian.Uint64(planes[offset:]) }
	ones, twos, fours := c[0], c[1], c[2]
	for ; len(offsets) >= 8; offsets = offsets[8:] {
		var a, b, firstFours, carry uint64
		ones, a = fullAdd(ones, plane(offsets[0]), plane(offsets[1]))
		ones, b = fullAdd(ones, plane(offsets[2]), plane(offsets[3]))
		twos, firstFours = fullAdd(twos, a, b)
		ones, a = fullAdd(ones, plane(offsets[4]), plane(offsets[5]))
		ones, b = fullAdd(ones, plane(offsets[6]), plane(offsets[7]))
		twos, carry = fullAdd(twos, a, b)
		fours, carry = fullAdd(fours, firstFours, carry)
		for i := 3; i < len(c); i++ {
			c[i], carry = c[i]^carry, c[i]&carry
		}
	}
	c[0], c[1], c[2] = ones, twos, fours
}

func fullAdd(a, b, c uint64) (sum, carry uint64) { return a ^ b ^ c, a&b | (a^b)&c }

func dotNibblesPortable(nibbles []byte, query []int16) (sum int32) {
	low, high := query[:len(nibbles)], query[len(nibbles):][:len(nibbles)]
	for i, pair := range nibbles {
		sum += int32(pair&15)*int32(low[i]) + int32(pair>>4)*int32(high[i])
	}
	return sum
}

func dotBytesPortable(bytes []byte, query []int16) (sum int32) {
	query = query[:len(bytes)]
	for i, b := range bytes {
		sum += int32(b) * int32(query[i])
	}
	return sum
}
