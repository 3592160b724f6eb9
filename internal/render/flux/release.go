package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

const maxReleaseName = 53

type chartSpec struct {
	Chart                    string    `json:"chart"`
	Version                  string    `json:"version"`
	SourceRef                reference `json:"sourceRef"`
	ValuesFiles              []string  `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool      `json:"ignoreMissingValuesFiles"`
}

type releaseSpec struct {
	Chart struct {
		Spec chartSpec `json:"spec"`
	} `json:"chart"`
	ChartRef        reference         `json:"chartRef"`
	ReleaseName     string            `json:"releaseName"`
	TargetNamespace string            `json:"targetNamespace"`
	Values          map[string]any    `json:"values"`
	ValuesFrom      []valuesReference `json:"valuesFrom"`
	Install         struct {
		CreateNamespace bool   `json:"createNamespace"`
		SkipCRDs        bool   `json:"skipCRDs"`
		CRDs            string `json:"crds"`
	} `json:"install"`
	Test struct {
		Enable bool `json:"enable"`
	} `json:"test"`
	PostRenderStrategy string `json:"postRenderStrategy"`
	PostRenderers      []struct {
		Kustomize struct {
			Patches []kustomize.Patch `json:"patches"`
			Images  []types.Image     `json:"images"`
		} `json:"kustomize"`
	} `json:"postRenderers"`
}

// installation is all that a release's build depends on, beside files.
type installation struct {
	helm.Release
	// Source is nil for a remote chart.
	Source     *artifact
	Edits      []kustomize.Edit
	SpareHooks bool
}

func renderRelease(ctx context.Context, s *unit.Scope) error {
	var spec releaseSpec
	if err := s.DecodeSpec(&spec); err != nil {
		return err
	}
	in := spec.installation(s)
	if spec.Install.CreateNamespace {
		s.Implied = append(s.Implied, unit.Namespace(in.Namespace, s.Unit.Locate.Under("spec", "install", "createNamespace")))
	}
	s.Namespace = in.Namespace
	s.Cluster = remoteCluster(s.Unit.Value)
	defer stamp(s, helmGroup)
	// The values are read first, since they also shape a chart that cannot be found.
	err := in.addValues(s, &spec)
	if err != nil {
		return err
	}
	if found, err := in.findChart(ctx, s, &spec); !found {
		return err
	}
	locator := in.Locator(s.Unit.Locate, s.Unit.Locate.Under("spec", "values"))
	s.Objects, err = s.BuildAt(ctx, locator, []any{"release", in}, func(repository tree.FS) (rendered.Product, error) { return in.build(ctx, s.Env, repository) })
	unit.DefaultNamespace(s.Objects, in.Namespace, s.Unit.Locate.Under("spec", "targetNamespace"))
	return err
}

func (spec *releaseSpec) installation(s *unit.Scope) *installation {
	ref := s.Unit.Value.Ref()
	if spec.TargetNamespace != "" {
		ref.Name = spec.TargetNamespace + "-" + ref.Name
	}
	in := &installation{SpareHooks: spec.PostRenderStrategy == "nohooks", Release: helm.Release{
		Name: cmp.Or(spec.ReleaseName, ref.Name), Namespace: cmp.Or(spec.TargetNamespace, ref.Namespace),
		SkipCRDs: spec.Install.SkipCRDs || spec.Install.CRDs == "Skip", SkipTests: !spec.Test.Enable, Live: true,
	}}
	if len(in.Name) > maxReleaseName {
		sum := sha256.Sum256([]byte(in.Name))
		in.Name = fmt.Sprintf("%s-%x", in.Name[:maxReleaseName-13], sum[:6])
	}
	for i, renderer := range spec.PostRenderers {
		at := []string{"spec", "postRenderers", strconv.Itoa(i), "kustomize"}
		in.Edits = append(in.Edits, kustomize.Edit{At: at, Patches: renderer.Kustomize.Patches, Images: renderer.Kustomize.Images})
	}
	return in
}

// findChart follows spec.chart or spec.chartRef. Without an error, false means a gap.
func (in *installation) findChart(ctx context.Context, s *unit.Scope, spec *releaseSpec) (bool, error) {
	r, chart, namespace := resolver{Scope: s, ctx: ctx, field: []string{"spec", "chart"}}, spec.Chart.Spec, s.Unit.Value.Ref().Namespace
	if spec.ChartRef.Name != "" {
		r.field, chart = []string{"spec", "chartRef"}, chartSpec{SourceRef: spec.ChartRef}
	}
	if chart.SourceRef.Kind == "HelmChart" {
		found := r.definition(chart.SourceRef.source(namespace), "chart", "version", "sourceRef", "valuesFiles")
		if found == nil {
			return false, nil
		}
		if err := rendered.Decode(found.Value["spec"], &chart); err != nil {
			return false, diag.At(found.Locate(), err)
		}
		namespace, chart.SourceRef.Namespace = found.Value.Ref().Namespace, ""
	}
	in.Defaults, in.IgnoreMissingFiles = chart.ValuesFiles, chart.IgnoreMissingValuesFiles
	switch key := chart.SourceRef.source(namespace); key.Kind {
	case "":
		return false, errors.New("it has neither spec.chart nor spec.chartRef")
	case "HelmRepository", "OCIRepository":
		source := r.definition(key, "url", "ref")
		if source != nil {
			in.Remote = remoteChart(source, chart)
			s.Chart = in.Remote.String()
		}
		return source != nil, nil
	default:
		return in.findLocalChart(r, key, path.Join(".", path.Join("/", chart.Chart)))
	}
}

func (in *installation) findLocalChart(r resolver, key unit.Key, dir string) (found bool, err error) {
	in.Path = dir
	if in.Source, err = r.artifact(key, dir); in.Source == nil {
		return false, err
	}
	files, err := in.Source.open(r.FS)
	if err == nil {
		r.Claim(files, dir)
	}
	return err == nil, err
}

// definition gives an object that the unit cannot do without, or reports a gap.
func (r resolver) definition(key unit.Key, fields ...string) *rendered.Object {
	found, why := r.Find(key, true)
	if found == nil {
		r.Gap(r.field, "all that it applies: "+why, "commit one definition of that source")
	} else if r.knows(found, fields...) {
		return found
	}
	return nil
}

func remoteChart(source *rendered.Object, chart chartSpec) *remote.ChartRef {
	ref := &remote.ChartRef{Repository: source.Value.Text("spec", "url"), Name: chart.Chart, Version: chart.Version}
	if source.Value["kind"] != "OCIRepository" {
		return ref
	}
	selector := nested.Get(source.Value["spec"], "ref")
	ref.Digest, ref.Version, ref.TagFilter = nested.Text(selector, "digest"), nested.Text(selector, "semver"), nested.Text(selector, "semverFilter")
	if ref.Version == "" {
		ref.Tag = cmp.Or(nested.Text(selector, "tag"), "latest")
	}
	return ref
}

func (in *installation) build(ctx context.Context, env unit.Env, files tree.FS) (product rendered.Product, err error) {
	if in.Source != nil {
		if files, err = in.Source.open(files); err != nil {
			return product, err
		}
	}
	product, err = env.Helm.Template(ctx, files, in.Release)
	var hooks []rendered.Draft
	product.Drafts = slices.DeleteFunc(product.Drafts, func(draft rendered.Draft) bool {
		spared := in.SpareHooks && helm.Hook(draft.Value) != ""
		if spared {
			hooks = append(hooks, draft)
		}
		return spared
	})
	for i := 0; err == nil && len(product.Drafts) > 0 && i < len(in.Edits); i++ {
		product.Drafts, err = env.Kustomize.Transform(ctx, product.Drafts, in.Edits[i])
	}
	product.Drafts = append(product.Drafts, hooks...)
	return product, err
}
