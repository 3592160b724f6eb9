package gitrepo_test

import (
	"errors"
	"testing"

	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/test/harness"
)

func TestAMirrorCommitsRevertsAndPushes(t *testing.T) {
	must := func(value string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	work := harness.NewRepo(t)
	work.Write(t, "a b/é.yaml", "one\r\n")
	work.Write(t, "other", "1")
	work.Git(t, "add", "--chmod=+x", "a b")
	work.Git(t, "config", "core.fileMode", "false")
	work.Push(t, "Start")
	work.Write(t, "other", "2")
	guilty := work.Push(t, "Guilty")
	work.Write(t, "later", "3")
	tip := work.Push(t, "Later")
	mirror, err := gitrepo.Mirror(t.Context(), t.TempDir(), gitrepo.Remote{URL: work.URL})
	must("", err)
	must("", mirror.Fetch(t.Context()))

	fixed := must(mirror.CommitFiles(t.Context(), tip, map[string][]byte{"a b/é.yaml": []byte("two\r\n")}, "Fix it"))
	reverted := must(mirror.Revert(t.Context(), tip, guilty, "Revert it"))
	must("", mirror.MoveBranch(t.Context(), "remit/fix", "", fixed))
	must("", mirror.MoveBranch(t.Context(), "remit/revert", "", reverted))
	work.Git(t, "fetch", "--quiet")
	for branch, want := range map[string]string{"fix": "Remit " + tip + " Fix it\n\n1\t1\ta b/é.yaml", "revert": "Remit " + tip + " Revert it\n\n1\t1\tother"} {
		if got := work.Git(t, "-c", "core.quotePath=false", "show", "--numstat", "--summary", "--format=%an %P %s", "origin/remit/"+branch); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	if mirror.MoveBranch(t.Context(), "remit/fix", "", reverted) == nil || mirror.MoveBranch(t.Context(), "remit/fix", reverted, "") == nil {
		t.Error("a branch was moved from where it is not")
	}
	must("", mirror.MoveBranch(t.Context(), "remit/fix", fixed, ""))
	if _, err := mirror.CommitFiles(t.Context(), tip, map[string][]byte{"a b": nil}, "Fix it"); err == nil {
		t.Error("a folder was replaced")
	}
	work.Write(t, "other", "4")
	tip = work.Push(t, "Conflict")
	must("", mirror.Fetch(t.Context()))
	if _, err := mirror.Revert(t.Context(), tip, guilty, "Revert it"); !errors.Is(err, gitrepo.ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
}
