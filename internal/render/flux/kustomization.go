package flux

import (
	"context"
	"path"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

type kustomizationSpec struct {
	SourceRef               reference         `json:"sourceRef"`
	Path                    string            `json:"path"`
	TargetNamespace         string            `json:"targetNamespace"`
	NamePrefix              string            `json:"namePrefix"`
	NameSuffix              string            `json:"nameSuffix"`
	Patches                 []kustomize.Patch `json:"patches"`
	Components              []string          `json:"components"`
	IgnoreMissingComponents bool              `json:"ignoreMissingComponents"`
	Images                  []types.Image     `json:"images"`
	BuildMetadata           []string          `json:"buildMetadata"`
	PostBuild               postBuild         `json:"postBuild"`
}

func renderKustomization(ctx context.Context, s *unit.Scope) error {
	var spec kustomizationSpec
	if err := s.DecodeSpec(&spec); err != nil {
		return err
	}
	s.Namespace = spec.TargetNamespace
	s.Cluster = remoteCluster(s.Unit.Value)
	defer stamp(s, KustomizeGroup)
	// The variables are read first, since they also shape what cannot be rendered.
	vars := spec.PostBuild.variables(s)
	for _, old := range []string{"patchesStrategicMerge", "patchesJson6902"} {
		if len(nested.List(s.Unit.Value["spec"], old)) > 0 {
			s.Gap([]string{"spec", old}, "the effect of spec."+old+", which Flux has dropped", "move it to spec.patches").StandIn = true
		}
	}
	// As in the controller, a path cannot climb above the source's top.
	dir := path.Join(".", path.Join("/", spec.Path))
	source, err := resolver{Scope: s, ctx: ctx, field: []string{"spec", "sourceRef"}}.artifact(spec.SourceRef.source(s.Unit.Value.Ref().Namespace), dir)
	if source == nil {
		return err
	}
	if err := spec.build(ctx, s, source, dir); err != nil {
		return unit.Placed(err, s.Unit.Locate("spec", "path"))
	}
	return spec.PostBuild.apply(s, vars)
}

func (spec *kustomizationSpec) build(ctx context.Context, s *unit.Scope, source *artifact, dir string) error {
	files, err := source.open(s.FS)
	if err != nil {
		return err
	}
	s.Claim(files, dir)
	edit := kustomize.Edit{
		At: []string{"spec"}, Generate: true, Namespace: spec.TargetNamespace, NamePrefix: spec.NamePrefix, NameSuffix: spec.NameSuffix,
		Patches: spec.Patches, Components: spec.Components, IgnoreMissingComponents: spec.IgnoreMissingComponents,
		Images: spec.Images, BuildMetadata: spec.BuildMetadata,
	}
	s.Objects, err = s.Build(ctx, []any{"flux", source, dir, edit}, func(repository tree.FS) (rendered.Product, error) {
		files, err := source.open(repository)
		if err != nil {
			return rendered.Product{}, err
		}
		return s.Kustomize.Build(ctx, files, dir, edit)
	})
	return err
}
