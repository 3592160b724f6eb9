package units

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/yamldoc"
)

// The fixtures write OLD and NEW for two commits.
var (
	commits = strings.NewReplacer("OLD", strings.Repeat("a", 40), "NEW", strings.Repeat("b", 40), "DIGEST", strings.Repeat("d", 64),
		"DENIED", `admission webhook "validation.gatekeeper.sh" denied the request: [owner] no owner`)
	short = strings.NewReplacer(strings.Repeat("a", 40), "OLD", strings.Repeat("b", 40), "NEW")
)

func object(t *testing.T, text string) bundles.Object {
	t.Helper()
	documents, err := yamldoc.Parse([]byte(commits.Replace(text)))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return documents[0].Value.(map[string]any)
}

func unit(kind, spec, status string) string {
	group := map[string]string{"Kustomization": kustomization.Group, "HelmRelease": helmRelease.Group, "Application": application.Group}[kind]
	return fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: apps, namespace: cd, generation: 2}, spec: {%s}, status: {%s}}", group, kind, spec, status)
}

func source(kind, spec, status string) string {
	return fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: %s, metadata: {name: repo, namespace: cd}, spec: {%s}, status: {%s}}", kind, spec, status)
}

func directory(t *testing.T, live ...string) *Directory {
	var catalog kube.Catalog
	objects := map[string]bundles.Object{}
	for _, text := range live {
		o := object(t, text)
		ref := o.Ref()
		objects[ref.String()] = o
		catalog.Resources = append(catalog.Resources, kube.Resource{
			GroupVersionResource: schema.GroupVersionResource{Resource: ref.Kind}, Kind: schema.GroupKind{Group: ref.Group(), Kind: ref.Kind}, Stored: true, Preferred: true,
		})
	}
	return &Directory{ArgoNamespace: "cd", Reconcilers: []string{"robot"}, Catalog: func() kube.Catalog { return catalog },
		Get: func(_ context.Context, r schema.GroupVersionResource, namespace, name string) (bundles.Object, error) {
			return objects[r.Resource+" "+namespace+"/"+name], nil
		}}
}

func cond(name, status, reason, message string) string {
	return fmt.Sprintf("{type: %s, status: %q, reason: %s, message: '%s', observedGeneration: 2}", name, status, reason, message)
}

