package bundles

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/remit/remit/bundles/internal/engine"
)

// verdict sorts the entry point's results as Go does.
func (p plainOPA) verdict(t *testing.T, input map[string]any) (v Verdict) {
	t.Helper()
	var results []struct {
		Finding
		Undecided bool
	}
	if err := engine.Roundtrip(must(p.query.Eval(t.Context(), rego.EvalInput(input)))[0].Expressions[0].Value, &results); err != nil {
		t.Fatal(err)
	}
	for _, result := range results {
		if result.Undecided {
			v.Unchecked = append(v.Unchecked, result.Finding)
		} else {
			v.Findings = append(v.Findings, result.Finding)
		}
	}
	return v
}

// forgeLines describes a forge verdict by its findings, their approvers, and the facts that each rule needs.
func forgeLines(v Verdict) []string {
	lines := inFull(v.Findings)
	for _, f := range v.Findings {
		lines = append(lines, fmt.Sprint(f.Rule, " ", f.Field, " is approved by ", f.Approvers))
	}
	for _, f := range v.Unchecked {
		for _, fact := range f.Needs {
			lines = append(lines, fmt.Sprint(f.Rule, " ", f.Enforcement, " needs ", fact))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func asJSON(t *testing.T, in ForgeInput) (input map[string]any) {
	t.Helper()
	if err := engine.Roundtrip(in, &input); err != nil {
		t.Fatal(err)
	}
	return input
}

const peopleHelpers = `-- lib/people/people.rego --
package remit.lib.people

member(login, team) if login in input.pr.teams[team]

trusted(team) if {
	some login in input.pr.approvals
	member(login, team)
} else if {
	every login in input.pr.pushers { member(login, team) }
}

replicas(change) := object.get(change.after, ["spec", "replicas"], 1)

everyone contains login if some login in input.pr.pushers
`

func TestTheForgeEntryPointAgreesOnWhatIsUnknown(t *testing.T) {
	source := peopleHelpers
	for i, body := range []string{
		`input.pr.author == "alice"`,
		`count(input.pr.approvals) == 0`,
		`count(input.changes) > 1; count(input.pr.pushers) > 0`,
		`not "bob" in input.pr.pushers`,
		`pr := input.pr; pr.pushers[0] == "bob"`,
		`object.get(input, ["pr", "pushers"], []) == []`,
		`input.pr.author in input.pr.teams.contractors`,
		`object.get(input.pr.teams, "sre", []) == []`,
		`some members in input.pr.teams; "bob" in members`,
		`some c in input.changes; some o in c.owners; "bob" in input.pr.teams[o]`,
		`{m | m := input.pr.teams[input.changes[_].owners[_]][_]} == set()`,
		`some c in input.objects; lib.people.member(input.pr.author, concat("-", [c.after.metadata.namespace, "team"]))`,
		`count(input.changes) > 0; not lib.people.trusted("sre")`,
		`"bob" in lib.people.everyone`,
		`lib.people.member("bob", "sre") with input.changes as []`,
		`some c in input.objects; c.after.metadata.namespace == "shop"; c.after.spec.replicas == 100; count(input.pr.teams.sre) == 0`,
		`some c in input.objects; c.after.metadata.namespace == "web"; lib.people.replicas(c) == 100`,
		`some c in input.objects; every port in c.after.spec.ports { port.name == "ssh" }`,
		`some c in input.objects; count(c.unresolved) > 1; c.after.spec.replicas`,
	} {
		source += forgeRule(fmt.Sprint("rule-", i), "import data.remit.lib\nviolation contains \"no\" if { "+body+" }")
	}
	b := compileTxtar(t, source).Bundle(GateForge)
	plain, g, seen := newPlainOPA(t, b), newGenerator(7), map[string]int{}
	for i := range 120 {
		in := g.forgeInput(t)
		want := b.Decide(t.Context(), in, today)
		if diff := cmp.Diff(forgeLines(want), forgeLines(plain.verdict(t, asJSON(t, in)))); diff != "" {
			t.Fatalf("input %d, %+v (-remit +plain):\n%s", i, in, diff)
		}
		for _, line := range forgeLines(want) {
			for _, outcome := range []string{"needs pushers", "needs teams/shop-team", "needs teams/acme/web", "cannot be resolved"} {
				if strings.Contains(line, outcome) {
					seen[outcome]++
				}
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("not every outcome came up: %v", seen)
	}
}

func (g generator) forgeInput(t *testing.T) ForgeInput {
	some := func(words string) []string {
		return slices.DeleteFunc(strings.Fields(words), func(string) bool { return g.IntN(2) == 0 })
	}
	in := ForgeInput{PR: PullRequest{Author: g.pick("alice bob"), Pushers: some("bob"), Approvals: some("sam"), Teams: map[string][]string{}}}
	for _, team := range some("sre contractors acme/web shop-team") {
		in.PR.Teams[team] = some("alice bob sam")
	}
	for _, fact := range some("author pushers approvals teams teams/*") {
		in.Unknown = append(in.Unknown, Fact(fact))
	}
	for _, path := range some("a.yaml b.yaml") {
		in.Changes = append(in.Changes, Change{Path: path, Owners: some("acme/web")})
	}
	for _, namespace := range some("shop web") {
		change := ObjectChange{After: deployment(t, namespace, "{replicas: '${N}', paused: '${P}', ports: [{name: '${NAME}'}]}")}
		for _, path := range some("spec.replicas spec.paused spec.ports.0.name spec.ports") {
			change.Unresolved = append(change.Unresolved, strings.Split(path, "."))
		}
		in.Objects = append(in.Objects, change)
	}
	return in
}

func TestTheForgeEntryPointTakesWhatIsLeftOutForEmpty(t *testing.T) {
	b := compileTxtar(t, forgeRule("review", `violation contains "nobody approved" if count(input.pr.approvals) + count(input.claimed.labels) == 0`)).Bundle(GateForge)
	got := newPlainOPA(t, b).verdict(t, map[string]any{"pr": map[string]any{"author": "alice"}})
	wantFindings(t, "findings", got.Findings, "deny review : nobody approved")
}

func TestTheClusterEntryPointAgreesAtEachStageAndOnUnknownValues(t *testing.T) {
	source := everyFeature + withCustom(clusterRule("first-pod", "Namespace", `violation contains "no policy" if input.review.kind.kind`), "admission: {kinds: [Pod], operations: [CREATE]}")
	b := compileTxtar(t, source).Bundle(GateCluster)
	plain, g, undecided := newPlainOPA(t, b), newGenerator(5), map[string]int{}
	paths := "metadata.name metadata.namespace metadata.labels metadata.labels.app spec spec.replicas spec.hostNetwork spec.template.spec.hostNetwork spec.template.metadata.labels.app data.a"
	for i := range 300 {
		stage := g.pick("check admission audit")
		review := Review{Object: g.object(), Operation: "CREATE", Cluster: g.pick("prod staging "), Now: today, Stage: Stage(strings.TrimPrefix(stage, "check"))}
		for range g.IntN(3) {
			review.Unknown = append(review.Unknown, strings.Split(g.pick(paths), "."))
		}
		input := review.asInput()
		input["stage"], input["unresolved"] = stage, review.Unknown
		want, got := b.Review(t.Context(), review), plain.verdict(t, input)
		if diff := cmp.Diff([][]string{inFull(want.Findings), inFull(want.Unchecked)}, [][]string{inFull(got.Findings), inFull(got.Unchecked)}); diff != "" {
			t.Fatalf("review %d, %v (-remit +plain):\n%s", i, input, diff)
		}
		for _, f := range want.Unchecked {
			undecided[f.Rule]++
		}
	}
	if undecided["no-host-network"] == 0 || undecided["limits"] == 0 {
		t.Errorf("a rule and a Constraint's match should both have been undecided: %v", undecided)
	}
}

func TestTheStageOfTheClusterEntryPoint(t *testing.T) {
	rule := withCustom(clusterRule("first-pod", "Namespace", `violation contains "no policy" if input.review.kind.kind`), "admission: {kinds: [Pod]}")
	plain := newPlainOPA(t, compileTxtar(t, rule).Bundle(GateCluster))
	for _, tc := range []struct {
		name, input string
		want        []string
	}{
		{"an admission request for a Pod", "{review: {operation: CREATE, object: {apiVersion: v1, kind: Pod}}}", []string{"deny first-pod : no policy"}},
		{"an admission request for a Namespace", "{review: {operation: CREATE, object: {apiVersion: v1, kind: Namespace}}}", nil},
		{"a bare Pod", "{review: {object: {apiVersion: v1, kind: Pod}}}", nil},
		{"a bare Namespace", "{review: {object: {apiVersion: v1, kind: Namespace}}}", []string{"deny first-pod : no policy"}},
		{"a misspelt stage", "{stage: admit, review: {object: {apiVersion: v1, kind: Pod}}}", []string{"deny remit : admit is not a stage"}},
	} {
		wantFindings(t, tc.name, plain.verdict(t, yamlObject(t, tc.input)).Findings, tc.want...)
	}
}
