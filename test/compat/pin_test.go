//go:build e2e && pin

package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

// pinning is the site at which this checkout's remit writes what a release is held to.
type pinning struct {
	Release
	keys  harness.Keys
	forge *harness.GiteaRepo
	// Alice is in the team shop, and Carol in both shop and platform.
	alice, carol harness.GiteaUser
	work         *harness.Repo
}

// TestPin is the part of `make pin` that needs real programs.
func TestPin(t *testing.T) {
	release, ok := Pinning()
	if !ok {
		t.Fatal("run this through make pin")
	}
	p := pinning{Release: release, keys: harness.NewKeys(t)}
	harness.Remit(t, "init", p.Path("policy")).Expect(t, 0)
	for _, input := range []string{"settings", "manifests"} {
		if _, err := os.Stat(p.Path(input)); err != nil {
			must(t, os.CopyFS(p.Path(input), os.DirFS(filepath.Join("testdata", input))))
		}
	}
	p.Write(t, "signing.pub", []byte(harness.ReadFile(t, p.keys.Public)))
	harness.Remit(t, "build", "configured", "--key", p.keys.Private, "--out", p.Path("bundles")).In(workspace(t, release)).Expect(t, 0)
	p.startForge(t)
	p.facts(t)
	p.runs(t)
	p.agentState(t)
	p.databases(t)
}

func (p *pinning) writeJSON(t *testing.T, name string, value any) {
	text, err := json.MarshalIndent(value, "", "  ")
	must(t, err)
	p.Write(t, name, append(text, '\n'))
}

func (p *pinning) startForge(t *testing.T) {
	gitea := harness.StartGitea(t)
	p.alice, p.carol = gitea.AddUser(t, "alice"), gitea.AddUser(t, "carol")
	gitea.AddOrg(t, "acme")
	gitea.AddTeam(t, "acme", "shop", p.alice, p.carol)
	gitea.AddTeam(t, "acme", "platform", p.carol)
	p.forge = gitea.AddRepo(t, "acme", "gitops")
	p.work = p.forge.Clone(t, p.alice)
	p.work.Write(t, "CODEOWNERS", "apps/shop/.* @acme/shop\nclusters/.* @acme/platform\n")
	p.work.Write(t, "apps/shop/all.yaml", string(p.Read(t, "manifests/shop.yaml")))
	p.work.Write(t, "apps/shop/kustomization.yaml", "resources: [all.yaml]\n")
	p.work.Write(t, "clusters/production/kustomization.yaml", "resources: [../../apps/shop]\n")
	p.work.Push(t, "Start")
}

// propose opens a pull request that replaces text in the shop's manifests, as main has them.
func (p *pinning) propose(t *testing.T, title, from, to string) int {
	p.work.Git(t, "fetch", "--quiet", "origin")
	branch := strings.ToLower(strings.ReplaceAll(title, " ", "-"))
	p.work.Git(t, "switch", "--quiet", "--create", branch, "origin/main")
	p.work.Write(t, "apps/shop/all.yaml", strings.Replace(harness.ReadFile(t, p.work.Dir+"/apps/shop/all.yaml"), from, to, 1))
	p.work.Push(t, title)
	return p.forge.OpenPull(t, p.alice, branch, "main", title)
}

const (
	podSpec     = "      containers:\n"
	hostNetwork = "      hostNetwork: true\n" + podSpec
)

func (p *pinning) facts(t *testing.T) {
	save := func(name string, number, wantExit int) {
		must(t, os.MkdirAll(p.Path("facts"), 0o755))
		harness.Remit(t, "pr", "--bundles", p.Path("bundles"), "--trust", p.keys.Public, "--forge", "gitea", "--forge-url", p.forge.Gitea.URL,
			"--repo", p.forge.Path, "--number", fmt.Sprint(number), "--save-facts", p.Path("facts/"+name+".json")).
			In(t.TempDir()).With("REMIT_FORGE_TOKEN="+p.forge.Gitea.Admin.Token).Expect(t, wantExit)
	}
	raise := p.propose(t, "Raise the quota", "limits.memory: 16Gi", "limits.memory: 64Gi")
	save("unapproved", raise, 1)
	p.forge.Review(t, p.carol, raise, "APPROVED")
	save("approved", raise, 0)
	save("violation", p.propose(t, "Try the host network", podSpec, hostNetwork), 1)
}

func (p *pinning) runs(t *testing.T) {
	const signed = " --bundles bundles --trust signing.pub"
	dir := workspace(t, p.Release)
	var runs []run
	for _, command := range []string{
		"test policy",
		"lint configured --format json",
		"verify bundles/forge.tar.gz --trust signing.pub --channel stable",
		"check manifests/shop.yaml --format json --policy policy",
		"check manifests --format json --policy policy",
		"check manifests --format json --cluster production --policy configured",
		"check manifests --format json --cluster production" + signed,
		"check manifests --format json --cluster staging" + signed,
		"pr --facts facts/unapproved.json --format json --policy policy",
		"pr --facts facts/unapproved.json --format json" + signed,
		"pr --facts facts/approved.json --format json" + signed,
		"pr --facts facts/violation.json --format json" + signed,
	} {
		ran, result := runIn(t, dir, command)
		if ran.Exit == 2 {
			t.Fatalf("remit %s: %s", command, result)
		}
		runs = append(runs, ran)
	}
	p.writeJSON(t, "runs.json", runs)
}

// agentState has an agent refuse a Pod while its server is away, so that the report stays in its queue.
func (p *pinning) agentState(t *testing.T) {
	cluster := harness.StartCluster(t)
	agent := cluster.AsAgent(t).StartAgent(t, "--bundles", p.Path("bundles"), "--trust", p.keys.Public, "--cluster", "production",
		"--data", p.Path("agent/data"), "--report-to", "http://"+harness.FreeAddr(t), "--audit-interval", "0")
	agent.AwaitReady(t)
	awaitRefusal(t, cluster, "--dry-run=server")
	awaitRefusal(t, cluster)
	agent.Stop()
	p.Write(t, "agent/secret.json", stateSecret(t, cluster))
}
