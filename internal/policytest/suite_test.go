package policytest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/report"
)

func templateOf(kind, rego string) string {
	return fmt.Sprintf(`apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: %s}
spec:
  crd:
    spec:
      names: {kind: %s}
      validation:
        openAPIV3Schema: {type: object, properties: {labels: {type: array, items: {type: string}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    operations: [CREATE]
    rego: |
      package t
      %s
`, strings.ToLower(kind), kind, strings.ReplaceAll(rego, "\n", "\n      "))
}

func constraintOf(kind, spec string) string {
	return "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: " + kind + ", metadata: {name: c}, spec: {" + spec + "}}"
}

func expansionOf(name, from, source, to string) string {
	return fmt.Sprintf("---\n{apiVersion: expansion.gatekeeper.sh/v1alpha1, kind: ExpansionTemplate, metadata: {name: %s}, spec: {"+
		"applyTo: [{groups: [''], versions: [v1], kinds: [%s]}], templateSource: %s, generatedGVK: {version: v1, kind: %s}}}\n", name, from, source, to)
}

const (
	labelsRego = `violation[{"msg": msg}] {
  label := input.parameters.labels[_]
  not input.review.object.metadata.labels[label]
  msg := sprintf("%v lacks %v", [input.review.name, label])
}
violation[{"msg": "name is taken"}] {
  data.inventory.namespace[_].v1.Pod[input.review.name]
}
violation[{"msg": "is deleted"}] {
  input.review.operation == "DELETE"
}`
	twoLabels = "parameters: {labels: [owner, team]}"
	suiteHead = "apiVersion: test.gatekeeper.sh/v1alpha1\nkind: Suite\n"
)

var suiteFiles = map[string]string{
	"t.yaml":                 templateOf("Labels", labelsRego),
	"who.yaml":               templateOf("Labels", `violation[{"msg": "no"}] { input.review.userInfo.username != "root" }`),
	"conflict.yaml":          templateOf("Labels", "x = y { y := input.parameters.labels[_] }\nviolation[{\"msg\": x}] { true }"),
	"c.yaml":                 constraintOf("Labels", twoLabels),
	"samples/dryrun.yaml":    constraintOf("Labels", twoLabels+", enforcementAction: dryrun"),
	"samples/webhook.yaml":   constraintOf("Labels", twoLabels+", enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: validation.gatekeeper.sh}]}]"),
	"samples/generated.yaml": constraintOf("Labels", twoLabels+", match: {source: Generated, kinds: [{kinds: [Pod]}]}"),
	"samples/selector.yaml":  constraintOf("Labels", twoLabels+", match: {namespaceSelector: {matchLabels: {tier: web}}}"),
	"samples/other.yaml":     constraintOf("Other", ""),
	"wrong.yaml":             constraintOf("Labels", "parameters: {labels: owner}"),
	"bare.yaml":              "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}}",
	"good.yaml":              "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {owner: x, team: z}}}",
	"ns.yaml":                "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
	"two.yaml":               "{apiVersion: v1, kind: Pod}\n---\n{apiVersion: v1, kind: Pod}",
	"empty.yaml":             "# nothing",
	"delete.yaml":            "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {operation: DELETE, oldObject: {apiVersion: v1, kind: Pod, metadata: {name: a}}}}",
	"outer.yaml":             "{apiVersion: v1, kind: Outer, metadata: {name: O}, spec: {inner: {pod: {metadata: {labels: {team: z}}}}}}",
	"expand.yaml":            expansionOf("first", "Outer", "spec.inner", "Inner") + expansionOf("second", "Inner", "pod", "Pod"),
	"nowhere.yaml":           expansionOf("first", "Outer", "spec.gone", "Pod"),
	"loop.yaml":              expansionOf("loop", "Outer", "metadata", "Outer"),
}

