package gate

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
)

func (w *world) atOrigin(args ...string) string {
	return w.git.Git(w.t, append([]string{"-C", w.origin()}, args...)...)
}

// tagAt sweeps, and wants the tag at a commit.
func (w *world) tagAt(commit, when string) {
	w.t.Helper()
	w.sweep()
	if got := w.atOrigin("rev-parse", "refs/tags/remit/main^{commit}"); got != commit {
		w.t.Fatalf("%s the tag is at %s, want %s\n%s\n%q", when, got, commit, w.atOrigin("log", "--oneline", "--first-parent", "main"), w.reports("tag-held"))
	}
}

func newTagged(t *testing.T) (w *world, start string) {
	w = newWorld(t, forge.GitHub, withTag)
	start = w.git.Git(t, "rev-parse", "main")
	w.tagAt(start, "at first")
	return w, start
}

func TestTheTagWaitsUntilARefusedChangeIsUndone(t *testing.T) {
	t.Parallel()
	w, _ := newTagged(t)
	good := w.land(files{"README": "two\n"})
	bad := w.land(raise)
	w.tagAt(good, "after a merge without authority")
	w.land(files{"README": "three\n"})
	w.tagAt(good, "after a good commit on top")
	w.reported("tag-held", 1, acceptedDir+bad)

	undone := w.land(files{"quota.yaml": quota("8Gi")})
	w.tagAt(undone, "after the revert")
	w.reported("tag-moving", 1, "has been undone or accepted")
	w.reported("tag-corrected", 0, "")
}

func TestNoChangeThatPassesLaundersARefusedOne(t *testing.T) {
	t.Parallel()
	for name, later := range map[string][]files{
		"a cut that stays above the ceiling": {{"quota.yaml": quota("48Gi")}},
		"a move":                             {{"quota.yaml": "", "moved.yaml": quota("64Gi")}},
		"a copy, and a revert of the first":  {{"copy.yaml": quota("64Gi")}, {"quota.yaml": quota("8Gi")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, start := newTagged(t)
			w.land(raise)
			for _, change := range later {
				w.land(change)
			}
			w.tagAt(start, "after it")
		})
	}
}

func TestAPullRequestMarkedAsMergedAtALaterCommitLendsItNoApproval(t *testing.T) {
	t.Parallel()
	w, start := newTagged(t)
	// The pull request has two commits, so that a run of two on the branch can pass for its rebase.
	side := w.push("paula", "side", files{"README": "two\n"})
	w.git.Git(t, "switch", "--quiet", "--force-create", "topic", "main")
	w.git.Git(t, "merge", "--quiet", "--no-ff", "--no-edit", side)
	w.git.Git(t, "push", "--quiet", "origin", "topic")
	head := w.git.Git(t, "rev-parse", "HEAD")
	w.PushCommit("paula", "topic", head)
	number := w.OpenPull("paula", "topic")
	w.Review("pete", number, forgetest.Approve)

	w.git.Git(t, "switch", "--quiet", "--force-create", "main", head)
	w.git.Write(t, "quota.yaml", quota("64Gi"))
	w.MergeAs(number, w.git.Push(t, "Raise the quota"))
	w.tagAt(start, "after a raise that the approved pull request did not hold")
}

func TestWhatIsLeftOfARefusedChangeMayBeHarmless(t *testing.T) {
	t.Parallel()
	w, _ := newTagged(t)
	w.push("paula", "main", raise)
	w.tagAt(w.land(files{"quota.yaml": quota("16Gi")}), "after a cut to below the ceiling")
}

func TestARefusedChangeThatIsForcedOutIsUndone(t *testing.T) {
	t.Parallel()
	w, start := newTagged(t)
	w.push("paula", "main", raise)
	w.tagAt(start, "after a direct push")
	w.git.Git(t, "reset", "--hard", start)
	w.git.Git(t, "push", "--force", "origin", "main")
	w.PushCommit("pete", "main", start)
	w.tagAt(w.land(files{"README": "two\n"}), "after the rewrite")
}

