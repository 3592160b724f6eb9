//go:build e2e

package routing

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

func holds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func one[T any](t *testing.T, what string, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("want one %s, got %d: %+v", what, len(items), items)
	}
	return items[0]
}

func expectBlame(t *testing.T, d api.Denial, pull stage.Pull, author, place string) {
	t.Helper()
	c, l := d.Attribution.Commit, d.Violations[0].Location
	if c == nil || c.Pull == nil || l == nil {
		t.Fatalf("%s is blamed on %+v", d.Object, d.Attribution)
	}
	got := fmt.Sprintf("%s #%d %s %v %s:%d", c.ID, c.Pull.Number, c.Pull.Author, c.Pull.Approvers, l.File, l.Line)
	if want := fmt.Sprintf("%s #%d %s [carol] %s", pull.Commit, pull.Number, author, place); got != want {
		t.Errorf("%s:\ngot  %s\nwant %s", d.Object, got, want)
	}
}

type loop struct {
	*stage.Stage
	whole *testing.T // Owns the processes, which outlive each subtest.
}

func TestTheLoop(t *testing.T) {
	l := loop{Stage: stage.Start(t, stage.Shop()), whole: t}
	l.AddCluster(t)
	l.Cluster.InstallArgoCRDs(t)
	l.Flux.AddKustomization(t, "apps", "flux-system", "./clusters/prod")
	l.Sync(t, "apps", true)

	t.Run("the middle of three pull requests", l.threePulls)
	t.Run("a new rule", l.newRule)
	t.Run("a person's own writes", l.byHand)
	t.Run("a refused Pod", l.refusedPod)
	t.Run("Argo CD", l.argo)
	t.Run("HelmRelease", l.helmRelease)
	t.Run("the impact of a policy on the live cluster", l.impact)
	t.Run("the pages", l.pages)
}

func (l loop) threePulls(t *testing.T) {
	const object = "Deployment shop/api"
	first := l.Merge(t, l.Bob, "squash", "Set the index's grace period", stage.Files{"apps/search/index.yaml": stage.Deployment("search", "index", "terminationGracePeriodSeconds: 10")})
	middle := l.Merge(t, l.Alice, "merge", "Reach the node's <!channel> @carol ``` resolver", stage.Files{"apps/shop/api.yaml": stage.Deployment("shop", "api", "hostNetwork: true")})
	last := l.Merge(t, l.Bob, "rebase", "Set the API's grace period", stage.Files{"apps/shop/api.yaml": stage.Deployment("shop", "api", "terminationGracePeriodSeconds: 10", "hostNetwork: true")})

	l.Chat.Down.Store(true)
	for retry := range 6 {
		l.Sync(t, "apps", false)
		if retry == 2 {
			l.Server.Await(t, "a delivery to fail", func() error {
				if l.Chat.Refused.Load() == 0 {
					return fmt.Errorf("the records are %+v", l.Denials(t, object))
				}
				return nil
			})
			l.Server.Kill()
			l.Sync(t, "apps", false)
			l.Chat.Down.Store(false)
			l.Server.Restart(l.whole)
		}
	}
	d := l.Await(t, object, api.DenialOpen, api.SeverityRefused)
	expectBlame(t, d, middle, "alice", "apps/shop/api.yaml:14")
	one(t, "open record", slices.DeleteFunc(l.Denials(t, object), func(d api.Denial) bool { return d.State != api.DenialOpen }))
	account := []string{
		"Deployment shop/api breaks rule no-host-network", "field: spec.template.spec.hostNetwork", "fix: Remove hostNetwork", "file: apps/shop/api.yaml:14",
		"cluster: prod", "unit: Kustomization flux-system/apps", "is held back", "PR: #" + strconv.Itoa(middle.Number), "author: alice", "team: shop",
		"The merge stands, and main still describes the refused state", "git revert -m 1 " + middle.Commit,
	}
	holds(t, "the comment", one(t, "comment", l.Repo.Comments(t, middle.Number)), account...)
	holds(t, "the message", one(t, "message", l.Chat.Messages("shop", "")).Text, append(account, "&lt;!channel&gt;")...)
	holds(t, "remit denials show", harness.Remit(t, "denials", "show", d.Sightings[0].DenialID, "--server", l.Server.URL).Expect(t, 0).Stdout, account...)
	holds(t, "remit denials list", harness.Remit(t, "denials", "list", "--author", "Alice", "--server", l.Server.URL).Expect(t, 0).Stdout,
		fmt.Sprintf("%s refused shop prod Deployment shop/api no-host-network #%d by alice", d.ID, middle.Number))
	for _, innocent := range []stage.Pull{first, last} {
		affected{l.Stage}.comment(t, innocent, "another change holds it back")
	}
	others := len(l.Chat.Messages("search", "")) + len(l.Chat.Messages("platform", "shop/api")) +
		len(l.Repo.Statuses(t, first.Commit)) + len(l.Repo.Statuses(t, last.Commit))
	if status := l.Repo.Statuses(t, middle.Commit)["remit/cluster"]; others != 0 || status != "failure" {
		t.Errorf("the commit's status is %q, and %d notices went to others", status, others)
	}

	t.Log("the revert in the comment resolves it")
	l.Work.Git(t, append(strings.Fields(d.Attribution.Revert)[1:], "--no-edit", "--strategy-option", "theirs")...)
	revert := l.Merge(t, l.Alice, "squash", "Leave the node's network")
	l.Sync(t, "apps", true)
	d = l.Await(t, object, api.DenialResolved, api.SeverityRefused)
	fixed := "Resolved: fixed by commit " + revert.Commit[:8]
	holds(t, "the comment", one(t, "comment", l.Repo.Comments(t, middle.Number)), "### Resolved", fixed)
	one(t, "message of the fix", l.Chat.Messages("shop", fixed))
	if status := l.Repo.Statuses(t, middle.Commit)["remit/cluster"]; status != "success" || len(l.Chat.Messages("shop", "")) != 2 {
		t.Errorf("the status is %q, after the messages %+v", status, l.Chat.Messages("shop", ""))
	}
	metrics, err := harness.Request("GET", l.Server.URL+"/metrics", "", "")
	if err != nil {
		t.Fatal(err)
	}
	holds(t, "the metrics", string(metrics), `remit_denial_resolve_seconds_count{outcome="fixed",severity="refused",team="shop"} 1`)
}

