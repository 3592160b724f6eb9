// Package flux renders a Kustomization as kustomize-controller does, a
// HelmRelease as helm-controller does, and a FluxInstance and a ResourceSet as
// the Flux Operator does.
//
// [Renderer] gives the function for an object. The controllers' own library
// builds on disk and asks a cluster for variables, so only its substitution and
// its ignore rules are used here.
package flux

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/unit"
)

const (
	// KustomizeGroup is the API group of Flux's Kustomization.
	KustomizeGroup = "kustomize.toolkit.fluxcd.io"
	// Bootstrap names the folder, the source and the Kustomization that "flux bootstrap" makes.
	Bootstrap = "flux-system"

	helmGroup      = "helm.toolkit.fluxcd.io"
	sourceGroup    = "source.toolkit.fluxcd.io"
	generatorGroup = "source.extensions.fluxcd.io"
	operatorGroup  = "fluxcd.controlplane.io"
)

func is(o bundles.Object, group, kind string) bool {
	return o["kind"] == kind && o.Ref().Group() == group
}

// IsKustomization reports whether o is Flux's Kustomization, and not kustomize's.
func IsKustomization(o bundles.Object) bool { return is(o, KustomizeGroup, "Kustomization") }

// IsBootstrap reports whether o is the Kustomization by which Flux applies its own cluster's folder.
func IsBootstrap(o bundles.Object) bool { return IsKustomization(o) && o.Ref().Name == Bootstrap }

// Renderer gives the function that renders what o applies, or nil if o is no unit of Flux.
func Renderer(o bundles.Object) func(context.Context, *unit.Scope) error {
	switch {
	case IsKustomization(o):
		return renderKustomization
	case is(o, helmGroup, "HelmRelease"):
		return renderRelease
	case IsInstance(o):
		return renderInstance
	case is(o, operatorGroup, "ResourceSet"):
		return renderResourceSet
	}
	return nil
}

// BootstrapURL reports whether o shows that Flux was bootstrapped on some
// repository, and gives that repository's URL if o has it.
func BootstrapURL(o bundles.Object) (url string, ok bool) {
	switch {
	case is(o, sourceGroup, "GitRepository") && o.Ref().Name == Bootstrap:
		return o.Text("spec", "url"), true
	case is(o, operatorGroup, "FluxInstance"):
		url = o.Text("spec", "sync", "url")
		return url, url != ""
	}
	return "", IsKustomization(o) && o.Text("spec", "sourceRef", "name") == Bootstrap
}

// Location gives the address of a source, and the fields that decide which files it provides. They are nil for any other object.
func Location(o bundles.Object) (url string, fields map[string]any) {
	spec := nested.Map(o["spec"])
	if ref := o.Ref(); ref.Group() != sourceGroup || !slices.Contains([]string{"GitRepository", "OCIRepository", "HelmRepository", "Bucket"}, ref.Kind) {
		return "", nil
	}
	fields = map[string]any{}
	for _, name := range []string{"url", "ref", "endpoint", "bucketName", "prefix", "ignore", "sparseCheckout", "include", "recurseSubmodules"} {
		fields[name] = spec[name]
	}
	return cmp.Or(nested.Text(spec, "url"), nested.Text(spec, "endpoint")), fields
}

// Paths gives the folders of a git repository that o names.
func Paths(o bundles.Object) (paths []string) {
	switch {
	case IsKustomization(o) && o.Text("spec", "sourceRef", "kind") != "ExternalArtifact":
		paths = append(paths, o.Text("spec", "path"))
	case IsInstance(o):
		paths = append(paths, o.Text("spec", "sync", "path"))
	case is(o, operatorGroup, "ResourceSet"):
		for _, t := range resourceTemplates(o) {
			paths = append(paths, Paths(t.written)...)
		}
	case is(o, helmGroup, "HelmRelease") && o.Text("spec", "chart", "spec", "sourceRef", "kind") == "GitRepository":
		paths = append(paths, o.Text("spec", "chart", "spec", "chart"))
	case is(o, generatorGroup, "ArtifactGenerator"):
		for _, artifact := range nested.List(o["spec"], "artifacts") {
			for _, op := range nested.List(artifact, "copy") {
				_, pattern := splitAlias(nested.Text(op, "from"))
				paths = append(paths, fixedPart(pattern))
			}
		}
	}
	return paths
}

// Provides gives the names by which a unit can refer to o.
func Provides(o bundles.Object) (keys []unit.Key) {
	switch key := unit.KeyOf(o); {
	case key.Group == sourceGroup && key.Kind != "ExternalArtifact", key.Group == "" && (key.Kind == "ConfigMap" || key.Kind == "Secret"):
		keys = append(keys, key)
	case is(o, operatorGroup, providerKind):
		// A selector looks among all the providers of a namespace.
		keys = append(keys, key, unit.Key{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace})
	case is(o, generatorGroup, "ArtifactGenerator"):
		for _, artifact := range nested.List(o["spec"], "artifacts") {
			keys = append(keys, unit.Key{Group: sourceGroup, Kind: "ExternalArtifact", Namespace: key.Namespace, Name: nested.Text(artifact, "name")})
		}
	}
	return keys
}

// WithoutOwner gives an object without the labels that name the unit which applied it.
func WithoutOwner(o bundles.Object) map[string]any {
	labels := map[string]any{}
	maps.Copy(labels, nested.Map(o["metadata"], "labels"))
	for _, group := range []string{KustomizeGroup, helmGroup, resourceSetOwner} {
		delete(labels, group+"/name")
		delete(labels, group+"/namespace")
	}
	return nested.With(o, labels, "metadata", "labels")
}

// stamp does what the controllers do last: it sets commonMetadata, and the labels that name the owner under a prefix.
func stamp(s *unit.Scope, prefix string) {
	owner := s.Unit.Value.Ref()
	for _, o := range s.Objects {
		s.SetMetadata(o, "spec", "commonMetadata")
		unit.Set(o, owner.Name, s.Unit.Locate, "metadata", "labels", prefix+"/name")
		unit.Set(o, owner.Namespace, s.Unit.Locate, "metadata", "labels", prefix+"/namespace")
	}
}

// remoteCluster gives the cluster that a unit's kubeConfig names, or "".
func remoteCluster(o bundles.Object) string {
	return cmp.Or(o.Text("spec", "kubeConfig", "secretRef", "name"), o.Text("spec", "kubeConfig", "configMapRef", "name"))
}
