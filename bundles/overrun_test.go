package bundles

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestABatchGivesUpOnALoopingRuleAndFailsClosed(t *testing.T) {
	b := compileTxtar(t, clusterRule("loops", "Pod", `violation contains {"msg": "x"} if {
	input.review.object.spec.loop
	some a in numbers.range(1, 100000); some b in numbers.range(1, 100000); a + b < 0
}`)+hostNetworkRule+`-- remit.yaml --
rules: {loops: {overrides: [{namespaces: [lab], enforcement: warn}]}}
exemptions: [{rule: loops, objects: [{kind: Pod, namespace: sale, name: p*}], reason: It is slow., expires: 2030-01-15}]
`).Bundle(GateCluster)
	batch := b.ForOneBatch()
	review := func(b *Bundle, namespace string, n int, spec string) []Finding {
		pod := yamlObject(t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: p%d}, spec: {%s}}", namespace, n, spec))
		budget := time.Minute
		if strings.Contains(spec, "loop") {
			budget = 10 * time.Millisecond
		}
		return b.Review(t.Context(), Review{Object: pod, Now: today, RuleBudget: budget}).Findings
	}
	const overrun = "deny loops : the rule could not be evaluated: it ran for longer than 10ms"

	for n := range 4 {
		review(batch, "lab", n, "loop: true")
		review(batch, "sale", n, "loop: true")
		wantFindings(t, "the same object again", review(batch, "shop", 0, "loop: true"), overrun)
	}
	wantFindings(t, "a second object", review(batch, "shop", 1, "loop: true"), overrun)
	wantFindings(t, "after overruns that were exempt, only warned or were few", review(batch, "shop", 9, ""))

	wantFindings(t, "a third object", review(batch, "shop", 2, "loop: true"), overrun)
	findings := review(batch, "shop", 9, "hostNetwork: true")
	wantFindings(t, "after three", findings,
		"deny loops : the rule could not be evaluated: it was not run, after running out of time on 3 other objects, such as Pod shop/p0",
		"deny no-host-network spec.hostNetwork: hostNetwork is true")
	if !findings[0].Failed {
		t.Error("the finding is not marked as a failure")
	}
	wantFindings(t, "outside the batch", review(b, "shop", 9, ""))
	wantFindings(t, "in another batch", review(batch.ForOneBatch(), "shop", 9, ""))
}