func TestState(t *testing.T) {
	flux := func(attempted, ready string) string {
		return unit("Kustomization", "", "observedGeneration: 1, lastAppliedRevision: main@sha1:OLD, lastAttemptedRevision: main@sha1:"+attempted+", conditions: ["+ready+"]")
	}
	helm := func(conditions ...string) string {
		return unit("HelmRelease", "", "conditions: ["+strings.Join(conditions, ", ")+"]")
	}
	argo := func(sync, phase, more string) string {
		return unit("Application", "", "sync: {"+sync+"}, resources: [{version: v1, kind: Service, name: later, status: OutOfSync}], "+
			"operationState: {phase: "+phase+", "+more+"}")
	}
	const (
		denied    = "Deployment/shop/api dry-run failed (Forbidden): DENIED"
		failed    = "{group: apps, version: v1, kind: Deployment, namespace: shop, name: api, status: SyncFailed, message: 'DENIED'"
		oneFailed = "syncResult: {revision: NEW, resources: [{version: v1, kind: ConfigMap, name: c, status: Synced}, " + failed + "}]}"
		behind    = "status: OutOfSync, revision: NEW"
		argoSays  = "denied Deployment shop/api applied [ConfigMap c] held [Service later]"
	)
	for _, tc := range []struct{ name, unit, want string }{
		{"applied", flux("OLD", cond("Ready", "True", "ReconciliationSucceeded", "")), "healthy"},
		{"denied", flux("NEW", cond("Ready", "False", "ReconciliationFailed", denied)), "denied Deployment shop/api"},
		{"retrying", flux("NEW", cond("Ready", "Unknown", "Progressing", "")), ""},
		{"ready at an earlier revision", flux("NEW", cond("Ready", "True", "ReconciliationSucceeded", "")), ""},
		{"ready at an earlier generation", strings.Replace(flux("OLD", cond("Ready", "True", "Succeeded", "")), "generation: 2", "generation: 3", 1), ""},
		{"waiting", flux("NEW", cond("Ready", "False", "DependencyNotReady", "")), "waiting"},
		{"a build error", flux("NEW", cond("Ready", "False", "BuildFailed", "no such file")), "failed"},
		{"an outage", flux("NEW", cond("Ready", "False", "ReconciliationFailed", `failed calling webhook "w.example.com": timeout`)), "outage"},
		{"suspended", unit("Kustomization", "suspend: true", ""), "suspended"},

		{"released", helm(cond("Released", "True", "UpgradeSucceeded", "")), "healthy"},
		{"rolled back", helm(cond("Ready", "False", "RollbackSucceeded", "rolled back"), cond("Released", "False", "UpgradeFailed",
			"server-side apply failed for object shop/api apps/v1, Kind=Deployment: DENIED")), "denied Deployment shop/api"},

		{"a failed sync", argo(behind, "Failed", oneFailed), argoSays},
		{"between retries", argo(behind, "Running", oneFailed), argoSays},
		{"at the start of a retry", argo(behind, "Running", "message: 'DENIED. Retrying attempt #2 at 1:00PM.'"), ""},
		{"a person's dry run", argo(behind, "Failed", "operation: {sync: {dryRun: true}}, "+oneFailed), ""},
		{"reverted, with the failure lingering", argo("status: Synced, revision: OLD", "Failed", oneFailed), "healthy"},
		{"a denied hook", argo("status: Synced, revision: NEW", "Failed", "syncResult: {revision: NEW, resources: ["+failed+", hookType: PostSync}]}"),
			"denied Deployment shop/api held [Service later]"},
		{"a sync of some resources", argo(behind, "Succeeded", "operation: {sync: {resources: [{kind: ConfigMap}]}}"), ""},
		{"a server-side diff", unit("Application", "", "conditions: [{type: ComparisonError, message: 'error running server side apply in dryrun mode for resource Deployment/api: DENIED'}]"),
			"denied Deployment api"},
	} {
		event := state(object(t, tc.unit))
		got := string(event.State)
		for _, d := range event.Denials {
			got += " " + d.Object.String()
		}
		if len(event.Applied) > 0 {
			got += fmt.Sprint(" applied ", event.Applied)
		}
		if len(event.HeldBack) > 0 {
			got += fmt.Sprint(" held ", event.HeldBack)
		}
		if got != tc.want || (event.State == api.UnitDenied) == (event.Effect == "") {
			t.Errorf("%s: got %q with effect %q, want %q", tc.name, got, event.Effect, tc.want)
		}
	}
}

func describe(u *api.Unit) string {
	if u == nil {
		return ""
	}
	text := u.Kind
	for _, s := range u.Sources {
		text += fmt.Sprintf(" [%s %s%s %s..%s]", s.URL, s.Path, s.Chart, s.Applied.Commit, s.Attempted.Commit)
	}
	if u.Parent != nil {
		text += " in " + describe(u.Parent)
	}
	return short.Replace(text)
}

