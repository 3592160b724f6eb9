//go:build e2e && pin

package compat

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// routingFile uses every key. Its retention keeps the resolved denials from being pruned as the years pass.
const routingFile = `url: https://remit.example.com
forges:
  - kind: gitea
    url: %s
    token: {env: FORGE_TOKEN}
    repositories:
      - name: acme/gitops
        aliases: [ssh://git@mirror.example.com/gitops]
teams:
  shop: {channels: [shop]}
  search: {owners: ["@acme/discovery"], channels: [search]}
routes:
  - {team: search, namespace: search*, cluster: production}
  - {team: shop, repository: acme/gitops, path: apps/shop}
channels:
  shop: {slack: {env: SHOP_URL}}
  search: {webhook: %s/search, secret: {env: SEARCH_KEY}}
  platform: {slack: {file: platform-url}}
fallback: [platform]
render:
  chartRepositories: [https://charts.example.com]
  bases: [https://git.example.com/acme/bases]
settle: 1s
digest: 1s
retention: 36500d
`

// history is a repository in which a pull request brought a violation, and another took it out.
type history struct{ clean, broken, mended string }

func (p *pinning) databases(t *testing.T) {
	h := history{clean: p.work.Git(t, "rev-parse", "origin/main")}
	merge := func(title, from, to string) string {
		number := p.propose(t, title, from, to)
		p.forge.Review(t, p.carol, number, "APPROVED")
		return p.forge.Merge(t, p.alice, number, "squash")
	}
	h.broken = merge("Use the host network", podSpec, hostNetwork)
	h.mended = merge("Leave the host network", hostNetwork, podSpec)

	data := t.TempDir()
	p.fill(t, h, "sqlite", "--data", data)
	backup := filepath.Join(t.TempDir(), "remit.db")
	harness.Remit(t, "backup", backup, "--data", data).Expect(t, 0)
	p.Write(t, "sqlite/remit.db.gz", []byte(harness.ReadFile(t, backup)))

	database := harness.StartPostgres(t).NewDatabase(t)
	p.fill(t, h, "postgres", "--database", database)
	dump := harness.Program(t, "pg_dump", "--no-owner", database).With("PGPASSWORD=" + harness.PostgresPassword)
	p.Write(t, "postgres/dump.sql.gz", []byte(dump.Expect(t, 0).Stdout))
}

// fill gives a database tokens, releases, a failed build, a fleet and denials, and notes what the server answers from it.
func (p *pinning) fill(t *testing.T, h history, store string, storage ...string) {
	token := func(args ...string) string {
		command := harness.Remit(t, slices.Concat([]string{"token"}, args, storage)...).With("REMIT_DATABASE_PASSWORD=" + harness.PostgresPassword)
		return strings.TrimSpace(command.Expect(t, 0).Stdout)
	}
	was := served{Tokens: map[string]string{}}
	for name, role := range map[string]string{"reader": "reader", "revoked": "reader", "publisher": "publisher", "production": "agent", "staging": "agent", "unheard": "agent"} {
		was.Tokens[name] = token("create", name, "--role", role)
	}
	token("revoke", "revoked")

	policy, chat := harness.NewRepo(t), newChat(t)
	must(t, os.CopyFS(policy.Dir, os.DirFS(p.Path("policy"))))
	policy.Push(t, "Start")
	routing := fmt.Sprintf(routingFile, p.forge.Gitea.URL, chat.url)
	p.Write(t, "routing.yaml", []byte(routing))
	url, server := serve(t, chat, routing, p.forge.Gitea.Admin.Token, append(storage, "--policy", policy.URL, "--key", p.keys.Private, "--test-budget", "1m")...)
	for _, command := range [][]string{{"promote", "stable", "canary", "--reason", "A first try"}, {"publish", p.rebuilt(t)}} {
		harness.Remit(t, append(command, "--server", url)...).With("REMIT_TOKEN="+was.Tokens["publisher"]).Expect(t, 0)
	}
	policy.Write(t, "cluster/broken/rule.rego", "package remit.cluster.broken\n\nviolation contains if\n")
	policy.Push(t, "Break it")
	server.AwaitLog(t, "build failed")

	p.denials(t, h, url, was.Tokens)
	was.Answers = answers(t, url, was.Tokens["reader"])
	server.Stop()
	chat.mu.Lock()
	defer chat.mu.Unlock()
	was.Undelivered = chat.refused
	p.writeJSON(t, store+"/served.json.gz", was)
}

// rebuilt signs the configured policy again, under a sequence above the server's.
func (p *pinning) rebuilt(t *testing.T) string {
	out := t.TempDir()
	harness.Remit(t, "build", "configured", "--key", p.keys.Private, "--out", out).In(workspace(t, p.Release)).Expect(t, 0)
	return out
}

