package index

import "syscall"

// mapMemory returns zeroed memory from the kernel, or nil if the heap must serve.
func mapMemory(size int) []byte {
	bytes, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil
	}
	// Only advice: huge pages spare re-scoring a page walk for each vector.
	_ = syscall.Madvise(bytes, syscall.MADV_HUGEPAGE)
	return bytes
}

func unmapMemory(bytes []byte) {
	_ = syscall.Munmap(bytes) // fails only for memory that Mmap did not return
}
