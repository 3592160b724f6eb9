package bundles

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestABundleDoesNotKeepEveryKindThatItIsShown(t *testing.T) {
	policy, report := Compile(fstest.MapFS{"cluster/none/rule.rego": {Data: []byte(`# METADATA
# title: No ConfigMaps
# custom: {id: none, kinds: [ConfigMap], fix: Remove it.}
package remit.cluster.none

violation contains {"msg": "it exists"} if input.review.object
`)}})
	if policy == nil {
		t.Fatalf("%+v", report.Problems)
	}
	b := policy.Bundle(GateCluster)
	denied := func(kind string) bool {
		return b.Review(t.Context(), Review{Object: Object{"apiVersion": "v1", "kind": kind}}).Denied()
	}
	for i := range 3 * maxPlans {
		if denied(fmt.Sprint("Kind", i)) || !denied("ConfigMap") {
			t.Fatalf("a verdict changed after %d kinds", i)
		}
	}
	denied(strings.Repeat("K", 1<<20))
	kept, size := 0, 0
	for key := range b.plans.Range {
		kept, size = kept+1, size+len(key.(planKey).Kind.Kind)
	}
	if kept > maxPlans || size >= 1<<20 {
		t.Errorf("it keeps %d plans, whose kinds take %d bytes", kept, size)
	}
}
