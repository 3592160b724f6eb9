//go:build e2e

package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

var someCommit, laterCommit = strings.Repeat("a", 40), strings.Repeat("b", 40)

func (in *inbox) awaitUnit(t *testing.T, name string, state api.UnitState) *api.UnitEvent {
	t.Helper()
	return in.await(t, name+" as "+string(state), func(e api.Event) bool {
		return e.Unit != nil && e.Unit.Unit.Name == name && e.Unit.State == state
	}).Unit
}

// told sums up what the server needs in order to find the commit.
func told(event *api.UnitEvent) string {
	var parts []string
	for _, d := range event.Denials {
		parts = append(parts, fmt.Sprintf("%s: %s breaks %s", d.DeniedBy, d.Object, d.Violations[0].Rule))
	}
	for _, s := range event.Unit.Sources {
		parts = append(parts, fmt.Sprintf("%s %s%s %.7s..%.7s", s.URL, s.Path, s.Chart, s.Applied.Commit, s.Attempted.Commit))
	}
	return strings.Join(parts, "; ")
}

func expectTold(t *testing.T, event *api.UnitEvent, want string) {
	t.Helper()
	if got := told(event); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// reconcilers reads the status that kustomize-controller writes. For a HelmRelease and an
// Application it writes the status itself, on the real CRDs, around a denial of the API server's own.
func reconcilers(t *testing.T, w *world) {
	in := newInbox(t)
	agent := w.start(t, "--policy", harness.Path(t, "rego"), in.flag(), "--audit-interval", "0")
	w.InstallArgoCRDs(t)
	w.namespace(t, "apps")
	unit := w.flux.NewKustomization(t, "apps")

	t.Run("Kustomization", func(t *testing.T) { kustomization(t, in, unit) })
	t.Run("HelmRelease", func(t *testing.T) { helmRelease(t, w.flux.Cluster, in) })
	t.Run("Application", func(t *testing.T) { application(t, w, in) })
	t.Run("an outage is no violation", func(t *testing.T) {
		agent.Stop()
		agent = w.start(t, "--observe", "--policy", harness.Path(t, "rego"), in.flag())
		unit.Push(t, stream(deployment("apps", "api", "")))
		if event := in.awaitUnit(t, "apps", api.UnitOutage); len(event.Denials) > 0 || event.Reason != "policy.remit.internal" {
			t.Errorf("got %s", asJSON(event))
		}
	})
	t.Run("--observe reports other gates, with no webhook", func(t *testing.T) {
		w.forgetAgent(t)
		otherGates(t, w)
	})
}

func kustomization(t *testing.T, in *inbox, unit *harness.Kustomization) {
	unit.Push(t, stream(deployment("apps", "api", "")))
	applied := unit.Commit
	in.awaitUnit(t, "apps", api.UnitHealthy)
	for range 3 {
		unit.Push(t, stream(namespace("earlier-stage"), deployment("apps", "api", "hostNetwork: true")))
	}
	event := in.awaitUnit(t, "apps", api.UnitDenied)
	expectTold(t, event, fmt.Sprintf("remit: Deployment apps/api breaks no-host-network; %s prod %.7s..%.7s", unit.URL, applied, unit.Commit))
	own := in.await(t, "the dry run", about("Deployment apps/api")).Admission
	if own.DenialID != event.Denials[0].DenialID || !own.DryRun || own.Rehearsal() || own.Unit.Name != "apps" || fmt.Sprint(event.Applied) != "[Namespace earlier-stage]" {
		t.Errorf("%s does not join %s", asJSON(own), asJSON(event))
	}
	if got, want := asJSON(event.Denials[0].Violations), asJSON(own.Violations); got != want {
		t.Errorf("the status gave %s, want %s", got, want)
	}
	unit.Push(t, stream(deployment("apps", "api", "")))
	in.await(t, "the fix", func(e api.Event) bool {
		return e.Unit != nil && e.Unit.State == api.UnitHealthy && strings.Contains(told(e.Unit), fmt.Sprintf("prod %.7[1]s..%.7[1]s", unit.Commit))
	})
	if events := in.events(about("Deployment apps/api")); len(events) != 1 {
		t.Errorf("want the retries reported once, got %s", asJSON(events))
	}
}

// helmRelease takes its error from the real helm, which helm-controller links.
func helmRelease(t *testing.T, flux *harness.Cluster, in *inbox) {
	chart := files{
		"Chart.yaml":         "{apiVersion: v2, name: api, version: 1.0.0}",
		"templates/all.yaml": stream(deployment("apps", "charted", "hostNetwork: true"), deployment("apps", "charted-too", "hostNetwork: true")),
	}.in(t, t.TempDir())
	failure := harness.Program(t, "helm", "install", "charted", chart, "--namespace", "apps").With("KUBECONFIG="+flux.Kubeconfig, "HOME="+t.TempDir()).Expect(t, 1).Stderr
	flux.Apply(t, stream(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: charts, namespace: flux-system},
  spec: {interval: 1m, suspend: true, url: 'https://bot:hunter2@git.example.com/apps'}}`, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: charted, namespace: flux-system},
  spec: {interval: 1m, chart: {spec: {chart: ./charts/api, sourceRef: {kind: GitRepository, name: charts}}}}}`)).Expect(t, 0)
	flux.SetStatus(t, "flux-system", "helmrelease/charted", fmt.Sprintf(`{"lastAttemptedRevision": "1.0.0+bbbbbbbbbbbb", "conditions": [%s]}`,
		harness.Condition("Released", "False", "InstallFailed", "Helm install failed for release apps/charted with chart api@1.0.0: "+failure)))
	check(t, lacking(told(in.awaitUnit(t, "charted", api.UnitDenied)), "remit: Deployment apps/charted breaks no-host-network",
		"remit: Deployment apps/charted-too breaks no-host-network", "https://git.example.com/apps charts/api ..bbbbbbb"))
	flux.Kubectl(t, "delete", "helmrelease", "charted", "--namespace", "flux-system").Expect(t, 0)
	in.awaitUnit(t, "charted", api.UnitDeleted)
}