func TestOf(t *testing.T) {
	const (
		byFlux = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: cd}"
		byHelm = "labels: {helm.toolkit.fluxcd.io/name: apps, helm.toolkit.fluxcd.io/namespace: cd}"
		byArgo = "annotations: {argocd.argoproj.io/tracking-id: 'apps:apps/Deployment:shop/api'}"
		inGit  = "{repoURL: 'git@git.example:a/b.git', path: ./apps/}"
		chart  = "{repoURL: 'https://charts.example', chart: api}"
	)
	repo := source("GitRepository", "url: 'https://bot:hunter2@git.example/a/b?token=x'", "")
	fromGit := unit("Kustomization", "path: ./../apps, sourceRef: {kind: GitRepository, name: repo}", "lastAppliedRevision: refs/heads/main@sha1:OLD, lastAttemptedRevision: 'sha1:NEW'")
	for _, tc := range []struct {
		name, marks string
		live        []string
		want        string
	}{
		{"no marks", "", []string{fromGit}, ""},
		{"marks of no unit", byFlux, nil, ""},
		{"git", byFlux, []string{fromGit, repo}, "Kustomization [https://git.example/a/b apps OLD..NEW]"},
		{"an artifact is no commit", byFlux, []string{source("OCIRepository", "url: 'oci://r.example/b'", ""),
			unit("Kustomization", "sourceRef: {kind: OCIRepository, name: repo}", "lastAttemptedRevision: v1@sha256:DIGEST")}, "Kustomization [oci://r.example/b . ..]"},
		{"unless it names its origin", byFlux, []string{
			source("OCIRepository", "url: 'oci://r.example/b'", "artifact: {revision: v2@sha256:DIGEST, metadata: "+
				"{org.opencontainers.image.source: 'https://git.example/a/b', org.opencontainers.image.revision: main/NEW}}"),
			unit("Kustomization", "sourceRef: {kind: OCIRepository, name: repo}", "lastAttemptedRevision: v2@sha256:DIGEST, lastAppliedRevision: v1, lastAppliedOriginRevision: main@sha1:OLD"),
		}, "Kustomization [https://git.example/a/b . OLD..NEW]"},
		{"a chart in git, with values in its parent", byHelm, []string{fromGit, repo, strings.Replace(unit("HelmRelease",
			"chart: {spec: {chart: ./charts/api, sourceRef: {kind: GitRepository, name: repo}}}",
			"lastAttemptedRevision: 1.0.0+bbbbbbbbbbbb.2, history: [{status: failed, chartVersion: x}, {status: deployed, chartVersion: 1.0.0+aaaaaaaaaaaa}]"),
			"generation: 2", byFlux, 1)},
			"HelmRelease [https://git.example/a/b charts/api aaaaaaaaaaaa..bbbbbbbbbbbb] in Kustomization [https://git.example/a/b apps OLD..NEW]"},
		{"Argo CD", byArgo, []string{unit("Application", "source: "+inGit,
			"history: [{revision: OLD, source: "+inGit+"}], operationState: {phase: Failed, syncResult: {revision: NEW, source: "+inGit+"}}")},
			"Application [git@git.example:a/b.git apps OLD..NEW]"},
		{"several sources", "labels: {app.kubernetes.io/instance: cd_apps}", []string{unit("Application", "sources: ["+chart+", "+inGit+"]",
			"history: [{revisions: [1.0.0, OLD]}], operationState: {phase: Failed, syncResult: {revisions: [1.1.0, NEW]}}")},
			"Application [https://charts.example api ..] [git@git.example:a/b.git apps OLD..NEW]"},
	} {
		found, err := directory(t, tc.live...).Of(t.Context(), object(t, "metadata: {"+tc.marks+"}"))
		if got := describe(found); got != tc.want || err != nil {
			t.Errorf("%s: %v\ngot  %s\nwant %s", tc.name, err, got, tc.want)
		}
	}
}

func TestClassify(t *testing.T) {
	d := directory(t, unit("Kustomization", "serviceAccountName: tenant", ""))
	marked := object(t, "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: cd}}")
	for username, want := range map[string]api.RequesterClass{
		"system:serviceaccount:flux-system:kustomize-controller":  api.RequesterReconciler,
		"system:serviceaccount:kube-system:argocd-manager":        api.RequesterReconciler,
		"system:serviceaccount:cd:tenant":                         api.RequesterReconciler,
		"robot":                                                   api.RequesterReconciler,
		"system:serviceaccount:kube-system:replicaset-controller": api.RequesterController,
		"system:serviceaccount:ci:runner":                         api.RequesterService,
		"alice@example.com":                                       api.RequesterPerson,
	} {
		if got := d.Classify(t.Context(), username, marked); got != want {
			t.Errorf("%s is a %s, want %s", username, got, want)
		}
	}
}
