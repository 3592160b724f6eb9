package bundles

import (
	"fmt"
	"testing"
)

const conftestPolicy = `-- cluster/legacy/lib/k8s.rego --
package lib.k8s

object = input.review.object { input.review.object }
object = input { not input.review.object }

is_short(name) { re_match("^.{1,3}$", name) }
-- cluster/legacy/main.rego --
package main

import data.lib.k8s

warn_threshold := 5

deny[msg] {
	k8s.is_short(k8s.object.metadata.name)
	msg := sprintf("%s is too short", [k8s.object.metadata.name])
}

deny_paused[{"msg": "it is paused"}] { input.spec.paused }

violation[{"msg": "the lenient built-in gave a value"}] { to_number(input.metadata.name) }

warn["many replicas"] { input.spec.replicas > warn_threshold }

exception[["paused"]] { input.metadata.namespace == data.quiet }
-- cluster/legacy/main_test.rego --
package main

test_short { count(deny) == 1 with input as {"metadata": {"name": "a"}} }

test_lenient { count(violation) == 0 with input as {"metadata": {"name": "a"}} }
-- cluster/legacy/data.yaml --
quiet: sale
-- cluster/legacy/modern.rego --
# METADATA
# title: Replicas are set
package apps.replicas

deny contains "no replicas" if {
	input.kind == "Deployment"
	not input.spec.replicas
}
`

func TestAConftestPolicyRunsUnchanged(t *testing.T) {
	policy := compileTxtar(t, conftestPolicy+hostNetworkRule)
	b := policy.Bundle(GateCluster)
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{paused: true, replicas: 9}")},
		"deny main : api is too short", "deny main : it is paused", "warn main.warn : many replicas")
	wantAgreement(t, b, Review{Object: deployment(t, "sale", "{paused: true}")}, "deny apps.replicas : no replicas", "deny main : api is too short")

	// A library that also runs under Gatekeeper must not be led to judge something else.
	disguised := deployment(t, "shop", "{replicas: 1}")
	disguised["review"] = map[string]any{"object": map[string]any{"metadata": map[string]any{"name": "long-enough"}}}
	wantAgreement(t, b, Review{Object: disguised}, "deny main : api is too short")

	if rule := b.Rules()[0]; rule.Title != "Replicas are set" || rule.File != "cluster/legacy/modern.rego" {
		t.Errorf("the first rule is %+v", rule)
	}
	if got := fmt.Sprint(policy.Test(t.Context(), TestOptions{}).Results); got != "[{main.test_short cluster/legacy/main_test.rego 3 true  } {main.test_lenient cluster/legacy/main_test.rego 5 true  }]" {
		t.Errorf("tests: %s", got)
	}
	if problems := b.Lint(); len(problems) > 0 {
		t.Errorf("linting the bundle again gave %v", problemLines(problems))
	}
	if planned := b.engine.Plan(); planned == 0 {
		t.Error("the conftest rules keep the other rule from having a plan")
	}
}

func TestSettingsOfAConftestPolicy(t *testing.T) {
	b := compileTxtar(t, conftestPolicy+"-- remit.yaml --\nconftest: {namespaces: [main], kinds: [Deployment]}\nrules: {main.warn: {enforcement: deny}}").Bundle(GateCluster)
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{replicas: 9}")}, "deny main : api is too short", "deny main.warn : many replicas")
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{}")}, "deny main : api is too short")
	wantAgreement(t, b, Review{Object: yamlObject(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}}")})
}

func TestTheLintHoldsForAConftestPolicy(t *testing.T) {
	file := func(rego string) string {
		return "-- remit.yaml --\nconftest: {kinds: [Pod]}\n-- cluster/c/main.rego --\npackage main\n" + rego + "\n"
	}
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"the requester":    {file(`deny["x"] { input.request.userInfo.username != "root" }`), []string{`^cluster/c/main.rego:2:\d+ error requester-identity`}},
		"a claim":          {file(`deny["x"] { input.spec.hostPID; not input.metadata.annotations["approved-by"] }`), []string{`main.rego:2:\d+ error self-asserted-identity`}},
		"the clock":        {file(`deny["x"] { time.now_ns() > 1 }`), []string{`main.rego:2:\d+ error undecidable`}},
		"all of the input": {file(`deny["x"] { contains(json.marshal(input), "password") }`), nil},
		"undefined data":   {file(`deny["x"] { input.kind == data.kinds[_] }`), []string{`main.rego:2:\d+ error compile: nothing defines data.kinds .*data.yaml`}},
		"not a set":        {file("deny[msg] if { msg := input.kind }\nwarn contains \"x\" if true"), []string{`main.rego:2:1 error compile: deny is not a set of messages`}},
		"a v0 syntax error": {
			file("deny[\"x\"] { true }\ndeny[\"y\"] { ) }") + "-- cluster/c/other.rego --\npackage other\nimport data.main\ndeny[x] { main.deny[x] }",
			[]string{`main.rego:3:\d+ error compile: unexpected \) token`},
		},
		"a Remit rule in the wrong package": {
			file(`violation contains "x" if input.review.object.spec.hostPID`),
			[]string{`main.rego:2:1 error compile: data.main.violation reads an admission request.*package remit.cluster.NAME`},
		},
		"every kind":           {"-- cluster/main.rego --\npackage main\ndeny[\"x\"] { input.kind }", []string{`notice compile: the conftest rules judge objects of every kind`}},
		"an unknown package":   {"-- remit.yaml --\nconftest: {namespaces: [mian]}\n-- cluster/main.rego --\npackage main\ndeny[\"x\"] { input.kind }", []string{`^remit.yaml:1:\d+ error .*no conftest policy has the package mian`}},
		"a stand-in inventory": {file(`deny["x"] { data.inventory.cluster }`) + "-- cluster/c/inventory.rego --\npackage inventory\ncluster := {}", []string{`inventory.rego:1:1 warning .*takes the place of the inventory`}},
		"conftest's own tests": {file(`deny["x"] { input.kind }`) + "-- cluster/c/main_test.rego --\npackage main\ntest_a { parse_config(\"yaml\", \"a: 1\") }", []string{`main_test.rego notice .*conftest's own built-ins`}},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}
