package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/test/remotetest"
)

func marker(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: shop}\n"
}

// fluxFrom gives a source on the first three lines, and a Kustomization whose sourceRef is on line 10.
func fluxFrom(name, kind, url, ref, path string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: %[2]s
metadata: {name: %[1]s, namespace: flux-system}
spec: {url: %[3]q, ref: %[4]s}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %[1]s, namespace: flux-system}
spec:
  sourceRef: {kind: %[2]s, name: %[1]s}
  path: %[5]s
`, name, kind, url, ref, path)
}

func renderFiles(t *testing.T, files map[string]string, opts render.Options) *render.Result {
	t.Helper()
	dir := t.TempDir()
	remotetest.WriteFiles(t, dir, files)
	results, err := render.OnDisk(t.Context(), []string{dir}, dir, func(...string) bool { return false }, opts)
	if err != nil {
		t.Fatal(err)
	}
	return results[0].Result
}

// wantOutcome compares the ConfigMaps that units apply, the gaps and the failures, each with its place.
func wantOutcome(t *testing.T, result *render.Result, want ...string) {
	t.Helper()
	var got []string
	for _, cluster := range result.Clusters {
		for _, o := range cluster.Objects {
			if at := o.Locate("metadata", "name"); o.Value["kind"] == "ConfigMap" && o.Root.Unit.Kind != "" {
				got = append(got, fmt.Sprintf("%s %s:%d", o.Value.Ref().Name, at.File, at.Line))
			}
		}
	}
	for _, gap := range result.Gaps {
		got = append(got, "gap: "+gap.Fetch.Setting+" "+gap.Fetch.URL)
	}
	for _, failure := range result.Failures {
		got = append(got, failure.Error())
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func listing(site *remotetest.Site) render.Options {
	return render.Options{Settings: bundles.Settings{Render: bundles.RenderSettings{
		Repositories: []string{site.URL + "/git/fleet"}, Sources: []string{site.URL + "/git", site.OCI, site.CDN}, Bases: []string{site.URL + "/git"},
	}}}
}

func TestFluxIsFollowedIntoListedSources(t *testing.T) {
	site := remotetest.Start(t, true)
	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	apps, fleet := site.AddRepo(t, "apps"), site.AddRepo(t, "fleet")
	commit := apps.Commit(t, map[string]string{
		"web/a.yaml": marker("web"), "web/left-out.yaml": marker("left-out"), ".sourceignore": "left-out.yaml\n",
		"web/inner.yaml": fluxFrom("inner", "OCIRepository", site.OCI+"/packed", "{semver: 1.x}", "./"), "broken/a.yaml": "kind: [",
	})
	site.AddArtifact("packed", "1.0.0", remotetest.FluxLayer, remotetest.Archive(map[string]string{"a.yaml": marker("packed")}))
	fleet.Commit(t, map[string]string{"db/a.yaml": marker("db-released")})
	fleet.Git(t, "tag", "v1")
	files := map[string]string{
		"clusters/prod/web.yaml": fluxFrom("web", "GitRepository", apps.URL, "{branch: main}", "./web"),
		"clusters/prod/db.yaml":  fluxFrom("db", "GitRepository", fleet.URL, "{tag: v1}", "./db"),
		"db/a.yaml":              marker("db-unreleased"),
	}

	unlisted := listing(site)
	unlisted.Settings.Render.Sources = nil
	wantOutcome(t, renderFiles(t, files, unlisted), "db-unreleased db/a.yaml:3", "gap: render.sources "+apps.URL, "gap: render.sources "+fleet.URL)
	if sent := site.Requests(); len(sent) > 0 {
		t.Fatalf("nothing is listed, but the site was sent %v", sent)
	}

	files["clusters/prod/gone.yaml"] = fluxFrom("gone", "GitRepository", apps.URL, "{branch: gone}", "./web")
	files["clusters/prod/path.yaml"] = fluxFrom("path", "GitRepository", apps.URL, "{branch: main}", "./absent")
	var progress []string
	opts := listing(site)
	opts.Progress = func(done, total int) { progress = append(progress, fmt.Sprint(done, "/", total)) }
	wantOutcome(t, renderFiles(t, files, opts),
		"web clusters/prod/web.yaml:10", "packed clusters/prod/web.yaml:10", "db-released clusters/prod/db.yaml:10",
		"clusters/prod/gone.yaml:10: Kustomization flux-system/gone: what it takes from another repository, "+apps.URL+": the repository has no such branch or tag",
		"clusters/prod/path.yaml:11: Kustomization flux-system/path: absent: file does not exist; its source is 127.0.0.1/git/apps@"+commit[:12])
	if got := strings.Join(progress, " "); !strings.HasPrefix(got, "0/4 1/4 2/4 3/4 4/4") {
		t.Errorf("the progress was %s", got)
	}
}

func TestAnArtifactThatIsPackedFromASubfolder(t *testing.T) {
	opts := render.Options{Settings: bundles.Settings{Render: bundles.RenderSettings{Artifacts: []bundles.Artifact{{URL: "oci://registry.example.test/fleet", Path: "deploy"}}}}}
	wantOutcome(t, renderFiles(t, map[string]string{
		"clusters/prod/web.yaml": fluxFrom("web", "OCIRepository", "oci://registry.example.test/fleet", "{tag: latest}", "./web"),
		"deploy/web/a.yaml":      marker("web"),
	}, opts), "web deploy/web/a.yaml:3")
}

func TestArgoIsFollowedIntoListedSources(t *testing.T) {
	site := remotetest.Start(t, false)
	apps := site.AddRepo(t, "apps")
	apps.Commit(t, map[string]string{"teams/a/a.yaml": marker("a"), "teams/b/b.yaml": marker("b"), "teams/b/kustomization.yaml": "resources: [b.yaml]\nnameSuffix: -built\n"})
	wantOutcome(t, renderFiles(t, map[string]string{"teams/local/a.yaml": marker("local"), "set.yaml": fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: teams, namespace: argocd}
spec:
  generators: [{git: {repoURL: %[1]q, revision: HEAD, directories: [{path: "teams/*"}]}}]
  template:
    metadata: {name: "{{path.basename}}"}
    spec:
      source: {repoURL: %[1]q, targetRevision: main, path: "{{path}}"}
`, apps.URL)}, listing(site)), "a set.yaml:9", "b-built set.yaml:9")
}

