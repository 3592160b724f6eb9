package gatekeeper

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

const template = `apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: always}
spec:
  crd: {spec: {names: {kind: Always}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package always
        violation[{"msg": "matched"}] { true }
`

func constraint(name, fields string) string {
	return "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Always, metadata: {name: " + name + "}, spec: {" + fields + "}}"
}

// load reads the files from under cluster/. It adds the template as t.yaml and a Constraint as c.yaml, unless they are given.
func load(files map[string]string) *Set {
	all := map[string][]byte{"cluster/t.yaml": []byte(template), "cluster/c.yaml": []byte(constraint("c", ""))}
	for name, text := range files {
		all["cluster/"+name] = []byte(text)
	}
	return Load(all, Options{})
}

func wantOneError(t *testing.T, s *Set, pattern string) {
	t.Helper()
	if len(s.Problems) != 1 {
		t.Fatalf("got the problems %+v, want one", s.Problems)
	}
	p := s.Problems[0]
	if got := fmt.Sprintf("%s: %s [%s]", p.Position, p.Message, p.Hint); p.Level != diag.Error || !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got the %s %q, want an error that matches %q", p.Level, got, pattern)
	}
}

func TestARefusedTemplateIsLocatedAndLeavesItsConstraintUnread(t *testing.T) {
	const rego = "rego: |\n        package always\n        violation[{\"msg\": \"matched\"}] { true }\n"
	for _, tc := range []struct{ name, from, to, want string }{
		{"the version is unknown", "sh/v1\n", "sh/v2\n", `t.yaml:1:1: .*not templates.gatekeeper.sh/v1 or v1beta1`},
		{"the name is not the kind", "name: always", "name: other", `t.yaml:1:1: .*metadata.name must be`},
		{"the target is not Kubernetes", "admission.k8s.gatekeeper.sh", "example.com", `its target is "example.com"`},
		{"no rule is called violation", "violation[", "deny[", `t.yaml:9:9: the template has no violation rule`},
		{"Rego v1 is not declared", `violation[{"msg": "matched"}] { true }`, `violation contains {"msg": "matched"} if 1 in [1]`, `t.yaml:10:\d+: .*source.version: v1`},
		{"an import leaves the libs", "package always\n", "package always\n        import data.other\n", `t.yaml:10:16: data.other is out of a template's reach`},
		{"a lib lies outside lib", rego, rego + "      libs:\n        - |\n          package helpers\n", `t.yaml:13:11: .*must be in a package under lib`},
		{"quoted Rego is located as a whole", rego, `rego: "package always\n\nviolation[x] { x := data.other }"`, `t.yaml:8:\d+: data.other is out of`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := load(map[string]string{"t.yaml": strings.Replace(template, tc.from, tc.to, 1)})
			wantOneError(t, s, tc.want)
			if len(s.Constraints) != 0 || fmt.Sprint(s.Unread) != "[Always/c]" {
				t.Errorf("%d Constraints were read, and %v were not", len(s.Constraints), s.Unread)
			}
		})
	}
}

func TestASlipInAConstraintIsRefusedRatherThanLeftToMatchNothing(t *testing.T) {
	const scoped = "enforcementAction: scoped, scopedEnforcementActions: "
	for fields, want := range map[string]string{
		"match: {scope: namespaced}":        `not a valid scope \[did you mean Namespaced`,
		"match: {source: Generate}":         `not a valid source \[did you mean Generated`,
		"match: {namespaces: ['team-*-a']}": `"team-\*-a" is not a name or a pattern`,
		"match: {excludedNamespaces: ['']}": `"" is not a name or a pattern`,

		"match: {namespaceSelector: {matchExpressions: [{key: a, operator: Equals, values: [b]}]}}": `"Equals" is not a valid operator`,
		"match: {namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}":                  `this expression is incomplete`,
		"match: {namespaceSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}": `this expression is incomplete`,

		scoped + "[]":               `scoped needs scopedEnforcementActions`,
		scoped + "[{action: deny}]": `this scoped action is incomplete`,
		scoped + "[{action: block, enforcementPoints: [{name: '*'}]}]":                `"block" is not a valid action`,
		scoped + "[{action: deny, enforcementPoints: [{name: audit.gatekeeper.io}]}]": `did you mean audit.gatekeeper.sh`,
	} {
		t.Run(fields, func(t *testing.T) {
			wantOneError(t, load(map[string]string{"c.yaml": constraint("c", fields)}), `^cluster/c.yaml:1:\d+: .*`+want)
		})
	}
}

