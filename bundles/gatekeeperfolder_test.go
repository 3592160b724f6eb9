package bundles

import (
	"slices"
	"strings"
	"testing"
)

const (
	alwaysFiles   = "-- cluster/always/kustomization.yaml --\nresources: [template.yaml, c.yaml]\n"
	gatekeeperPod = "{apiVersion: v1, kind: Pod, metadata: {name: api, namespace: shop}}"
)

func TestAKustomizationOfConstraintsIsBuilt(t *testing.T) {
	overlay := `-- cluster/overlay/kustomization.yaml --
resources: [../always]
configMapGenerator: [{name: notes, files: [notes.txt]}]
patchesStrategicMerge: [warn.yaml]
patches:
  - target: {kind: Always}
    patch: '[{"op": "add", "path": "/spec/match/excludedNamespaces", "value": ["sale"]}]'
-- cluster/overlay/warn.yaml --
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Always, metadata: {name: c}, spec: {enforcementAction: warn}}
`
	b := compileTxtar(t, alwaysTemplate+constraint("Always", "c", "{match: {scope: Namespaced}}")+constraint("Always", "unlisted", "{}")+alwaysFiles+overlay).Bundle(GateCluster)
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{}")}, "warn c : matched")
	wantAgreement(t, b, Review{Object: deployment(t, "sale", "{}")})
	if file := b.Rules()[0].File; file != "cluster/always/c.yaml" {
		t.Errorf("the Constraint is said to be in %s", file)
	}
}

func TestProblemsOfAGatekeeperFolder(t *testing.T) {
	plain := alwaysTemplate + constraint("Always", "c", "{}")
	kustomization := func(text string) string { return plain + "-- cluster/always/kustomization.yaml --\n" + text + "\n" }
	overlay := func(name, action string) string {
		return "-- cluster/" + name + "/kustomization.yaml --\nresources: [../always]\npatches: [{target: {kind: Always}, patch: '{kind: Always, metadata: {name: c}, spec: {enforcementAction: " + action + "}}'}]\n"
	}
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"an unlisted Constraint":        {plain + constraint("Always", "d", "{}") + alwaysFiles, []string{`^cluster/always/d.yaml:1:1 warning .*does not list this file, so it is not enforced`}},
		"a library lists no Constraint": {kustomization("resources: [template.yaml]"), nil},
		"a remote base":                 {kustomization("resources:\n- template.yaml\n- c.yaml\n- https://git.example.test/library"), []string{`kustomization.yaml:4:3 error .*nothing is fetched`}},
		"a remote patch":                {kustomization("resources: [template.yaml, c.yaml]\npatches: [{path: 'https://git.example.test/p.yaml'}]"), []string{`kustomization.yaml:2:\d+ error .*nothing is fetched`}},
		"a file outside cluster":        {kustomization("resources: [template.yaml, c.yaml, ../../remit.yaml]") + "-- remit.yaml --\n{}", []string{`kustomization.yaml:1:\d+ error .*not a YAML file or a kustomization under cluster/`}},
		"a plugin":                      {kustomization("resources: [template.yaml, c.yaml]\ntransformers: [t.yaml]"), []string{`kustomization.yaml:2:1 error .*cannot use transformers`}},
		"a patch that fails":            {kustomization("resources: [template.yaml, c.yaml]\npatches: [{target: {kind: Always}, patch: '[{\"op\": \"remove\", \"path\": \"/spec/a/b\"}]'}]"), []string{`kustomization.yaml:1:1 error .*does not build`}},
		"a cycle":                       {kustomization("resources: [template.yaml, c.yaml, .]"), []string{`kustomization.yaml:1:1 error .*cycle`}},
		"a fault that a patch brings":   {plain + alwaysFiles + overlay("prod", "block"), []string{`^cluster/always/c.yaml.* error .*"block" is not a valid enforcementAction`}},
		"two overlays":                  {plain + alwaysFiles + overlay("dev", "warn") + overlay("prod", "deny"), []string{`error compile: Always/c is also defined`}},
		"one overlay excluded":          {plain + alwaysFiles + overlay("dev", "warn") + overlay("prod", "deny") + "-- remit.yaml --\nexclude: [cluster/dev]", nil},
		"a listed file is excluded":     {kustomization("resources: [template.yaml, c.yaml, d.yaml]") + constraint("Always", "d", "{wrong: 1}") + "-- remit.yaml --\nexclude: [cluster/always/d.yaml]", nil},
		"sources in a tree of their own": {
			plain + "-- cluster/src/always/src.rego --\npackage always\nviolation[x] { x := data.lib.h.x }\n-- cluster/src/always/src_test.rego --\npackage always\ntest_a { false }\n-- cluster/src/lib/h.rego --\npackage lib.h\nx := 1",
			[]string{`src.rego notice .*source of a ConstraintTemplate`, `src_test.rego notice`, `h.rego notice .*no rule uses`},
		},
		"a misspelt process":   {plain + gatekeeperConfig("[{excludedNamespaces: [a], processes: [webhok]}]"), []string{`config.yaml.* error .*did you mean webhook\?`}},
		"expansions in a loop": {plain + expansionTemplate("loop", "v1", "Pod", "spec", "v1", "Pod", ""), []string{`loop.yaml.* error .*more than 100 objects`}},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}

func gatekeeperConfig(match string) string {
	return "-- cluster/config.yaml --\n{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config}, spec: {match: " + match + "}}\n"
}

