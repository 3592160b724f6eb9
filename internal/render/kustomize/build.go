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
	"sync"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kustomizer"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Builder builds kustomizations.
type Builder struct {
	Fetcher *remote.Fetcher
	// Cache keeps builds for later runs. It may be nil.
	Cache *cachedir.Folder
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
	if b.Cache == nil || !b.Cache.Sealed() {
		return b.plan(ctx, fsys, dir, edit).build(ctx)
	}
	entry := openCacheEntry(b.Cache, dir, edit)
	if objects, found := entry.find(fsys); found {
		// The plan is needed only to locate a field, which may be asked for after the build's context has ended.
		trace := func() *tracer { return newTracer(b.plan(context.WithoutCancel(ctx), fsys, dir, edit), objects) }
		return rendered.Product{Drafts: locatable(objects, trace)}, nil
	}
	inputs := tree.Transcribe(fsys)
	p := b.plan(ctx, inputs, dir, edit)
	product, err := p.build(ctx)
	objects := make([]map[string]any, len(product.Drafts))
	for i, draft := range product.Drafts {
		objects[i] = draft.Value
	}
	if err == nil && p.mayBeStored(ctx, objects) {
		entry.add(inputs, objects)
	}
	return product, err
}

// plan vets the kustomization in a resolved folder, and all that it includes.
func (b Builder) plan(ctx context.Context, fsys tree.FS, dir string, edit Edit) *plan {
	p := newPlan(b, fsys, edit)
	p.root = p.visit(ctx, dir, true)
	return p
}

func (p *plan) build(ctx context.Context) (rendered.Product, error) {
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
				What:     "the kustomization in " + p.stage.Origin(p.root.dir) + ": it changes objects of a part that was not fetched",
				Hint:     p.gaps[0].Hint,
				Source:   p.gaps[0].Source,
			})
			return product, nil
		}
		return product, p.explain(err)
	}
	product.Drafts = locatable(objects, func() *tracer { return newTracer(p, objects) })
	return product, nil
}

// locatable gives the objects of a build a way to locate their fields. It calls trace once, at the first such question.
func locatable(objects []map[string]any, trace func() *tracer) (list []rendered.Draft) {
	trace = sync.OnceValue(trace)
	for _, object := range objects {
		list = append(list, rendered.Draft{Value: object, Locate: func(unit rendered.Locator, path []string) rendered.Position {
			return trace().locate(object, unit, path)
		}})
	}
	return list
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
	b.Cache = nil // A chart's objects may hold values that it took from a Secret.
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
