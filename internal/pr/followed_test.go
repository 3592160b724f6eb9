package pr

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/test/remotetest"
)

func TestASourceThatIsFollowedElsewhere(t *testing.T) {
	site := remotetest.Start(t, false)
	apps := site.AddRepo(t, "apps")
	first := apps.Commit(t, files{"shop/all.yaml": shopSpace + closedShop + quota("8Gi")})
	harmless := apps.Commit(t, files{"shop/map.yaml": configMap("settings", "colour: blue")})
	apps.Git(t, "branch", "wip")
	raised := apps.Commit(t, files{"shop/all.yaml": shopSpace + closedShop + quota("500Gi")})
	following := func(ref string) files {
		return files{"clusters/one/shop.yaml": fluxObject("GitRepository", "apps", "url: '"+apps.URL+"', ref: {"+ref+"}") +
			fluxObject("Kustomization", "shop", "prune: true, path: shop, sourceRef: {kind: GitRepository, name: apps}")}
	}
	listed := "render: {sources: ['" + apps.URL + "']}\n"
	for _, tc := range []struct {
		name, ref, settings, rules, says string
	}{
		{"a harmless commit is judged and passes", "commit: '" + harmless + "'", listed, "", "Passed"},
		{"a commit that raises a quota is refused for that", "commit: '" + raised + "'", listed, "memory-ceiling", "500Gi"},
		{"a harmless branch needs an approval", "branch: wip", listed, "unknown-change", "a push there needs no pull request here"},
		{"unless the policy accepts it", "branch: wip", listed + "unknown: {accept: [{source: '" + apps.URL + "@wip', reason: It is protected.}]}", "", "It is protected."},
		{"a branch that cannot be fetched is undecided", "branch: gone", listed, "undecided", "no such branch or tag"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := propose(t, forge.GitHub, following("commit: '"+first+"'"), following(tc.ref))
			p.gate.Policy = shippedWith(t, tc.settings)
			_, outcome := p.decide(t)
			var faults strings.Builder
			report.WriteFaults(&faults, outcome.Faults)
			if got := text(outcome, report.Text) + faults.String(); brief(outcome) != tc.rules || !strings.Contains(got, tc.says) {
				t.Fatalf("got %q, want %q and the words %q:\n%s", brief(outcome), tc.rules, tc.says, got)
			}
			if exitCode(outcome) == 1 && exitCode(p.approveAsAsked(t, outcome)) != 0 {
				t.Error("it does not pass once approved")
			}
		})
	}
}