func graceRule(admission string) stage.Files {
	return stage.Files{"cluster/grace/rule.rego": `# METADATA
# title: Search's Pods get time to stop
# custom:
#   id: grace
#   kinds: [apps/Deployment]
#   fix: Set terminationGracePeriodSeconds to 30 or more.
` + admission + `package remit.cluster.grace

violation contains {"msg": "the grace period is under 30 seconds", "path": ["spec", "template", "spec", "terminationGracePeriodSeconds"]} if {
	input.review.object.metadata.namespace == "search"
	input.review.object.spec.template.spec.terminationGracePeriodSeconds < 30
}
`}
}

func (l loop) newRule(t *testing.T) {
	const object = "Deployment search/index"
	expectPolicy := func(d api.Denial, release api.ActivePolicy, headline string) {
		t.Helper()
		if a := d.Attribution; a.Cause != api.CausePolicy || a.Commit != nil || *a.Release != release {
			t.Errorf("got %+v, want release %+v", a, release)
		}
		message := one(t, "message", l.Chat.Messages("search", headline))
		holds(t, "the message", message.Text, "The cause is a change of policy", fmt.Sprintf("stable/%d, from policy commit %.8s", release.Sequence, release.Commit), "no author is at fault")
		if message.Denials[0].ID != d.ID || strings.Contains(message.Text, "bob") {
			t.Errorf("the webhook got %+v", message)
		}
	}
	release := l.Publish(t, "Ask for a grace period", graceRule(""))
	l.Sync(t, "apps", true)
	expectPolicy(l.Await(t, object, api.DenialOpen, api.SeverityWarning), release, "Remit: 1 warning")

	release = l.Publish(t, "Allow no old violation", graceRule("#   admission: {allowExisting: false}\n"))
	l.Sync(t, "apps", false)
	expectPolicy(l.Await(t, object, api.DenialOpen, api.SeverityRefused), release, "1 object refused")

	l.Publish(t, "Exempt the index", stage.Files{"remit.yaml": `exemptions:
  - {rule: grace, objects: [{kind: Deployment, namespace: search, name: index}], reason: It has no state, expires: 2999-01-01}
`})
	l.Sync(t, "apps", true)
	for _, severity := range []api.Severity{api.SeverityRefused, api.SeverityWarning} {
		if d := l.Await(t, object, api.DenialResolved, severity); d.Resolution.Outcome != api.OutcomeExempted {
			t.Errorf("the %s record ended as %+v", severity, d.Resolution)
		}
	}
	// The pull request that set the field is not blamed, and keeps the comment from when it was held back.
	affected{l.Stage}.comment(t, stage.Pull{Number: 1}, "### Applied")
}

