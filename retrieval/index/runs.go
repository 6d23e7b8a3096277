package index

import "slices"

// runs describes a segment's walls compactly, so that finding a scope's slots costs little.
type runs struct {
	all []run
	// Each stored turn may have a wall of its own. A search that admits none passes them a group at a time.
	groups []wallRange
}

// A run is consecutive slots behind one wall.
type run struct {
	wall       wallID
	from, last uint16
}

// A wallRange covers the walls of a group of runs.
type wallRange struct{ low, high wallID }

const groupRuns = 64

// add records the wall of the next slot.
func (r *runs) add(wall wallID, slot int) {
	n := len(r.all)
	switch {
	case wall == noWall:
		return
	case n > 0 && r.all[n-1].wall == wall && int(r.all[n-1].last) == slot-1:
		r.all[n-1].last++
		return
	case n%groupRuns == 0:
		r.groups = append(r.groups, wallRange{wall, wall})
	}
	g := &r.groups[n/groupRuns]
	g.low, g.high = min(g.low, wall), max(g.high, wall)
	r.all = append(r.all, run{wall, uint16(slot), uint16(slot)})
}

// admit adds to mask the slots behind the given walls, and counts them.
func (r *runs) admit(walls, mask bitmap) (n int) {
	for i, g := range r.groups {
		words := walls[g.low/64 : g.high/64+1]
		if len(words) < groupRuns && slices.Max(words) == 0 {
			continue
		}
		for _, run := range r.all[i*groupRuns : min((i+1)*groupRuns, len(r.all))] {
			if walls.has(int(run.wall)) {
				mask.addRange(uint(run.from), uint(run.last))
				n += int(run.last-run.from) + 1
			}
		}
	}
	return n
}
