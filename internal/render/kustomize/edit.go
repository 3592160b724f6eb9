package kustomize

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Edit is what a reconciler changes in a kustomization before it builds it.
type Edit struct {
	// At is the field of the unit that holds the edit.
	At []string
	// Generate makes a kustomization for a folder that has none, as Flux does.
	Generate bool

	Namespace, NamePrefix, NameSuffix string
	Patches                           []Patch
	Components                        []string
	IgnoreMissingComponents           bool
	Images                            []types.Image
	Replicas                          []types.Replica
	Labels                            types.Label
	Annotations                       map[string]string
	BuildMetadata                     []string
}

// Patch is a strategic merge patch or a JSON patch, written in a unit.
type Patch struct {
	Patch  string          `json:"patch"`
	Target *types.Selector `json:"target,omitempty"`
	// Only Argo CD has these.
	Path    string           `json:"path,omitempty"`
	Options *types.PatchArgs `json:"options,omitempty"`
}

// Inert is a patch that matches nothing. It holds the place of another, so that those after it keep their positions.
var Inert = Patch{Patch: `[{"op": "remove", "path": "/kind"}]`, Target: &types.Selector{LabelSelector: "a,!a"}}

func (e Edit) apply(k *types.Kustomization, fsys tree.FS, dir string) {
	k.Namespace = cmp.Or(e.Namespace, k.Namespace)
	k.NamePrefix = cmp.Or(e.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(e.NameSuffix, k.NameSuffix)
	for _, patch := range e.Patches {
		k.Patches = append(k.Patches, types.Patch{Patch: patch.Patch, Path: patch.Path, Target: patch.Target, Options: patch.Options})
	}
	for _, component := range e.Components {
		if !e.IgnoreMissingComponents || remote.IsURL(component) || !tree.Is(fsys, path.Join(dir, component), tree.Missing) {
			k.Components = append(k.Components, component)
		}
	}
	for _, image := range e.Images {
		k.Images = mergeImage(k.Images, image)
	}
	for _, replica := range e.Replicas {
		k.Replicas = append(slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == replica.Name }), replica)
	}
	if len(e.Labels.Pairs) > 0 {
		k.Labels = append(k.Labels, e.Labels)
	}
	if len(e.Annotations) > 0 && k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, e.Annotations)
	if len(e.BuildMetadata) > 0 {
		k.BuildMetadata = e.BuildMetadata
	}
}

// mergeImage changes the entry of the same name. A tag and a digest go together: either replaces both.
func mergeImage(images []types.Image, image types.Image) []types.Image {
	i := slices.IndexFunc(images, func(other types.Image) bool { return other.Name == image.Name })
	if i < 0 {
		return append(images, image)
	}
	images[i].NewName = cmp.Or(image.NewName, images[i].NewName)
	if image.NewTag != "" || image.Digest != "" {
		images[i].NewTag, images[i].Digest = image.NewTag, image.Digest
	}
	return images
}

// generate lists what Flux applies from a folder without a kustomization: every
// YAML file beneath it, and each kustomization in place of its folder.
func (p *plan) generate(dir string) (resources []string, err error) {
	usuallyIgnored := sourceignore.NewDefaultMatcher(nil, nil)
	err = tree.Walk(p.stage, dir, func(name string, kind tree.Kind) error {
		switch extension := path.Ext(name); {
		case kind == tree.Submodule:
			p.gaps = append(p.gaps, rendered.SubmoduleGap(p.stage.Origin(name)))
		case kind == tree.Dir && FileIn(p.stage, name) != "":
			resources = append(resources, "./"+tree.Rel(name, dir))
			return fs.SkipDir
		case kind != tree.Dir && (extension == ".yaml" || extension == ".yml"):
			// Flux drops CI files only while the repository has no ignore rule
			// anywhere, so such a file is kept if it holds objects.
			if !usuallyIgnored.Match(strings.Split(name, "/"), false) || p.holdsObjects(name) {
				resources = append(resources, "./"+tree.Rel(name, dir))
			}
		}
		return nil
	})
	return resources, err
}

func (p *plan) holdsObjects(name string) bool {
	data, err := tree.Read(p.stage, name)
	if err != nil || checkCost(data) != nil {
		return true // Reported when it is read as a resource.
	}
	_, err = factory().SliceFromBytes(data)
	return err == nil
}

func noKustomization(dir string) error {
	return diag.WithHint(fmt.Errorf("%s has no kustomization.yaml", dir), "add one, or list the folder's files")
}
