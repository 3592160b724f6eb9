package manifests

import (
	"runtime"
	"strings"
	"testing"
)

func TestOneLongListIsRefusedBeforeItIsParsed(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\n"
	fill := func(item string) string { return strings.Repeat(item, 10<<20/len(item)) }
	for name, text := range map[string]string{
		"flow":            pod + "args: [" + fill("a,") + "]",
		"block":           pod + "args:\n" + fill("- a\n"),
		"empty items":     pod + "args:\n" + fill("-\n"),
		"empty maps":      pod + "args: [" + fill("{},") + "]",
		"other line ends": pod + "args:\n" + fill("-\u0085"),
		"json":            `{"apiVersion": "v1", "kind": "Pod", "args": [` + fill("1,") + "1]}",
		"an escaped type": `{"\u0061piVersion": "v1", "\u006bind": "Pod", "args": [` + fill("1,") + "1]}",
	} {
		t.Run(name, func(t *testing.T) {
			raw := []byte(pod + "---\n" + text)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := Parse("big.yaml", raw)
			runtime.ReadMemStats(&after)
			if len(got.Items) != 1 || len(got.Faults) != 1 || !strings.HasPrefix(got.Faults[0].Error(), "big.yaml:4: the document is too large to read") {
				t.Errorf("%d objects, and the faults %v", len(got.Items), got.Faults)
			}
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 64 {
				t.Errorf("refusing it allocated %d MiB", allocated)
			}
		})
	}
	if got := Parse("points.json", []byte("["+fill("1,")+"1]")); len(got.Faults) != 0 || len(got.Skipped) != 1 {
		t.Errorf("another tool's data gave the faults %v", got.Faults)
	}
}

func TestALongListOfOrdinaryObjectsIsRead(t *testing.T) {
	const objects = 11_000
	item := "- apiVersion: v1\n  kind: ConfigMap\n" + strings.Repeat("  # A line.\n", 98)
	got := Parse("dump.yaml", []byte("apiVersion: v1\nkind: List\nitems:\n"+strings.Repeat(item, objects)))
	if len(got.Items) != objects || len(got.Faults) != 0 {
		t.Errorf("%d objects, and the faults %v", len(got.Items), got.Faults)
	}
}
