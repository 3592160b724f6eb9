package bundles

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/remit/remit/internal/yamldoc"
)

var today = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)

func txtarFS(text string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for _, f := range txtar.Parse([]byte(text)).Files {
		fsys[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return fsys
}

func compileTxtar(t testing.TB, text string) *Policy {
	t.Helper()
	policy, report := Compile(txtarFS(text))
	if policy == nil {
		t.Fatalf("the policy was refused:\n%s", strings.Join(problemLines(report.Problems), "\n"))
	}
	return policy
}

func problemLines(problems []Problem) []string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s [%s]", p.Position, p.Level, p.Check, p.Message, p.Hint))
	}
	return lines
}

func yamlObject(t testing.TB, text string) Object {
	t.Helper()
	docs, err := yamldoc.Parse([]byte(text))
	if err != nil || len(docs) != 1 {
		t.Fatalf("%d documents, error %v, in %s", len(docs), err, text)
	}
	object, _ := docs[0].Value.(map[string]any)
	return object
}

func findingLines(findings []Finding) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s: %s", f.Enforcement, f.Rule, f.Field, f.Message)), " "))
	}
	return lines
}

// clusterRule is a txtar file for a rule whose body starts on line 8.
func clusterRule(id, kinds, body string) string {
	name := strings.ReplaceAll(id, "-", "_")
	return fmt.Sprintf("-- cluster/%s/rule.rego --\n# METADATA\n# title: T\n# custom:\n#   id: %s\n#   kinds: [%s]\n#   fix: Fix it.\npackage remit.cluster.%s\n%s\n", name, id, kinds, name, body)
}

// forgeRule is a txtar file for a rule whose body starts on line 7.
func forgeRule(id, body string) string {
	name := strings.ReplaceAll(id, "-", "_")
	return fmt.Sprintf("-- forge/%s/rule.rego --\n# METADATA\n# title: T\n# custom:\n#   id: %s\n#   fix: Ask.\npackage remit.forge.%s\n%s\n", name, id, name, body)
}

func withCustom(rule, yaml string) string {
	return strings.Replace(rule, "package remit.", "#   "+yaml+"\npackage remit.", 1)
}

var (
	hostNetworkRule = clusterRule("no-host-network", "Pod",
		`violation contains {"msg": "hostNetwork is true", "path": ["spec", "hostNetwork"]} if input.review.object.spec.hostNetwork`)
	replicasRule = withCustom(clusterRule("max-replicas", "apps/Deployment",
		`violation contains {"msg": sprintf("more than %v", [input.parameters.most]), "path": ["spec", "replicas"]} if input.review.object.spec.replicas > input.parameters.most`),
		"parameters: {type: object, properties: {most: {type: integer, default: 3}}}")
)

// template is a txtar file for a ConstraintTemplate whose Rego starts on line 12.
func template(kind, schema, rego string, libs ...string) string {
	indent := func(text, by string) string {
		return by + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+by) + "\n"
	}
	text := fmt.Sprintf(`-- cluster/%[1]s/template.yaml --
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: %[1]s}
spec:
  crd:
    spec:
      names: {kind: %[2]s}
      validation: {openAPIV3Schema: {type: object, properties: {%[3]s}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
`, strings.ToLower(kind), kind, schema) + indent(rego, "        ")
	if len(libs) > 0 {
		text += "      libs:\n"
	}
	for _, lib := range libs {
		text += "        - |\n" + indent(lib, "          ")
	}
	return text
}

func constraint(kind, name, spec string) string {
	return fmt.Sprintf("-- cluster/%s/%s.yaml --\napiVersion: constraints.gatekeeper.sh/v1beta1\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", strings.ToLower(kind), name, kind, name, spec)
}

var alwaysTemplate = template("Always", "", "package always\nviolation[{\"msg\": \"matched\"}] { true }")
