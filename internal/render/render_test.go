package render

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/test/harness"
)

func quota(memory string) string {
	return "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota}\nspec:\n  hard:\n    limits.memory: " + memory + "\n"
}

func overlays(t *testing.T) *harness.Repo {
	repo := harness.NewRepo(t)
	for _, team := range []string{"a", "b"} {
		repo.Write(t, "bases/"+team+"/kustomization.yaml", "resources: [quota.yaml]\n")
		repo.Write(t, "bases/"+team+"/quota.yaml", quota("1Gi"))
		repo.Write(t, "live/"+team+"/kustomization.yaml", "namespace: "+team+"\nresources: [../../bases/"+team+"]\n")
	}
	return repo
}

func commitOf(t *testing.T, repo *harness.Repo, opts Options) *Result {
	t.Helper()
	result, err := Commit(t.Context(), repo.Dir, repo.Commit(t, "Change"), opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func memories(result *Result) (found []string) {
	for _, cluster := range result.Clusters {
		for _, o := range cluster.Objects {
			found = append(found, strings.TrimSpace(cluster.Name+" "+o.Value.Ref().Namespace+" "+o.Value.Text("spec", "hard", "limits.memory")))
		}
	}
	return found
}

func TestAChangeRendersOnlyTheRootsThatItReaches(t *testing.T) {
	repo := overlays(t)
	before := commitOf(t, repo, Options{})
	repo.Write(t, "bases/b/quota.yaml", quota("2Gi"))
	after := commitOf(t, repo, Options{Previous: before})
	if diff := cmp.Diff([]string{"a 1Gi", "b 2Gi"}, memories(after)); diff != "" {
		t.Error(diff)
	}
	for _, root := range after.Clusters[0].Roots {
		if root.Reused != (root.Path == "live/a") {
			t.Errorf("%s: reused is %v", root.Path, root.Reused)
		}
	}
}

func TestThePolicyCanNameEachClustersRoots(t *testing.T) {
	settings := bundles.Settings{Clusters: []bundles.Cluster{{Name: "east", Roots: []string{"live/a"}}, {Name: "west", Roots: []string{"live"}}}}
	if diff := cmp.Diff([]string{"east a 1Gi", "west a 1Gi", "west b 1Gi"}, memories(commitOf(t, overlays(t), Options{Settings: settings}))); diff != "" {
		t.Error(diff)
	}
}

func TestAProposedChangeCannotHideARoot(t *testing.T) {
	repo := overlays(t)
	before := commitOf(t, repo, Options{})
	// The reconciler still applies live/a, whatever a new overlay makes of it.
	repo.Write(t, "bases/a/quota.yaml", quota("9Ti"))
	repo.Write(t, "decoy/kustomization.yaml", "resources: [../live/a]\npatches: [{target: {name: quota}, patch: '[{\"op\": \"remove\", \"path\": \"/spec\"}]'}]\n")
	if got := memories(commitOf(t, repo, Options{Previous: before, Proposed: true})); !slices.Contains(got, "a 9Ti") {
		t.Errorf("got %q", got)
	}
}

func TestABuildIsStoppedAtItsTimeLimit(t *testing.T) {
	result := commitOf(t, overlays(t), Options{Limits: Limits{Time: time.Nanosecond}})
	if len(result.Failures) == 0 || !errors.Is(result.Failures[0], bound.ErrLimit) {
		t.Errorf("got %v", result.Failures)
	}
}

func TestFilesRenderAlikeHoweverTheyWereSaved(t *testing.T) {
	utf16 := func(text string) string {
		out := "\xff\xfe"
		for _, c := range []byte(text) {
			out += string([]byte{c, 0})
		}
		return out
	}
	for name, save := range map[string]func(string) string{
		"CRLF":   func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":    func(text string) string { return "\ufeff" + text },
		"UTF-16": utf16,
		"marked": func(text string) string { return "--- # start\n" + text + "...\n" },
	} {
		t.Run(name, func(t *testing.T) {
			repo := harness.NewRepo(t)
			repo.Write(t, "kustomization.yaml", save("namespace: a\nresources: [quota.yaml]\npatches: [{path: raise.yaml}]\n"))
			repo.Write(t, "quota.yaml", save(quota("1Gi")))
			repo.Write(t, "raise.yaml", save(quota("2Gi")))
			result := commitOf(t, repo, Options{})
			if diff := cmp.Diff([]string{"a 2Gi"}, memories(result)); diff != "" {
				t.Errorf("%v\n%s", result.Failures, diff)
			}
		})
	}
}
