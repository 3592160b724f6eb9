package bundles

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// wantAgreement reviews an object, and checks the findings of both the evaluator and the entry point.
func wantAgreement(t *testing.T, b *Bundle, review Review, want ...string) {
	t.Helper()
	review.Now = today
	verdict := b.Review(t.Context(), review)
	wantFindings(t, "findings", verdict.Findings, want...)
	input := review.asInput()
	if review.Stage != StageCheck {
		input["stage"] = review.Stage
	}
	if diff := cmp.Diff(inFull(verdict.Findings), newPlainOPA(t, b).findings(t, input)); diff != "" {
		t.Errorf("(-remit +plain):\n%s", diff)
	}
}

func TestRulesReadDataFiles(t *testing.T) {
	source := clusterRule("listed", "Deployment", `import data.remit.lib.shared_tables
violation contains sprintf("%s is banned", [name]) if { some name in data.remit.cluster.listed.banned; name == input.review.name }
violation contains shared_tables["by-namespace"][input.review.namespace]
violation contains sprintf("top %v, near %v", [data.region, data.banned]) if not shared_tables.settings.lax
violation contains "an empty list has a member" if { some entry in shared_tables.none; entry.name }`) +
		forgeRule("owners", `violation contains data.remit.lib.owners[0]`) + `
-- cluster/listed/data.yaml --
banned: [api]
-- lib/shared-tables/data.json --
{"by-namespace": {"shop": "say \"<é>\""}, "settings": {}, "none": []}
-- lib/owners/data.yml --
- only-the-forge-reads-this
-- lib/unused/data.yaml --
nobody: reads-this
-- data.yaml --
region: 12345678901234567
banned: [hidden by the nearer file]
`
	policy := compileTxtar(t, source)
	wantAgreement(t, policy.Bundle(GateCluster), Review{Object: deployment(t, "shop", "{}")},
		"deny listed : api is banned", `deny listed : say "<é>"`, `deny listed : top 12345678901234567, near ["api"]`)
	wantFindings(t, "forge", policy.Bundle(GateForge).Decide(t.Context(), ForgeInput{}, today).Findings, "deny owners : only-the-forge-reads-this")
	if text := strings.Join(slices.Collect(maps.Values(policy.Bundle(GateCluster).Sources())), ""); strings.Contains(text, "reads-this") {
		t.Error("the cluster bundle holds data that none of its rules reads")
	}
	if len(policy.Fixtures()) > 0 {
		t.Errorf("a data file was taken for a fixture: %v", policy.Fixtures())
	}
	edited := compileTxtar(t, strings.Replace(source, "banned: [api]", "banned: [web]", 1)).Bundle(GateCluster)
	if before := policy.Bundle(GateCluster); edited.Info().Revision == before.Info().Revision || edited.Rules()[0].Digest == before.Rules()[0].Digest {
		t.Error("new data changed neither the revision nor the rule's digest")
	}
}

func TestFaultsInDataFiles(t *testing.T) {
	reads := func(ref string) string { return clusterRule("a", "Pod", `violation contains "x" if `+ref) }
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"not YAML":          {reads("data.remit.lib.t.a") + "-- lib/t/data.yaml --\na: [", []string{`^lib/t/data.yaml:\d.* error compile`}},
		"two documents":     {reads("data.remit.lib.t.a") + "-- lib/t/data.yaml --\na: 1\n---\nb: 2", []string{`^lib/t/data.yaml:3:1 error compile: a data file holds one document`}},
		"two files":         {hostNetworkRule + "-- lib/t/data.yaml --\na: 1\n-- lib/t/data.json --\n{}", []string{`^lib/t/data.yaml error compile: lib/t/data.json is this folder's data file`}},
		"a misspelt key":    {reads("data.remit.lib.t.onwers") + "-- lib/t/data.yaml --\nowners: 1", []string{`error compile: .*data.remit.lib.t.onwers`}},
		"directly in lib":   {reads("data.remit.lib.owners") + "-- lib/data.yaml --\nowners: 1", nil},
		"a folder for data": {reads("data.remit.lib.data.owners") + "-- lib/data/data.yaml --\nowners: 1", nil},
		"no name in lib":    {hostNetworkRule + "-- lib/data.yaml --\nteam-a: 1", []string{`^lib/data.yaml:1 error compile: .*"team-a" is none \[move it`}},
		"a key of the review": {
			reads("input.review[data.key].username") + "-- data.yaml --\nkey: userInfo",
			[]string{`error requester-identity`},
		},
		"the other gate's": {reads("data.remit.forge.b.x") + "-- forge/b/data.yaml --\nx: 1", []string{`error wrong-gate`}},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}

func TestAManifestCalledDataStaysAFixture(t *testing.T) {
	policy := compileTxtar(t, hostNetworkRule+"-- cluster/no_host_network/data.yaml --\n{apiVersion: v1, kind: Pod}\n---\n{apiVersion: v1, kind: Pod}")
	if len(policy.Fixtures()) != 1 {
		t.Errorf("fixtures = %v", policy.Fixtures())
	}
}
