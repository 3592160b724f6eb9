package pr

import (
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/report"
)

// whoCase is a change that a shipped who-rule refuses with some words, or lets through if there are none.
type whoCase struct {
	name         string
	base, change files
	words        string
}

// runWhoCases checks that each refusal names the team, and is lifted by its member's approval.
func runWhoCases(t *testing.T, rule, team, member string, cases []whoCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, tc.base, tc.change)
			refusals := func() ([]report.Finding, string) {
				_, outcome := p.decide(t)
				if len(outcome.Faults) > 0 {
					t.Fatal(text(outcome, report.Text))
				}
				return slices.DeleteFunc(slices.Clone(outcome.Findings), func(f report.Finding) bool { return f.Rule != rule }), text(outcome, report.Text)
			}
			found, output := refusals()
			if tc.words == "" {
				if len(found) > 0 {
					t.Error(output)
				}
				return
			}
			if len(found) != 1 || !strings.Contains(found[0].Message, tc.words) || !slices.Equal(found[0].Approvers, []string{team}) {
				t.Fatalf("want one refusal that says %q and names %s, got:\n%s", tc.words, team, output)
			}
			p.Review(member, p.number, forgetest.Approve)
			if found, output = refusals(); len(found) > 0 {
				t.Errorf("after the approval:\n%s", output)
			}
		})
	}
}

func namespaceNamed(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

func TestANewNamespaceNeedsAMemoryQuota(t *testing.T) {
	empty, shop := files{"README": "x"}, namespaceNamed("shop")
	const application = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop, namespace: argocd}, spec: {
  source: {repoURL: 'https://charts.example.test', chart: shop, targetRevision: 1.0.0},
  destination: {server: 'https://kubernetes.default.svc', namespace: shop}, syncPolicy: {syncOptions: [CreateNamespace=true]}}}`
	const release = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: flux-system}, spec: {
  targetNamespace: shop, install: {createNamespace: true}, chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: far}}}}}`
	scoped := object("ResourceQuota", "quota", "spec: {scopes: [Terminating], hard: {limits.memory: 1Gi}}")
	runWhoCases(t, "memory-ceiling", "platform", "pete", []whoCase{
		{"none", empty, files{"n.yaml": shop}, "no quota"},
		{"one", empty, files{"n.yaml": shop + quota("8Gi")}, ""},
		{"one that was there", files{"q.yaml": quota("8Gi")}, files{"n.yaml": shop}, ""},
		{"one that is defined again", files{"n.yaml": shop + quota("8Gi")}, files{"q.yaml": scoped}, "fewer pods"},
		{"a scoped one", empty, files{"n.yaml": shop + scoped}, "scope"},
		{"one in another namespace", empty, files{"n.yaml": namespaceNamed("bank") + quota("8Gi")}, "no quota"},
		{"a rename", files{"n.yaml": shop + quota("8Gi")}, files{"n.yaml": namespaceNamed("store")}, "no quota"},
		{"a moved manifest", files{"n.yaml": shop}, files{"n.yaml": "", "new/n.yaml": shop}, ""},
		{"a new label", files{"n.yaml": shop}, files{"n.yaml": namespaceNamed("shop, labels: {a: b}")}, ""},
		{"a built-in namespace", empty, files{"n.yaml": namespaceNamed("kube-system")}, ""},
		{"made by Argo CD", empty, files{"a.yaml": application}, "no quota"},
		{"made by Helm", empty, files{"r.yaml": release}, "no quota"},
	})
}

