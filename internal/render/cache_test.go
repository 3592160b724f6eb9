package render

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/test/harness"
)

func fluxKustomization(name, fields string) string {
	return "---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system},\n" +
		" spec: {sourceRef: {kind: GitRepository, name: flux-system}, " + fields + "}}\n"
}

func namedQuota(name, memory string) string {
	return strings.Replace(quota(memory), "name: quota", "name: "+name, 1)
}

// alternatives lists what each file of a generated repository may hold. The first is what it
// starts with, the empty text leaves it out, and a text that starts with "->" makes it a link.
var alternatives = map[string][]string{
	"clusters/one/source.yaml": {"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, spec: {url: 'https://git.example.test/a.git'}}"},
	"clusters/one/live.yaml": {
		fluxKustomization("live", "path: live"), fluxKustomization("live", "path: live, targetNamespace: other"),
		fluxKustomization("live", "path: live, components: [../extra], ignoreMissingComponents: true"),
	},
	"clusters/one/loose.yaml": {
		fluxKustomization("loose", "path: loose, postBuild: {substitute: {SIZE: 1Gi}}"), fluxKustomization("loose", "path: loose, postBuild: {substitute: {SIZE: 2Gi}}"), "",
	},
	"live/kustomization.yaml": {
		"namespace: live\nresources: [../base]\n", "resources: [../base]\npatchesStrategicMerge: [patch.yaml]\n", "resources: [../base]\npatches: [{path: patch.yaml}]\n",
		"resources: [../base]\nconfigMapGenerator: [{name: settings, files: [notes.txt]}]\n", "resources: [../base, 'https://git.example.test/b.git?ref=v1']\n",
	},
	"live/patch.yaml":          {quota("3Gi"), quota("4Gi"), ""},
	"live/notes.txt":           {"one", "two"},
	"base/kustomization.yaml":  {"resources: [quota.yaml]\n", "namePrefix: a-\nresources: [quota.yaml]\n", ""},
	"base/kustomization.yml":   {"", "resources: [quota.yaml, ../loose/a.yaml]\n"},
	"base/quota.yaml":          {quota("1Gi"), quota("2Gi"), "# It moves down a line.\n" + quota("1Gi"), "->../live/patch.yaml", "kind: ["},
	"extra/kustomization.yaml": {"", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {extra: 'yes'}}"},
	"loose/a.yaml":             {namedQuota("a", "${SIZE}"), namedQuota("a", "5Gi")},
	"loose/b.yaml":             {"", namedQuota("b", "6Gi")},
	"loose/deep/c.yaml":        {"", namedQuota("c", "7Gi")},
	"loose/kustomization.yaml": {"", "resources: [a.yaml]\n"},
	".sourceignore":            {"", "b.yaml\n", "/loose/a.yaml\n"},
}

func setFile(t *testing.T, repo *harness.Repo, name, text string) {
	t.Helper()
	path := filepath.Join(repo.Dir, name)
	err := os.RemoveAll(path)
	if target, isLink := strings.CutPrefix(text, "->"); isLink && err == nil {
		err = os.Symlink(target, path)
	} else if text != "" {
		repo.Write(t, name, text)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// everything lists all that a verdict or a report can take from a result.
func everything(result *Result) (lines []string) {
	for _, cluster := range result.Clusters {
		for _, root := range cluster.Roots {
			lines = append(lines, fmt.Sprint("root ", cluster.Name, root.Unit, root.Path, root.Inputs))
		}
		for _, o := range cluster.Objects {
			lines = append(lines, fmt.Sprintf("object %s %#v %v %v", cluster.Name, o.Value, o.Unknown, o.Locate()))
			nested.Leaves(map[string]any(o.Value), func(path []string, leaf any) {
				lines = append(lines, fmt.Sprintf("%v %T %v", path, leaf, o.Locate(path...)))
			})
		}
	}
	for _, u := range result.Unknown {
		lines = append(lines, fmt.Sprint("unknown ", u.Position, u.What, u.Digest, slices.Compact(slices.Sorted(slices.Values(u.Inputs)))))
	}
	return append(lines, fmt.Sprint(result.Unused, result.Unreadable, result.Skipped))
}

// cacheContents gives the bytes of each file in a cache folder.
func cacheContents(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[name] = harness.ReadFile(t, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestCachedAndUncachedRendersAgree(t *testing.T) {
	names := slices.Sorted(maps.Keys(alternatives))
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, repo, cache := rand.New(rand.NewPCG(seed, 0)), harness.NewRepo(t), t.TempDir()
			for _, name := range names {
				setFile(t, repo, name, alternatives[name][0])
			}
			var previous *Result
			for step := range 16 {
				name := names[r.IntN(len(names))]
				text := alternatives[name][r.IntN(len(alternatives[name]))]
				setFile(t, repo, name, text)
				repo.Write(t, "step.txt", fmt.Sprint(step))
				commit := repo.Commit(t, "Change")
				render := func(opts Options) *Result {
					result, err := Commit(t.Context(), repo.Dir, commit, opts)
					if err != nil {
						t.Fatal(err)
					}
					return result
				}
				want := everything(render(Options{}))
				stale := render(Options{CacheDir: cache})
				filled := cacheContents(t, cache)
				warm := render(Options{CacheDir: cache})
				// A build that is stored again is encrypted anew, so any miss shows.
				if len(filled) < 3 || !maps.Equal(filled, cacheContents(t, cache)) {
					t.Fatalf("step %d: a second render did not take its builds from the %d files of the cache", step, len(filled))
				}
				previous = render(Options{CacheDir: cache, Previous: previous})
				for how, result := range map[string]*Result{"the cache of earlier commits": stale, "a warm cache": warm, "the previous result": previous} {
					if diff := cmp.Diff(want, everything(result)); diff != "" {
						t.Fatalf("step %d, with %s, after %s became %q:\n%s", step, how, name, text, diff)
					}
				}
			}
		})
	}
}

func TestADamagedCacheChangesNothing(t *testing.T) {
	repo, cache := overlays(t), t.TempDir()
	want := everything(commitOf(t, repo, Options{CacheDir: cache}))
	for name, content := range cacheContents(t, cache) {
		if len(filepath.Base(name)) == 64 {
			harness.WriteFile(t, name, strings.Replace(content, `"Objects":"`, `"Objects":"AAAA`, 1))
		}
	}
	repo.Write(t, "README.md", "")
	if diff := cmp.Diff(want, everything(commitOf(t, repo, Options{CacheDir: cache}))); diff != "" {
		t.Error(diff)
	}
}

func TestNoBuildIsCachedWhereAChangeCouldWrite(t *testing.T) {
	repo := overlays(t)
	cache := filepath.Join(repo.Dir, ".cache")
	harness.WriteFile(t, filepath.Join(cache, ".keep"), "")
	commitOf(t, repo, Options{CacheDir: cache})
	if contents := cacheContents(t, cache); len(contents) != 1 {
		t.Errorf("the cache holds %v", slices.Collect(maps.Keys(contents)))
	}
}
