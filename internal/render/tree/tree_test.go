package tree_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/test/harness"
)

// bothTrees gives one repository as a folder and as a commit, which must behave alike.
func bothTrees(t *testing.T) map[string]tree.FS {
	repo := harness.NewRepo(t)
	repo.Write(t, "apps/web/pod.yaml", "pod")
	repo.Write(t, "apps/api/pod.yaml", "api")
	for name, target := range map[string]string{"apps/short": "web", "loop": "loop", "up": "../outside", "absolute": repo.Dir + "/apps"} {
		if err := os.Symlink(target, filepath.Join(repo.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	disk, err := tree.OpenDir(repo.Dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { disk.Close() })
	return map[string]tree.FS{"folder": disk, "commit": openCommit(t, repo.Dir, repo.Commit(t, "Add apps"))}
}

func openCommit(t *testing.T, dir, revision string) *tree.Commit {
	commit, err := tree.OpenCommit(t.Context(), dir, revision)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { commit.Close() })
	return commit
}

// read gives a file's content, or else the error's text.
func read(fsys tree.FS, name string) string {
	data, err := tree.Read(fsys, name)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func TestReadFollowsLinksOnlyInsideTheTree(t *testing.T) {
	for kind, fsys := range bothTrees(t) {
		for name, want := range map[string]string{
			"apps/web/pod.yaml":          "pod",
			"./apps/short/pod.yaml":      "pod",
			"apps/short/../api/pod.yaml": "api",
			"apps/web":                   "apps/web is a folder, not a file",
			"apps/web/pod.yaml/more":     "apps/web/pod.yaml/more: file does not exist",
			".git/config":                ".git/config: file does not exist",
			"../outside":                 "../outside leads out of the repository",
			"up":                         "up leads out of the repository",
			"absolute/web/pod.yaml":      "the link absolute leads out of the repository",
			"loop":                       "loop: links form a cycle",
		} {
			if got := read(fsys, name); got != want {
				t.Errorf("%s: %s gives %q, want %q", kind, name, got, want)
			}
		}
	}
}

func TestWalkAndGlobGoInOrderAndFollowNoLink(t *testing.T) {
	for kind, fsys := range bothTrees(t) {
		var visited []string
		err := tree.Walk(fsys, "apps", func(name string, _ tree.Kind) error {
			if visited = append(visited, name); name == "apps/api" {
				return fs.SkipDir
			}
			return nil
		})
		if diff := cmp.Diff([]string{"apps/api", "apps/short", "apps/web", "apps/web/pod.yaml"}, visited); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", kind, err, diff)
		}
		matches, err := tree.Glob(fsys, "apps/*/*.yaml")
		if diff := cmp.Diff([]string{"apps/api/pod.yaml", "apps/web/pod.yaml"}, matches); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", kind, err, diff)
		}
		if _, err := tree.Glob(fsys, "apps/["); err == nil {
			t.Errorf("%s: a broken pattern was accepted", kind)
		}
	}
}

func TestACommitDoesNotHoldItsSubmodules(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Git(t, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",vendor")
	repo.Git(t, "commit", "--quiet", "--message", "Add a submodule")
	if got := read(openCommit(t, repo.Dir, "HEAD"), "vendor/pod.yaml"); got != "vendor/pod.yaml is in a git submodule" {
		t.Errorf("got %q", got)
	}
	if _, err := tree.OpenCommit(t.Context(), repo.Dir, "no-such-branch"); err == nil || !strings.Contains(err.Error(), "no-such-branch") {
		t.Errorf("an unknown revision gives %v", err)
	}
}

func virtual(pairs ...string) tree.FS {
	files := map[string]tree.Content{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = tree.Content{Data: []byte(pair[1])}
	}
	return tree.NewVirtual(files)
}

func TestACopiedFileKeepsItsOrigin(t *testing.T) {
	apps := tree.Sub(virtual("apps/web/pod.yaml", "pod"), "apps")
	artifact := tree.NewVirtual(map[string]tree.Content{"out/copy.yaml": {From: apps, Path: "web/pod.yaml"}})
	got := []string{read(artifact, "out/copy.yaml"), artifact.Origin("out/copy.yaml"), artifact.Origin("out")}
	if diff := cmp.Diff([]string{"pod", "apps/web/pod.yaml", "apps/web"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARecorderNoticesOnlyChangesToWhatWasRead(t *testing.T) {
	recorder := tree.Record(virtual("web/pod.yaml", "pod", "api/pod.yaml", "api"))
	before := tree.Digest(recorder, "web")
	if tree.Is(recorder, "patch.yaml", tree.File) {
		t.Error("patch.yaml exists")
	}
	if diff := cmp.Diff([]string{"patch.yaml", "web", "web/pod.yaml"}, slices.Sorted(slices.Values(recorder.Inputs()))); diff != "" {
		t.Error(diff)
	}
	for _, tc := range []struct {
		name                  string
		other                 tree.FS
		unchanged, sameDigest bool
	}{
		{"a file that was not read changes", virtual("web/pod.yaml", "pod", "api/pod.yaml", "new"), true, true},
		{"a file that was read changes", virtual("web/pod.yaml", "new"), false, false},
		{"a listed folder gains a file", virtual("web/pod.yaml", "pod", "web/more.yaml", ""), false, false},
		{"a missing file appears", virtual("web/pod.yaml", "pod", "patch.yaml", ""), false, true},
	} {
		if unchanged, sameDigest := recorder.Unchanged(tc.other), tree.Digest(tc.other, "web") == before; unchanged != tc.unchanged || sameDigest != tc.sameDigest {
			t.Errorf("%s: unchanged is %v, and the same digest %v", tc.name, unchanged, sameDigest)
		}
	}
}

func TestUnderAndRelRespectWholeNames(t *testing.T) {
	if tree.Under("apps-old/web", "apps") || !tree.Under("apps", "apps") || !tree.Under("apps/web", ".") {
		t.Error("Under is wrong")
	}
	if got := []string{tree.Rel("apps/web", "apps"), tree.Rel("apps", "apps"), tree.Rel("apps", ".")}; !slices.Equal(got, []string{"web", ".", "apps"}) {
		t.Errorf("Rel gives %q", got)
	}
}
