package flux

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// IsInstance reports whether o is a FluxInstance that tells Flux which folder to apply.
func IsInstance(o bundles.Object) bool {
	return is(o, operatorGroup, "FluxInstance") && nested.Map(o["spec"], "sync") != nil
}

type instanceSpec struct {
	Sync struct {
		Name string `json:"name"`
		Kind string `json:"kind"`
		URL  string `json:"url"`
		Ref  string `json:"ref"`
		Path string `json:"path"`
	} `json:"sync"`
	Kustomize struct {
		Patches []kustomize.Patch `json:"patches"`
	} `json:"kustomize"`
}

// renderInstance gives the source and the Kustomization that the Flux Operator makes of spec.sync.
func renderInstance(ctx context.Context, s *unit.Scope) (err error) {
	var spec instanceSpec
	if err := s.DecodeSpec(&spec); err != nil {
		return err
	}
	namespace := s.Unit.Value.Ref().Namespace
	s.Namespace = namespace
	// The patches are made for all of Flux's components, and one without a target fails if its object is missing.
	patches := slices.Clone(spec.Kustomize.Patches)
	for i, patch := range patches {
		var aim struct{ Kind string }
		if patch.Target == nil && yaml.Unmarshal([]byte(patch.Patch), &aim) == nil && aim.Kind != "Kustomization" && aim.Kind != spec.Sync.Kind {
			patches[i] = kustomize.Inert
		}
	}
	s.Objects, err = s.Build(ctx, []any{"instance", namespace, spec}, func(tree.FS) (rendered.Product, error) {
		drafts, err := s.Kustomize.Transform(ctx, spec.drafts(namespace), kustomize.Edit{At: []string{"spec", "kustomize"}, Patches: patches})
		return rendered.Product{Drafts: drafts}, err
	})
	return err
}

func (spec *instanceSpec) drafts(namespace string) []rendered.Draft {
	from := spec.Sync
	name := cmp.Or(from.Name, namespace)
	draft := func(group, kind string, fields map[string]any) rendered.Draft {
		return rendered.Draft{
			Value: map[string]any{"apiVersion": group + "/v1", "kind": kind, "metadata": map[string]any{"name": name, "namespace": namespace}, "spec": fields},
			Locate: func(instance rendered.Locator, path []string) rendered.Position {
				return instance.Under("spec", "sync")(path[min(1, len(path)):]...)
			},
		}
	}
	source := map[string]any{"url": from.URL, "ref": map[string]any{"name": from.Ref}}
	switch from.Kind {
	case "OCIRepository":
		source["ref"] = map[string]any{"tag": from.Ref}
	case "Bucket":
		source = map[string]any{"endpoint": from.URL, "bucketName": from.Ref}
	}
	return []rendered.Draft{
		draft(sourceGroup, from.Kind, source),
		draft(KustomizeGroup, "Kustomization", map[string]any{"path": from.Path, "prune": true, "sourceRef": map[string]any{"kind": from.Kind, "name": name}}),
	}
}
