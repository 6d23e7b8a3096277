package index

import (
	"cmp"
	"context"
	"slices"
)

// keywords ranks a view by BM25.
type keywords struct {
	view *view
	weighting
}

type keywordMemory struct {
	postings   []postings
	journalled []posting
	sums       []int32 // by slot; zero between uses, as is touched
	touched    bitmap
	matches    []posting
	candidates []candidate
}

// lookUp finds each term's postings in each part.
func (v *view) lookUp(terms []mention) {
	v.postings, v.journalled = extended(v.postings[:0], len(v.parts)*len(terms)), v.journalled[:0]
	for i := range v.parts {
		p := &v.parts[i]
		p.postings = v.postings[i*len(terms):][:len(terms)]
		for j, m := range terms {
			if p.pages == nil {
				p.postings[j] = p.segment.lexicon.find(m.term)
				continue
			}
			start := len(v.journalled)
			v.journalled = p.pages[j].find(m.term, v.journalled)
			p.postings[j] = postings{list: v.journalled[start:], peak: fullImpact}
		}
	}
}

// weigh counts each term in the view, and weighs it accordingly.
func (v *view) weigh(terms []mention) keywords {
	v.lookUp(terms)
	return keywords{v, weigh(terms, v.passages, func(i int) (matches int) {
		for j := range v.parts {
			matches += v.parts[j].postings[i].count(v.parts[j].visible)
		}
		return matches
	})}
}

// top returns exactly the n best passages, in no order.
func (k keywords) top(ctx context.Context, n int) ([]candidate, error) {
	var found []candidate
	order := make([]int, len(k.weights))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(k.weights[b], k.weights[a]) })
	var floor int32
	for i := range k.view.parts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		reached := k.reaching(floor, i, order)
		reached, _ = k.view.best(reached, n)
		found, floor = k.view.best(append(found, reached...), n)
	}
	return found, nil
}

// reaching returns the passages of one part that score at least floor. It reads whole postings only
// for as many terms as a passage must have one of, and looks the rest up for the survivors (MaxScore).
func (k keywords) reaching(floor int32, part int, order []int) []candidate {
	p, m := &k.view.parts[part], &k.view.keywordMemory
	bound := func(i int) int32 { return k.weights[i] * int32(p.postings[i].peak) }
	var unread int32 // the most that the terms still in order can add
	for _, i := range order {
		unread += bound(i)
	}
	m.sums, m.touched = extended(m.sums, len(p.ids)), extended(m.touched, len(p.visible))
	sums, touched := m.sums, m.touched[:len(p.visible)]
	for ; len(order) > 0 && unread >= max(floor, 1); order = order[1:] {
		i := order[0]
		m.matches = p.postings[i].within(p.visible, m.matches[:0])
		weight := k.weights[i]
		for _, e := range m.matches {
			sums[e.slot()] += weight * int32(e.impact())
			touched.add(e.slot())
		}
		unread -= bound(i)
	}
	m.candidates = extended(m.candidates[:0], len(p.ids))
	found, n := m.candidates, 0
	for slot := range touched.all() {
		found[n] = candidate{sums[slot], uint16(part), uint16(slot)}
		n += reaches(sums[slot], floor-unread)
		sums[slot] = 0
	}
	clear(touched)
	found = found[:n]
	for _, i := range order {
		p.postings[i].credit(found, k.weights[i])
		unread -= bound(i)
		found = atLeast(found, floor-unread)
	}
	return found
}

// score sets the scores of candidates, which are in order of part and slot.
func (k keywords) score(candidates []candidate) {
	for len(candidates) > 0 {
		n, part := 0, candidates[0].part
		for ; n < len(candidates) && candidates[n].part == part; n++ {
			candidates[n].score = 0
		}
		for i, weight := range k.weights {
			k.view.parts[part].postings[i].credit(candidates[:n], weight)
		}
		candidates = candidates[n:]
	}
}