func TestWhichConstraintsAreEnforced(t *testing.T) {
	suite := func(test string) string {
		return "{apiVersion: test.gatekeeper.sh/v1alpha1, kind: Suite, tests: [" + test + "]}"
	}
	d := constraint("d", "")
	for _, tc := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"the items of a List are", map[string]string{"d.yaml": "{apiVersion: v1, kind: List, items: [" + d + ", " + constraint("e", "") + "]}"}, "[c d e]"},
		{"a sample that no suite uses is", map[string]string{"samples/d.yaml": d}, "[c d]"},
		{"one in a folder that only resembles a sample folder is", map[string]string{"contests/d.yaml": d, "s.yaml": suite("{constraint: contests/d.yaml}")}, "[c d]"},
		{"one beside a suite in a sample folder is not", map[string]string{"tests/a/d.yaml": d, "tests/a/s.yaml": suite("{constraint: d.yaml}")}, "[c]"},
		{"one that a suite calls invalid is not", map[string]string{"d.yaml": d, "s.yaml": suite("{constraint: d.yaml, invalid: true}")}, "[c]"},
		{"one that is a case's inventory is not", map[string]string{"d.yaml": d, "s.yaml": suite("{constraint: c.yaml, cases: [{inventory: [d.yaml]}]}")}, "[c]"},
		{"a sample that a kustomization lists is", map[string]string{
			"samples/d.yaml": d, "s.yaml": suite("{constraint: samples/d.yaml}"), "kustomization.yaml": "resources: [t.yaml, c.yaml, samples/d.yaml]",
		}, "[c d]"},
	} {
		s := load(tc.files)
		var names []string
		for _, c := range s.Constraints {
			names = append(names, c.Name)
		}
		if fmt.Sprint(names) != tc.want || len(s.Problems) > 0 {
			t.Errorf("%s: got %v and the problems %+v, want %s", tc.name, names, s.Problems, tc.want)
		}
	}
}

func TestASuiteUsesOnlyTheActionsThatReachGator(t *testing.T) {
	for point, want := range map[string]string{pointGator: spec.Warn, "'*'": spec.Warn, pointWebhook: spec.Off} {
		fields := "enforcementAction: scoped, scopedEnforcementActions: [{action: warn, enforcementPoints: [{name: " + point + "}]}]"
		s := LoadPair(map[string][]byte{"t.yaml": []byte(template), "c.yaml": []byte(constraint("c", fields))}, "t.yaml", "c.yaml")
		if len(s.Problems) > 0 || len(s.Constraints) != 1 {
			t.Fatalf("%s: got %d Constraints and the problems %+v", point, len(s.Constraints), s.Problems)
		}
		if got := s.Constraints[0].Gator; got != want {
			t.Errorf("%s: got %q, want %q", point, got, want)
		}
	}
}

func TestOnlyTheConfigNamedConfigExcludesNamespaces(t *testing.T) {
	const match = "[{excludedNamespaces: [a], processes: [webhook]}, {excludedNamespaces: [b], processes: ['*', audit]}, {excludedNamespaces: [c], processes: [sync, mutation-webhook]}]"
	for name, want := range map[string]ExcludedNamespaces{"config": {Webhook: []string{"a", "b"}, Audit: []string{"b"}}, "other": {}} {
		s := load(map[string]string{"config.yaml": "{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: " + name + "}, spec: {match: " + match + "}}"})
		if diff := cmp.Diff(want, s.ExcludedNamespaces); diff != "" || diag.HasError(s.Problems) {
			t.Errorf("%s: %+v (-want +got):\n%s", name, s.Problems, diff)
		}
	}
}

func TestAFaultyExpansionTemplateIsLeftOutAndTheOthersStay(t *testing.T) {
	const jobs = "{apiVersion: expansion.gatekeeper.sh/v1beta1, kind: ExpansionTemplate, metadata: {name: jobs}, spec: {" +
		"applyTo: [{groups: [batch], versions: [v1], kinds: [Job]}], templateSource: spec.template, generatedGVK: {version: v1, kind: Pod}}}"
	for _, tc := range []struct{ name, from, to, want string }{
		{"it has no source", "templateSource: spec.template, ", "", "needs a name, applyTo, templateSource and generatedGVK"},
		{"its action is scoped", "spec: {", "spec: {enforcementAction: scoped, ", `"scoped", not deny, warn or dryrun`},
		{"it makes what it expands", "{version: v1, kind: Pod}", "{group: batch, version: v1, kind: Job}", "more than 100 objects of one Job"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := load(map[string]string{"a.yaml": jobs, "b.yaml": strings.NewReplacer(tc.from, tc.to, "name: jobs", "name: faulty").Replace(jobs)})
			wantOneError(t, s, `^cluster/b.yaml:.*`+tc.want)
			if len(s.Expansions) != 1 || s.Expansions[0].By != "jobs" {
				t.Errorf("the expansions are %+v", s.Expansions)
			}
		})
	}
}
