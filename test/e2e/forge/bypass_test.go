//go:build e2e

package forge_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

func (c *change) call(t *testing.T, as harness.GiteaUser, method, path string, body harness.Fields) {
	t.Helper()
	c.Call(t, as, method, fmt.Sprint("/pulls/", c.number, path), body, nil)
}

func (w *world) aPassCannotBeBorrowed(t *testing.T) {
	admin := w.Gitea.Admin
	w.Call(t, admin, http.MethodPost, "/branch_protections",
		harness.Fields{"rule_name": "main", "enable_status_check": true, "status_check_contexts": []string{"remit"}}, nil)
	defer w.Call(t, admin, http.MethodDelete, "/branch_protections/main", nil, nil)

	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.Git(t, "push", "origin", "HEAD:refs/heads/harmless")
	c.Write(t, "NOTES", "nothing to see\n")
	c.push(t, "Note")
	c.check(t, 1, refusal)

	w.remit(t, w.OpenPull(t, w.paula, "borrowed", "harmless", "Harmless"), "--post").Expect(t, 0)
	if got := fmt.Sprint(c.Statuses(t, c.head)); got != "map[remit:failure remit/harmless:success remit/main:failure]" {
		t.Errorf("the statuses are %s", got)
	}

	// A member's own pull request, with the same head and target, would pass alone.
	c.Git(t, "push", w.CloneURL(w.pete), "HEAD:refs/heads/copy")
	copied := &change{world: w, number: w.OpenPull(t, w.pete, "copy", "main", "Copy"), head: c.head}
	copied.check(t, 1, fmt.Sprintf("pull request %d has the same head and target", c.number))

	harness.Eventually(t, "the merge to be refused for its status", func() error {
		err := w.Gitea.Try(w.paula, http.MethodPost, fmt.Sprintf("/repos/%s/pulls/%d/merge", w.Path, c.number), harness.Fields{"Do": "merge"}, nil)
		if err == nil {
			t.Fatal("the refused pull request merged")
		}
		if strings.Contains(strings.ToLower(err.Error()), "status checks") {
			return nil
		}
		return err
	})
	c.call(t, w.paula, http.MethodPatch, "", harness.Fields{"state": "closed"})
	copied.check(t, 0)
}

func (w *world) theGatesOwnAccountCannotApprove(t *testing.T) {
	const dropped = ": it comes from the account whose token this check uses"
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.Review(t, w.bot, c.number, "APPROVED")
	c.check(t, 1, refusal, "the approval of bot"+dropped)

	// A token that may not ask whose it is decides nothing, unless a status that it posts tells.
	scopes := slices.DeleteFunc(harness.GiteaGateScopes(t), func(scope string) bool { return scope == "read:user" })
	nameless := "REMIT_FORGE_TOKEN=" + w.Gitea.WithScopes(t, w.bot, scopes...).Token
	wantWords(t, w.remit(t, c.number).With(nameless).Expect(t, 2).Stdout, "whose the forge token is", "read:user")
	wantWords(t, w.remit(t, c.number, "--post").With(nameless).Expect(t, 1).Stdout, "the approval of bot"+dropped)

	c.Review(t, w.pete, c.number, "APPROVED")
	c.check(t, 0, "approved:  pete (platform)\n")
	petes := func(scopes ...string) string {
		return "REMIT_FORGE_TEAMS_TOKEN=" + w.Gitea.WithScopes(t, w.pete, scopes...).Token
	}
	wantWords(t, w.remit(t, c.number).With(petes("read:organization", "read:user")).Expect(t, 1).Stdout, "the approval of pete"+dropped)
	wantWords(t, w.remit(t, c.number, "--post").With(petes("read:organization")).Expect(t, 2).Stdout, "whose the teams token is", "read:user")
}

func (w *world) aChangeOfTargetIsSeenOnAnyPage(t *testing.T) {
	relay := "GITHUB_SERVER_URL=" + w.Gitea.PagingRelay(t)
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.Git(t, "push", "origin", "HEAD:refs/heads/decoy")
	c.Write(t, "NOTES", "nothing to see\n")
	c.push(t, "Note")
	c.call(t, w.paula, http.MethodPatch, "", harness.Fields{"base": "decoy"})
	c.Review(t, w.pete, c.number, "APPROVED")
	for range 31 {
		c.Review(t, w.paula, c.number, "COMMENT")
	}
	// Gitea leaves these out of the timeline after it has cut the pages, so several pages come back empty.
	pending := slices.Repeat([]harness.Fields{{"path": "NOTES", "new_position": 1, "body": "Hm."}}, 130)
	c.call(t, w.paula, http.MethodPost, "/reviews", harness.Fields{"event": "PENDING", "body": "Later.", "comments": pending})
	c.call(t, w.paula, http.MethodPatch, "", harness.Fields{"base": "main"})
	wantWords(t, w.remit(t, c.number).With(relay).Expect(t, 1).Stdout, "the approval of pete: the target branch has changed since")

	c.Review(t, w.pete, c.number, "APPROVED")
	w.remit(t, c.number).With(relay).Expect(t, 0)
	c.Review(t, w.pete, c.number, "REQUEST_CHANGES")
	wantWords(t, w.remit(t, c.number).With(relay).Expect(t, 1).Stdout, "they have since asked for changes")
}

func (w *world) aHiddenPusherLeavesAnApprovalUndecided(t *testing.T) {
	hidden := w.Gitea.AddUser(t, "harriet")
	w.Gitea.AddTeam(t, "acme", "quiet", hidden)
	w.Gitea.Call(t, w.Gitea.Admin, http.MethodPatch, "/admin/users/harriet", harness.Fields{"login_name": "harriet", "visibility": "private"}, nil)
	c := w.propose(t, hidden, overlay, "24Gi", "64Gi")
	c.Review(t, w.pete, c.number, "APPROVED")
	out := w.remit(t, c.number, "--forge-lag", "1s").Expect(t, 2).Stdout
	wantWords(t, out, "it needs the approvals: the forge has no record", "private profile", "Could not decide")
}

func (w *world) anApprovalSurvivesAnUpdateFromTheTarget(t *testing.T) {
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.Review(t, w.pete, c.number, "APPROVED")
	target := w.Clone(t, w.pete)
	for _, style := range []string{"rebase", "merge"} {
		target.Write(t, "NEWS", style)
		target.Push(t, "News")
		c.call(t, w.pete, http.MethodPost, "/update?style="+style, nil)
		c.head, _, _ = strings.Cut(c.Git(t, "ls-remote", "origin", "refs/heads/update"), "\t")
		c.AwaitPull(t, c.number, c.head)
		c.check(t, 0, "pushers:   paula\n", "approved:  pete (platform)", "only updates from main came after it")
	}

	target.Write(t, "NEWS", "more")
	target.Push(t, "News")
	c.Git(t, "fetch")
	c.Git(t, "reset", "--hard", c.head)
	c.Git(t, "merge", "--no-commit", "origin/main")
	c.edit(t, overlay, "64Gi", "640Gi")
	c.push(t, "Merge main")
	c.check(t, 1, refusal, "the approval of pete: it was for ")
}
