package check

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"

	"github.com/remit/remit/bundles"
)

const (
	// Each rule makes its own garbage for each object, so more rules are given more room between collections.
	headroomPerRule = 8 << 20
	maxHeadroom     = 64 << 20
	// These bound the room as a share of what is in use.
	minGCPercent, maxGCPercent = 25, 400
)

// paceCollector suits the garbage collector to judging what has been loaded, until restore is called. All of that stays in use to the
// end, so the usual pace would double the memory of a large check, and collect far too often in a small one. GOGC overrides it.
func paceCollector(rules []bundles.Rule) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * min(uint64(len(rules))*headroomPerRule, maxHeadroom) / max(live[0].Value.Uint64(), 1)
	if slices.ContainsFunc(rules, func(r bundles.Rule) bool { return r.Reads("data", "inventory") }) {
		// The inventory has yet to be filled, and is dear to go through, so Go's usual pace is the least.
		percent = max(percent, 100)
	}
	before := debug.SetGCPercent(int(min(max(percent, minGCPercent), maxGCPercent)))
	return func() { debug.SetGCPercent(before) }
}