func TestIsolationIsKept(t *testing.T) {
	policy := func(name, spec string) string { return object("NetworkPolicy", name, "spec: "+spec) }
	cilium := func(kind, rest string) string {
		return "---\n{apiVersion: cilium.io/v2, kind: " + kind + ", metadata: {name: net, namespace: shop}, " + rest + "}\n"
	}
	deny, web := policy("deny", "{podSelector: {}}"), policy("web", "{podSelector: {matchLabels: {app: web}}}")
	api := policy("api", "{podSelector: {matchLabels: {app: api}}}")
	pods := object("Deployment", "web", "spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}}")
	const ciliumDeny = "spec: {endpointSelector: {}, ingress: [{}]}"
	runWhoCases(t, "permissive-network-policy", "networking", "nora", []whoCase{
		{"narrowed", files{"p.yaml": deny}, files{"p.yaml": policy("deny", "{podSelector: {matchLabels: {app: none}}}")}, "ingress"},
		{"replaced by a narrower one", files{"p.yaml": deny}, files{"p.yaml": web}, "ingress"},
		{"defined again", files{"p.yaml": deny}, files{"q.yaml": policy("deny", "{podSelector: {matchLabels: {app: none}}}")}, "ingress"},
		{"a lost direction", files{"p.yaml": policy("deny", "{podSelector: {}, policyTypes: [Ingress, Egress]}")}, files{"p.yaml": deny}, "egress"},
		{"renamed", files{"p.yaml": deny}, files{"p.yaml": policy("closed", "{podSelector: {}}")}, ""},
		{"deleted with its Pods", files{"p.yaml": api, "w.yaml": web + pods}, files{"w.yaml": ""}, ""},
		{"deleted without its Pods", files{"p.yaml": api, "w.yaml": web + pods}, files{"w.yaml": pods}, "ingress"},
		{"replaced by Cilium's", files{"p.yaml": deny}, files{"p.yaml": cilium("CiliumNetworkPolicy", ciliumDeny)}, ""},
		{"replaced by a cluster-wide one", files{"p.yaml": deny}, files{"p.yaml": cilium("CiliumClusterwideNetworkPolicy", ciliumDeny)}, ""},
		{"a cluster-wide one deleted", files{"p.yaml": deny, "c.yaml": cilium("CiliumClusterwideNetworkPolicy", ciliumDeny)}, files{"c.yaml": ""}, "ingress"},
		{"a Cilium allow-all", files{"p.yaml": deny},
			files{"c.yaml": cilium("CiliumNetworkPolicy", "specs: [{endpointSelector: {}, ingress: [{fromEntities: [all]}]}]")}, "from any address"},
	})
}

func TestOwnersOwnTheObjectsOfTheirFiles(t *testing.T) {
	const owners, build, listed = "/shop/quota.yaml @acme/platform\n", "shop/kustomization.yaml", "resources: [quota.yaml, map.yaml]\n"
	plain := files{"CODEOWNERS": owners, "shop/quota.yaml": quota("8Gi")}
	built := files{"CODEOWNERS": owners, "shop/quota.yaml": quota("8Gi"), "shop/map.yaml": object("ConfigMap", "map", "data: {a: b}"), build: listed}
	patch := func(kind, field string) string {
		return listed + "patches: [{target: {kind: " + kind + "}, patch: '- {op: replace, path: " + field + ", value: 30Gi}'}]\n"
	}
	unit := func(memory string) string {
		return object("Kustomization", "shop", "spec: {path: shop, sourceRef: {kind: GitRepository, name: flux-system}, postBuild: {substitute: {MEMORY: "+memory+"}}}")
	}
	filled := files{"CODEOWNERS": owners, "shop/quota.yaml": quota("${MEMORY}"), "clusters/a/unit.yaml": unit("8Gi")}
	runWhoCases(t, "owner-approval", "acme/platform", "pete", []whoCase{
		{"a patch", built, files{build: patch("ResourceQuota", "/spec/hard/limits.memory")}, "alters it"},
		{"a patch of another object", built, files{build: patch("ConfigMap", "/data/a")}, ""},
		{"a variable", filled, files{"clusters/a/unit.yaml": unit("9Gi")}, "alters it"},
		{"a patch that deletes", built,
			files{build: listed + "patches: [{patch: '{$patch: delete, apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: shop}}'}]\n"}, "removes it"},
		{"no longer listed", built, files{build: "resources: [map.yaml]\n"}, "removes it"},
		{"an equal copy in its place", built, files{build: "resources: [mine.yaml, map.yaml]\n", "shop/mine.yaml": quota("8Gi")}, "takes it over"},
		{"a second definition", plain, files{"mine.yaml": quota("9Gi")}, "defines it again"},
		{"a new order", built, files{build: "resources: [map.yaml, quota.yaml]\n"}, ""},
		{"a second overlay", files{"CODEOWNERS": owners, "shop/quota.yaml": quota("8Gi"), build: "resources: [quota.yaml]\n", "a/kustomization.yaml": "resources: [../shop]\n"},
			files{"b/kustomization.yaml": "resources: [../shop]\ncommonAnnotations: {a: b}\n"}, ""},
		{"the file itself", built, files{"shop/quota.yaml": quota("9Gi")}, "shop/quota.yaml needs an approval"},
	})
}