func (l loop) byHand(t *testing.T) {
	l.Cluster.Apply(t, stage.Deployment("shop", "rehearsal", "hostNetwork: true"), "--dry-run=server").Expect(t, 1)
	l.Cluster.Apply(t, stage.Deployment("shop", "by-hand", "hostNetwork: true")).Expect(t, 1)
	l.Server.Await(t, "the fallback channel", func() error {
		if len(l.Chat.Messages("platform", "shop/by-hand")) == 0 {
			return fmt.Errorf("the records are %+v", l.Denials(t, "Deployment shop/by-hand"))
		}
		return nil
	})
	holds(t, "the message", l.Chat.Messages("platform", "shop/by-hand")[0].Text, "a write that bypassed git", "writer: admin")
	if records := l.Denials(t, "Deployment shop/rehearsal"); len(records) > 0 {
		t.Errorf("a dry run was recorded: %+v", records)
	}
}

// refusedPod is a namespace without a NetworkPolicy, whose Deployment is accepted and whose Pods are not.
func (l loop) refusedPod(t *testing.T) {
	time.Sleep(1100 * time.Millisecond) // The forge counts in seconds, and a merge in the second of a release blames nobody.
	namespace, _, _ := strings.Cut(stage.Namespace("bare"), "---")
	pull := l.Merge(t, l.Alice, "squash", "Add a worker", stage.Files{"bare/shop/all.yaml": namespace + "---\n" + stage.Deployment("bare", "worker")})
	l.Flux.AddKustomization(t, "bare", "flux-system", "./bare")
	l.Sync(t, "bare", true)
	d := l.Await(t, "Deployment bare/worker", api.DenialOpen, api.SeverityRefused)
	if d.Sightings[0].Kind != api.SightingController || d.Attribution.Commit == nil || d.Attribution.Commit.ID != pull.Commit {
		t.Errorf("got %+v, for %+v", d.Attribution, d.Sightings)
	}
}

