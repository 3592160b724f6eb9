//go:build e2e

package render_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/test/harness"
)

func renderDir(t *testing.T, dir string, opts render.Options) *render.Result {
	t.Helper()
	source, err := render.OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	result, err := render.Render(t.Context(), source, opts)
	if err != nil || len(result.Failures) > 0 {
		t.Fatalf("%v %v", err, result)
	}
	return result
}

// appliedBy gives the objects of one unit in one cluster.
func appliedBy(result *render.Result, cluster, unit string) (objects []bundles.Object) {
	for _, c := range result.Clusters {
		for _, o := range c.Objects {
			if c.Name == cluster && o.Root.Unit.String() == unit {
				objects = append(objects, o.Value)
			}
		}
	}
	return objects
}

// wantSame compares objects with a program's output, in any order.
func wantSame(t *testing.T, got []bundles.Object, output string) {
	t.Helper()
	byName := func(objects []bundles.Object) map[string]string {
		found := map[string]string{}
		for _, o := range objects {
			text, _ := json.MarshalIndent(o, "", " ")
			found[o.Ref().String()] = string(text)
		}
		return found
	}
	read := manifests.Parse("output", []byte(output))
	var want []bundles.Object
	for _, item := range read.Items {
		want = append(want, item.Object)
	}
	if len(want) == 0 || len(read.Faults) > 0 {
		t.Fatalf("the program gave no objects: %v\n%s", read.Faults, output)
	}
	if diff := cmp.Diff(byName(want), byName(got)); diff != "" {
		t.Errorf("(-program +remit):\n%s", diff)
	}
}

// kustomized builds manifests with a kustomization that says more about them.
func kustomized(t *testing.T, manifests, more string) string {
	dir := t.TempDir()
	harness.WriteFile(t, dir+"/all.yaml", manifests)
	harness.WriteFile(t, dir+"/kustomization.yaml", "resources: [all.yaml]\n"+more)
	return harness.Program(t, "kustomize", "build", dir).Expect(t, 0).Stdout
}

func TestOverlaysEqualKustomizeBuild(t *testing.T) {
	top := harness.Path(t, "test/gitops")
	for _, dir := range []string{"flux/apps/payments/base", "flux/apps/payments/production", "argo/web"} {
		result := renderDir(t, top, render.Options{Within: []string{dir}})
		wantSame(t, appliedBy(result, "", ""), harness.Program(t, "kustomize", "build", filepath.Join(top, dir)).Expect(t, 0).Stdout)
	}
}

func TestKustomizationsEqualFluxBuild(t *testing.T) {
	charts := serveCharts(t)
	dir := charts.example(t, "flux")
	result, compared := renderDir(t, dir, render.Options{Settings: charts.listed()}), 0
	for _, cluster := range result.Clusters {
		for _, o := range cluster.Objects {
			unit, ref := o.Value, o.Value.Ref()
			if ref.Kind != "Kustomization" {
				continue
			}
			path := unit.Text("spec", "path")
			// A dry run reads no ConfigMap and runs no ArtifactGenerator, so it is told what they hold.
			if nested.Get(unit["spec"], "postBuild", "substituteFrom") != nil {
				unit = nested.With(unit, "16Gi", "spec", "postBuild", "substitute", "SEARCH_MEMORY")
			}
			if unit.Text("spec", "sourceRef", "kind") == "ExternalArtifact" {
				path = "releases"
			}
			file := filepath.Join(t.TempDir(), "unit.yaml")
			text, _ := json.Marshal(unit)
			harness.WriteFile(t, file, string(text))
			build := harness.Program(t, "flux", "build", "kustomization", ref.Name, "--dry-run", "--path", path, "--kustomization-file", file,
				"--ignore-paths", strings.TrimSpace(harness.ReadFile(t, dir+"/.sourceignore")))
			wantSame(t, appliedBy(result, cluster.Name, ref.String()), build.In(dir).Expect(t, 0).Stdout)
			compared++
		}
	}
	if compared != 7 {
		t.Errorf("compared %d Kustomizations, want 7", compared)
	}
}