func TestABaseThatCannotBeFetchedLosesNoLocalObject(t *testing.T) {
	site := remotetest.Start(t, true)
	result := renderFiles(t, map[string]string{"a.yaml": marker("local"), "kustomization.yaml": "resources: [a.yaml, '" + site.URL + "/git/install.yaml']\n"}, listing(site))
	wantOutcome(t, result, "kustomization.yaml:1: the remote base "+site.URL+"/git/install.yaml: 401 Unauthorized")
	if len(result.Clusters) != 1 || len(result.Clusters[0].Objects) != 1 {
		t.Errorf("got the clusters %v", result.Clusters)
	}
}

func TestAMoveToARefThatCanChangeIsAnUnknownChange(t *testing.T) {
	site := remotetest.Start(t, false)
	apps, fleet := site.AddRepo(t, "apps"), site.AddRepo(t, "fleet")
	commit := apps.Commit(t, map[string]string{"web/a.yaml": marker("web"), "web/kustomization.yaml": "resources: [a.yaml]\n"})
	apps.Git(t, "branch", "wip")
	apps.Git(t, "tag", "v1")
	fleet.Commit(t, map[string]string{"web/a.yaml": marker("web")})
	fleet.Git(t, "branch", "wip")
	const packed = "oci://registry.example.test/fleet"
	git := func(url, ref string) string { return fluxFrom("web", "GitRepository", url, ref, "./web") }
	oci := func(name, tag string) string {
		return fluxFrom(name, "OCIRepository", packed, "{tag: "+tag+"}", "./web")
	}
	base := func(ref string) string { return "resources: ['" + apps.URL + "//web?ref=" + ref + "']\n" }
	for _, tc := range []struct{ name, before, after, want string }{
		{"to another branch of this repository", git(fleet.URL, "{branch: main}"), git(fleet.URL, "{branch: wip}"), fleet.URL + "@wip"},
		{"to another repository", git(fleet.URL, "{branch: main}"), git(apps.URL, "{branch: main}"), apps.URL + "@main"},
		{"to a tag", git(apps.URL, "{branch: main}"), git(apps.URL, "{tag: v1}"), apps.URL + "@refs/tags/v1"},
		{"to a commit", git(apps.URL, "{branch: main}"), git(apps.URL, "{commit: '"+commit+"'}"), ""},
		{"back to these files", git(fleet.URL, "{branch: wip}"), git(fleet.URL, "{branch: main}"), ""},
		{"staying on a branch", git(apps.URL, "{branch: wip}"), git(apps.URL, "{branch: wip}") + "  targetNamespace: other\n", ""},
		{"to another tag of a packed artifact", oci("web", "latest"), oci("web", "wip"), packed + "@wip"},
		{"one more unit on a packed artifact", oci("web", "latest"), oci("web", "latest") + "---\n" + oci("more", "latest"), ""},
		{"a base to a branch", base("v1"), base("wip"), apps.URL + "@wip"},
		{"a base to a tag", base("wip"), base("v1"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			file := "clusters/prod/web.yaml"
			if strings.HasPrefix(tc.before, "resources") {
				file = "clusters/prod/kustomization.yaml"
			}
			opts := listing(site)
			opts.Settings.Render.Artifacts = []bundles.Artifact{{URL: packed}}
			before := renderFiles(t, map[string]string{file: tc.before, "web/a.yaml": marker("web")}, opts)
			opts.Previous, opts.Proposed = before, true
			after := renderFiles(t, map[string]string{file: tc.after, "web/a.yaml": marker("web")}, opts)
			changes, _ := render.Compare(before, after, []string{file}).Unknowns(func(string, unit.Key) bool { return false })
			var got []string
			for _, change := range changes {
				got = append(got, change.After.Source)
			}
			if strings.Join(got, " ") != tc.want || len(before.Unknown)+len(after.Unknown) > 0 {
				t.Errorf("got %q, want %q; unknown are %v and %v", got, tc.want, before.Unknown, after.Unknown)
			}
		})
	}
}