func application(t *testing.T, w *world, in *inbox) {
	argo := connect(t, w.AsArgo(t))
	const git, chart = "{repoURL: 'https://git.example.com/argo', path: web}", "{repoURL: 'https://charts.example.com', chart: web}"
	for name, tc := range map[string]struct{ source, applied, attempted, want string }{
		"single": {"source: " + git, "revision: " + someCommit, "revision: " + laterCommit, "https://git.example.com/argo web aaaaaaa..bbbbbbb"},
		"multi": {"sources: [" + chart + ", " + git + "]", "revisions: [1.0.0, " + someCommit + "]", "revisions: [1.0.0, " + laterCommit + "]",
			"https://charts.example.com web ..; https://git.example.com/argo web aaaaaaa..bbbbbbb"},
	} {
		app := func(status string) {
			argo.apply(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: argocd},
  spec: {project: default, destination: {server: 'https://kubernetes.default.svc'}, %s}, status: {%s}}`, name, tc.source, status)).passes(t)
		}
		app("")
		tracked := with(deployment("apps", name, "hostNetwork: true"), fmt.Sprintf("annotations: {argocd.argoproj.io/tracking-id: '%[1]s:apps/Deployment:apps/%[1]s'}", name))
		message := argo.apply(tracked).denied(t).message()
		app(fmt.Sprintf(`sync: {status: OutOfSync, %[3]s}, history: [{id: 1, deployedAt: '2030-01-01T00:00:00Z', %[1]s, %[2]s}],
  operationState: {phase: Failed, startedAt: '2030-01-01T00:00:00Z', operation: {sync: {}}, syncResult: {%[1]s, %[3]s, %[6]s resources: [
    {group: apps, version: v1, kind: Deployment, namespace: apps, name: %[4]s, status: SyncFailed, message: %[5]s}]}}`,
			tc.source, tc.applied, tc.attempted, name, asJSON(message), map[string]string{"multi": "revision: '',"}[name]))
		event := in.awaitUnit(t, name, api.UnitDenied)
		expectTold(t, event, "remit: Deployment apps/"+name+" breaks no-host-network; "+tc.want)
		own := in.await(t, "the write", about("Deployment apps/"+name)).Admission
		if own.DenialID != event.Denials[0].DenialID || own.Requester.Class != api.RequesterReconciler || own.Unit == nil || own.Unit.Name != name {
			t.Errorf("%s does not join %s", asJSON(own), asJSON(event))
		}
	}
}

// otherGates uses the two that are part of the API server.
func otherGates(t *testing.T, w *world) {
	in := newInbox(t)
	w.start(t, "--observe", "--policy", harness.Path(t, "rego"), in.flag())
	w.admin.apply(with(namespace("guarded"), "labels: {pod-security.kubernetes.io/enforce: baseline}")).passes(t)
	w.Apply(t, stream(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-drafts}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
  validations: [{expression: "object.metadata.name != 'draft'", message: drafts stay out}]}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-drafts},
  spec: {policyName: no-drafts, validationActions: [Deny]}}`)).Expect(t, 0)

	for name, tc := range map[string]struct{ manifest, says, want string }{
		"pss": {pod("guarded", "p", "hostNetwork: true"), "violates PodSecurity", "pod-security: Pod guarded/p breaks baseline:latest"},
		"vap": {configMap("guarded", "draft"), "drafts stay out", "validating-admission-policy: ConfigMap guarded/draft breaks no-drafts"},
	} {
		harness.Eventually(t, "the gate", func() error { return lacking(w.admin.try(tc.manifest).message(), tc.says) })
		unit := w.flux.NewKustomization(t, name)
		applied := unit.Push(t, stream(configMap("guarded", name))).Applied[len("main@sha1:"):]
		unit.Push(t, stream(tc.manifest))
		expectTold(t, in.awaitUnit(t, name, api.UnitDenied), fmt.Sprintf("%s; %s prod %.7s..%.7s", tc.want, unit.URL, applied, unit.Commit))
	}
	check(t, lacking(w.admin.get(webhookPath).message(), "not found"))
}