func TestHelmReleasesEqualHelmTemplate(t *testing.T) {
	charts := serveCharts(t)
	dir := charts.example(t, "flux")
	result, chart := renderDir(t, dir, render.Options{Settings: charts.listed()}), dir+"/charts/service"
	if len(result.Gaps) > 0 {
		t.Errorf("not followed: %v", result.Gaps)
	}
	owner := func(namespace, name string) string {
		return "labels: [{pairs: {helm.toolkit.fluxcd.io/name: " + name + ", helm.toolkit.fluxcd.io/namespace: " + namespace + "}}]\n"
	}
	wantSame(t, appliedBy(result, "production", "HelmRelease flux-system/cart"), kustomized(t,
		helm(t, "template", "payments-cart", chart, "-n", "payments", "--set", "replicas=3,memory=512Mi,image.tag=v3"),
		owner("flux-system", "cart")+`patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/template/spec/priorityClassName, value: high}'}]`))
	wantSame(t, appliedBy(result, "production", "HelmRelease search/cache"), kustomized(t,
		helm(t, "template", "cache", "service", "--repo", charts.url, "-n", "search", "--set", "memory=1Gi"), owner("search", "cache")))
	wantSame(t, appliedBy(result, "production", "HelmRelease search/queue"), kustomized(t,
		helm(t, "template", "jobs", chart, "-n", "search"), owner("search", "queue")))
}

func TestApplicationsEqualTheirTools(t *testing.T) {
	charts := serveCharts(t)
	dir := charts.example(t, "argo")
	result := renderDir(t, dir, render.Options{Settings: charts.listed()})
	web := harness.ReadFile(t, dir+"/web/deployment.yaml")
	wantSame(t, appliedBy(result, "", "Application argocd/web"), kustomized(t, web, `namespace: shop
namePrefix: eu-
images: [{name: shop/web, newName: registry.example.com/shop/web, newTag: "5"}]
labels: [{pairs: {region: eu}, includeSelectors: true}]
replicas: [{name: web, count: 3}]`))
	wantSame(t, appliedBy(result, "", "Application argocd/cache"),
		helm(t, "template", "shop-cache", "service", "--repo", charts.url, "-n", "shop", "-f", dir+"/values/cache.yaml", "--set", "replicas=2,image.tag=v7"))
	wantSame(t, appliedBy(result, "", "Application argocd/team-billing"), kustomized(t, harness.ReadFile(t, dir+"/teams/billing/limits/quota.yaml"), "namespace: billing"))
	for _, cluster := range []string{"lisbon", "oslo"} {
		wantSame(t, appliedBy(result, cluster, "Application argocd/web-"+cluster), kustomized(t, web, "namespace: edge"))
	}
}

func TestOnlyListedChartsAreFetchedAndOnlyOnce(t *testing.T) {
	charts := serveCharts(t)
	dir, cache := charts.example(t, "flux"), t.TempDir()
	if result := renderDir(t, dir, render.Options{}); len(result.Gaps) != 2 || charts.requests.Load() != 0 {
		t.Errorf("with no list: %d requests, and gaps %v", charts.requests.Load(), result.Gaps)
	}
	for range 2 {
		renderDir(t, dir, render.Options{Settings: charts.listed(), CacheDir: cache})
	}
	// The repository and the registry hold the same archive.
	if n := charts.archives.Load(); n != 1 {
		t.Errorf("the archive was downloaded %d times", n)
	}
}

func TestAChartsFindingPointsAtTheValue(t *testing.T) {
	dir := serveCharts(t).example(t, "flux")
	file := dir + "/releases/releases.yaml"
	harness.WriteFile(t, file, strings.Replace(harness.ReadFile(t, file), "    replicas: 3\n", "    hostNetwork: true\n", 1))
	// The shipped policy is strict, and lists none of the example's remote charts.
	out := harness.Remit(t, "check", ".", "--policy", harness.Path(t, "rego")).In(dir).Expect(t, 2).Stdout
	if want := "releases/releases.yaml:24: error: Deployment payments/payments-cart breaks rule no-host-network"; !strings.Contains(out, want) {
		t.Errorf("want %q in:\n%s", want, out)
	}
}
