package bundles

import (
	"slices"
	"strings"
	"testing"
)

func TestConstraintMatch(t *testing.T) {
	objects := map[string]Object{
		"pod":       yamlObject(t, "{apiVersion: v1, kind: Pod, metadata: {name: api-1, namespace: shop, labels: {app: api}}}"),
		"generated": yamlObject(t, "{apiVersion: v1, kind: Pod, metadata: {generateName: api-, namespace: kube-system}}"),
		"namespace": yamlObject(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: web}}}"),
		"role":      yamlObject(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: view}}"),
		"workload":  yamlObject(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {}}}"),
	}
	inventory := NewInventory(objects["namespace"], yamlObject(t, "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}"))
	for match, want := range map[string]string{
		"": "generated namespace pod role workload",
		"kinds: [{apiGroups: [''], kinds: [Pod]}]":           "generated pod",
		"kinds: [{apiGroups: [apps]}, {kinds: [Namespace]}]": "namespace workload",
		"scope: Cluster":                           "namespace role",
		"scope: Namespaced":                        "generated pod workload",
		"name: api-*":                              "generated pod",
		"name: '*-1'":                              "pod",
		"namespaces: [kube-*]":                     "generated role",
		"excludedNamespaces: ['*ho*']":             "generated role",
		"labelSelector: {matchLabels: {app: api}}": "pod",
		"labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [api]}]}": "generated namespace role workload",
		"namespaceSelector: {matchExpressions: [{key: tier, operator: Exists}]}":          "namespace pod role workload",
		"source: Generated": "",
	} {
		b := compileTxtar(t, alwaysTemplate+constraint("Always", "c", "{match: {"+match+"}}")).Bundle(GateCluster)
		var got []string
		for name, object := range objects {
			if b.Review(t.Context(), Review{Object: object, Inventory: inventory}).Denied() {
				got = append(got, name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("{%s} matches %v, want %s", match, got, want)
		}
	}
}

func TestConstraintEnforcementAtEachStage(t *testing.T) {
	scoped := func(actions ...string) string {
		var list []string
		for _, a := range actions {
			action, point, _ := strings.Cut(a, "@")
			list = append(list, "{action: "+action+", enforcementPoints: [{name: '"+point+"'}]}")
		}
		return "enforcementAction: scoped, scopedEnforcementActions: [" + strings.Join(list, ", ") + "]"
	}
	for spec, want := range map[string][3]Enforcement{
		"":                          {Deny, Deny, Deny},
		"enforcementAction: warn":   {Warn, Warn, Warn},
		"enforcementAction: dryrun": {Audit, Off, Audit},
		scoped("warn@*", "deny@validation.gatekeeper.sh"):     {Deny, Deny, Warn},
		scoped("deny@audit.gatekeeper.sh"):                    {Off, Off, Deny},
		scoped("warn@gator.gatekeeper.sh", "deny@vap.k8s.io"): {Warn, Deny, Off},
	} {
		b := compileTxtar(t, alwaysTemplate+constraint("Always", "c", "{"+spec+"}")).Bundle(GateCluster)
		got := [3]Enforcement{Off, Off, Off}
		for i, stage := range []Stage{StageCheck, StageAdmission, StageAudit} {
			for _, f := range b.Review(t.Context(), Review{Object: deployment(t, "shop", "{}"), Stage: stage}).Findings {
				got[i] = f.Enforcement
			}
		}
		if got != want {
			t.Errorf("{%s} gives %v, want %v", spec, got, want)
		}
	}
}

func TestTemplatesKeepTheirOwnLibsAndTakeSettings(t *testing.T) {
	const rego = "package lib.main\nimport data.lib\nviolation[{\"msg\": concat(\" \", [lib.words.word, input.parameters.end])}] { re_match(\"^P\", input.review.kind.kind) }"
	const schema = "end: {type: string, default: stop}"
	const pods = "match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}"
	b := compileTxtar(t, template("First", schema, rego, "package lib.words\nword = \"one\"")+template("Second", schema, rego, "package lib.words\nword = \"two\"")+
		constraint("First", "same", "{"+pods+", parameters: {}}")+constraint("Second", "same", "{"+pods+", parameters: {end: go}}")+`-- remit.yaml --
gatekeeper: {templates: {First: {fix: Be first., expandWorkloads: true}}}
rules: {Second/same: {enforcement: warn, parameters: {end: wait}}}
`).Bundle(GateCluster)
	pod := b.Review(t.Context(), Review{Object: yamlObject(t, "{apiVersion: v1, kind: Pod}")})
	wantFindings(t, "a Pod", pod.Findings, "deny First/same : one stop", "warn Second/same : two wait")
	workload := b.Review(t.Context(), Review{Object: deployment(t, "shop", "{template: {}}")})
	wantFindings(t, "a workload", workload.Findings, "deny First/same spec.template: one stop")
	if fix := workload.Findings[0].Fix; fix != "Be first." {
		t.Errorf("the fix is %q", fix)
	}
}

func TestAMissingNamespaceIsAssumedToMatch(t *testing.T) {
	b := compileTxtar(t, alwaysTemplate+constraint("Always", "c", "{match: {namespaceSelector: {matchLabels: {a: b}}}}")).Bundle(GateCluster)
	wantFindings(t, "findings", b.Review(t.Context(), Review{Object: deployment(t, "shop", "{}")}).Findings,
		"deny c : matched (Namespace shop was not given, so the Constraint's namespaceSelector is taken to match)")
}

func TestCompileLocatesFaultsInGatekeeperFiles(t *testing.T) {
	used := constraint("Always", "c", "{}")
	body := func(rego string, libs ...string) string {
		return template("Always", "", "package p\nviolation[{\"msg\": \"x\"}] {\n  "+rego+"\n}", libs...) + used
	}
	sized := template("Sized", "size: {type: integer}", "package p\nviolation[{\"msg\": \"x\"}] { input.parameters.size }")
	celOnly := strings.Replace(alwaysTemplate, "rego: |", "code:\n      - engine: K8sNativeValidation\n        source: {validations: []}\n      unused: |", 1)
	suite := func(constraint string) string {
		return "-- cluster/always/suite.yaml --\n{apiVersion: test.gatekeeper.sh/v1alpha1, kind: Suite, tests: [{template: template.yaml, constraint: " + constraint + ", cases: [{object: broken.yaml}]}]}\n-- cluster/always/broken.yaml --\n{\n"
	}
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"syntax":          {body("x := )"), []string{`^cluster/always/template.yaml:14:16 error compile`}},
		"identity":        {body("input.review.userInfo.username"), []string{`^cluster/always/template.yaml:14:11 error requester-identity`}},
		"identity in lib": {body("data.lib.a.who", "package lib.a\nwho { input.review.userInfo.uid }"), []string{`^cluster/always/template.yaml:19:17 error requester-identity`}},
		"another's lib":   {body("data.remit.gatekeeper.Other.lib.x"), []string{`:14:11 error compile: .*out of a template's reach`}},
		"external data":   {body(`external_data({"provider": "p"})`), []string{`:14:11 error undecidable: external_data is not supported.*exclude`}},
		"cel only":        {celOnly + used, []string{`:11:7 error compile: template always has only CEL.*exclude`}},
		"excluded":        {celOnly + used + hostNetworkRule + "-- remit.yaml --\nexclude: [cluster/always]", nil},
		"wrong type":      {sized + constraint("Sized", "c", "\n  parameters:\n    size: big"), []string{`^cluster/sized/c.yaml:6:5 error compile: .*must be of type integer`}},
		"unknown field":   {sized + constraint("Sized", "c", "\n  parameters:\n    sise: 1"), []string{`^cluster/sized/c.yaml:6:5 error compile: .*did you mean size\?`}},
		"unknown match":   {alwaysTemplate + constraint("Always", "c", "\n  match:\n    namespace: [a]"), []string{`c.yaml:6:5 error compile: .*did you mean namespaces\?`}},
		"unknown action":  {alwaysTemplate + constraint("Always", "c", "{enforcementAction: audit}"), []string{`c.yaml:4:8 error compile: "audit" is not a valid enforcementAction`}},
		"no template":     {used, []string{`c.yaml:2:1 error compile: no template defines Always`}},
		"no constraint":   {alwaysTemplate + hostNetworkRule, []string{`template.yaml:1:1 warning compile: no Constraint uses Always`}},
		"opt-out": {
			alwaysTemplate + constraint("Always", "c", "{match: {labelSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}}"),
			[]string{`c.yaml:4:16 warning self-asserted-identity: .*its own label skip`},
		},
		"not rules": {
			alwaysTemplate + used + "-- cluster/config.yaml --\n{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config}\n-- cluster/kustomization.yaml --\nresources: []\n-- cluster/m.yaml --\n{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign}",
			[]string{`^cluster/config.yaml.* notice`, `^cluster/kustomization.yaml notice`, `^cluster/m.yaml.* notice`},
		},
		"a tested constraint stays": {alwaysTemplate + used + suite("c.yaml"), nil},
		"a sample is a fixture":     {alwaysTemplate + used + strings.Replace(used, "/c.yaml", "/samples/c.yaml", 1) + suite("samples/c.yaml"), nil},
		"twice":                     {alwaysTemplate + used + strings.Replace(used, "/c.yaml", "/d.yaml", 1), []string{`d.yaml:3:12 error compile: Always/c is also defined`}},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}

func TestIdleDefaultsAreAWarning(t *testing.T) {
	source := template("Ends", "end: {type: string, default: stop}", "package ends\n"+`violation[{"msg": input.parameters.end}] { true }`)
	for spec, want := range map[string]int{"{}": 1, "{parameters: {}}": 0, "{parameters: {end: go}}": 0} {
		_, report := Compile(txtarFS(source + constraint("Ends", "c", spec)))
		if len(report.Problems) != want || want > 0 && !strings.Contains(report.Problems[0].Message, "defaults for end do not apply") {
			t.Errorf("spec %s gives %v", spec, report.Problems)
		}
	}
}

func TestSettingsOfARefusedTemplateAreNoSecondError(t *testing.T) {
	source := template("Bad", "", "package bad\n"+`violation[{"msg": "x"}] { external_data({}) }`) + constraint("Bad", "c", "{}") +
		"-- remit.yaml --\nrules: {c: {enforcement: warn}}\n"
	if _, report := Compile(txtarFS(source)); len(report.Problems) != 1 || report.Problems[0].Check != "undecidable" {
		t.Errorf("problems = %v", report.Problems)
	}
}
