package argo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/gobwas/glob"

	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

const skipDirective = "+argocd:skip-file-rendering"

type directoryOptions struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
}

func (src *source) renderDirectory(ctx context.Context, dir string) ([]*rendered.Object, error) {
	var options directoryOptions
	if src.Directory != nil {
		options = *src.Directory
	}
	objects, err := src.build(ctx, src.app.Unit.Locate, []any{"directory", dir, options}, func(fsys tree.FS) (rendered.Product, error) {
		return options.build(ctx, fsys, dir)
	})
	unit.MarkVariables(objects)
	return objects, err
}

// matcher compiles a pattern as Argo CD does, so * also spans folders.
func matcher(pattern string, ifEmpty bool) (func(string) bool, error) {
	if pattern == "" {
		return func(string) bool { return ifEmpty }, nil
	}
	compiled, err := glob.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid pattern: %w", pattern, err)
	}
	return compiled.Match, nil
}

func (o directoryOptions) build(ctx context.Context, fsys tree.FS, dir string) (product rendered.Product, err error) {
	included, err := matcher(o.Include, true)
	if err != nil {
		return product, err
	}
	excluded, err := matcher(o.Exclude, false)
	if err != nil {
		return product, err
	}
	var failed error
	err = tree.Walk(fsys, dir, func(name string, kind tree.Kind) error {
		switch rel := tree.Rel(name, dir); {
		case kind == tree.Dir && !o.Recurse:
			return fs.SkipDir
		case kind == tree.Submodule && o.Recurse:
			product.Gaps = append(product.Gaps, rendered.SubmoduleGap(fsys.Origin(name)))
		case kind == tree.Dir || !included(rel) || excluded(rel):
		case path.Ext(name) == ".jsonnet":
			product.Gaps = append(product.Gaps, rendered.Gap{
				Position: rendered.Position{File: fsys.Origin(name)}, What: "the output of " + fsys.Origin(name) + ": Jsonnet is never run",
				Hint: "run it yourself, and pipe its output to 'remit check -'", Digest: tree.Digest(fsys, dir),
				Imports: []string{".jsonnet", ".libsonnet"}, Folders: []string{"."},
			})
		case slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)):
			if err := readManifest(fsys, name, &product); failed == nil {
				failed = err
			}
		}
		return ctx.Err()
	})
	if err == nil {
		err = failed
	}
	return product, err
}

func readManifest(fsys tree.FS, name string, into *rendered.Product) error {
	data, err := tree.Read(fsys, name)
	if err != nil {
		return rendered.FileFailure(fsys.Origin(name), err)
	}
	if bytes.Contains(data, []byte(skipDirective)) {
		return nil
	}
	read := manifests.ParseInFolder(fsys.Origin(name), data, false)
	if len(read.Faults) > 0 {
		return read.Faults[0]
	}
	for i := range read.Items {
		// An AdmissionReview cannot be applied, so the object in one must not pass for applied.
		if item := &read.Items[i]; item.Request == nil {
			locate := rendered.Item(item)
			into.Drafts = append(into.Drafts, rendered.Draft{Value: item.Object, Locate: func(_ rendered.Locator, field []string) rendered.Position { return locate(field...) }})
		}
	}
	return nil
}
