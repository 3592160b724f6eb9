//go:build !linux

package helm

// limitMemory does nothing: only Linux can cap the memory of another process.
func limitMemory(int, int64) {}
