//go:build e2e && linux

package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

func BenchmarkPullRequest(b *testing.B) {
	gitea := harness.StartGitea(b)
	gitea.AddOrg(b, "acme")
	alice := gitea.AddUser(b, "alice")
	gitea.AddTeam(b, "acme", "platform", alice)
	var took [2]usage
	for i, roots := range []int{50, 500} {
		repo := gitea.AddRepo(b, "acme", fmt.Sprint("roots-", roots))
		work := repo.Clone(b, alice)
		for n := range roots {
			name := fmt.Sprint("app-", n)
			work.Write(b, name+"/base/kustomization.yaml", "resources: [all.yaml]\n")
			work.Write(b, name+"/base/all.yaml", stage.Namespace(name)+"---\n"+stage.Deployment(name, "web"))
			work.Write(b, name+"/prod/kustomization.yaml", "resources: [../base]\nreplicas: [{name: web, count: 3}]\n")
		}
		work.Push(b, "Add the apps")
		work.Git(b, "switch", "--quiet", "--create", "change")
		work.Write(b, "app-7/base/all.yaml", stage.Namespace("app-7")+"---\n"+stage.Deployment("app-7", "web", "hostNetwork: true"))
		work.Push(b, "Use the node's network")
		number := repo.OpenPull(b, alice, "change", "main", "Use the node's network")
		pr := harness.Remit(b, "pr", "--policy", harness.Path(b, "rego"), "--forge", "gitea", "--forge-url", gitea.URL, "--repo", repo.Path, "--number", strconv.Itoa(number)).
			In(work.Dir).With("REMIT_FORGE_TOKEN=" + alice.Token)
		var samples []time.Duration
		for range 5 {
			start := time.Now()
			if out := pr.Expect(b, 1).Stdout; strings.Count(out, "breaks rule") != 1 {
				b.Fatal(out)
			}
			samples = append(samples, time.Since(start))
		}
		took[i].Wall = median(samples)
	}
	ratio := float64(took[1].Wall) / float64(took[0].Wall)
	rows.row("`remit pr` on Gitea, one of 500 kustomize roots changed", "a tenth: "+short(took[0].Wall), short(took[1].Wall),
		fmt.Sprintf("%.1f× the time", ratio), outcome("about 10× at most", ratio <= tenfold))
}
