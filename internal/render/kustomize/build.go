// Package kustomize builds kustomizations in this process, on an untrusted tree.
//
// [Builder.Build] first walks the kustomizations itself. It takes out every URL,
// refuses cycles and paths that leave the tree, and hands kustomize only files
// that it has vetted. No plugin but the built-in ones runs. Each object can then
// say which resource, patch or transformer set a field.
package kustomize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kustomizer"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Builder builds kustomizations.
type Builder struct {
	Fetcher *remote.Fetcher
	// Inflate renders an entry of helmCharts for the kustomization in dir.
	Inflate func(ctx context.Context, fsys tree.FS, dir string, chart types.HelmChart, home string, entry rendered.Locator) (rendered.Product, error)
}

// FileIn gives the kustomization file of a folder, or "".
func FileIn(fsys tree.FS, dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, kind, err := tree.Resolve(fsys, path.Join(dir, name)); err != nil || kind == tree.File {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Build builds the kustomization in dir, with a reconciler's edit laid on it.
func (b Builder) Build(ctx context.Context, fsys tree.FS, dir string, edit Edit) (rendered.Product, error) {
	dir, err := tree.Folder(fsys, dir)
	if err != nil {
		return rendered.Product{}, err
	}
	p := newPlan(b, fsys, edit)
	p.root = p.visit(ctx, dir, true)
	product := rendered.Product{Gaps: p.narrowedGaps(), Follows: p.follows}
	if p.awaitsCluster {
		return rendered.Product{AwaitsCluster: true, ProbedGroups: p.probedGroups}, nil
	}
	if p.err != nil {
		return product, p.err
	}
	objects, err := p.buildWhatIsThere(ctx, p.root)
	product.Placeholders = p.placeholders
	if err != nil {
		if failed := p.failedIn(err, p.root); missesTarget(err) && (p.holdsGap(failed) || len(p.gaps) > 0 && failed.k.Kind == types.ComponentKind) {
			product.Gaps = append(product.Gaps, rendered.Gap{
				Position: p.at(p.root),
				What:     "the kustomization in " + fsys.Origin(dir) + ": it changes objects of a part that was not fetched",
				Hint:     p.gaps[0].Hint,
				Source:   p.gaps[0].Source,
			})
			return product, nil
		}
		return product, p.explain(err)
	}
	t := newTracer(p)
	for _, object := range objects {
		product.Drafts = append(product.Drafts, rendered.Draft{Value: object, Locate: func(unit rendered.Locator, path []string) rendered.Position {
			return t.locate(object, unit, path)
		}})
	}
	return product, nil
}

// Transform lays an edit on objects that were built by other means.
func (b Builder) Transform(ctx context.Context, drafts []rendered.Draft, edit Edit) ([]rendered.Draft, error) {
	files, sources := map[string]tree.Content{}, map[string]rendered.Draft{}
	for i, draft := range drafts {
		data, err := json.Marshal(draft.Value)
		if err != nil {
			return nil, err
		}
		name := "(object " + strconv.Itoa(i+1) + ").yaml"
		files[name], sources[name] = tree.Content{Data: data}, draft
	}
	edit.Generate = true
	product, err := b.Build(ctx, tree.NewVirtual(files), ".", edit)
	if fault, ok := errors.AsType[diag.Fault](err); ok {
		fault.Position = diag.Position{} // The files above are not the repository's.
		err = fault
	}
	for i, draft := range product.Drafts {
		product.Drafts[i].Locate = func(unit rendered.Locator, path []string) rendered.Position {
			at := draft.Locate(unit, path)
			if source, ok := sources[at.File]; ok {
				return source.Locate(unit, path)
			}
			return at
		}
	}
	return product.Drafts, err
}

func (p *plan) objects(ctx context.Context, dir string) ([]map[string]any, error) {
	built, err := p.run(ctx, dir)
	if err != nil {
		return nil, err
	}
	var objects []map[string]any
	for _, resource := range built.Resources() {
		var object map[string]any
		data, err := resource.MarshalJSON()
		if err == nil {
			err = kubejson.Unmarshal(data, &object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", resource.GetKind(), resource.GetName(), err)
		}
		objects = append(objects, rendered.Flatten(object)...)
	}
	return objects, nil
}

func (p *plan) run(ctx context.Context, dir string) (resmap.ResMap, error) {
	return kustomizer.Run(ctx, adapter{ctx: ctx, stage: p.stage}, path.Join(mountPoint, dir), p.customSchema)
}
