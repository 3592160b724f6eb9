package helm

import "golang.org/x/sys/unix"

// limitMemory caps a process's heap. It fails only if the process has ended, or is under a lower cap already.
func limitMemory(pid int, bytes int64) {
	limit := uint64(bytes) //nolint:gosec // A limit is positive.
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil)
}
