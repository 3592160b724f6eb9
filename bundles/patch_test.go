package bundles

import (
	"encoding/json"
	"testing"

	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/remit/remit/internal/nested"
)

func TestAPatchIsMovedIntoTheWorkloadAndNeverChangesAVerdict(t *testing.T) {
	deployment := yamlObject(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {template: {spec: {hostPID: true}}}}")
	for patch, want := range map[string]string{
		`[{"op": "add", "path": ["spec", "l", 0], "value": {"n": 1}}]`: `[{"op":"add","path":["spec","template","spec","l","0"],"value":{"n":1}}]`,
		`[{"op": "create", "value": {"kind": "K"}}]`:                   `[{"op":"create","value":{"kind":"K"}}]`,
		`[{"op": "remove", "path": "/spec"}, {"path": []}, "x"]`:       `[{"op":"remove","value":null},{"op":"","value":null},{"op":"","value":null}]`,
		`"remove it"`: `[]`,
	} {
		b := compileTxtar(t, clusterRule("pid", "Pod", `violation contains {"msg": "no", "patch": `+patch+`} if input.review.object.spec.hostPID`)).Bundle(GateCluster)
		findings := b.Review(t.Context(), Review{Object: deployment}).Findings
		if len(findings) != 1 || findings[0].Failed {
			t.Fatalf("%s: %+v", patch, findings)
		}
		stock := must(newPlainOPA(t, b).query.Eval(t.Context(), rego.EvalInput(Review{Object: deployment}.asInput())))
		inGo, inOPA := append([]PatchOperation{}, findings[0].Patch...), nested.Get(stock[0].Expressions[0].Value, "0", "patch")
		if got, other := string(must(json.Marshal(inGo))), string(must(json.Marshal(inOPA))); got != want || other != want {
			t.Errorf("%s:\nGo   %s\nOPA  %s\nwant %s", patch, got, other, want)
		}
	}
}
