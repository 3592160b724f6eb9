//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

// The stock OPA is older than the one that Remit links, and must be able to compile and run every pack.
func TestStockOPARunsThePacks(t *testing.T) {
	policy := t.TempDir()
	harness.Remit(t, "add", "pod-security-baseline", "pod-security-restricted", "workloads", "rbac", "gitops", "signed-sources", "--to", policy).Expect(t, 0)
	harness.Program(t, "opa", "test", "--ignore", "*.yaml", policy).Expect(t, 0)

	server := harness.StartServer(t, policy)
	opa := startOPA(t, server.URL, server.Token(t, "opa", "reader"), server.Keys.Public)
	opa.awaitCommit(t, "")

	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "debug", "namespace": "shop"},
		"spec": {"hostPID": true, "containers": [{"name": "shell", "image": "busybox"}]}}`
	file := filepath.Join(t.TempDir(), "pod.json")
	harness.WriteFile(t, file, pod)
	var checked struct{ Findings []finding }
	decodeJSON(t, []byte(harness.Remit(t, "check", file, "--policy", policy, "--format", "json").Expect(t, 1).Stdout), &checked)
	brief := func(findings []finding) (lines []string) {
		for _, f := range findings {
			lines = append(lines, f.Rule+" "+f.Field)
		}
		slices.Sort(lines)
		return lines
	}
	got, want := brief(opa.violations(t, "cluster", `{"review": {"object": `+pod+`}}`)), brief(checked.Findings)
	if !slices.Equal(got, want) {
		t.Errorf("opa finds:\n%s\nand remit check:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
