//go:build e2e

package forge_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

const packSettings = `rules:
  own-namespaces:
    parameters:
      owners: {payments: [pay], search: [search]}
      bots: &bots [updater]
  protected-deletions:
    parameters: {owners: {storage: [pay]}}
  two-people:
    parameters: {bots: *bots}
  bot-changes:
    parameters: {bots: *bots}
  change-freeze:
    parameters:
      timeZone: Europe/Berlin
      periods: [{from: "2020-01-01", until: "2999-12-31"}]
      clusters: [frozen]
      branches: [main]
      team: release
`

func manifest(apiVersion, kind, namespace, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, %s}\n", apiVersion, kind, name, namespace, rest)
}

// packFleet gives three clusters. In each, the Kustomization pay/app applies the folder apps/CLUSTER.
func packFleet() map[string]string {
	files := map[string]string{}
	for _, cluster := range []string{"production", "staging", "frozen"} {
		files["clusters/"+cluster+"/flux-system/sync.yaml"] = manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "flux-system",
			"spec: {prune: true, path: ./clusters/"+cluster+", sourceRef: {kind: GitRepository, name: flux-system}}")
		files["clusters/"+cluster+"/app.yaml"] = manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "pay", "app",
			"spec: {prune: true, serviceAccountName: pay, path: ./apps/"+cluster+", sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}")
		files["apps/"+cluster+"/api.yaml"] = manifest("apps/v1", "Deployment", "pay", "api",
			"spec: {replicas: 1, template: {spec: {serviceAccountName: api, containers: [{name: api, image: 'shop/api:1'}]}}}")
		files["apps/"+cluster+"/data.yaml"] = manifest("v1", "PersistentVolumeClaim", "pay", "data", "spec: {}")
		files["clusters/"+cluster+"/search.yaml"] = manifest("v1", "ConfigMap", "search", "settings", "data: {size: small}")
		files["apps/"+cluster+"/rbac.yaml"] = manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "pay", "ops",
			"roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: paula}]") +
			manifest("rbac.authorization.k8s.io/v1", "Role", "pay", "anyone", "rules: [{apiGroups: [''], resources: [serviceaccounts], verbs: [impersonate]}]")
	}
	return files
}

func TestWhoRulesOfThePacksOnGitea(t *testing.T) {
	policy := t.TempDir()
	harness.Remit(t, "add", "gitops", "rbac", "--to", policy).Expect(t, 0)
	harness.WriteFile(t, filepath.Join(policy, "remit.yaml"), packSettings)

	gitea := harness.StartGitea(t)
	gitea.AddOrg(t, "acme")
	account, members := gitea.AddUser(t, "gate"), map[string]harness.GiteaUser{}
	for team, login := range map[string]string{
		"payments": "paula", "platform": "pete", "search": "sid", "security": "sam", "storage": "stella", "release": "rita",
	} {
		members[team] = gitea.AddUser(t, login)
		gitea.AddTeam(t, "acme", team, members[team], account)
	}
	// The gate's account cannot read this team, so a rule that asked for every team would not be checked.
	members["bots"] = gitea.AddUser(t, "updater")
	gitea.AddTeam(t, "acme", "bots", members["bots"])
	w := &world{
		GiteaRepo: gitea.AddRepo(t, "acme", "fleet"), server: harness.StartServer(t, policy, "--anonymous-read"),
		bot: gitea.WithScopes(t, account, harness.GiteaGateScopes(t)...),
	}
	start := w.Clone(t, members["platform"])
	for name, text := range packFleet() {
		start.Write(t, name, text)
	}
	start.Push(t, "Start")

	for _, tc := range []struct {
		name, team, file, from, to string
		// rules refuse the change until a member of approver approves. With none, it passes at once.
		rules    []string
		approver string
	}{
		{"own-namespace", "payments", "apps/staging/api.yaml", "replicas: 1", "replicas: 2", nil, ""},
		{"other-namespace", "payments", "clusters/staging/search.yaml", "small", "large", []string{"own-namespaces"}, "search"},
		{"cluster-admin", "payments", "apps/staging/rbac.yaml", "name: view", "name: cluster-admin", []string{"rbac-escalation"}, "security"},
		{"impersonator", "payments", "apps/staging/rbac.yaml", "ClusterRole, name: view", "Role, name: anyone", []string{"rbac-escalation"}, "security"},
		{"renamed-claim", "payments", "apps/staging/data.yaml", "name: data", "name: disk", []string{"protected-deletions"}, "storage"},
		{"renamed-unit", "payments", "clusters/staging/app.yaml", "name: app,", "name: shop,", []string{"protected-deletions"}, "storage"},
		{"service-account", "payments", "clusters/staging/app.yaml", "Name: pay", "Name: admin", []string{"platform-settings"}, "platform"},
		{"production", "payments", "apps/production/api.yaml", "replicas: 1", "replicas: 2", []string{"two-people"}, "search"},
		{"freeze", "payments", "apps/frozen/api.yaml", "replicas: 1", "replicas: 2", []string{"change-freeze"}, "release"},
		{"bot-tag", "bots", "apps/production/api.yaml", "shop/api:1", "shop/api:2", nil, ""},
		{"bot-image", "bots", "apps/staging/api.yaml", "shop/api:1", "other/api:2", []string{"bot-changes", "own-namespaces"}, "payments"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := w.propose(t, members[tc.team], tc.file, tc.from, tc.to)
			if len(tc.rules) > 0 {
				output := w.remit(t, c.number, "--format", "json").Expect(t, 1).Stdout
				if got := refusingRules(t, output); !slices.Equal(got, tc.rules) {
					t.Errorf("refused by %v, want %v:\n%s", got, tc.rules, output)
				}
				if tc.name != "production" && !strings.Contains(output, tc.approver) {
					t.Errorf("the refusal does not name %s:\n%s", tc.approver, output)
				}
				c.Review(t, members[tc.approver], c.number, "APPROVED")
			}
			w.remit(t, c.number).Expect(t, 0)
		})
	}
}

func refusingRules(t *testing.T, output string) (rules []string) {
	t.Helper()
	var result struct{ Findings []struct{ Rule string } }
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		t.Fatal(err)
	}
	for _, finding := range result.Findings {
		rules = append(rules, finding.Rule)
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
