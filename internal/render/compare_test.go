package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/test/harness"
)

// compared renders some files, and then again with a change. An empty text deletes a file.
func compared(t *testing.T, base, change map[string]string) *Comparison {
	repo, opts := harness.NewRepo(t), Options{URLs: []string{"https://git.example.test/acme/deploy.git"}}
	for name, text := range base {
		repo.Write(t, name, text)
	}
	before := commitOf(t, repo, opts)
	for name, text := range change {
		if text == "" {
			repo.Git(t, "rm", "-q", name)
		} else {
			repo.Write(t, name, text)
		}
	}
	opts.Previous, opts.Proposed = before, true
	return Compare(before, commitOf(t, repo, opts), slices.Collect(maps.Keys(change)))
}

func fluxUnit(name, spec string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system}, " +
		"spec: {path: app, sourceRef: {kind: GitRepository, name: flux-system}, " + spec + "}}"
}

func argoUnit(metadata, spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app, " + metadata + "}, " +
		"spec: {source: {repoURL: 'https://git.example.test/acme/deploy.git', path: app}, " + spec + "}}"
}

func TestWhatBecomesOfAnObject(t *testing.T) {
	const (
		automated = "syncPolicy: {automated: {prune: true}}"
		finalizer = "finalizers: [resources-finalizer.argocd.argoproj.io]"
	)
	dropObject, dropUnit := map[string]string{"app/gone.yaml": ""}, map[string]string{"units/unit.yaml": ""}
	for _, tc := range []struct {
		name, unit, annotations string
		change                  map[string]string
		want                    string
	}{
		{"Flux prunes", fluxUnit("app", "prune: true"), "", dropObject, "pruned"},
		{"once it is resumed", fluxUnit("app", "prune: true, suspend: true"), "", dropObject, "pruned"},
		{"unless told not to", fluxUnit("app", "prune: false"), "", dropObject, "left-behind"},
		{"or the object says so", fluxUnit("app", "prune: true"), "kustomize.toolkit.fluxcd.io/prune: disabled", dropObject, "left-behind"},
		{"a deleted Kustomization prunes", fluxUnit("app", "prune: true"), "", dropUnit, "pruned"},
		{"also by its deletion policy", fluxUnit("app", "prune: false, deletionPolicy: Delete"), "", dropUnit, "pruned"},
		{"but not while suspended", fluxUnit("app", "prune: true, suspend: true"), "", dropUnit, "left-behind"},
		{"a renamed one prunes", fluxUnit("app", "prune: true"), "", map[string]string{"units/unit.yaml": fluxUnit("new", "prune: true")}, "recreated"},
		{"Argo CD prunes", argoUnit("", automated), "", dropObject, "pruned"},
		{"but not when synced by hand", argoUnit("", ""), "", dropObject, "left-behind"},
		{"or with Prune=false", argoUnit("", automated), "argocd.argoproj.io/sync-options: Prune=false", dropObject, "left-behind"},
		{"a deleted Application cascades", argoUnit(finalizer, ""), "", dropUnit, "pruned"},
		{"only with its finalizer", argoUnit("", automated), "", dropUnit, "left-behind"},
		{"no unit says", "", "", dropObject, "unmanaged"},
		{"a base takes its place", fluxUnit("app", "prune: true"), "", map[string]string{"app/kustomization.yaml": "resources: ['https://git.example.test/other/base//x']"}, "unknown"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			c := compared(t, map[string]string{
				"units/unit.yaml": tc.unit, "app/stays.yaml": quota("1Gi"),
				"app/gone.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: gone, annotations: {" + tc.annotations + "}}}",
			}, tc.change)
			objects := c.Before.Clusters[0].Objects
			o := objects[slices.IndexFunc(objects, func(o *Object) bool { return o.Value.Ref().Name == "gone" })]
			got := string(c.Removal(o))
			if tc.want == "recreated" && c.Recreated(o) {
				got = "recreated"
			}
			if got != tc.want || (c.HiddenBy(o) != nil) != (tc.want == "unknown") {
				t.Errorf("got %s, hidden by %v; want %s", got, c.HiddenBy(o), tc.want)
			}
		})
	}
}

func TestWhichUnknownsAChangeAffects(t *testing.T) {
	const list = "resources: [quota.yaml, 'https://git.example.test/other/base//x?ref=v1']\npatches: [{path: patch.yaml, target: {kind: LimitRange}}]"
	base := map[string]string{"units/unit.yaml": fluxUnit("app", "prune: true"), "app/kustomization.yaml": list, "app/quota.yaml": quota("1Gi"), "app/patch.yaml": quota("1Gi")}
	for _, tc := range []struct {
		name, file, text, want string
	}{
		{"a resource beside the base", "app/quota.yaml", quota("2Gi"), ""},
		{"a patch", "app/patch.yaml", quota("2Gi"), "before true, after true, [app/patch.yaml]"},
		{"the base's ref", "app/kustomization.yaml", strings.Replace(list, "v1", "v2", 1), "before true, after true, []"},
		{"the base removed", "app/kustomization.yaml", "resources: [quota.yaml]", "before true, after false, []"},
		{"the unit retired, with its folder left", "units/unit.yaml", "", "before true, after false, []"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			changes, _ := compared(t, base, map[string]string{tc.file: tc.text}).Unknowns(func(string, unit.Key) bool { return false })
			var got []string
			for _, change := range changes {
				got = append(got, fmt.Sprintf("before %t, after %t, %v", change.Before != nil, change.After != nil, change.Files))
			}
			if strings.Join(got, "; ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAnOverlayThatCannotBeParsedMayUseAnyBase(t *testing.T) {
	repo := overlays(t)
	repo.Write(t, "live/c/kustomization.yaml", "namePrefx: c-\nresources: [../../bases/a]\n")
	if got := commitOf(t, repo, Options{}).BrokenInputs(); got["bases/a/quota.yaml"] != "live/c" || got["live/a/kustomization.yaml"] != "" {
		t.Errorf("got %v", got)
	}
}
