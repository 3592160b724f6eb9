package argo

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

type kustomizeOptions struct {
	Namespace                 string            `json:"namespace"`
	NamePrefix                string            `json:"namePrefix"`
	NameSuffix                string            `json:"nameSuffix"`
	Images                    []string          `json:"images"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
	Patches                   []kustomize.Patch `json:"patches"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	Replicas                  []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
}

func (src *source) renderKustomization(ctx context.Context, dir string) ([]*rendered.Object, error) {
	edit, err := src.edit()
	if err != nil {
		return nil, err
	}
	objects, err := src.build(ctx, src.at.Under("kustomize"), []any{"kustomize", dir, edit}, func(fsys tree.FS) (rendered.Product, error) {
		return src.app.Kustomize.Build(ctx, fsys, dir, edit)
	})
	unit.MarkVariables(objects)
	return objects, err
}

// edit gives what Argo CD would set with "kustomize edit".
func (src *source) edit() (kustomize.Edit, error) {
	o := src.Kustomize
	if o == nil {
		return kustomize.Edit{}, nil
	}
	edit := kustomize.Edit{
		Namespace: o.Namespace, NamePrefix: o.NamePrefix, NameSuffix: o.NameSuffix, Patches: o.Patches,
		Components: o.Components, IgnoreMissingComponents: o.IgnoreMissingComponents, Annotations: o.CommonAnnotations,
		Labels: types.Label{Pairs: src.expandAll(o.CommonLabels), IncludeSelectors: !o.LabelWithoutSelector, IncludeTemplates: o.LabelIncludeTemplates},
	}
	if o.CommonAnnotationsEnvsubst {
		edit.Annotations = src.expandAll(o.CommonAnnotations)
	}
	for _, image := range o.Images {
		edit.Images = append(edit.Images, parseImage(src.expand(image)))
	}
	for _, replica := range o.Replicas {
		count, err := strconv.ParseInt(replica.Count.String(), 10, 32)
		if err != nil {
			return edit, fmt.Errorf("the replica count %q of %s is not a number", replica.Count.String(), replica.Name)
		}
		edit.Replicas = append(edit.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	return edit, nil
}

func (src *source) expandAll(pairs map[string]string) map[string]string {
	pairs = maps.Clone(pairs)
	for key, value := range pairs {
		pairs[key] = src.expand(value)
	}
	return pairs
}

// parseImage reads [OLD=]NAME[:TAG][@DIGEST].
func parseImage(text string) (image types.Image) {
	old, name, renamed := strings.Cut(text, "=")
	if !renamed {
		name = old
	}
	name, image.Digest, _ = strings.Cut(name, "@")
	if i := strings.LastIndexByte(name, ':'); i > strings.LastIndexByte(name, '/') {
		name, image.NewTag = name[:i], name[i+1:]
	}
	if image.Name = name; renamed {
		image.Name, image.NewName = old, name
	}
	return image
}