func (l loop) argo(t *testing.T) {
	argo := l.Cluster.AsArgo(t)
	for _, name := range []string{"single", "multi"} {
		file := "argo/" + name + "/shop/app.yaml"
		applied := l.Push(t, l.Carol, "Add "+name, stage.Files{file: stage.Deployment("shop", name)})
		pull := l.Merge(t, l.Alice, "squash", "Use the node's network", stage.Files{file: stage.Deployment("shop", name, "hostNetwork: true")})
		tip := l.Push(t, l.Bob, "Explain", stage.Files{"argo/" + name + "/README.md": "An Application.\n"})

		source, revision := fmt.Sprintf("source: {repoURL: '%s', path: argo/%s/shop}", l.URL, name), "revision: %s"
		if name == "multi" {
			source = "sources: [{repoURL: 'https://charts.example.com', chart: web}, " + strings.TrimPrefix(source, "source: ") + "]"
			revision = "revision: '', revisions: [1.0.0, %s]"
		}
		app := func(status string) {
			argo.Apply(t, fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: argocd},
  spec: {project: default, destination: {server: 'https://kubernetes.default.svc'}, %s}, status: {%s}}`, name, source, status)).Expect(t, 0)
		}
		app("")
		tracked := strings.Replace(harness.ReadFile(t, l.Work.Dir+"/"+file), "metadata:\n",
			fmt.Sprintf("metadata:\n  annotations: {argocd.argoproj.io/tracking-id: '%[1]s:apps/Deployment:shop/%[1]s'}\n", name), 1)
		refusal := argo.Apply(t, tracked).Expect(t, 1).Stderr
		app(fmt.Sprintf(`sync: {status: OutOfSync, %[3]s}, history: [{id: 1, deployedAt: '2030-01-01T00:00:00Z', %[1]s, %[2]s}],
  operationState: {phase: Failed, startedAt: '2030-01-01T00:00:00Z', operation: {sync: {}}, syncResult: {%[1]s, %[3]s, resources: [
    {group: apps, version: v1, kind: Deployment, namespace: shop, name: %[4]s, status: SyncFailed, message: %[5]q}]}}`,
			source, fmt.Sprintf(revision, applied), fmt.Sprintf(revision, tip), name, refusal))
		expectBlame(t, l.Await(t, "Deployment shop/"+name, api.DenialOpen, api.SeverityRefused), pull, "alice", file+":13")
		holds(t, "the comment", one(t, "comment", l.Repo.Comments(t, pull.Number)), "Application argocd/"+name, "git revert "+pull.Commit)
	}
}

// helmRelease has its fault in the values, which a Kustomization applies without trouble.
func (l loop) helmRelease(t *testing.T) {
	release := func(values string) string {
		return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: charts, namespace: search}
spec: {interval: 1m, suspend: true, url: '%s', ref: {branch: main}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: crawler, namespace: search}
spec:
  interval: 1m
  chart: {spec: {chart: ./charts/crawler, sourceRef: {kind: GitRepository, name: charts}}}
  values:
    hostNetwork: %s
`, l.URL, values)
	}
	const file = "releases/search/crawler.yaml"
	l.Push(t, l.Carol, "Add the crawler", stage.Files{
		file: release("false"), "charts/crawler/Chart.yaml": "{apiVersion: v2, name: crawler, version: 1.0.0}\n",
		"charts/crawler/templates/all.yaml": stage.Deployment("search", "crawler", "hostNetwork: {{ .Values.hostNetwork | default false }}"),
	})
	pull := l.Merge(t, l.Bob, "squash", "Crawl from the node", stage.Files{file: release("true")})
	l.Push(t, l.Carol, "Explain", stage.Files{"charts/README.md": "Charts.\n"})
	l.Flux.AddKustomization(t, "releases", "flux-system", "./releases")
	l.Sync(t, "releases", true)
	failure := harness.Program(t, "helm", "install", "crawler", "charts/crawler", "--namespace", "search", "--set", "hostNetwork=true").
		In(l.Work.Dir).With("KUBECONFIG="+l.Flux.Kubeconfig, "HOME="+t.TempDir()).Expect(t, 1).Stderr
	l.Flux.SetStatus(t, "search", "helmrelease/crawler", fmt.Sprintf(`{"lastAttemptedRevision": "1.0.0", "conditions": [%s]}`,
		harness.Condition("Released", "False", "InstallFailed", "Helm install failed for release search/crawler with chart crawler@1.0.0: "+failure)))
	l.Server.Await(t, "the HelmRelease's status", func() error {
		if len(l.Chat.Messages("search", "HelmRelease search/crawler")) == 0 {
			return fmt.Errorf("the records are %+v", l.Denials(t, "Deployment search/crawler"))
		}
		return nil
	})
	expectBlame(t, l.Await(t, "Deployment search/crawler", api.DenialOpen, api.SeverityRefused), pull, "bob", file+":13")
	one(t, "message", l.Chat.Messages("search", "search/crawler"))
}

// impact has a rule for Pods that the workloads' templates break, and that allows nothing that exists.
func (l loop) impact(t *testing.T) {
	candidate := t.TempDir()
	harness.WriteFile(t, candidate+"/cluster/registry.rego", `# METADATA
# title: Images come from the mirror
# custom: {id: mirror, kinds: [Pod], fix: Use the mirror., admission: {allowExisting: false}}
package remit.cluster.mirror

violation contains {"msg": c.image, "path": ["spec", "containers", i, "image"]} if {
	some i, c in input.review.object.spec.containers
	input.review.object.metadata.namespace in {"shop", "search"}
	not startswith(c.image, "mirror.example.com/")
}
`)
	args := append([]string{"impact", candidate, "--kubeconfig", l.Cluster.Kubeconfig, "--cluster", "prod", "--fail-on", "pods"}, l.Server.Source()...)
	holds(t, "remit impact", harness.Remit(t, args...).Expect(t, 1).Stdout,
		"mirror: Deployment shop/api in prod, whose next Pod would be refused", "mirror search - 1 0 0 1", "mirror shop - 1 0 0 1",
		"Newly allowed:", "namespace-network-policy: Namespace bare in prod", "The next Pod of 2 workloads would be refused.")
}
