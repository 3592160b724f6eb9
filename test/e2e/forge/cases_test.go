//go:build e2e

package forge_test

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/pullcases"
)

func TestEachCaseGetsItsVerdictAndPassesOnceApproved(t *testing.T) {
	cases, err := pullcases.All()
	if err != nil {
		t.Fatal(err)
	}
	gitea := harness.StartGitea(t)
	paula, pete, nora := gitea.AddUser(t, "paula"), gitea.AddUser(t, "pete"), gitea.AddUser(t, "nora")
	bot := gitea.WithScopes(t, gitea.AddUser(t, "bot"), harness.GiteaGateScopes(t)...)
	gitea.AddOrg(t, "acme")
	gitea.AddTeam(t, "acme", "payments", paula)
	gitea.AddTeam(t, "acme", "platform", pete, bot)
	gitea.AddTeam(t, "acme", "networking", nora, bot)
	policy := filepath.Join(t.TempDir(), "policy")
	harness.Remit(t, "init", policy).Expect(t, 0)

	for _, tc := range cases {
		t.Run(tc.Name, func(t *testing.T) {
			repo := gitea.AddRepo(t, "acme", tc.Name)
			replaceAll(t, repo.Clone(t, pete), "main", tc.Before)
			head := replaceAll(t, repo.Clone(t, paula), "change", tc.After)
			number := repo.OpenPull(t, paula, "change", "main", "Change")
			judge := func() harness.Result {
				return harness.Remit(t, "pr", "--policy", policy, "--strict", "--post", "--forge", "gitea", "--forge-url", gitea.URL, "--repo", repo.Path, "--number", strconv.Itoa(number)).
					In(t.TempDir()).With("REMIT_FORGE_TOKEN=" + bot.Token).Run(t)
			}
			first := judge()
			if status := repo.Statuses(t, head)["remit"]; !slices.Contains(tc.Exits, first.Code) || status != []string{"success", "failure", "error"}[first.Code] {
				t.Fatalf("want exit %v, got %d and the status %s:\n%s%s", tc.Exits, first.Code, status, first.Stdout, first.Stderr)
			}
			if first.Code != 1 {
				return
			}
			_, verdict, _ := strings.Cut(first.Stdout, "Refused: ")
			for team, member := range map[string]harness.GiteaUser{"platform": pete, "networking": nora} {
				if strings.Contains(verdict, team) {
					repo.Review(t, member, number, "APPROVED")
				}
			}
			second := judge()
			if status := repo.Statuses(t, head)["remit"]; second.Code != 0 || status != "success" {
				t.Fatalf("once approved, got exit %d and the status %s:\n%s%s", second.Code, status, second.Stdout, second.Stderr)
			}
			if strings.Contains(first.Stdout, "unknown-change") {
				wantWords(t, repo.Comments(t, number)[0], "Taken on trust", "approved: pete")
			}
		})
	}
}

// replaceAll pushes a commit that holds exactly the given files to a branch, and returns it.
func replaceAll(t *testing.T, checkout *harness.Repo, branch string, files map[string]string) string {
	checkout.Git(t, "switch", "-C", branch)
	checkout.Git(t, "rm", "-rq", ".")
	for name, text := range files {
		checkout.Write(t, name, text)
	}
	return checkout.Push(t, "Change")
}
