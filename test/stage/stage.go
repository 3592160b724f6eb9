// Package stage sets up the whole loop on loopback: Gitea with a GitOps
// repository, a server that routes denials, and a receiver for its messages.
// [Stage.AddCluster] adds an API server with the agent and Flux's controllers.
package stage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// Files holds texts by path. An empty text deletes the file.
type Files map[string]string

// Stage is the running loop. Alice is in the team shop, Bob in search, and Carol in platform.
type Stage struct {
	Gitea             *harness.Gitea
	Repo              *harness.GiteaRepo
	Alice, Bob, Carol harness.GiteaUser
	Work, Policy      *harness.Repo
	Server            *harness.Server
	Chat              *Chat
	// URL is the repository as a cluster names it.
	URL string

	Cluster *harness.Cluster
	Agent   *harness.Agent
	Flux    *harness.Flux

	pulls      int
	agentToken string
}

const routing = `url: %[1]s
forges:
  - kind: gitea
    url: %[2]s
    token: {env: FORGE_TOKEN}
    repositories: [{name: acme/gitops, proposeFixes: %[4]t}]
teams:
  shop: {channels: [shop]}
  search: {channels: [search]}
routes:
  - {team: search, namespace: search}
channels:
  shop: {slack: {env: SHOP_URL}}
  search: {webhook: %[3]s/search, secret: {env: SEARCH_KEY}}
  platform: {slack: {env: PLATFORM_URL}}
fallback: [platform]
settle: 2s
digest: 1s
`

// Start commits the files to the GitOps repository, and serves the shipped policy.
func Start(t testing.TB, files Files, serveArgs ...string) *Stage {
	t.Helper()
	return start(t, files, false, serveArgs)
}

// StartProposing is [Start] with a server that opens pull requests for denials.
func StartProposing(t testing.TB, files Files) *Stage {
	t.Helper()
	return start(t, files, true, nil)
}

func start(t testing.TB, files Files, proposeFixes bool, serveArgs []string) *Stage {
	t.Helper()
	s := &Stage{Gitea: harness.StartGitea(t), Chat: NewChat(t), Policy: harness.NewRepo(t)}
	g := s.Gitea
	s.Alice, s.Bob, s.Carol = g.AddUser(t, "alice"), g.AddUser(t, "bob"), g.AddUser(t, "carol")
	bot := g.AddUser(t, "remit")
	g.AddOrg(t, "acme")
	g.AddTeam(t, "acme", "shop", s.Alice)
	g.AddTeam(t, "acme", "search", s.Bob)
	g.AddTeam(t, "acme", "platform", s.Carol, bot)
	s.Repo, s.URL = g.AddRepo(t, "acme", "gitops"), g.URL+"/acme/gitops.git"
	s.Work = s.Repo.Clone(t, s.Carol)
	s.Work.Write(t, "CODEOWNERS", ".*/shop/.* @acme/shop\n.*/search/.* @acme/search\n")
	s.Push(t, s.Carol, "Start", files)

	harness.Remit(t, "init", filepath.Join(s.Policy.Dir, "policy")).Expect(t, 0)
	s.Policy.Push(t, "Start")
	addr, file := harness.FreeAddr(t), filepath.Join(t.TempDir(), "routing.yaml")
	harness.WriteFile(t, file, fmt.Sprintf(routing, "http://"+addr, g.URL, s.Chat.URL, proposeFixes))
	s.Server = harness.StartServerWith(t, addr, s.Policy.URL,
		[]string{"FORGE_TOKEN=" + bot.Token, "SHOP_URL=" + s.Chat.URL + "/shop", "PLATFORM_URL=" + s.Chat.URL + "/platform", "SEARCH_KEY=" + ChatKey},
		append([]string{"--subdir", "policy", "--poll", "200ms", "--routing", file, "--anonymous-read"}, serveArgs...)...)
	return s
}

// AddCluster starts the cluster "prod" with the agent, which audits every two seconds, and with Flux.
// The GitRepository "flux-system" follows main, and is fetched when [harness.Flux.Sync] asks.
func (s *Stage) AddCluster(t testing.TB) {
	t.Helper()
	s.Cluster = harness.StartCluster(t)
	s.Flux = s.Cluster.StartFlux(t)
	s.Flux.AddSource(t, "flux-system", s.Repo.CloneURL(s.Carol))
	s.agentToken = filepath.Join(t.TempDir(), "token")
	harness.WriteFile(t, s.agentToken, s.Server.Token(t, "prod", "agent"))
	s.StartAgent(t)
}

// StartAgent starts an agent for the cluster, with further arguments, and waits until it is ready.
func (s *Stage) StartAgent(t testing.TB, args ...string) {
	t.Helper()
	s.Agent = s.Cluster.AsAgent(t).StartAgent(t, slices.Concat(s.Server.Source(), []string{"--cluster", "prod", "--token-file", s.agentToken, "--audit-interval", "2s"}, args)...)
	s.Agent.AwaitReady(t)
}

