package follow

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

func TestAStateIsBuiltOnceUnlessThereIsAReasonToTryAgain(t *testing.T) {
	build := func(id int64, fingerprint string, outcome api.BuildOutcome, age time.Duration) store.Build {
		return store.Build{Fingerprint: fingerprint, Build: api.Build{ID: id, Outcome: outcome, Time: time.Now().Add(-age)}}
	}
	for _, tc := range []struct {
		name     string
		handled  sighting
		previous store.Build
		want     bool
	}{
		{"a server that has just started builds", sighting{}, build(7, "present", api.BuildPublished, 0), true},
		{"a new state is built", sighting{"earlier", 7}, build(7, "earlier", api.BuildPublished, 0), true},
		{"another replica's build of it is enough", sighting{"earlier", 7}, build(8, "present", api.BuildPublished, 0), false},
		{"a lagging replica does not publish its state again", sighting{"present", 7}, build(8, "later", api.BuildPublished, 0), false},
		{"a restored database gets the state again", sighting{"present", 7}, build(3, "earlier", api.BuildPublished, 0), true},
		{"a fresh failure stands", sighting{"present", 7}, build(7, "present", api.BuildFailed, 0), false},
		{"a failure is tried again after five minutes", sighting{"present", 7}, build(7, "present", api.BuildFailed, 5*time.Minute+time.Second), true},
		{"an old success is not built again", sighting{"present", 7}, build(7, "present", api.BuildPublished, time.Hour), false},
	} {
		f := &Follower{handled: tc.handled}
		if got := f.needsBuild(sighting{"present", tc.previous.ID}, tc.previous); got != tc.want {
			t.Errorf("%s: needsBuild = %t, want %t", tc.name, got, tc.want)
		}
	}
}

func TestALocationThatCannotHoldThePolicyIsRefused(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "remit.yaml"), "{}")
	for _, tc := range []struct {
		at   Location
		want string
	}{
		{Location{Policy: dir, Subdir: "policy/../.."}, "leads out of the policy"},
		{Location{Policy: filepath.Join(dir, "absent")}, "neither a directory nor a git URL; start one with: remit init DIR"},
		{Location{Policy: filepath.Join(dir, "remit.yaml")}, "neither a directory nor a git URL"},
	} {
		if _, err := OpenSource(t.Context(), tc.at, t.TempDir()); err == nil || !strings.Contains(describe(err), tc.want) {
			t.Errorf("OpenSource(%+v) = %v, want %q", tc.at, err, tc.want)
		}
	}
}

// read lists the files of a location's present state.
func read(t *testing.T, at Location) (string, error) {
	t.Helper()
	source, err := OpenSource(t.Context(), at, t.TempDir())
	releasetest.Check(t, err)
	present, err := source.look(t.Context())
	if err != nil {
		return "", err
	}
	files, _, err := present.read(t.Context())
	return strings.Join(slices.Sorted(maps.Keys(files)), " "), err
}

func TestALinkThatCouldHideARuleIsFollowedOrFailsTheBuild(t *testing.T) {
	const plain = "cluster/a/rule.rego shared/b.rego"
	for _, tc := range []struct {
		name, link, target string
		throughGit         bool
		files, refusal     string
	}{
		{"a directory follows a link to a folder", "lib", "shared", false, "cluster/a/rule.rego lib/b.rego shared/b.rego", ""},
		{"a directory refuses a broken link among its rules", "forge", "absent", false, "", "forge: no such file"},
		{"a directory refuses a broken link to its settings", "remit.yaml", "absent", false, "", "remit.yaml: no such file"},
		{"a directory refuses a loop among its rules", "cluster/up", "..", false, "", "cluster/up is a link to a folder that holds it"},
		{"a directory ignores a broken link elsewhere", "docs", "absent", false, plain, ""},
		{"git follows a link to a file", "cluster/b.rego", "../shared/b.rego", true, "cluster/a/rule.rego cluster/b.rego shared/b.rego", ""},
		{"git refuses a link to a folder of rules", "lib", "shared", true, "", "lib is a link to something other than a file"},
		{"git ignores a link to a folder elsewhere", "docs", "shared", true, plain, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			repo := harness.NewRepo(t)
			for _, name := range []string{"cluster/a/rule.rego", "cluster/a/.draft.rego", "cluster/a/README.md", ".github/ci.yaml", "shared/b.rego"} {
				repo.Write(t, name, "text")
			}
			releasetest.Check(t, os.Symlink(tc.target, filepath.Join(repo.Dir, tc.link)))
			at := Location{Policy: repo.Dir}
			if tc.throughGit {
				at.Ref = repo.Commit(t, "Start")
				repo.Write(t, "cluster/uncommitted.rego", "text")
			}
			files, err := read(t, at)
			if files != tc.files || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %q, %v, want %q, %q", files, err, tc.files, tc.refusal)
			}
		})
	}
}

func TestADirectoryIsNotReadWhileItsPolicyChanges(t *testing.T) {
	for _, tc := range []struct {
		written string
		want    error
	}{{"cluster/a/rule.rego", errInFlux}, {"cluster/b/rule.rego", errInFlux}, {"README.md", nil}, {"cluster/a/.draft.rego", nil}} {
		t.Run(tc.written+" is written", func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			harness.WriteFile(t, filepath.Join(dir, "cluster/a/rule.rego"), "text")
			present, err := dirSource(dir).look(t.Context())
			releasetest.Check(t, err)
			harness.WriteFile(t, filepath.Join(dir, tc.written), "longer text")
			if _, _, err := present.read(t.Context()); !errors.Is(err, tc.want) {
				t.Errorf("read = %v, want %v", err, tc.want)
			}
		})
	}
}

func TestASourceTellsAMissingCommitFromOneThatIsNoAncestor(t *testing.T) {
	repo := harness.NewRepo(t)
	commit := func(text string) string {
		repo.Write(t, "remit.yaml", text)
		return repo.Commit(t, text)
	}
	first, tip, later := commit("first"), commit("tip"), commit("later")
	repo.Git(t, "switch", "--orphan", "apart")
	for _, tc := range []struct {
		name, commit    string
		contains, known bool
	}{
		{"an ancestor", first, true, true},
		{"a descendant", later, false, true},
		{"a commit of another history", commit("unrelated"), false, true},
		{"a commit that has not arrived", strings.Repeat("a", 40), false, false},
	} {
		if contains, known := dirSource(repo.Dir).Contains(t.Context(), tip, tc.commit); contains != tc.contains || known != tc.known {
			t.Errorf("%s gives %t, %t, want %t, %t", tc.name, contains, known, tc.contains, tc.known)
		}
	}
}
