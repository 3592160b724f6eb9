package headroom

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTheHeadroomLastsForOneCycle(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	room := func() int64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.NextGC) - int64(stats.HeapAlloc)
	}
	const bytes = 32 << 20
	Make(bytes)
	if got := room(); got < bytes*9/10 {
		t.Errorf("the next collection is %d bytes away", got)
	}
	runtime.GC()
	if got := room(); got > bytes/2 {
		t.Errorf("after a collection, the next is still %d bytes away", got)
	}
}
