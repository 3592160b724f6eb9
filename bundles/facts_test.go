package bundles

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestARuleThatLooksAtAnUnknownFactIsUnchecked(t *testing.T) {
	in := ForgeInput{
		PR:      PullRequest{Author: "alice", Teams: map[string][]string{"known": {"alice"}}},
		Changes: []Change{{Path: "a.yaml", Owners: []string{"acme/web"}}},
		Unknown: []Fact{FactPushers, FactTeams, FactOtherTeams},
	}
	for _, tc := range []struct{ body, want string }{
		{`input.pr.author == "alice"`, "[]"},
		{`"alice" in input.pr.teams.known`, "[]"},
		{`count(input.changes) > 5; count(input.pr.pushers) > 0`, "[]"},
		{`count(input.pr.pushers) > 0`, "[pushers]"},
		{`not "bob" in input.pr.pushers`, "[pushers]"},
		{`every p in input.pr.pushers { p == "alice" }`, "[pushers]"},
		{`pr := input.pr; pr.pushers[0] == "bob"`, "[pushers]"},
		{`object.get(input, ["pr", "pushers"], []) == []`, "[pushers]"},
		{`"bob" in input.pr.teams.sre`, "[teams/sre]"},
		{`not input.pr.teams.sre`, "[teams/sre]"},
		{`object.get(input.pr.teams, "sre", []) == []`, "[teams/sre]"},
		{`some c in input.changes; some o in c.owners; "bob" in input.pr.teams[o]`, "[teams/acme/web]"},
		{`{m | some c in input.changes; some m in input.pr.teams[c.owners[0]]} == set()`, "[teams/acme/web]"},
		{`some members in input.pr.teams; "bob" in members`, "[teams]"},
	} {
		t.Run(tc.body, func(t *testing.T) {
			b := compileTxtar(t, forgeRule("who", `violation contains "no" if { `+tc.body+` }`)).Bundle(GateForge)
			verdict := b.Decide(t.Context(), in, today)
			var needs []Fact
			for _, f := range verdict.Unchecked {
				needs = append(needs, f.Needs...)
			}
			if fmt.Sprint(needs) != tc.want || len(needs) > 0 && len(verdict.Findings) > 0 {
				t.Errorf("it needs %v and found %v, want it to need %s", needs, verdict.Findings, tc.want)
			}
		})
	}
}

func TestAnUnresolvedValueThatARuleReadsNeedsItsTeam(t *testing.T) {
	b := compileTxtar(t, forgeRule("scale", `violation contains {"msg": "too many", "object": i} if {
	some i, change in input.objects
	change.after.metadata.namespace == "shop"
	change.after.spec.replicas == 100
	count(input.pr.teams.sre) == 0
}`)).Bundle(GateForge)
	for _, tc := range []struct {
		name, namespace, field string
		approvals              []string
		refused                bool
	}{
		{"it reads the value", "shop", "replicas", nil, true},
		{"a stranger approved", "shop", "replicas", []string{"bob"}, true},
		{"the team approved", "shop", "replicas", []string{"sam"}, false},
		{"it never reads that field", "shop", "paused", nil, false},
		{"it stops before the value", "web", "replicas", nil, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			change := ObjectChange{After: deployment(t, tc.namespace, "{"+tc.field+": '${N}'}"), Unresolved: [][]string{{"spec", tc.field}}}
			pr := PullRequest{Approvals: tc.approvals, Teams: map[string][]string{"sre": {"sam"}}}
			verdict := b.Decide(t.Context(), ForgeInput{PR: pr, Objects: []ObjectChange{change}}, today)
			if verdict.Denied() != tc.refused || tc.refused && !slices.Equal(verdict.Findings[0].Approvers, []string{"sre"}) {
				t.Errorf("findings = %+v", verdict.Findings)
			}
		})
	}
}

func TestTheTimeAndTheTargetBranchAreFacts(t *testing.T) {
	b := compileTxtar(t, forgeRule("freeze", `violation contains sprintf("%s is frozen at %s", [input.pr.target, input.now]) if {
	count(input.changes) > 0
	input.pr.target == "main"
	time.weekday([time.parse_rfc3339_ns(input.now), "Pacific/Auckland"]) == "Wednesday"
}`)).Bundle(GateForge)
	plain, changes := newPlainOPA(t, b), []Change{{Path: "a.yaml"}}
	for _, tc := range []struct {
		name string
		in   ForgeInput
		want string
	}{
		{"the frozen branch", ForgeInput{PR: PullRequest{Target: "main"}, Changes: changes}, "main is frozen at 2030-01-15T12:00:00Z"},
		{"another branch", ForgeInput{PR: PullRequest{Target: "drafts"}, Changes: changes}, "[]"},
		{"facts without a target", ForgeInput{Changes: changes}, "freeze deny needs target"},
		{"a rule that does not come to it", ForgeInput{}, "[]"},
	} {
		got, input := forgeLines(b.Decide(t.Context(), tc.in, today.In(time.FixedZone("east", 3600)))), asJSON(t, tc.in)
		input["at"] = "2030-01-15T13:00:00.5+01:00"
		if fromOPA := forgeLines(plain.verdict(t, input)); !strings.Contains(fmt.Sprint(got), tc.want) || !slices.Equal(got, fromOPA) {
			t.Errorf("%s: remit gives %v, and the entry point %v", tc.name, got, fromOPA)
		}
	}
	if v := b.Decide(t.Context(), ForgeInput{PR: PullRequest{Target: "main"}, Changes: changes}, time.Time{}); !v.Undecided() || v.Unchecked[0].Needs[0] != FactTime {
		t.Errorf("without a time, the verdict is %+v", v)
	}
}
