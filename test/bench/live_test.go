//go:build e2e && linux

package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

// These need real servers, so they use the tests' harness. Each runs once, and prints rows of the table.
var (
	check = releasetest.Check
	rows  = table{out: os.Stdout}
	// shrink divides the amount of work, in the benchmarks that can do less.
	shrink = flag.Int("shrink", 1, "do this many `times` less work, for a quick look")
)

// memory reads a figure such as VmRSS or VmHWM, in bytes.
func memory(b *testing.B, p *harness.Process, field string) int64 {
	status := harness.ReadFile(b, fmt.Sprintf("/proc/%d/status", p.PID()))
	kib, err := strconv.ParseInt(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(status)[1], 10, 64)
	check(b, err)
	return kib << 10
}
