package kustomize

import (
	"context"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
)

// originOf gives the resource file or the kustomization that an object starts in.
func (t *tracer) originOf(ref bundles.ObjectRef) string {
	if t.evident == nil {
		t.evident = t.evidentOrigins()
	}
	if origin, ok := t.evident[ref]; ok {
		return origin
	}
	if t.annotated == nil {
		t.annotated = t.annotatedOrigins()
	}
	return t.annotated[ref]
}

// annotatedOrigins builds again with origin annotations. The real build goes without
// them, or a patch could select on one and apply here but not in the cluster.
func (t *tracer) annotatedOrigins() map[bundles.ObjectRef]string {
	origins := map[bundles.ObjectRef]string{}
	annotated := *t.root
	annotated.k.BuildMetadata = []string{types.OriginAnnotations}
	t.stage.vetted[path.Join(t.root.dir, konfig.DefaultKustomizationFileName())] = annotated.marshal()
	built, err := t.run(context.Background(), t.root.dir)
	if err != nil {
		return origins
	}
	for _, r := range built.Resources() {
		if origin, err := r.GetOrigin(); err == nil && origin != nil {
			ref := bundles.ObjectRef{APIVersion: r.GetApiVersion(), Kind: r.GetKind(), Namespace: r.GetNamespace(), Name: r.GetName()}
			origins[ref] = path.Join(t.root.dir, origin.Path+origin.ConfiguredIn)
		}
	}
	return origins
}

// writtenObject is an object of a resource file or, without a file, of a generator.
type writtenObject struct{ kind, file string }

// evidentOrigins gives the origins that need no second build. Kustomize keeps objects in the order in which it
// reads and generates them. So if it gave just the kinds that were written, in that order, then none was deleted,
// and each comes from the file at its own place. It gives none for a kind that a generator may have changed.
func (t *tracer) evidentOrigins() map[bundles.ObjectRef]string {
	origins, generated := map[bundles.ObjectRef]string{}, map[string]bool{}
	for _, n := range t.nodes {
		if len(n.k.Generators) > 0 || n.k.SortOptions != nil {
			return origins
		}
		generated["ConfigMap"] = generated["ConfigMap"] || len(n.k.ConfigMapGenerator) > 0
		generated["Secret"] = generated["Secret"] || len(n.k.SecretGenerator) > 0
	}
	written := t.appendWritten(nil, t.root)
	sameKind := func(o writtenObject, object map[string]any) bool { return o.kind == nested.Text(object, "kind") }
	if !slices.EqualFunc(written, t.built, sameKind) {
		return origins
	}
	for i, o := range written {
		if !generated[o.kind] {
			origins[bundles.Object(t.built[i]).Ref()] = o.file
		}
	}
	return origins
}

// appendWritten adds the objects of a kustomization, in the order in which kustomize comes to them.
func (t *tracer) appendWritten(written []writtenObject, n *node) []writtenObject {
	written = t.appendIncluded(written, n, n.k.Resources)
	generate := func(kind, behavior string) {
		if behavior != "merge" && behavior != "replace" {
			written = append(written, writtenObject{kind: kind})
		}
	}
	for _, generator := range n.k.ConfigMapGenerator {
		generate("ConfigMap", generator.Behavior)
	}
	for _, generator := range n.k.SecretGenerator {
		generate("Secret", generator.Behavior)
	}
	return t.appendIncluded(written, n, n.k.Components)
}

func (t *tracer) appendIncluded(written []writtenObject, n *node, entries []string) []writtenObject {
	for _, entry := range entries {
		name := path.Join(n.dir, entry)
		if child := t.nodes[name]; child != nil {
			written = t.appendWritten(written, child)
			continue
		}
		for _, doc := range t.docs(name) {
			for _, object := range rendered.Flatten(nested.Map(doc.Value)) {
				if kind := nested.Text(object, "kind"); kind != "" {
					written = append(written, writtenObject{kind, name})
				}
			}
		}
	}
	return written
}
