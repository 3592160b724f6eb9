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

// writtenObject is an object of a resource file.
type writtenObject struct{ kind, file string }

// evidentOrigins gives the origins that need no second build. Kustomize keeps objects in the order in which it
// reads them. So if it gave just the kinds that were written, in that order, then none was deleted or made into
// another kind, and each comes from the file at its own place. The kinds that a generator makes are left out.
func (t *tracer) evidentOrigins() map[bundles.ObjectRef]string {
	origins, generated := map[bundles.ObjectRef]string{}, map[string]bool{}
	for _, n := range t.nodes {
		if len(n.k.Generators) > 0 || n.k.SortOptions != nil {
			return origins
		}
		generated["ConfigMap"] = generated["ConfigMap"] || len(n.k.ConfigMapGenerator) > 0
		generated["Secret"] = generated["Secret"] || len(n.k.SecretGenerator) > 0
	}
	written := slices.DeleteFunc(t.appendWritten(nil, t.root), func(o writtenObject) bool { return generated[o.kind] })
	var built []bundles.ObjectRef
	for _, object := range t.built {
		if ref := bundles.Object(object).Ref(); !generated[ref.Kind] {
			built = append(built, ref)
		}
	}
	if slices.EqualFunc(written, built, func(o writtenObject, ref bundles.ObjectRef) bool { return o.kind == ref.Kind }) {
		for i, ref := range built {
			origins[ref] = written[i].file
		}
	}
	return origins
}

// appendWritten adds the objects that a kustomization includes, in the order in which kustomize reads them.
func (t *tracer) appendWritten(written []writtenObject, n *node) []writtenObject {
	for _, entry := range slices.Concat(n.k.Resources, n.k.Components) {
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
