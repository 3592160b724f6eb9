//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/test/harness"
)

const contractorRule = `# METADATA
# title: Contractors add no load balancer
# custom: {id: contractors, fix: Ask an employee to open the pull request.}
package remit.forge.contractors

violation contains {"msg": "a contractor adds a load balancer", "object": i} if {
	some i, change in input.objects
	change.after.kind == "Service"
	change.after.spec.type == "LoadBalancer"
	input.pr.author in input.pr.teams.contractors
}
`

func TestStockOPAPassesNothingThatRemitDoesNot(t *testing.T) {
	dir := t.TempDir()
	harness.Remit(t, "init", "policy").In(dir).Expect(t, 0)
	harness.WriteFile(t, filepath.Join(dir, "policy/forge/contractors/rule.rego"), contractorRule)
	keys := harness.NewKeys(t)
	harness.Remit(t, "build", "policy", "--key", keys.Private, "--out", "out").In(dir).Expect(t, 0)
	ask := func(t *testing.T, gate, input string) (lines []string) {
		t.Helper()
		harness.WriteFile(t, filepath.Join(dir, "input.json"), input)
		answer := harness.Program(t, "opa", "eval", "--bundle", "out/"+gate+".tar.gz", "--input", "input.json", "--format", "raw", "data.remit."+gate+"_main.violations").In(dir).Expect(t, 0)
		var results []struct {
			Rule, Level string
			Undecided   bool
		}
		decodeJSON(t, []byte(answer.Stdout), &results)
		for _, r := range results {
			lines = append(lines, fmt.Sprint(r.Level, " ", r.Rule, " undecided=", r.Undecided))
		}
		slices.Sort(lines)
		return slices.Compact(lines)
	}

	const facts = `{"pr": {"author": "ada", "pushers": ["ada"], "approvals": %s, "teams": %s}, "unknown": ["teams", "teams/*"], "objects": [
		{"after": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": {"type": %q}}, "unresolved": %s}]}`
	for _, tc := range []struct {
		name, approvals, teams, serviceType, unresolved string
		exit                                            int
		want                                            []string
	}{
		{"no rule comes to a team", "[]", "{}", "ClusterIP", "[]", 0, nil},
		{"the team is missing", "[]", "{}", "LoadBalancer", "[]", 2, []string{"error contractors undecided=true"}},
		{"the team is known", "[]", `{"contractors": []}`, "LoadBalancer", "[]", 0, nil},
		{"the value is unresolved", "[]", `{"contractors": []}`, "${TYPE}", `[["spec", "type"]]`, 1, []string{"error contractors undecided=false"}},
		{"the unresolved value is approved", `["bo"]`, `{"contractors": ["bo"]}`, "${TYPE}", `[["spec", "type"]]`, 0, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, ask(t, "forge", fmt.Sprintf(facts, tc.approvals, tc.teams, tc.serviceType, tc.unresolved))); diff != "" {
				t.Errorf("opa (-want +got):\n%s", diff)
			}
			harness.Remit(t, "pr", "--facts", "input.json", "--bundles", "out", "--trust", keys.Public).In(dir).Expect(t, tc.exit)
		})
	}

	const pod = `"object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "api", "namespace": "shop"}, "spec": {}}`
	for input, want := range map[string][]string{
		`{"review": {` + pod + `}}`:                                          nil,
		`{"review": {"operation": "CREATE", ` + pod + `}}`:                   {"error namespace-network-policy undecided=false"},
		`{"review": {` + pod + `}, "unresolved": [["spec", "hostNetwork"]]}`: {"error no-host-network undecided=true"},
	} {
		if diff := cmp.Diff(want, ask(t, "cluster", input)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", input, diff)
		}
	}
}