func TestConfigExcludesNamespacesFromConstraints(t *testing.T) {
	b := compileTxtar(t, alwaysTemplate+constraint("Always", "c", "{}")+clusterRule("own", "Deployment", `violation contains "ours" if input.review.namespace == "kube-system"`)+
		gatekeeperConfig("[{excludedNamespaces: ['kube-*'], processes: ['*']}, {excludedNamespaces: [shop], processes: [audit, sync]}]")).Bundle(GateCluster)
	wantAgreement(t, b, Review{Object: deployment(t, "kube-system", "{}"), Stage: StageAdmission}, "deny own : ours")
	wantAgreement(t, b, Review{Object: yamlObject(t, "{apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}")})
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{}")}, "deny c : matched")
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{}"), Stage: StageAudit})
}

func expansionTemplate(name, fromVersion, from, source, toVersion, to, action string) string {
	gvk := func(apiVersion string) (group, version string) {
		parts := strings.Split("/"+apiVersion, "/")
		return parts[len(parts)-2], parts[len(parts)-1]
	}
	fromGroup, fromVersion := gvk(fromVersion)
	toGroup, toVersion := gvk(toVersion)
	return "-- cluster/" + name + ".yaml --\n{apiVersion: expansion.gatekeeper.sh/v1beta1, kind: ExpansionTemplate, metadata: {name: " + name + "}, spec: {" +
		"applyTo: [{groups: ['" + fromGroup + "'], versions: [" + fromVersion + "], kinds: [" + from + "]}], templateSource: " + source +
		", generatedGVK: {group: '" + toGroup + "', version: " + toVersion + ", kind: " + to + "}, enforcementAction: '" + action + "'}}\n"
}

func TestConstraintsJudgeWhatExpansionTemplatesGenerate(t *testing.T) {
	source := template("Echo", "", `package echo
violation[{"msg": msg}] {
  metadata := input.review.object.metadata
  msg := sprintf("%v %v/%v of %v", [input.review.operation, metadata.namespace, input.review.name, [o.name | o := metadata.ownerReferences[_]]])
}`) + constraint("Echo", "pods", "{match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}}") +
		expansionTemplate("rollouts", "argoproj.io/v1alpha1", "Rollout", "spec.template", "v1", "Pod", "") +
		expansionTemplate("cronjobs", "batch/v1", "CronJob", "spec.jobTemplate", "batch/v1", "Job", "") +
		expansionTemplate("jobs", "batch/v1", "Job", "spec.template", "v1", "Pod", "warn")
	b := compileTxtar(t, source).Bundle(GateCluster)
	rollout := yamlObject(t, "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: api, namespace: shop}, spec: {template: {spec: {}}}}")
	cronJob := yamlObject(t, "{apiVersion: batch/v1, kind: CronJob, metadata: {name: api, namespace: shop}, spec: {jobTemplate: {spec: {template: {}}}}}")
	wantAgreement(t, b, Review{Object: rollout, OldObject: rollout, Operation: "UPDATE"}, `deny pods spec.template: [Implied by rollouts] CREATE shop/api-pod of ["api"]`)
	wantAgreement(t, b, Review{Object: cronJob}, `warn pods spec.jobTemplate.spec.template: [Implied by jobs] CREATE shop/api-job-pod of ["api-job"]`)
	wantAgreement(t, b, Review{Object: deployment(t, "shop", "{template: {}}")})
	wantAgreement(t, b, Review{Object: yamlObject(t, gatekeeperPod)}, "deny pods : CREATE shop/api of []")

	rule := b.Rules()[0]
	if want := []string{"Pod", "argoproj.io/Rollout", "batch/CronJob", "batch/Job"}; !slices.Equal(rule.Admission.Kinds, want) || !rule.Judges(StageAudit, "batch", "Job") {
		t.Errorf("a webhook would be sent %v", rule.Admission.Kinds)
	}
	delete(rollout, "spec")
	if v := b.Review(t.Context(), Review{Object: rollout}); !v.Denied() || !strings.Contains(v.Findings[0].Message, "which has no spec.template") {
		t.Errorf("an object that cannot be expanded gave %v", findingLines(v.Findings))
	}
	once := compileTxtar(t, source+"-- remit.yaml --\ngatekeeper: {expandWorkloads: true}").Bundle(GateCluster)
	wantAgreement(t, once, Review{Object: cronJob}, "deny pods spec.jobTemplate.spec.template: CREATE shop/api of []")
}

func TestATemplateSeesTheRequestedKindAndSubresource(t *testing.T) {
	source := template("Echo", "", "package echo\n"+`violation[{"msg": concat(" ", [input.review.requestKind.kind, input.review.requestSubResource])}] { true }`) + constraint("Echo", "c", "{}")
	wantProblems(t, source)
	b, exec := compileTxtar(t, source).Bundle(GateCluster), yamlObject(t, "{apiVersion: v1, kind: PodExecOptions}")
	wantFindings(t, "remit", b.Review(t.Context(), Review{Object: exec, Operation: "CONNECT", SubResource: "exec"}).Findings, "deny c : PodExecOptions exec")
	input := map[string]any{"stage": "check", "review": map[string]any{"object": exec, "operation": "CONNECT", "subResource": "exec"}}
	wantFindings(t, "plain", newPlainOPA(t, b).verdict(t, input).Findings, "deny c : PodExecOptions exec")
}
