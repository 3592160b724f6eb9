package render

import (
	"runtime/debug"
	"sync"
)

// headroomBytes is about how much more garbage may pile up between two collections.
const headroomBytes = 64 << 20

// headroom makes the garbage collector run less often while the heap is small. Kustomize allocates far
// more than it keeps, and the collector paces itself by what is kept, so it would take a quarter of the time.
// The block is never written to, so it takes no memory itself. Unlike a higher GOGC, it adds little to a large heap.
var headroom = sync.OnceValue(func() []byte {
	if softLimit := debug.SetMemoryLimit(-1); softLimit < 8*headroomBytes {
		return nil // The collector would count the block against that limit.
	}
	return make([]byte, headroomBytes)
})
