package index

import (
	"runtime"
	"unsafe"
)

// An arena holds a segment's large arrays outside the Go heap, where the collector would
// let as much garbage again pile up beside them. Their elements must hold no pointers.
type arena struct{ regions []region }

type region struct {
	bytes   []byte
	cleanup runtime.Cleanup // unmaps it if the whole index is dropped
}

const smallestRegion = 64 << 10

// allocated returns n zeros that last until a is released or unreachable.
func allocated[E any](a *arena, n int) []E {
	var e E
	if size := n * int(unsafe.Sizeof(e)); size >= smallestRegion {
		if bytes := mapMemory(size); bytes != nil {
			a.regions = append(a.regions, region{bytes, runtime.AddCleanup(a, unmapMemory, bytes)})
			return unsafe.Slice((*E)(unsafe.Pointer(&bytes[0])), n)
		}
	}
	return make([]E, n)
}

func copied[E any](a *arena, s []E) []E {
	return append(allocated[E](a, len(s))[:0], s...)
}

func (a *arena) release() {
	for _, r := range a.regions {
		r.cleanup.Stop()
		unmapMemory(r.bytes)
	}
	a.regions = nil
}
