//go:build !linux

package index

func mapMemory(int) []byte { return nil }
func unmapMemory([]byte)   {}
