package argo

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

type setSpec struct {
	GoTemplate        bool             `json:"goTemplate"`
	GoTemplateOptions []string         `json:"goTemplateOptions"`
	Generators        []map[string]any `json:"generators"`
	Template          map[string]any   `json:"template"`
	TemplatePatch     string           `json:"templatePatch"`
}

// set is an ApplicationSet being rendered.
type set struct {
	*unit.Scope
	setSpec
	ctx context.Context //nolint:containedctx // A set lives for one call.
	// usesClusters says that some parameters come from the policy, which may say less of a cluster than Argo CD knows.
	usesClusters bool
}

func renderSet(ctx context.Context, scope *unit.Scope) error {
	s := &set{Scope: scope, ctx: ctx}
	if err := s.DecodeSpec(&s.setSpec); err != nil {
		return err
	}
	for i, generator := range s.Generators {
		field := []string{"spec", "generators", strconv.Itoa(i)}
		objects, err := s.applications(ctx, generator, field)
		if errors.Is(err, unit.ErrFunction) {
			s.Gap(field, "its Applications: "+err.Error(), "do without that function")
		} else if err != nil && s.usesClusters && strings.Contains(err.Error(), "<.metadata.") {
			s.Gap(field, "its Applications: "+err.Error(), "give the clusters in remit.yaml the labels and annotations that they have in Argo CD")
		} else if err != nil {
			return unit.Placed(err, s.Unit.Locate(field...))
		}
		s.Objects = append(s.Objects, objects...)
	}
	for i := range s.Gaps {
		s.Gaps[i].Folders = append(s.Gaps[i].Folders, s.templateFolders()...)
	}
	return nil
}

// templateFolders gives the folders in which the Applications that could not be generated would find their files.
func (s *set) templateFolders() (folders []string) {
	nested.Leaves(s.Template, func(field []string, leaf any) {
		name, n := nested.Text(leaf), len(field)
		switch isValuesFile := n > 3 && field[n-2] == "valueFiles"; {
		case isValuesFile && strings.HasPrefix(name, "$"):
			_, name, _ = strings.Cut(name, "/")
		case isValuesFile && !path.IsAbs(name):
			name = nested.Text(nested.Get(s.Template, field[:n-3]...), "path") + "/" + name
		case !isValuesFile && (n == 0 || field[n-1] != "path" || slices.Contains(field, "kustomize")):
			return
		}
		if fixed, _, templated := strings.Cut(name, "{{"); templated {
			name = path.Dir(fixed)
		}
		folders = append(folders, s.FS.Origin(path.Join(".", name)))
	})
	return folders
}

func (s *set) applications(ctx context.Context, generator map[string]any, field []string) (objects []*rendered.Object, err error) {
	all, err := s.generate(generator, field)
	template := nested.Merge(s.Template, withoutEmpty(nested.Map(generator[kindOf(generator)], "template")))
	for i := 0; err == nil && i < len(all); i++ {
		var o *rendered.Object
		if o, err = s.application(template, all[i]); err == nil {
			if s.usesClusters {
				markUnknownClusterFields(o)
			}
			objects, err = append(objects, o), ctx.Err()
		}
	}
	return objects, err
}

// withoutEmpty drops the blanks that a generator's template must have to pass the schema, and which override nothing.
func withoutEmpty(template map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range template {
		if inner := nested.Map(value); inner != nil {
			kept[key] = withoutEmpty(inner)
		} else if value != nil && value != "" {
			kept[key] = value
		}
	}
	return kept
}

func (s *set) application(template map[string]any, p unit.Parameters) (*rendered.Object, error) {
	filled, err := s.fillAll(template, p.Values)
	if err != nil {
		return nil, err
	}
	var patch helm.Layer
	text, err := s.fill(s.TemplatePatch, p.Values)
	if err == nil {
		patch, err = helm.ParseValues(text, s.Unit.Locate.Under("spec", "templatePatch"))
	}
	if err != nil {
		return nil, fmt.Errorf("templatePatch: %w", err)
	}
	value := nested.Merge(nested.Merge(nested.Map(filled), patch.Data), map[string]any{
		"apiVersion": Group + "/v1alpha1", "kind": "Application", "metadata": map[string]any{"namespace": s.Unit.Value.Ref().Namespace},
	})
	written := s.Unit.Locate
	return &rendered.Object{Value: value, Locate: func(field ...string) rendered.Position {
		if len(field) > 0 && nested.Get(patch.Data, field...) != nil {
			return written("spec", "templatePatch")
		}
		if at, ok := p.Origin(nested.Get(value, field...), nested.Text(template, field...)); ok {
			return at
		}
		return written.Under("spec", "template")(field...)
	}}, nil
}
