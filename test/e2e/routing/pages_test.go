//go:build e2e

package routing

import (
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

func (l loop) pages(t *testing.T) {
	l.Policy.Write(t, "policy/cluster/who.rego", "# METADATA\n# title: Who\n# custom: {kinds: [Pod], fix: Ask.}\npackage remit.cluster.who\n\nviolation contains {\"msg\": \"no\"} if input.review.userInfo.username == \"bob\"\n")
	l.Policy.Push(t, "Ask who")
	l.Server.AwaitLog(t, "build failed")
	tab := harness.OpenTab(t, l.Server.URL)

	tab.Inspect(t, "teams", "The policy for stable does not build", "Deployment shop/single refused no-host-network prod")
	tab.Follow(t, "Deployment shop/single")
	tab.Inspect(t, "denial", "The merge stands", "git revert", "13 hostNetwork: true", "author alice", "approved by carol", "Delivered: channel shop")
	if got := tab.Evaluate(t, "document.querySelector('pre .minus').textContent"); got != "13      hostNetwork: true" {
		t.Errorf("the marked line is %q", got)
	}

	tab.Follow(t, "Denials")
	tab.Filter(t, "rule", "grace")
	tab.Inspect(t, "denials", "2 denials", "Deployment search/index exempted grace")
	tab.Follow(t, "Deployment search/index")
	tab.Follow(t, "See what the release changed")
	tab.Inspect(t, "release", "Changes since stable/", "changed cluster rule grace")
	tab.Search(t, l.Await(t, "Deployment shop/api", api.DenialResolved, api.SeverityRefused).ID)
	tab.Inspect(t, "resolved", "Resolved: fixed by commit", "Reach the node's <!channel> @carol")

	tab.Follow(t, "Rules")
	tab.Inspect(t, "rules", "Cluster gate", "Forge gate", "deny no-host-network")
	tab.Follow(t, "grace")
	tab.Inspect(t, "rule", "It has no state", "2 resolved")
	tab.Follow(t, "See why")
	tab.Inspect(t, "releases", "serving", "cluster/who.rego:6", "input.review.userInfo.username")
	tab.Follow(t, "Fleet")
	tab.Inspect(t, "fleet", "prod current")
}