func TestATeamAcceptsARefusedChangeOnRecord(t *testing.T) {
	t.Parallel()
	w, start := newTagged(t)
	bad := w.land(raise)
	w.land(files{acceptedDir + bad: "I say so.\n"})
	p := w.propose(files{acceptedDir + bad: "The launch needs it.\n"})
	w.tagAt(start, "after an acceptance that nobody approved")
	w.history(p, "failure")

	w.Review("pia", p.number, forgetest.Approve)
	w.tagAt(w.merge(p), "after the acceptance")
	changes, err := evidence.Check(t.Context(), w.dossier("", ""), evidence.Selection{To: bad, Single: true}, w.key.Trust())
	if err != nil || changes[0].Result != evidence.Refused || fmt.Sprint(changes[0].AcceptedBy.By) != "[pia]" || evidence.Worst(changes) != evidence.Passed {
		t.Errorf("the evidence is %+v, %v", changes, err)
	}
}

func TestATagThatSomebodyChangedIsPutRight(t *testing.T) {
	t.Parallel()
	const ref = "refs/tags/remit/main"
	w, start := newTagged(t)
	earlier := w.atOrigin("rev-parse", ref)
	tip := w.land(files{"README": "two\n"})
	w.tagAt(tip, "after a merge")
	for i, tc := range []struct{ command, want string }{
		{"update-ref " + ref + " " + earlier, "moved back to " + forge.Short(start)},
		{"update-ref " + ref + " " + start, "one that the gate did not sign"},
		{"update-ref -d " + ref, "was deleted"},
	} {
		w.atOrigin(strings.Fields(tc.command)...)
		w.tagAt(tip, "after "+tc.command)
		w.reported("tag-corrected", i+1, tc.want)
	}
}

func TestOnGitLabAProtectedTagIsDeletedAndMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitLab, withTag)
	const hook = "#!/bin/sh\ncase $2 in *[!0]*) echo 'GitLab: Protected tags cannot be updated.' >&2; exit 1;; esac\n"
	w.sweep()
	tip := w.land(files{"README": "two\n"})
	check(t, os.MkdirAll(filepath.Join(w.origin(), "hooks"), 0o755))
	check(t, os.WriteFile(filepath.Join(w.origin(), "hooks", "update"), []byte(hook), 0o755))
	w.tagAt(tip, "after a merge")
	w.reported("tag-corrected", 0, "")
}

func TestALostDatabaseLaundersNothing(t *testing.T) {
	t.Parallel()
	w, start := newTagged(t)
	w.land(raise)
	w.db = storetest.Open(t)
	w.publish(shipped())
	w.start("token: {file: token}", withTag)
	w.tagAt(start, "with a new database")
	w.reported("tag-held", 1, "needs an approval from platform")
}

// failsWith sweeps, and wants a job to fail with some words.
func (w *world) failsWith(words string) {
	w.t.Helper()
	check(w.t, w.service.add(w.t.Context(), true, w.repository().newJob(store.PoolSweep, jobSweep)))
	if failure := w.workUntilFailure(); !strings.Contains(failure, words) {
		w.t.Errorf("want a failure with %q, got %q", words, failure)
	}
}

func TestANewDatabaseDoesNotStartFromATagThatTheKeyDidNotSign(t *testing.T) {
	t.Parallel()
	w, start := newTagged(t)
	w.land(raise)
	w.atOrigin("update-ref", "refs/tags/remit/main", start)
	w.db = storetest.Open(t)
	w.publish(shipped())
	w.start("token: {file: token}", withTag)
	w.failsWith("the gate's key did not sign it")
}

func TestTheTagDoesNotFollowANewDefaultBranch(t *testing.T) {
	t.Parallel()
	w, _ := newTagged(t)
	// The fake's default branch is fixed, so the record of the earlier one is changed instead.
	check(t, w.db.Update(t.Context(), func(tx *store.Tx) error {
		return tx.SetSetting(t.Context(), "gate-tag-branch/"+w.repository().id, "trunk")
	}))
	w.land(raise)
	w.failsWith("the tag follows trunk, and the default branch is now main")
}

func TestOneKeyServesOneBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub, withTag)
	_, err := w.open("token: {file: token}", "tag: {name: remit/dev, branch: dev, key: {file: tag.key}}")
	if err == nil || !strings.Contains(err.Error(), "already serves the default branch") {
		t.Errorf("a second use of the key gave %v", err)
	}
}

func (w *world) dossier(from, to string) evidence.Dossier {
	statements, err := api.NewClient(w.url, "", nil).Statements(w.t.Context(), forgetest.Repo, "", from, to)
	check(w.t, err)
	d := evidence.Dossier{Statements: statements, Policies: map[string]api.Archives{}}
	for _, id := range d.Releases() {
		d.Policies[id.String()], err = w.db.Archives(w.t.Context(), id)
		check(w.t, err)
	}
	return d
}

func TestEachChangeThatLandsGetsAStatement(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitLab)
	w.sweep()
	approved := w.propose(raise)
	w.Review("pete", approved.number, forgetest.Approve)
	first := w.merge(approved)
	pushed := w.push("paula", "main", files{"quota.yaml": quota("128Gi")})
	w.push("pete", "main", files{"quota.yaml": "apiVersion: v1\nkind: ["})
	w.sweep()
	w.reported("landed-refused", 1, "a direct push by paula")

	brief := func(d evidence.Dossier, want evidence.Selection) string {
		changes, err := evidence.Check(t.Context(), d, want, w.key.Trust())
		check(t, err)
		var lines []string
		for _, c := range changes {
			lines = append(lines, fmt.Sprintf("%s %d %s %v %v", c.Result, c.Pull, c.Author.Login, c.Approvers, c.Teams["platform"]))
		}
		return strings.Join(lines, "; ")
	}
	whole := w.dossier("", "")
	for _, tc := range [][2]string{
		{brief(whole, evidence.Selection{}), "not-observed 0  [] []; passed 1 paula [pete] [pete]; refused 0 paula [] []; not-observed 0 pete [] []"},
		{brief(w.dossier(first[:8], pushed), evidence.Selection{From: first[:8], To: pushed}), "refused 0 paula [] []"},
		{brief(w.dossier(approved.head, approved.head), evidence.Selection{To: approved.head, Single: true}), "passed 1 paula [pete] [pete]"},
	} {
		if !strings.HasPrefix(tc[0], strings.TrimSuffix(tc[1], " []")) || strings.Count(tc[0], ";") != strings.Count(tc[1], ";") {
			t.Errorf("got %s, want %s", tc[0], tc[1])
		}
	}

	for want, alter := range map[string]func(d *evidence.Dossier){
		"its signature does not match": func(d *evidence.Dossier) {
			payload, _ := base64.StdEncoding.DecodeString(d.Statements[2].Envelope.Payload)
			d.Statements[2].Envelope.Payload = base64.StdEncoding.EncodeToString(bytes.Replace(payload, []byte(`"refused"`), []byte(`"passed"`), 1))
		},
		"its facts are not those": func(d *evidence.Dossier) {
			d.Statements[1].Facts = bytes.ReplaceAll(d.Statements[1].Facts, []byte("pete"), []byte("pia"))
		},
		"a statement is missing": func(d *evidence.Dossier) { d.Statements = slices.Delete(d.Statements, 2, 3) },
		"it is not signed":       func(d *evidence.Dossier) { d.Statements[0].Envelope.Signatures = nil },
	} {
		altered := evidence.Dossier{Statements: slices.Clone(whole.Statements), Policies: whole.Policies}
		alter(&altered)
		if _, err := evidence.Check(t.Context(), altered, evidence.Selection{}, w.key.Trust()); !errors.Is(err, evidence.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
