package fix_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/rendertest"
)

func TestMain(m *testing.M) { rendertest.Main(m) }

var shipped = sync.OnceValue(func() *bundles.Bundle {
	policy, report := bundles.Compile(rego.Policy)
	if policy == nil {
		panic(fmt.Sprint(report.Problems))
	}
	return policy.Bundle(bundles.GateCluster)
})

type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

const resources = "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}"

func deployment(podLines, containerLines string) string {
	return `# The shop's API.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  template:
    spec:
` + podLines + `      containers:   # Only one.
      - name: api
        image: "api:1"
` + containerLines
}

const (
	onHost     = "      hostNetwork: true\n"
	sized      = "        " + resources + "\n"
	privileged = "        securityContext:\n          privileged: true\n"
	limitsOnly = "        resources:\n          limits:\n            cpu: 500m\n            memory: 1Gi\n"
	hostPatch  = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api, namespace: shop}\nspec:\n  replicas: 2\n  template:\n    spec:\n      hostNetwork: true\n"
)

func overlays(base string) files {
	return files{
		"base/kustomization.yaml": "resources: [api.yaml]\n", "base/api.yaml": base,
		"prod/kustomization.yaml": "resources: [../base]\n", "staging/kustomization.yaml": "resources: [../base]\n",
	}
}

func flux(kind, name, spec string) string {
	group := map[string]string{"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2"}[kind]
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: shop}\nspec:\n%s", group, kind, name, spec)
}

const source = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}"

func kustomization(more string) string {
	return flux("Kustomization", "apps", "  path: ./apps\n  "+source+"\n"+more)
}

func release(name, more string) string {
	return flux("HelmRelease", name, "  chart: {spec: {chart: ./chart, "+source+"}}\n"+more)
}

func application(helm string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: api, namespace: argocd}\nspec:\n" +
		"  destination: {name: in-cluster, namespace: shop}\n  source:\n    repoURL: https://git.example.com/acme/gitops\n    path: chart\n" + helm
}

func chart(values, podLines string) files {
	template := strings.Replace(deployment(podLines, sized), "name: api,", "name: {{ .Release.Name }},", 1)
	return files{"chart/Chart.yaml": "apiVersion: v2\nname: api\nversion: 1.0.0\n", "chart/values.yaml": values, "chart/templates/api.yaml": template}
}

const fromValues = "      hostNetwork: {{ .Values.hostNetwork }}\n"

func quota(memory string) string {
	return "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota, namespace: shop}\nspec:\n  hard:\n    limits.memory: " + memory + " # Agreed in May.\n"
}

// change replaces one text of a file with another.
type change struct{ file, old, new string }

