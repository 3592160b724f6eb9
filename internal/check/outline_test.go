package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// The rule quotes all that it is shown, so any difference between an object and its second reading shows.
const quotingRule = `# METADATA
# title: Quotes its input
# custom: {id: quote, kinds: [Pod, Service], fix: None.}
package remit.cluster.quote

violation contains {"msg": json.marshal([input.review.object, services]), "path": ["spec", "containers", 0, "image"]}

services := [service | some service in data.inventory.namespace[_].v1.Service]
`

func TestOutlinesChangeNoResult(t *testing.T) {
	pod := func(metadata, image string) string {
		return "---\napiVersion: v1\nkind: Pod\nmetadata: {" + metadata + "}\nspec:\n  containers:\n  - {name: app, image: '" + image + "'}\n"
	}
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"plain/pods.yaml": {Data: []byte(pod("name: a, namespace: shop, labels: {a: b}", "a:1") + pod("name: a, namespace: shop, labels: {a: b}", "a:2") +
			pod("name: homeless", "b") + pod("generateName: c-", "c") + pod("name: variable", "d:${TAG}") + pod("name: 7, namespace: 8", "e") +
			pod("name: encrypted", "ENC[AES256_GCM,data:AAAA,type:str]") + "sops: {mac: x}\n" + pod("name: built, namespace: shop", "f") +
			"---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n" +
			"---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: listed}, spec: {containers: [{image: g}]}}\n")},
		"built/kustomization.yaml": {Data: []byte("resources: [pod.yaml]\n")},
		"built/pod.yaml":           {Data: []byte(pod("name: built, namespace: shop", "f"))},
	})
	if err != nil {
		t.Fatal(err)
	}
	bundle := compile(t, fstest.MapFS{"cluster/quote/rule.rego": {Data: []byte(quotingRule)}})
	for _, path := range []string{dir, filepath.Join(dir, "plain", "pods.yaml")} {
		for _, namespace := range []string{"", "given"} {
			var results []*report.Result
			for _, outlines := range []bool{false, true} {
				in, err := Load(t.Context(), bundle.Settings(), []string{path}, Options{Options: manifests.Options{Outlines: outlines}, Namespace: namespace})
				if err != nil {
					t.Fatal(err)
				}
				isOutline := func(o *render.Object) bool { return o.Value["spec"] == nil }
				if got := slices.ContainsFunc(in.Sets[0].Objects, isOutline); got != outlines {
					t.Errorf("with Outlines %v, holding an outline is %v", outlines, got)
				}
				result, err := Run(t.Context(), bundle, in.Sets, time.Time{}, false)
				if err != nil {
					t.Fatal(err)
				}
				results = append(results, result)
			}
			if diff := cmp.Diff(results[0], results[1]); diff != "" {
				t.Errorf("%s in the namespace %q (-whole +outlines):\n%s", path, namespace, diff)
			}
			if found := results[1]; len(found.Unchecked) != 2 || !strings.Contains(found.Findings[0].Message, `"image"`) {
				t.Errorf("%s: the findings are %v, and %v are unchecked", path, found.Findings, found.Unchecked)
			}
		}
	}
}
