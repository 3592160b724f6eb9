//go:build e2e

package server

import (
	"os"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

func TestThePagesInABrowser(t *testing.T) {
	for name, storage := range map[string]Storage{"SQLite": {DataDir: t.TempDir()}, "PostgreSQL": newStorage(t)} {
		t.Run(name, func(t *testing.T) {
			policy := t.TempDir()
			check(t, os.CopyFS(policy, rego.Policy))
			r := startFollowing(t, Config{Policy: policy, Storage: storage})
			r.awaitPage("/readyz", "ok")
			b := browsing{r, harness.OpenTab(t, r.URL())}
			b.nothingYet(t)
			r.fillPages()
			b.search(t)
			b.filters(t)
			b.rulesAndTrends(t)
			b.fleetAndBuilds(t, policy)
		})
	}
}

type browsing struct {
	*rig
	harness.Tab
}

func (b browsing) nothingYet(t *testing.T) {
	b.Inspect(t, "empty-teams", "Nothing is open")
	for link, text := range map[string]string{"Denials": "No denial is on record", "Trends": "No denial on record was opened", "Fleet": "No agent or OPA has reported yet"} {
		b.Follow(t, link)
		b.Inspect(t, "empty-"+link, text)
	}
	b.Visit(t, b.URL()+"/no/such/page/")
	b.Inspect(t, "missing", "There is no page at this address")
}

func (b browsing) search(t *testing.T) {
	b.Search(t, "  Remit-0A1B2C3D4E5F.")
	b.Inspect(t, "two-clusters", "Deployment shop/api", "eu refused the reconciler Kustomization flux-system/apps no-privileged")
	b.Search(t, "API")
	b.Inspect(t, "search", "search: API ×", "2 denials", "Deployment search/api_gateway")
	b.Search(t, "checkout")
	b.Inspect(t, "search-nothing", "No denial matches", "A search finds a part of an object's name")
	b.Search(t, "worker-59")
	b.Inspect(t, "cleared", "Resolved: cleared", "ended")
}

func (b browsing) filters(t *testing.T) {
	const chosen = "[...document.querySelectorAll('.filters [aria-current]')].map(choice => choice.textContent)"
	b.Visit(t, b.URL()+"/denials/?team=Shop+")
	b.Inspect(t, "filtered", "team: shop ×", "31 denials")
	b.Filter(t, "cause", "pull-request")
	b.Inspect(t, "filtered-twice", "cause: pull-request × team: shop × Clear all", "1 denial")
	b.Back(t)
	b.Inspect(t, "back", "team: shop ×", "31 denials")
	if got := b.Evaluate(t, chosen); got != "shop" {
		t.Errorf("after Back the filters show %q, above the list for the team shop", got)
	}
	b.Filter(t, "team", "No team")
	b.Inspect(t, "no-team", "team: No team ×", "1 denial", "Deployment legacy/reports")
	b.Follow(t, "team:")
	b.Follow(t, "Older")
	b.Inspect(t, "second-page", "51–63 of 63 denials")
}

func (b browsing) rulesAndTrends(t *testing.T) {
	b.Follow(t, "Rules")
	b.Inspect(t, "counted-rules", "2 open", "60 resolved", "Other rules with denials")
	b.Follow(t, "2 open")
	b.Follow(t, "Deployment legacy/reports")
	b.Follow(t, "The rule and its denials")
	b.Inspect(t, "one-rule", "Rule no-host-network", "2 refused, 0 warnings, 0 resolved", "2 opened")
	b.Follow(t, "Trends")
	b.Inspect(t, "trends", "By rule", "By team", "60 resolved")
	b.Follow(t, "90 days")
	b.Filter(t, "team", "search")
	b.Inspect(t, "trends-of-a-team", "team: search ×", "31 opened", "30 resolved")
	if got := b.Evaluate(t, "document.querySelector('figure svg').viewBox.baseVal.width"); got != "90" {
		t.Errorf("after filtering, the chart has %s days", got)
	}
	if b.Evaluate(t, "document.querySelector('figure .opened').getBoundingClientRect().height > 10") != "true" {
		t.Error("the chart's first bar cannot be seen")
	}
}

func (b browsing) fleetAndBuilds(t *testing.T, policy string) {
	head, now := b.releases()[0], time.Now()
	member := func(cluster string, sequence uint64, seen time.Time) api.Member {
		return api.Member{Cluster: cluster, Instance: "agent-0", Kind: api.MemberAgent, Channel: "stable", Revision: head.Revisions.Cluster, Sequence: sequence, LastSeen: seen, LastPull: seen}
	}
	check(t, b.db.Update(t.Context(), func(tx *store.Tx) error {
		return fleet.Record(t.Context(), tx, member("prod", head.Sequence, now), member("eu", 1, now.Add(-time.Hour)), member("us", head.Sequence, now.Add(-time.Hour)))
	}))
	harness.WriteFile(t, policy+"/cluster/broken/rule.rego", "package remit.cluster.broken\n\nviolation contains if\n")
	b.awaitPage("/", "does not build")
	b.Follow(t, "Fleet")
	b.Inspect(t, "stale-fleet", "1 of 3 current, 1 behind, 2 stale", "eu stale behind agent-0", "us stale agent-0", "The policy for stable does not build")
	b.Follow(t, "See why")
	b.Inspect(t, "failing-build", "cluster/broken/rule.rego:")
}