func TestAPatchIsWrittenWhereTheValueWasSet(t *testing.T) {
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"
	for _, tc := range []struct {
		name  string
		files files
		// path is what is checked. Empty means the whole repository.
		path string
		want []change
		// declined is a part of the reason for which a finding is left.
		declined string
	}{
		{name: "a plain file", files: files{"api.yaml": deployment(onHost, sized)}, path: "api.yaml", want: []change{{"api.yaml", onHost, ""}}},
		{
			name: "three rules in one object", files: files{"api.yaml": deployment(onHost, privileged+limitsOnly)},
			want: []change{{"api.yaml", onHost, ""}, {"api.yaml", privileged, ""}, {"api.yaml", limitsOnly, limitsOnly + "          requests:\n            cpu: 500m\n            memory: 1Gi\n"}},
		},
		{name: "a figure that would have to be invented", files: files{"api.yaml": deployment("", "")}},
		{name: "a quota", files: files{"q.yaml": quota("2Ti")}, want: []change{{"q.yaml", "2Ti", "1Ti"}}},
		{
			name: "a new object", files: files{"ns.yaml": namespace, "kustomization.yaml": "resources: [ns.yaml]\nlabels: [{pairs: {team: shop}}]\n"},
			want: []change{{"ns.yaml", namespace, namespace + "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata:\n  name: same-namespace\n  namespace: shop\n" +
				"spec:\n  podSelector: {}\n  ingress:\n    - from:\n        - podSelector: {}\n"}},
		},
		{
			name: "an overlay's patch file", path: "prod",
			files: overlays(deployment("", sized)).with(files{"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]\n", "prod/p.yaml": hostPatch}),
			want:  []change{{"prod/p.yaml", "  template:\n    spec:\n      hostNetwork: true\n", ""}},
		},
		{
			name: "a patch that repeats its base", path: "prod",
			files: overlays(deployment(onHost, sized)).with(files{"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]\n", "prod/p.yaml": hostPatch}),
			want:  []change{{"prod/p.yaml", "hostNetwork: true", "hostNetwork: false"}},
		},
		{
			name: "an inline JSON patch",
			files: overlays(deployment("", sized)).with(files{"prod/kustomization.yaml": "resources: [../base]\npatches:\n- target: {kind: Deployment}\n  patch: |\n" +
				"    - {op: add, path: /spec/replicas, value: 2}\n    - op: add\n      path: /spec/template/spec/hostNetwork\n      value: true\n"}),
			want: []change{{"prod/kustomization.yaml", "    - op: add\n      path: /spec/template/spec/hostNetwork\n      value: true\n", ""}},
		},
		{name: "a base whose overlays all have the finding", files: overlays(deployment(onHost, sized)), want: []change{{"base/api.yaml", onHost, ""}}},
		{name: "a base of an overlay that was not checked", files: overlays(deployment(onHost, sized)), path: "prod", declined: "would also change Deployment shop/api of staging"},
		{name: "a base that is named as a file", files: overlays(deployment(onHost, sized)), path: "base/api.yaml", declined: "would also change Deployment shop/api of "},
		{
			name:  "a base that another overlay overrides",
			files: overlays(quota("2Ti")).with(files{"staging/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]\n", "staging/p.yaml": quota("1Gi")}),
			want:  []change{{"base/api.yaml", "2Ti", "1Ti"}},
		},
		{
			name: "a base whose field another overlay needs", declined: "afterwards",
			files: overlays(deployment(onHost, sized)).with(files{"staging/kustomization.yaml": "resources: [../base]\npatches:\n- target: {kind: Deployment}\n" +
				"  patch: |\n    - {op: test, path: /spec/template/spec/hostNetwork, value: true}\n    - {op: remove, path: /spec/template/spec/hostNetwork}\n"}),
		},
		{
			name: "a base of an overlay that does not build", declined: "which does not build",
			files: overlays(deployment(onHost, sized)).with(files{"staging/kustomization.yaml": "resources: [../base, missing.yaml]\n"}),
		},
		{
			name: "the only patch of a Flux Kustomization",
			files: files{"apps/api.yaml": deployment("", sized), "clusters/a/apps.yaml": kustomization("  patches:\n    - target: {kind: Deployment}\n      patch: |-\n" +
				"        - op: add\n          path: /spec/template/spec/hostNetwork\n          value: true\n  prune: true\n")},
			want: []change{{"clusters/a/apps.yaml", "  patches:\n    - target: {kind: Deployment}\n      patch: |-\n" +
				"        - op: add\n          path: /spec/template/spec/hostNetwork\n          value: true\n", ""}},
		},
		{
			name: "Flux's variables",
			files: files{
				"apps/api.yaml": deployment("      hostNetwork: ${HOST}\n", sized), "apps/q.yaml": quota("${MEMORY}"),
				"clusters/a/apps.yaml": kustomization("  postBuild:\n    substitute: {HOST: 'true'}\n    substituteFrom: [{kind: ConfigMap, name: vars}]\n"),
				"clusters/a/vars.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: vars, namespace: shop}, data: {MEMORY: 2Ti}}\n",
			},
			want: []change{{"clusters/a/apps.yaml", "'true'", "'false'"}, {"clusters/a/vars.yaml", "2Ti", "1Ti"}},
		},
		{
			name: "a variable that also sets something else", declined: "would also change ConfigMap shop/app",
			files: files{
				"apps/q.yaml": quota("${MEMORY}"), "apps/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop}, data: {heap: '${MEMORY}'}}\n",
				"clusters/a/apps.yaml": kustomization("  postBuild: {substitute: {MEMORY: 2Ti}}\n"),
			},
		},
		{
			name:  "a HelmRelease's values",
			files: chart("hostNetwork: false\n", fromValues).with(files{"clusters/a/r.yaml": release("api", "  values:\n    # For the sniffer.\n    hostNetwork: true\n    replicas: 2\n")}),
			want:  []change{{"clusters/a/r.yaml", "    hostNetwork: true\n", ""}},
		},
		{
			name:  "a chart's default",
			files: chart("hostNetwork: true\nreplicas: 1\n", "{{- if .Values.hostNetwork }}\n"+fromValues+"{{- end }}\n").with(files{"clusters/a/r.yaml": release("api", "")}),
			want:  []change{{"clusters/a/r.yaml", "}}}\n", "}}}\n  values:\n    hostNetwork: false\n"}},
		},
		{name: "the default of a chart that nothing installs", files: chart("hostNetwork: true\n", fromValues), want: []change{{"chart/values.yaml", "hostNetwork: true\n", "hostNetwork: false\n"}}},
		{
			name: "a chart's default that another cluster has too", path: "clusters/a",
			files: chart("hostNetwork: true\n", fromValues).with(files{"clusters/a/r.yaml": release("api", "  interval: 1m\n"), "clusters/b/r.yaml": release("other", "")}),
			want:  []change{{"clusters/a/r.yaml", "  interval: 1m\n", "  interval: 1m\n  values:\n    hostNetwork: false\n"}},
		},
		{
			name:  "an Application's values",
			files: chart("hostNetwork: false\n", fromValues).with(files{"apps/a.yaml": application("    helm:\n      values: |\n        replicas: 2\n        hostNetwork: true\n")}),
			want:  []change{{"apps/a.yaml", "        hostNetwork: true\n", ""}},
		},
		{
			name:  "an Application's parameter",
			files: chart("hostNetwork: false\n", fromValues).with(files{"apps/a.yaml": application("    helm:\n      parameters: [{name: hostNetwork, value: 'true'}]\n")}),
			want:  []change{{"apps/a.yaml", "'true'", "'false'"}},
		},
		{
			name: "an Application's values file",
			files: chart("hostNetwork: false\n", fromValues).with(files{
				"apps/a.yaml": application("    helm: {valueFiles: [prod.yaml]}\n"), "chart/prod.yaml": "replicas: 2\nhostNetwork: true\n",
			}),
			want: []change{{"chart/prod.yaml", "hostNetwork: true\n", ""}},
		},
		{
			name:  "a chart's default under an Application",
			files: chart("hostNetwork: true\n", fromValues).with(files{"apps/a.yaml": application("")}),
			want:  []change{{"apps/a.yaml", "    path: chart\n", "    path: chart\n    helm:\n      valuesObject:\n        hostNetwork: false\n"}},
		},
		{
			name: "values in a ConfigMap",
			files: chart("hostNetwork: false\n", fromValues).with(files{"clusters/a/r.yaml": release("api", "  valuesFrom: [{kind: ConfigMap, name: values}]\n") +
				"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: shop}\ndata:\n  values.yaml: |\n    replicas: 2\n    hostNetwork: true\n"}),
			want: []change{{"clusters/a/r.yaml", "    hostNetwork: true\n", ""}},
		},
		{name: "a chart's template", files: chart("replicas: 1\n", onHost).with(files{"clusters/a/r.yaml": release("api", "")}), declined: "templates are never edited"},
		{
			name: "a file that SOPS guards", declined: "SOPS guards",
			files: files{"api.yaml": deployment(onHost, sized) + "sops: {version: 3.9.0, mac: 'ENC[AES256_GCM,data:abc,type:str]'}\n"},
		},
		{
			name: "one finding that can be fixed beside one that cannot", declined: "templates are never edited",
			files: chart("replicas: 1\n", onHost).with(files{"clusters/a/r.yaml": release("api", ""), "clusters/a/q.yaml": quota("2Ti")}),
			want:  []change{{"clusters/a/q.yaml", "2Ti", "1Ti"}},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			useHelm(t)
			t.Chdir(t.TempDir())
			for name, text := range tc.files {
				harness.WriteFile(t, name, text)
			}
			plan, err := check.PlanFixes(t.Context(), shipped(), []string{filepath.Join(".", tc.path)}, check.Options{Now: time.Now()})
			if err != nil {
				t.Fatal(err)
			}
			if err := check.WriteFixes(plan); err != nil {
				t.Fatal(err)
			}
			want, got := maps.Clone(tc.files), files{}
			for _, c := range tc.want {
				want[c.file] = strings.Replace(want[c.file], c.old, c.new, 1)
			}
			for name := range tc.files {
				text, _ := os.ReadFile(name)
				got[name] = string(text)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			var reasons string
			for _, item := range plan.Declined {
				reasons += item.Reason + "\n"
			}
			if (len(plan.Declined) > 0) != (tc.declined != "") || !strings.Contains(reasons, tc.declined) {
				t.Errorf("declined %s, want %q", reasons, tc.declined)
			}
		})
	}
}

// useHelm leaves the real helm on the PATH if it is there, as it is under make e2e, and otherwise puts the stand-in there.
func useHelm(t *testing.T) {
	if _, err := exec.LookPath("helm"); err == nil {
		return
	}
	dir := t.TempDir()
	if err := os.Symlink(rendertest.StandIn(t), filepath.Join(dir, "helm")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}