// denials reports a refusal that a pull request caused and another fixed, one that is
// still open, a warning that its channel refuses, and what the real agent queued.
func (p *pinning) denials(t *testing.T, h history, url string, tokens map[string]string) {
	releases, err := api.NewClient(url, tokens["reader"], nil).Releases(t.Context(), "stable", 1)
	must(t, err)
	head := releases[0]
	policy := api.ActivePolicy{Revision: head.Revisions.Cluster, Commit: head.Commit, Channel: head.Channel, Sequence: head.Sequence, KeyID: head.KeyID}
	broken := []api.Violation{{Rule: "no-host-network", Enforcement: "deny", Message: "hostNetwork is true", Fix: "Remove hostNetwork.", Field: "spec.template.spec.hostNetwork"}}
	status := func(unit api.Unit, refused ...bundles.ObjectRef) api.Event {
		event := &api.UnitEvent{Unit: unit, State: api.UnitHealthy}
		for _, object := range refused {
			event.State, event.Denials = api.UnitDenied, []api.UnitDenial{{DenialID: "0a1b2c" + object.Name, DeniedBy: api.DeniedByRemit, Object: object, Violations: broken}}
		}
		return api.Event{Policy: policy, Unit: event}
	}
	apps := func(applied, attempted string) api.Unit {
		return api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps", Sources: []api.UnitSource{{
			URL: "ssh://git@mirror.example.com/gitops", Path: "clusters/production",
			Applied: api.SourceRevision{Name: "main@sha1:" + applied, Commit: applied}, Attempted: api.SourceRevision{Name: "main@sha1:" + attempted, Commit: attempted},
		}}}
	}
	deployment := func(namespace, name string) bundles.ObjectRef {
		return bundles.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
	}
	production := func(events ...api.Event) { report(t, url, tokens["production"], "production", events...) }

	queued, err := filepath.Glob(p.Path("agent/data/queue/*.json"))
	must(t, err)
	for _, file := range queued {
		production(decode[api.Event](t, []byte(harness.ReadFile(t, file))))
	}
	production(status(apps(h.clean, h.broken), deployment("shop", "api")))
	awaitDenials(t, url, tokens["reader"], api.DenialFilter{Cause: api.CausePullRequest, Team: "shop"}, 1)
	production(status(apps(h.mended, h.mended)))
	awaitDenials(t, url, tokens["reader"], api.DenialFilter{State: api.DenialResolved}, 1)
	production(api.Event{Policy: policy, Audit: &api.AuditEvent{Run: "first", Started: time.Now(), Results: []api.AuditResult{{Workload: deployment("search", "index"), Violations: broken}}}})
	report(t, url, tokens["staging"], "staging", status(legacyUnit, legacyObject))
	_, err = harness.Request(http.MethodPost, url+"/status", tokens["staging"], `{"labels": {"id": "opa-0", "version": "1.17.0"}, "bundles": {"cluster": {"active_revision": "`+policy.Revision+`"}}}`)
	must(t, err)
	awaitDenials(t, url, tokens["reader"], api.DenialFilter{Team: "search"}, 1)
	awaitDenials(t, url, tokens["reader"], api.DenialFilter{Namespace: legacyObject.Namespace}, 1)
	awaitDenials(t, url, tokens["reader"], api.DenialFilter{Cause: api.CausePending}, 0)
}

// answers reads the whole API once the outbox has settled, and leaves out what changes by the minute.
func answers(t *testing.T, url, token string) map[string]any {
	client := api.NewClient(url, token, nil)
	const fleet = api.FleetPath + "?staleAfter=876000h"
	addresses := []string{api.ChannelsPath, api.ReleasesPath, api.BuildsPath, api.AuditPath, fleet}
	for _, query := range []string{"", "?state=resolved", "?team=-", "?author=alice", "?namespace=search", "?cause=pull-request", "?cluster=staging&rule=no-host-network"} {
		addresses = append(addresses, api.DenialsPath+query)
	}
	releases, err := client.Releases(t.Context(), "", 100)
	must(t, err)
	for _, release := range releases {
		addresses = append(addresses, fmt.Sprintf("%s/%s/bundles", api.ReleasesPath, release.ReleaseID))
	}
	list, err := client.Denials(t.Context(), api.DenialFilter{}, 100)
	must(t, err)
	for _, listed := range list.Denials {
		addresses = append(addresses, api.DenialsPath+"/"+listed.ID)
		harness.Eventually(t, "the news of "+listed.Object.String(), func() error {
			denial, err := client.Denial(t.Context(), listed.ID)
			if slices.ContainsFunc(denial.Undelivered, func(d api.Delivery) bool { return d.Target != "channel search" || d.Error == "" }) {
				return errors.New("it is on its way")
			}
			return err
		})
	}
	all := map[string]any{}
	for _, address := range append(addresses, api.DenialsPath+"/0a1b2capi") {
		body, err := harness.Request(http.MethodGet, url+address, token, "")
		must(t, err)
		answer := decode[map[string]any](t, body)
		delete(answer, "undelivered")
		if address == fleet {
			delete(answer, "time")
		}
		all[address] = answer
	}
	return all
}
