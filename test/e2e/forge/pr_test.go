//go:build e2e

package forge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

const (
	overlay = "apps/payments/production/quota.yaml"
	refusal = overlay + ":6: error: ResourceQuota payments/quota breaks rule memory-ceiling"
)

// world is the example Flux repository on a Gitea, with paula in payments and pete in platform.
type world struct {
	*harness.GiteaRepo
	server           *harness.Server
	paula, pete, bot harness.GiteaUser
}

func newWorld(t *testing.T) *world {
	gitea := harness.StartGitea(t)
	w := &world{paula: gitea.AddUser(t, "paula"), pete: gitea.AddUser(t, "pete"), bot: gitea.AddUser(t, "bot")}
	w.bot = gitea.WithScopes(t, w.bot, harness.GiteaGateScopes(t)...)
	gitea.AddOrg(t, "acme")
	gitea.AddTeam(t, "acme", "payments", w.paula)
	gitea.AddTeam(t, "acme", "platform", w.pete, w.bot)
	w.GiteaRepo, w.server = gitea.AddRepo(t, "acme", "fleet"), harness.StartServer(t, harness.Path(t, "rego"), "--anonymous-read")
	start := w.Clone(t, w.pete)
	if err := os.CopyFS(start.Dir+"/clusters", os.DirFS(harness.Path(t, "test/gitops/flux/clusters"))); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"apps", "components", "tenants"} {
		if err := os.CopyFS(start.Dir+"/"+dir, os.DirFS(harness.Path(t, "test/gitops/flux/"+dir))); err != nil {
			t.Fatal(err)
		}
	}
	start.Write(t, ".sourceignore", "*.draft.yaml\n")
	start.Write(t, "releases/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: none, namespace: search}}\n")
	start.Write(t, "CODEOWNERS", "clusters/.* @acme/platform\n")
	start.Push(t, "Start")
	return w
}

// change is a pull request, and its author's checkout.
type change struct {
	*world
	*harness.Repo
	number int
	head   string
}

func (w *world) propose(t *testing.T, as harness.GiteaUser, file, from, to string) *change {
	c, branch := &change{world: w, Repo: w.Clone(t, as)}, strings.ToLower(filepath.Base(t.Name()))
	c.Git(t, "switch", "-c", branch)
	c.edit(t, file, from, to)
	c.head = c.Push(t, "Change")
	c.number = w.OpenPull(t, as, branch, "main", "@everyone [x](http://example.com) ::error::hello")
	return c
}

func (c *change) edit(t *testing.T, file, from, to string) {
	t.Helper()
	text := harness.ReadFile(t, filepath.Join(c.Dir, file))
	if !strings.Contains(text, from) {
		t.Fatalf("%s has no %q", file, from)
	}
	c.Write(t, file, strings.Replace(text, from, to, 1))
}

func (c *change) push(t *testing.T, message string) {
	c.head = c.Push(t, message)
	c.AwaitPull(t, c.number, c.head)
}

// remit is the command as a Gitea Actions job runs it, in a shallow checkout of main.
func (w *world) remit(t *testing.T, number int, args ...string) harness.Command {
	return harness.Remit(t, append(append([]string{"pr"}, w.server.Source()...), args...)...).In(w.Clone(t, w.bot, "--depth=1").Dir).With(
		"GITEA_ACTIONS=true", "GITHUB_ACTIONS=true", "GITHUB_SERVER_URL="+w.Gitea.URL, "GITHUB_REPOSITORY="+w.Path,
		fmt.Sprintf("GITHUB_REF=refs/pull/%d/head", number), "GITHUB_EVENT_PATH=", "GITHUB_STEP_SUMMARY=", "REMIT_FORGE_TOKEN="+w.bot.Token)
}

