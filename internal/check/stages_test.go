package check

import (
	"strings"
	"testing"
	"testing/fstest"
)

const refusingTemplate = `apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: refuse}
spec:
  crd: {spec: {names: {kind: Refuse}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package refuse
        violation[{"msg": "refused"}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Refuse
metadata: {name: pods}
spec:
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}
`

func TestAdmissionIsAskedWhereItCanSayMoreThanTheCheck(t *testing.T) {
	const (
		pod        = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}"
		deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a}]}}}}"
		scoped     = "  enforcementAction: scoped\n  scopedEnforcementActions:\n" +
			"    - {action: deny, enforcementPoints: [{name: validation.gatekeeper.sh}]}\n    - {action: warn, enforcementPoints: [{name: gator.gatekeeper.sh}]}\n"
	)
	for _, tc := range []struct {
		name, actions, object string
		foretold              bool
		want                  string
	}{
		{"a Pod", "", pod, true, "refused"},
		{"a workload's Pod", "", deployment, true, "in its Pods, at admission: refused"},
		{"scoped actions", scoped, pod, false, "refused"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			bundle := compile(t, fstest.MapFS{"cluster/refuse.yaml": {Data: []byte(refusingTemplate + tc.actions)}})
			if got := bundle.Rules()[0].CheckForetellsAdmission(); got != tc.foretold {
				t.Errorf("CheckForetellsAdmission() = %v", got)
			}
			var messages []string
			for _, f := range checkBytes(t, bundle, []byte(tc.object)).Findings {
				messages = append(messages, f.Message)
			}
			if got := strings.Join(messages, "; "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
