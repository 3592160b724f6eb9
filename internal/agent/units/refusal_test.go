package units

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

func markedBy(name string) string {
	return "labels: {kustomize.toolkit.fluxcd.io/name: " + name + ", kustomize.toolkit.fluxcd.io/namespace: cd}"
}

func TestFedBySecrets(t *testing.T) {
	const secret = "postBuild: {substituteFrom: [{kind: ConfigMap, name: a}, {kind: Secret, name: b, optional: true}]}"
	under := func(parent, text string) string { return strings.Replace(text, "generation: 2", markedBy(parent), 1) }
	root := func(spec string) string {
		return under("root", strings.Replace(unit("Kustomization", spec, ""), "name: apps", "name: root", 1))
	}
	for _, tc := range []struct {
		name, marks string
		live        []string
		want        bool
	}{
		{"no unit", "", nil, false},
		{"variables from a ConfigMap", markedBy("apps"), []string{unit("Kustomization", "postBuild: {substituteFrom: [{kind: ConfigMap, name: a}]}", "")}, false},
		{"variables from a Secret", markedBy("apps"), []string{unit("Kustomization", secret, "")}, true},
		{"a parent's variables", markedBy("apps"), []string{under("root", unit("Kustomization", "", "")), root(secret)}, true},
		{"a root that applies itself", markedBy("apps"), []string{under("root", unit("Kustomization", "", "")), root("")}, false},
		{"Helm values", strings.ReplaceAll(markedBy("apps"), "kustomize", "helm"), []string{unit("HelmRelease", "valuesFrom: [{kind: Secret, name: b}]", "")}, true},
		{"a unit that is not here", markedBy("apps"), nil, true},
	} {
		if got := directory(t, tc.live...).FedBySecrets(t.Context(), object(t, "metadata: {"+tc.marks+"}")); got != tc.want {
			t.Errorf("%s: got %t", tc.name, got)
		}
	}
}

func TestARefusalSaysWhatIsGone(t *testing.T) {
	const entries = "inventory: {entries: [{id: shop_api_apps_Deployment, v: v1}, {id: shop_web_apps_Deployment, v: v1}, {id: shop_once_batch_Job, v: v1}]}"
	for _, tc := range []struct{ name, spec, refused, present, want, effect string }{
		{"an update", "force: true", "api", "api web", "[]", kustomizationEffect},
		{"a new object", "force: true", "new", "api web", "[]", kustomizationEffect},
		{"a replacement", "force: true", "api", "web", "[Deployment shop/api]", forcedEffect},
		{"a bystander's replacement", "force: true", "api", "api", "[Deployment shop/web]", forcedEffect},
		{"forced by its annotation", "", "api", "", "[Deployment shop/api]", goneEffect},
		{"a kind that the agent may not read", "force: true", "api", "forbidden", "[]", unseenEffect},
	} {
		live := object(t, unit("Kustomization", tc.spec, entries+", conditions: ["+cond("Ready", "False", "ReconciliationFailed", "Deployment/shop/"+tc.refused+" dry-run failed: DENIED")+"]"))
		d := directory(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}}", "{apiVersion: batch/v1, kind: Job, metadata: {name: x}}")
		d.Select = func(_ context.Context, _ schema.GroupVersionResource, _, selector string) ([]bundles.Object, error) {
			if tc.present == "forbidden" {
				return nil, errors.New("forbidden")
			}
			return make([]bundles.Object, strings.Count(tc.present, strings.TrimPrefix(selector, "metadata.name="))), nil
		}
		event := state(live)
		if d.completeRefusal(t.Context(), live, &event); fmt.Sprint(event.Gone) != tc.want || event.Effect != tc.effect {
			t.Errorf("%s: got %v, and %q", tc.name, event.Gone, event.Effect)
		}
	}
}

func TestARefusalsWordsAreWithheldUnderASecret(t *testing.T) {
	live := object(t, unit("Kustomization", "postBuild: {substituteFrom: [{kind: Secret, name: b}]}",
		"conditions: ["+cond("Ready", "False", "PruneFailed", "Deployment/shop/api delete failed: DENIED")+"]"))
	event := state(live)
	directory(t).completeRefusal(t.Context(), live, &event)
	if d := event.Denials[0]; !d.Deletion || !d.Violations[0].Withheld || d.Violations[0].Rule != "owner" || strings.Contains(fmt.Sprint(d), "no owner") {
		t.Errorf("got %+v", d)
	}
}

func TestSettingsChanged(t *testing.T) {
	entry := func(status, digest, revision string) string {
		return fmt.Sprintf("{lastReconciledStatus: Reconciliation%s, digest: %s, metadata: {revision: %s}}, ", status, digest, revision)
	}
	for history, want := range map[string]bool{
		entry("Failed", "b", "NEW") + entry("Succeeded", "a", "NEW"):                                 true,
		entry("Failed", "c", "later") + entry("Failed", "b", "NEW") + entry("Succeeded", "a", "NEW"): true,
		entry("Failed", "a", "NEW") + entry("Succeeded", "a", "NEW"):                                 false,
		entry("Failed", "b", "NEW") + entry("Succeeded", "a", "OLD"):                                 false,
		entry("Succeeded", "a", "NEW") + entry("Failed", "b", "NEW"):                                 false,
		entry("Failed", "b", "NEW"):                                                                  false,
	} {
		if got := settingsChanged(object(t, unit("Kustomization", "", "history: ["+history+"]"))); got != want {
			t.Errorf("%s: got %t", history, got)
		}
	}
}

func TestGitPin(t *testing.T) {
	for ref, want := range map[string]api.Pin{
		"branch: main":                   {},
		"name: refs/heads/main, tag: v1": {},
		"branch: main, tag: v1":          {Kind: api.PinTag, Name: "v1"},
		"name: refs/tags/v1":             {Kind: api.PinTag, Name: "v1"},
		"semver: 1.x, tag: v1":           {Kind: api.PinRange, Name: "1.x"},
		"branch: main, commit: abc":      {Kind: api.PinCommit, Name: "abc"},
	} {
		if got := gitPin(object(t, source("GitRepository", "ref: {"+ref+"}", ""))); got != want {
			t.Errorf("%s: got %+v", ref, got)
		}
	}
}