func write(t testing.TB, repo *harness.Repo, dir string, files Files) {
	t.Helper()
	for name, text := range files {
		if name = filepath.Join(dir, name); text != "" {
			repo.Write(t, name, text)
		} else if err := os.Remove(filepath.Join(repo.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
}

// Push commits straight to main, and returns the commit.
func (s *Stage) Push(t testing.TB, as harness.GiteaUser, message string, files Files) string {
	t.Helper()
	write(t, s.Work, "", files)
	commit := s.Work.Commit(t, message)
	s.Work.Git(t, "push", "--quiet", s.Repo.CloneURL(as), "HEAD:main")
	return commit
}

// Pull is a merged pull request, and the tip of main after it.
type Pull struct {
	Number int
	Commit string
}

// Merge opens a pull request with a commit for each set of files, or with what is
// already committed in Work. Carol approves it, and it is merged in that style.
func (s *Stage) Merge(t testing.TB, as harness.GiteaUser, style, title string, commits ...Files) Pull {
	t.Helper()
	s.pulls++
	branch := fmt.Sprint("change-", s.pulls)
	for _, files := range commits {
		write(t, s.Work, "", files)
		s.Work.Commit(t, title)
	}
	s.Work.Git(t, "push", "--quiet", s.Repo.CloneURL(as), "HEAD:refs/heads/"+branch)
	pull := Pull{Number: s.Repo.OpenPull(t, as, branch, "main", title)}
	s.Repo.Review(t, s.Carol, pull.Number, "APPROVED")
	pull.Commit = s.Repo.Merge(t, as, pull.Number, style)
	s.Work.Git(t, "fetch", "--quiet", "origin")
	s.Work.Git(t, "reset", "--quiet", "--hard", "origin/main")
	return pull
}

// Sync has Flux fetch main and try a Kustomization, and fails the test unless it is then as ready as wanted.
func (s *Stage) Sync(t testing.TB, kustomization string, wantReady bool) harness.FluxStatus {
	t.Helper()
	status := s.Flux.Sync(t, kustomization)
	if status.Ready != wantReady {
		t.Fatalf("want Kustomization %s to have Ready=%t: %+v", kustomization, wantReady, status)
	}
	return status
}

// Publish changes the policy, and returns the release once the server has built it and any agent enforces it.
func (s *Stage) Publish(t testing.TB, message string, files Files) api.ActivePolicy {
	t.Helper()
	write(t, s.Policy, "policy", files)
	commit := s.Policy.Push(t, message)
	s.Server.Await(t, "the release", func() error {
		if active := s.Release(t); active.Commit != commit {
			return fmt.Errorf("it serves %+v", active)
		}
		return nil
	})
	if s.Agent != nil {
		harness.Remit(t, "fleet", "stable", "--wait", "--cluster", "prod", "--server", s.Server.URL).Expect(t, 0)
	}
	return s.Release(t)
}

// Release is the one being served.
func (s *Stage) Release(t testing.TB) api.ActivePolicy {
	t.Helper()
	releases, err := api.NewClient(s.Server.URL, "", nil).Releases(t.Context(), "stable", 1)
	if err != nil {
		t.Fatal(err)
	}
	r := releases[0]
	return api.ActivePolicy{Revision: r.Revisions.Cluster, Commit: r.Commit, Channel: r.Channel, Sequence: r.Sequence, KeyID: r.KeyID}
}

// Denials returns an object's records in full, newest first.
func (s *Stage) Denials(t testing.TB, object string) (denials []api.Denial) {
	t.Helper()
	client := api.NewClient(s.Server.URL, "", nil)
	list, err := client.Denials(t.Context(), api.DenialFilter{}, 1000)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range list.Denials {
		if d.Object.String() != object {
			continue
		}
		if full, err := client.Denial(t.Context(), d.ID); err == nil { // A pending record may have just been joined to another.
			d = full
		}
		denials = append(denials, d)
	}
	return denials
}

// Await returns an object's newest record once it has that state and a cause, and its news has been delivered.
func (s *Stage) Await(t testing.TB, object string, state api.DenialState, severity api.Severity) (found api.Denial) {
	t.Helper()
	s.Server.Await(t, fmt.Sprintf("%s to be %s and %s", object, state, severity), func() error {
		all := s.Denials(t, object)
		busy := slices.ContainsFunc(all, func(d api.Denial) bool { return d.Attribution.Cause == api.CausePending || len(d.Undelivered) > 0 })
		i := slices.IndexFunc(all, func(d api.Denial) bool { return d.Severity == severity })
		if busy || i < 0 || all[i].State != state {
			text, err := json.Marshal(all)
			return fmt.Errorf("its records are %s (%w)", text, err)
		}
		found = all[i]
		return nil
	})
	return found
}

// Report sends events as a cluster's agent would.
func (s *Stage) Report(t testing.TB, cluster, token string, events ...api.Event) {
	t.Helper()
	report := api.AgentReport{Cluster: cluster, Agent: api.AgentStatus{Instance: "agent-0", Ready: true, Policy: s.Release(t)}, Events: events}
	if err := api.NewClient(s.Server.URL, token, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, report, nil); err != nil {
		t.Fatal(err)
	}
}

// Deployment passes the shipped rules, unless the lines for its Pod's spec break one.
func Deployment(namespace, name string, podSpec ...string) string {
	var more strings.Builder
	for _, line := range podSpec {
		more.WriteString("      " + line + "\n")
	}
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[2]s
  namespace: %[1]s
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
%[3]s      containers:
        - name: main
          image: registry.example.com/web:1.4.2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 500m, memory: 128Mi}
`, namespace, name, more.String())
}

// Namespace passes the shipped rules, with its NetworkPolicy.
func Namespace(name string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Namespace
metadata:
  name: %[1]s
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
  namespace: %[1]s
spec:
  podSelector: {}
`, name)
}

// Shop is a repository with a base for each of two teams, and the overlay clusters/prod.
func Shop() Files {
	return Files{
		"apps/shop/kustomization.yaml":     "resources: [namespace.yaml, api.yaml]\n",
		"apps/shop/namespace.yaml":         Namespace("shop"),
		"apps/shop/api.yaml":               Deployment("shop", "api"),
		"apps/search/kustomization.yaml":   "resources: [namespace.yaml, index.yaml]\n",
		"apps/search/namespace.yaml":       Namespace("search"),
		"apps/search/index.yaml":           Deployment("search", "index"),
		"clusters/prod/kustomization.yaml": "resources: [../../apps/shop, ../../apps/search]\n",
	}
}
