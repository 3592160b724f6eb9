package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
)

func change(t *testing.T, before, after string) Change {
	t.Helper()
	var c Change
	for text, into := range map[string]*bundles.Object{before: &c.Before, after: &c.After} {
		if err := yaml.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestOnlyLabelsAndChecksumsInMetadataAreNoise(t *testing.T) {
	for _, tc := range []struct {
		object string
		noise  bool
	}{
		{"{metadata: {labels: {helm.sh/chart: V}}}", true},
		{"{spec: {template: {metadata: {annotations: {checksum/config: V}}}}}", true},
		{"{spec: {jobTemplate: {metadata: {labels: {app.kubernetes.io/version: V}}}}}", true},
		{"{metadata: {labels: {team: V}}}", false},
		{"{spec: {selector: {matchLabels: {app.kubernetes.io/version: V}}}}", false},
		{"{spec: {volumeClaimTemplates: [{metadata: {labels: {chart: V}}}]}}", false},
		{"{data: {checksum: V}}", false},
	} {
		o := compare(change(t, strings.Replace(tc.object, ": V", ": one", 1), strings.Replace(tc.object, ": V", ": two", 1)))
		if folded := len(o.Noise) == 1; folded != tc.noise || (o.Text == "") != tc.noise {
			t.Errorf("%s: noise %v, and the diff:\n%s", tc.object, o.Noise, o.Text)
		}
	}
}

func TestImagesAreMatchedByContainerName(t *testing.T) {
	o := compare(change(t,
		"{spec: {containers: [{name: a, image: a1}, {name: b, image: b1}], initContainers: [{name: gone, image: g}]}}",
		"{spec: {containers: [{name: new, image: n1}, {name: b, image: b2}, {name: a, image: a1}]}}"))
	if diff := cmp.Diff([]Value{{"b", "b1", "b2"}, {"gone", "g", ""}, {"new", "", "n1"}}, o.Images); diff != "" {
		t.Error(diff)
	}
}

func TestAGeneratedConfigMapIsOneModifiedObject(t *testing.T) {
	d := New([]Change{
		change(t, "", "{kind: ConfigMap, metadata: {name: app-bbbbbbbbbb}, data: {a: two}}"),
		change(t, "{kind: ConfigMap, metadata: {name: app-2222222222}, data: {a: one}}", ""),
		change(t, "{kind: ConfigMap, metadata: {name: other-2222222222}}", ""),
	}, nil)
	if got := d.Summary(); got != "1 removed, 1 modified" || !strings.Contains(d.Clusters[0].Objects[0].Text, "-  a: one\n+  a: two\n") {
		t.Errorf("%s: %+v", got, d.Clusters[0].Objects)
	}
}

func TestACommentKeepsToItsLimitAndStillNamesEveryClustersDeletions(t *testing.T) {
	var changes []Change
	for i := range 300 {
		changes = append(changes, change(t, "", fmt.Sprintf("{kind: ConfigMap, metadata: {name: m%d}, data: {a: \"%s\"}}", i, strings.Repeat(`</details>\n`+"``` @all ", 20))))
	}
	gone := change(t, "{kind: Namespace, metadata: {name: shop}}", "")
	gone.Cluster, gone.Removal = "z", bundles.RemovalPruned
	d := New(append(changes, gone), nil)
	for _, limit := range []int{0, 500, 3000, 60_000} {
		text := d.Markdown(limit)
		if len(text) > limit {
			t.Errorf("%d bytes, over the limit of %d", len(text), limit)
		}
		for _, want := range []string{"1 removed, 300 added", "Namespace shop will be pruned", "`remit diff` prints them all"} {
			if limit >= 3000 && !strings.Contains(text, want) {
				t.Errorf("within %d bytes, want %q in:\n%s", limit, want, text)
			}
		}
	}
}