func folder(t *testing.T, sets ...map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for _, files := range sets {
		for name, text := range files {
			name = filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func TestSuiteCases(t *testing.T) {
	const plain, passes = "template: t.yaml, constraint: c.yaml", "object: good.yaml, assertions: [{violations: no}]"
	with := func(constraint string) string { return "template: t.yaml, constraint: samples/" + constraint + ".yaml" }
	for _, tc := range []struct {
		name, test, body string
		want             report.Status
		reason           string
	}{
		{"no", plain, passes, report.Passed, ""},
		{"every form", plain, `object: bare.yaml, assertions: [{}, {violations: yes}, {violations: "yes"}, {violations: 2}, {message: "lacks o.*r$", violations: 1}, {message: x, violations: "no"}, {message: x, violations: 0}]`, report.Passed, ""},
		{"no fails", plain, "object: bare.yaml, assertions: [{violations: no}]", report.Failed, "want no violation, got 2\n    violation: a lacks owner"},
		{"yes is the default", plain, "object: good.yaml, assertions: [{message: lacks}]", report.Failed, "want at least 1 violation matching `lacks`, got 0"},
		{"a later assertion fails", plain, "object: bare.yaml, assertions: [{}, {violations: 1}]", report.Failed, "want exactly 1 violation, got 2"},
		{"no assertion", plain, "object: good.yaml", report.Failed, "has no assertions"},
		{"bad count", plain, "object: good.yaml, assertions: [{violations: -1}]", report.Failed, "violations is -1"},
		{"bad pattern", plain, "object: good.yaml, assertions: [{violations: no, message: '('}]", report.Failed, "missing closing )"},
		{"misspelt key", plain, "object: bare.yaml, assertions: [{mesage: x}]", report.Passed, "did you mean message?"},
		{"inventory", plain, "object: good.yaml, inventory: [ns.yaml, bare.yaml], assertions: [{message: taken}]", report.Passed, ""},
		{"not its own inventory", plain, "object: bare.yaml, assertions: [{message: taken, violations: no}]", report.Passed, ""},
		{"namespace in the inventory", with("selector"), "object: bare.yaml, inventory: [ns.yaml], assertions: [{violations: no}]", report.Passed, ""},
		{"review", plain, "object: delete.yaml, assertions: [{message: is deleted}, {violations: 3}]", report.Passed, ""},
		{"dryrun counts", with("dryrun"), "object: bare.yaml, assertions: [{violations: 2}]", report.Passed, ""},
		{"scoped away from gator", with("webhook"), "object: bare.yaml, assertions: [{violations: no}]", report.Passed, ""},
		{"an original is not generated", with("generated"), "object: bare.yaml, assertions: [{violations: no}]", report.Passed, ""},
		{"expansion", with("generated") + ", expansion: expand.yaml", `object: outer.yaml, assertions: [{violations: 1}, {message: '^\[Implied by second\] o-inner-pod lacks owner$'}]`, report.Passed, ""},
		{"expansion without a source", plain + ", expansion: nowhere.yaml", "object: outer.yaml, assertions: [{}]", report.Failed, "has no spec.gone"},
		{"expansion without an end", plain + ", expansion: loop.yaml", "object: outer.yaml, assertions: [{}]", report.Failed, "more than 100 objects"},
		{"not an expansion", plain + ", expansion: ns.yaml", passes, report.Failed, "is not an ExpansionTemplate"},
		{"skipped case", plain, "skip: true, object: gone.yaml", report.Skipped, ""},
		{"skipped test", "skip: true, template: gone.yaml", passes, report.Skipped, ""},
		{"invalid", "invalid: true, template: t.yaml, constraint: wrong.yaml", passes, report.Passed, ""},
		{"valid after all", "invalid: true, " + plain, passes, report.Failed, "fits its template's schema"},
		{"invalid for another reason", "invalid: true, " + with("other"), passes, report.Refused, "t.yaml defines Labels"},
		{"wrong parameters", "template: t.yaml, constraint: wrong.yaml", passes, report.Refused, "must be of type array"},
		{"identity", "template: who.yaml, constraint: c.yaml", passes, report.Refused, "who.yaml:15:"},
		{"an error is no violation", "template: conflict.yaml, constraint: c.yaml", "object: bare.yaml, assertions: [{}]", report.Failed, "could not be evaluated"},
		{"swapped files", "template: c.yaml, constraint: t.yaml", passes, report.Refused, "holds no ConstraintTemplate"},
		{"no template", "constraint: c.yaml", passes, report.Failed, "template is missing"},
		{"missing object", plain, "object: gone.yaml, assertions: [{violations: no}]", report.Failed, "the object gone.yaml cannot be read"},
		{"two objects", plain, "object: two.yaml, assertions: [{}]", report.Failed, "holds 2 objects"},
		{"empty inventory", plain, passes + ", inventory: [empty.yaml]", report.Failed, "holds no Kubernetes object"},
		{"wrong type", plain, passes + ", inventory: ns.yaml", report.Failed, "inventory must be a list"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := folder(t, suiteFiles, map[string]string{"suite.yaml": suiteHead + "tests: [{" + tc.test + ", cases: [{" + tc.body + "}]}]"})
			out := RunFolder(t.Context(), dir, Options{})
			text := printed(t, out)
			if len(out.Tests) != 1 || out.Tests[0].Status != tc.want || out.Passed() == out.Tests[0].Bad() || !strings.Contains(text, tc.reason) {
				t.Errorf("want %s with %q, got:\n%s", tc.want, tc.reason, text)
			}
		})
	}
}

const oneCase = "tests: [{template: ../t.yaml, constraint: ../c.yaml, cases: [{object: ../bare.yaml, assertions: [{}]}]}]\n"

func TestSuitesAreFoundByTheirType(t *testing.T) {
	utf16 := "\xff\xfe"
	for _, b := range []byte(strings.ReplaceAll(suiteHead+oneCase, "\n", "\r\n")) {
		utf16 += string([]byte{b, 0})
	}
	dir := folder(t, suiteFiles, map[string]string{
		"a/any-name.yml":     utf16,
		"b/suite.yaml":       suiteHead + "skip: true\n" + oneCase,
		"c/suite.yaml":       suiteHead + "tests: [",
		"d/suite.yaml":       "apiVersion: test.gatekeeper/v1alpha1\nkind: Suite\n" + oneCase,
		"e/suite.yaml":       "name: another tool's",
		"e/chart.yaml":       "{{ not: [yaml",
		".hidden/suite.yaml": suiteHead + oneCase,
	})
	if err := os.Symlink("..", filepath.Join(dir, "a", "loop")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, test := range RunFolder(t.Context(), dir, Options{}).Tests {
		got = append(got, test.File+" "+string(test.Status))
	}
	if want := []string{"a/any-name.yml passed", "b/suite.yaml skipped", "c/suite.yaml failed", "d/suite.yaml failed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAPolicyKeepsItsSuitesInside(t *testing.T) {
	dir := filepath.Join(folder(t, suiteFiles, map[string]string{"tests/suite.yaml": suiteHead + oneCase}), "tests")
	if out := RunFolder(t.Context(), dir, Options{}); !out.Passed() || len(out.Tests) != 1 {
		t.Error(printed(t, out))
	}
	if err := os.Mkdir(filepath.Join(dir, "cluster"), 0o755); err != nil {
		t.Fatal(err)
	}
	if out := RunFolder(t.Context(), dir, Options{}); out.Passed() || !strings.Contains(printed(t, out), "lies outside the policy directory") {
		t.Error(printed(t, out))
	}
}

func TestSuitesInAPolicy(t *testing.T) {
	files := map[string]string{
		"remit.yaml":       "exclude: [cluster/g/who.yaml, old]\nrules: {c: {enforcement: off, parameters: {labels: []}}}",
		"old/suite.yaml":   suiteHead + "tests: [",
		"tests/suite.yaml": suiteHead + "tests: [{template: ../cluster/g/who.yaml, constraint: ../cluster/g/c.yaml}]",
		"cluster/g/suite.yaml": suiteHead + `tests:
- {template: t.yaml, constraint: c.yaml, cases: [{object: bare.yaml, assertions: [{violations: 2}]}]}
- {template: t.yaml, constraint: samples/dryrun.yaml, cases: [{object: delete.yaml, assertions: [{violations: 3}]}]}
- {template: t.yaml, constraint: wrong.yaml, invalid: true}`,
	}
	for _, name := range []string{"t.yaml", "who.yaml", "c.yaml", "wrong.yaml", "samples/dryrun.yaml", "bare.yaml", "delete.yaml"} {
		files["cluster/g/"+name] = suiteFiles[name]
	}
	out := Run(t.Context(), os.DirFS(folder(t, files)), Options{Coverage: true})
	// The DELETE rule ran under one Constraint only, and the inventory rule held under neither.
	want := "  87%  cluster/g/t.yaml (not run: 20)\n  87%  in all (7 of 8 lines of Rego)\n\n4 tests: 3 passed, 1 skipped.\n"
	if text := printed(t, out); !out.Passed() || text != want {
		t.Errorf("got:\n%s\nwant:\n%s", text, want)
	}
}
