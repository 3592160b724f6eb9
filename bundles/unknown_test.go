package bundles

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles/internal/engine"
)

const guardingRule = `-- forge/guard/rule.rego --
# METADATA
# title: Guards the policy
# custom: {id: protected-paths, fix: Ask.}
package remit.forge.guard

violation contains {"msg": "no"} if {
	some file in input.changes
	not file.path in input.pr.teams.sre
}
`

func TestAnUnknownSourceNeedsAnApprovalInGoAndInStockOPA(t *testing.T) {
	const accepting = "unknown: {accept: [{source: 'https://example.com/charts/', reason: Ours.}, {source: 'https://example.org', reason: Theirs.}]}"
	approved := PullRequest{Approvals: []string{"sam"}, Teams: map[string][]string{"sre": {"sam"}}}
	for _, tc := range []struct {
		name, settings string
		source         UnknownSource
		pr             PullRequest
		unknown        []Fact
		want           string
	}{
		{name: "no approval", want: "refused [sre]"},
		{name: "the guarding team's approval", pr: approved, want: "trusted"},
		{name: "another team's", settings: "unknown: {team: ops}", pr: approved, want: "refused [ops]"},
		{name: "no team at all", settings: "rules: {protected-paths: {enforcement: 'off'}}", want: "refused []"},
		{name: "anybody's, with no team", settings: "rules: {protected-paths: {enforcement: 'off'}}", pr: approved, want: "trusted"},
		{name: "a team that is not known", unknown: []Fact{FactOtherTeams}, want: "undecided"},
		{name: "accepted", settings: accepting, source: UnknownSource{Source: "https://example.com/charts/web"}, want: "trusted"},
		{name: "an accepted repository's branch", settings: accepting, source: UnknownSource{Source: "https://example.com/charts@wip"}, want: "trusted"},
		{name: "a longer name", settings: accepting, source: UnknownSource{Source: "https://example.com/charts2"}, want: "refused [sre]"},
		{name: "a path that climbs out", settings: accepting, source: UnknownSource{Source: "https://example.com/charts/../x"}, want: "refused [sre]"},
		{name: "a host as a user name", settings: accepting, source: UnknownSource{Source: "https://example.org@example.net"}, want: "refused [sre]"},
		{name: "accepted, and hiding", settings: accepting, source: UnknownSource{Source: "https://example.org", Hides: []ObjectRef{{Kind: "Pod"}}}, want: "refused [sre]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := compileTxtar(t, guardingRule+"-- remit.yaml --\n"+tc.settings).Bundle(GateForge)
			in := ForgeInput{PR: tc.pr, Unknown: tc.unknown, UnknownSources: []UnknownSource{tc.source}}
			verdict, got := b.Decide(t.Context(), in, today), "nothing"
			switch {
			case verdict.Denied():
				got = fmt.Sprint("refused ", verdict.Findings[0].Approvers)
			case verdict.Undecided():
				got = "undecided"
			case len(verdict.Trusted) == 1:
				got = "trusted"
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			var input map[string]any
			if err := engine.Roundtrip(in, &input); err != nil {
				t.Fatal(err)
			}
			if plain := newPlainOPA(t, b).findings(t, input); (len(plain) == 0) != verdict.Allowed() {
				t.Errorf("stock OPA gives %v, and Go %s", plain, got)
			}
		})
	}
}

func TestAnIncompleteInventoryLeavesAbsenceUndecided(t *testing.T) {
	b := compileTxtar(t, `-- cluster/r/rule.rego --
# METADATA
# title: Looks around
# custom: {id: around, kinds: [Pod], fix: None.}
package remit.cluster.r

violation contains {"msg": "lacks a"} if not data.inventory.cluster.v1.Node.a

violation contains {"msg": "has b"} if data.inventory.cluster.v1.Node.b
`).Bundle(GateCluster)
	named := func(kind, name string) Object {
		return Object{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}}
	}
	v := b.Review(t.Context(), Review{Object: named("Pod", "p"), Inventory: NewInventory(named("Node", "b")), InventoryIncomplete: true})
	var got []string
	for _, f := range append(v.Findings, v.Unchecked...) {
		got = append(got, f.Message)
	}
	want := []string{"has b", "the rule looks for other objects, which may be in a source that was not rendered; without them it says: lacks a"}
	if diff := cmp.Diff(want, got); diff != "" || len(v.Findings) != 1 {
		t.Errorf("%d findings:\n%s", len(v.Findings), diff)
	}
}
