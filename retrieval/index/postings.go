package index

import "math/bits"

// A posting says that a slot holds a term: the slot, then the impact in the lowest byte.
type posting uint32

func newPosting(slot int, impact uint8) posting { return posting(slot)<<8 | posting(impact) }
func (p posting) slot() int                     { return int(p >> 8) }
func (p posting) impact() uint8                 { return uint8(p) }

// postings are the slots of one segment that hold one term: a list if the term is rare there,
// and otherwise a bitmap.
type postings struct {
	list []posting // by slot

	slots   bitmap
	offsets []uint32 // for each word of slots, where its impacts start
	impacts []uint8

	peak uint8 // no impact is higher
}

// count returns how many of the slots in mask hold the term.
func (p *postings) count(mask bitmap) int {
	n := uint64(p.slots.overlap(mask))
	for _, e := range p.list {
		n += mask.bit(e.slot())
	}
	return int(n)
}

// within appends to out the postings of the slots in mask.
func (p *postings) within(mask bitmap, out []posting) []posting {
	n := len(out)
	out = append(out, p.list...)
	for _, e := range p.list {
		out[n] = e
		n += int(mask.bit(e.slot()))
	}
	out = out[:n]
	for i, word := range p.slots {
		for seen := word & mask[i]; seen != 0; seen &= seen - 1 {
			at := int(p.offsets[i]) + bits.OnesCount64(word&(seen&-seen-1))
			out = append(out, newPosting(i*64+bits.TrailingZeros64(seen), p.impacts[at]))
		}
	}
	return out
}

// credit adds the term's score to candidates, which are of its segment and in slot order.
func (p *postings) credit(candidates []candidate, weight int32) {
	if p.slots != nil {
		for i := range candidates {
			c := &candidates[i]
			// The slot's own bit goes to the top, with those of earlier slots below it.
			upTo := p.slots[c.slot/64] << (63 - c.slot%64)
			if int64(upTo) < 0 {
				c.score += weight * int32(p.impacts[int(p.offsets[c.slot/64])+bits.OnesCount64(upTo)-1])
			}
		}
		return
	}
	const stride = 16
	list, at := p.list, 0
	for i := range candidates {
		c := &candidates[i]
		first := newPosting(int(c.slot), 0)
		for at+stride < len(list) && list[at+stride] < first {
			at += stride
		}
		for at < len(list) && list[at] < first {
			at++
		}
		if at < len(list) && list[at].slot() == int(c.slot) {
			c.score += weight * int32(list[at].impact())
		}
	}
}
