// Package units reads what Flux and Argo CD say about their work.
//
// A unit is a Kustomization, a HelmRelease or an Application. A [Directory]
// finds the unit that applies an object, with its source and revisions. A
// [Watcher] reports each unit's state, and says nothing while the status proves
// nothing. Both work with whichever of the CRDs are installed.
package units

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/workload"
)

var (
	kustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: api.KindKustomization}
	helmRelease   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: api.KindHelmRelease}
	application   = schema.GroupKind{Group: "argoproj.io", Kind: api.KindApplication}
)

const (
	trackingID    = "argocd.argoproj.io/tracking-id"
	instanceLabel = "app.kubernetes.io/instance"
)

// Directory looks units up.
type Directory struct {
	Get     workload.Getter
	Catalog func() kube.Catalog
	// Select lists by a field selector, as [kube.Client.Select] does.
	Select func(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) ([]bundles.Object, error)
	// ArgoNamespace holds the Applications whose tracking id names no namespace.
	ArgoNamespace string
	// Reconcilers lists further usernames that apply from git.
	Reconcilers []string
}

func (d *Directory) find(ctx context.Context, kind schema.GroupKind, namespace, name string) (bundles.Object, error) {
	resource, served := d.Catalog().Find(kind)
	if !served || namespace == "" || name == "" {
		return nil, nil
	}
	return d.Get(ctx, resource.GroupVersionResource, namespace, name)
}

// applier returns the live unit whose marks the object carries. Marks are hints: anyone can type them.
func (d *Directory) applier(ctx context.Context, object bundles.Object) (bundles.Object, error) {
	for _, kind := range []schema.GroupKind{helmRelease, kustomization} {
		label := func(key string) string { return object.Text("metadata", "labels", kind.Group+"/"+key) }
		if unit, err := d.find(ctx, kind, label("namespace"), label("name")); unit != nil || err != nil {
			return unit, err
		}
	}
	app, _, _ := strings.Cut(object.Text("metadata", "annotations", trackingID), ":")
	if app == "" {
		app = object.Text("metadata", "labels", instanceLabel)
	}
	namespace, name, qualified := strings.Cut(app, "_")
	if !qualified {
		namespace, name = d.ArgoNamespace, app
	}
	return d.find(ctx, application, namespace, name)
}

// Marks returns the little of an object that says which unit applies it, for a caller that must not hold on to the rest.
func Marks(object bundles.Object) bundles.Object {
	// Unlike a label, an annotation can be long. Its first part names the Application.
	const longestID = 1024
	id := object.Text("metadata", "annotations", trackingID)
	labels := map[string]any{}
	for _, key := range markLabels {
		labels[key] = object.Text("metadata", "labels", key)
	}
	return bundles.Object{"metadata": map[string]any{
		"labels": labels, "annotations": map[string]any{trackingID: strings.Clone(id[:min(len(id), longestID)])},
	}}
}

var markLabels = []string{
	kustomization.Group + "/name", kustomization.Group + "/namespace", helmRelease.Group + "/name", helmRelease.Group + "/namespace", instanceLabel,
}

// Marked reports whether an object carries the marks that Flux or Argo CD puts on what it applies.
func Marked(object bundles.Object) bool {
	return markedByFlux(object) || object.Text("metadata", "annotations", trackingID) != ""
}

func markedByFlux(object bundles.Object) bool {
	return object.Text("metadata", "labels", kustomization.Group+"/name") != "" || object.Text("metadata", "labels", helmRelease.Group+"/name") != ""
}

// Of returns the unit that applies an object, or nil. With an error, it returns what it could find.
func (d *Directory) Of(ctx context.Context, object bundles.Object) (*api.Unit, error) {
	live, err := d.applier(ctx, object)
	if live == nil {
		return nil, err
	}
	unit, err := d.describe(ctx, live)
	return &unit, err
}

// describe gives a unit with its parent, which has none of its own.
func (d *Directory) describe(ctx context.Context, live bundles.Object) (api.Unit, error) {
	unit, err := d.describeAlone(ctx, live)
	if err != nil {
		return unit, err
	}
	above, err := d.applier(ctx, live)
	if above == nil || above.Ref() == live.Ref() {
		return unit, err
	}
	parent, err := d.describeAlone(ctx, above)
	unit.Parent = &parent
	return unit, err
}

func (d *Directory) describeAlone(ctx context.Context, live bundles.Object) (api.Unit, error) {
	ref := live.Ref()
	unit := api.Unit{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	for _, from := range []string{"secretRef", "configMapRef"} {
		if name := live.Text("spec", "kubeConfig", from, "name"); name != "" {
			unit.Destination = name
		}
	}
	var err error
	switch ref.Kind {
	case api.KindKustomization:
		unit.Sources, err = d.kustomizationSources(ctx, live)
		unit.SettingsChanged = settingsChanged(live)
	case api.KindHelmRelease:
		unit.Sources, err = d.helmReleaseSources(ctx, live)
	case api.KindApplication:
		unit.Sources, unit.Destination = applicationSources(live), applicationDestination(live)
	}
	return unit, err
}

var reconcilerAccounts = []string{"kustomize-controller", "helm-controller", "argocd-application-controller", "argocd-manager"}

// Classify says by which road username's write of object came.
func (d *Directory) Classify(ctx context.Context, username string, object bundles.Object) api.RequesterClass {
	account, isAccount := strings.CutPrefix(username, "system:serviceaccount:")
	// Helm charts put the release's name in front.
	known := slices.ContainsFunc(reconcilerAccounts, func(name string) bool { return strings.HasSuffix(account, name) })
	switch {
	case slices.Contains(d.Reconcilers, username), isAccount && known:
		return api.RequesterReconciler
	case strings.HasPrefix(account, "kube-system:"), username == "system:kube-controller-manager",
		username == "system:apiserver", strings.HasPrefix(username, "system:node:"):
		return api.RequesterController
	case !isAccount:
		return api.RequesterPerson
	}
	// Flux impersonates the account that a unit names. A failed lookup leaves it a plain service.
	if unit, _ := d.applier(ctx, object); account == unit.Text("metadata", "namespace")+":"+unit.Text("spec", "serviceAccountName") {
		return api.RequesterReconciler
	}
	return api.RequesterService
}