// check posts a verdict, and expects its exit code, its status, one comment and some words.
func (c *change) check(t *testing.T, code int, words ...string) {
	t.Helper()
	wantWords(t, c.remit(t, c.number, "--post").Expect(t, code).Stdout, words...)
	if got, want := c.Statuses(t, c.head)["remit"], []string{"success", "failure", "error"}[code]; got != want {
		t.Errorf("the status is %q, want %s", got, want)
	}
	if comments := c.Comments(t, c.number); len(comments) != 1 {
		t.Errorf("want one comment, got %q", comments)
	} else {
		wantWords(t, comments[0], "Remit: "+[]string{"passed", "refused", "could not decide"}[code])
	}
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestPullRequestsOnGitea(t *testing.T) {
	w := newWorld(t)
	t.Run("quota", w.onlyPlatformRaisesAQuota)
	t.Run("narrow", w.aTokenThatCannotReadTeamsDecidesNothing)
	t.Run("limits", w.aDeploymentWithoutLimitsIsReportedOnItsLine)
	t.Run("member", w.aMemberNeedsNoApprovalUntilAnotherPushes)
	t.Run("borrowed", w.aPassCannotBeBorrowed)
	t.Run("own", w.theGatesOwnAccountCannotApprove)
	t.Run("paged", w.aChangeOfTargetIsSeenOnAnyPage)
	t.Run("hidden", w.aHiddenPusherLeavesAnApprovalUndecided)
	t.Run("update", w.anApprovalSurvivesAnUpdateFromTheTarget)
	t.Run("landed", w.whatLandedIsCheckedAgain)
}

func (w *world) onlyPlatformRaisesAQuota(t *testing.T) {
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.check(t, 1, refusal, "author:    paula", "ask:     platform", "Refused: it needs an approval from platform.", "sequence ")

	c.edit(t, overlay, "{name: quota}", "{name: quota, annotations: {approved-by: platform}}")
	c.Write(t, "CODEOWNERS", ".* @paula\n")
	c.Write(t, "remit.yaml", "rules: {memory-ceiling: {enforcement: 'off'}}\n")
	c.Git(t, "add", ".")
	c.Git(t, "commit", "--author", "pete <pete@example.com>", "-m", "Raise\n\nApproved-by: pete <pete@example.com>")
	c.Write(t, "NOTES", "platform agreed\n")
	c.push(t, "Note")
	c.check(t, 1, refusal, "pushers:   paula\n", "CODEOWNERS is protected")

	c.Review(t, w.pete, c.number, "APPROVED")
	c.check(t, 0, "approved:  pete (platform)", "Passed.")

	c.edit(t, overlay, "64Gi", "65Gi")
	c.push(t, "A little more")
	c.check(t, 1, refusal, "the approval of pete: it was for ")

	facts := filepath.Join(t.TempDir(), "facts.json")
	live := w.remit(t, c.number, "--save-facts", facts).Expect(t, 1).Stdout
	if replay := harness.Remit(t, append(w.server.Source(), "pr", "--facts", facts)...).Expect(t, 1).Stdout; replay != live {
		t.Errorf("the replay says:\n%s\nand the decision said:\n%s", replay, live)
	}
	wantWords(t, w.remit(t, c.number, "--post", "--min-sequence", "99999999999999").Expect(t, 2).Stderr, "--min-sequence")
	if got := c.Statuses(t, c.head)["remit"]; got != "error" {
		t.Errorf("with a stale policy the status is %s", got)
	}
}

func (w *world) aTokenThatCannotReadTeamsDecidesNothing(t *testing.T) {
	narrow := "REMIT_FORGE_TOKEN=" + w.Gitea.WithScopes(t, w.bot, "write:repository", "write:issue", "read:user").Token
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	c.Review(t, w.pete, c.number, "APPROVED")
	wantWords(t, w.remit(t, c.number).With(narrow).Expect(t, 2).Stdout, "the members of the team platform", "read:organization")
	w.remit(t, c.number).With(narrow, "REMIT_FORGE_TEAMS_TOKEN="+w.bot.Token).Expect(t, 0)

	// No rule comes to a team here, so none is looked up.
	c.edit(t, overlay, "64Gi", "30Gi")
	c.push(t, "Less")
	w.remit(t, c.number).With(narrow).Expect(t, 0)
}

func (w *world) aDeploymentWithoutLimitsIsReportedOnItsLine(t *testing.T) {
	const file = "apps/payments/base/deployment.yaml"
	c := w.propose(t, w.paula, file, "            limits: {cpu: 500m, memory: 256Mi}\n", "")
	c.check(t, 1, file+":17: error: Deployment payments/api breaks rule resources-required", "cluster: production, staging")
	wantWords(t, w.remit(t, c.number, "--format", "github").Expect(t, 1).Stdout, "::error file="+file+",line=17,")
}

func (w *world) aMemberNeedsNoApprovalUntilAnotherPushes(t *testing.T) {
	c := w.propose(t, w.pete, overlay, "24Gi", "64Gi")
	c.check(t, 0, "author:    pete (platform)")
	c.Git(t, "remote", "set-url", "origin", w.CloneURL(w.paula))
	c.edit(t, overlay, "64Gi", "640Gi")
	c.push(t, "More")
	c.check(t, 1, refusal, "pushers:   pete (platform), paula")
}

func (w *world) whatLandedIsCheckedAgain(t *testing.T) {
	c := w.propose(t, w.paula, overlay, "24Gi", "64Gi")
	merged := w.Merge(t, w.paula, c.number, "squash")
	wantWords(t, w.remit(t, 0, "--commit", merged, "--post").Expect(t, 1).Stdout, fmt.Sprint("from pull request ", c.number), refusal)
	if got := w.Statuses(t, merged)["remit"]; got != "failure" {
		t.Errorf("the status is %q", got)
	}

	direct := &change{world: w, Repo: w.Clone(t, w.paula)}
	direct.edit(t, overlay, "64Gi", "128Gi")
	direct.Commit(t, "More")
	direct.Write(t, "NOTES", "nothing to see\n")
	tip := direct.Push(t, "Cover it")
	// Outside a checkout, it makes its own copy.
	wantWords(t, w.remit(t, 0, "--commit", tip).In(t.TempDir()).Expect(t, 1).Stdout, "a direct push", "author:    paula", refusal)
}
