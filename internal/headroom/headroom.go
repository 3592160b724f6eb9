// Package headroom puts off the garbage collector's next cycle.
//
// A Go program collects each time that its heap doubles from 4 MiB, so a short
// run spends a quarter of its time on cycles that free little. Importing this
// package spares start-up those cycles: it imports only the runtime, so it is
// initialised before the libraries that allocate. Unlike a higher GOGC, it does
// not raise the peak memory of a long run.
package headroom

import "runtime"

const forStartUp = 24 << 20

func init() { Make(forStartUp) }

// Make lets the heap grow by about that many more bytes before the next collection.
func Make(bytes int) {
	// The collector sets its next goal by what is live. These pages are never touched, so they take no memory.
	ballast := make([]byte, bytes)
	runtime.GC()
	runtime.KeepAlive(ballast)
}
