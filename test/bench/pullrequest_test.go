//go:build e2e && linux

package main

import (
	"cmp"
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
	var cold, warm [2]time.Duration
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
		var first string
		run := func(cache string) time.Duration {
			start := time.Now()
			out := pr.With("REMIT_CACHE="+cache).Expect(b, 1).Stdout
			took := time.Since(start)
			if first = cmp.Or(first, out); out != first || strings.Count(out, "breaks rule") != 1 {
				b.Fatalf("%s\nThe first run gave:\n%s", out, first)
			}
			return took
		}
		var cache string
		var empty, filled []time.Duration
		for range 3 {
			cache = b.TempDir()
			empty = append(empty, run(cache))
		}
		for range 7 {
			filled = append(filled, run(cache))
		}
		cold[i], warm[i] = median(empty), median(filled)
	}
	row := func(work string, took [2]time.Duration, target string, most float64) {
		ratio := float64(took[1]) / float64(took[0])
		rows.row(work, "a tenth: "+short(took[0]), short(took[1]), fmt.Sprintf("%.1f× the time", ratio), outcome(target, ratio <= most))
	}
	row("`remit pr` on Gitea, one of 500 kustomize roots changed, cold", cold, "about 10× at most", tenfold)
	row("The same, with a warm cache", warm, "1.5× at most", 1.5)
}
