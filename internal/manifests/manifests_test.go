package manifests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
)

func describe(c Contents) []string {
	var lines []string
	for _, it := range c.Items {
		ref := it.Object.Ref()
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s:%d %s %s", it.File, it.Line(nil), ref.APIVersion, ref)))
	}
	for _, at := range c.Skipped {
		lines = append(lines, fmt.Sprintf("skipped %s:%d", at.File, at.Line))
	}
	for _, f := range c.Faults {
		lines = append(lines, fmt.Sprintf("fault %s:%d %s", f.File, f.Line, f.Message))
	}
	return lines
}

func pod(name string) string { return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}}\n" }

func TestParse(t *testing.T) {
	for _, tc := range []struct {
		name, text string
		want       []string
	}{
		{"nested lists", "apiVersion: v1\nkind: List\nitems:\n- " + pod("a") + "- apiVersion: v1\n  kind: List\n  items:\n  - " + pod("b"),
			[]string{"f:4 v1 Pod a", "f:8 v1 Pod b"}},
		{"typed list", "apiVersion: apps/v1\nkind: DeploymentList\nitems:\n- metadata: {name: a}\n", []string{"f:4 apps/v1 Deployment a"}},
		{"empty list", "apiVersion: v1\nkind: List\nitems:\n", nil},
		{"a kind that only ends in List", "apiVersion: x.example/v1\nkind: AllowList\nspec: {}\n", []string{"f:1 x.example/v1 AllowList"}},
		{"items under another kind", "apiVersion: v1\nkind: ConfigMap\nitems:\n- " + pod("a"), []string{"f:1 v1 ConfigMap", "f:4 v1 Pod a"}},
		{"stray list item", "apiVersion: v1\nkind: List\nitems: [x]\n", []string{"fault f:3 item 1 of the List is not a Kubernetes object"}},
		{"items as a map", "apiVersion: v1\nkind: List\nitems: " + pod("a"), []string{"fault f:3 the items of a List must be a list"}},
		{"array", "[\n" + pod("a") + "," + pod("b") + "]", []string{"f:2 v1 Pod a", "f:3 v1 Pod b"}},
		{"other tools", "on: push\n---\nkind: pipeline\nname: x\n---\napiVersion: v2\nname: chart\n---\n- op: add\n---\ntext\n---\n" +
			"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\na: !Ref b\na: .inf\n",
			[]string{"skipped f:1", "skipped f:3", "skipped f:6", "skipped f:9", "skipped f:11", "skipped f:13", "skipped f:17"}},
		{"no apiVersion", "apiversion: v1\nkind: Pod\nspec: {}\n", []string{"fault f:1 this looks like a Kubernetes object, but it has no apiVersion"}},
		{"no kind", "apiVersion: v1\nmetadata: {}\n", []string{"fault f:1 this looks like a Kubernetes object, but it has no kind"}},
		{"a fault hides no other document", "kind: Pod\nkind: Pod\n---\n" + pod("a"),
			[]string{"f:4 v1 Pod a", `fault f:2 duplicate key "kind", first set on line 1`}},
		{"response", "apiVersion: admission.k8s.io/v1\nkind: AdmissionReview\nresponse: {}\n",
			[]string{"fault f:1 the AdmissionReview has no request.object or request.oldObject"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, describe(Parse("f", []byte(tc.text)))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAdmissionReview(t *testing.T) {
	got := Parse("f", []byte(`apiVersion: admission.k8s.io/v1
kind: AdmissionReview
request:
  kind: {group: apps, version: v1, kind: Deployment}
  namespace: shop
  userInfo: {username: alice}
  oldObject:
    spec: {}
`))
	want := bundles.Review{
		Operation: "DELETE", OldObject: bundles.Object{"spec": map[string]any{}},
		Ref: bundles.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop"},
	}
	if diff := cmp.Diff(want, got.Items[0].Review()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if line := got.Items[0].Line([]string{"spec", "replicas"}); line != 8 {
		t.Errorf("line = %d, want 8", line)
	}
}

func TestManyDocumentsKeepTheirOrder(t *testing.T) {
	var text strings.Builder
	var want []string
	for i := range 10 * partsPerTask {
		text.WriteString(pod(fmt.Sprint("p", i)) + "---\n")
		want = append(want, fmt.Sprintf("f:%d v1 Pod p%d", 2*i+1, i))
	}
	if diff := cmp.Diff(want, describe(Parse("f", []byte(text.String())))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"apps/a.YAML": pod("a"), "apps/._a.YAML": "\x00\x05\x16\x07", "apps/.hidden/b.yml": pod("b"), "apps/.git/c.yaml": pod("c"),
		"apps/notes.txt": pod("d"), "apps/tsconfig.json": "{\n// why\n\"a\": 1,\n/* b */ \"c\": {]}", "apps/chart/templates/t.yaml": "{{ x",
		"elsewhere/e.json": pod("e"), "plain": pod("f"),
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"apps/loop": ".", "apps/linked": "../elsewhere", "apps/gone.yaml": "nowhere"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	got := Read([]string{"./apps/", "apps/a.YAML", "plain", "-", "absent.yaml"},
		Options{Stdin: strings.NewReader(pod("g")), Exclude: []string{"**/templates/"}})
	want := []string{
		"apps/.hidden/b.yml:1 v1 Pod b", "apps/a.YAML:1 v1 Pod a", "apps/linked/e.json:1 v1 Pod e", "plain:1 v1 Pod f", "<stdin>:1 v1 Pod g",
		"skipped apps/tsconfig.json:2", "fault apps/gone.yaml:0 no such file or directory", "fault absent.yaml:0 no such file or directory",
	}
	if diff := cmp.Diff(want, describe(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
