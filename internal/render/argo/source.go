package argo

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// location is the part of a source that no file of the repository can override.
type location struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	Chart          string `json:"chart"`
	Ref            string `json:"ref"`
}

// tools says how a source's folder is rendered.
type tools struct {
	Helm      *helmOptions      `json:"helm"`
	Kustomize *kustomizeOptions `json:"kustomize"`
	Directory *directoryOptions `json:"directory"`
	Plugin    *struct {
		Name string `json:"name"`
	} `json:"plugin"`
}

// source is one source of an Application.
type source struct {
	app *application
	location
	tools
	field []string
	value map[string]any
	at    rendered.Locator
	// files is where the source's folder is, once it has been opened.
	files unit.Files
}

func (app *application) newSource(field []string) (*source, error) {
	src := &source{app: app, field: field, value: nested.Map(map[string]any(app.Unit.Value), field...), at: app.Unit.Locate.Under(field...)}
	src.value = withoutEmptyTools(src.value)
	err := errors.Join(rendered.Decode(src.value, &src.location), rendered.Decode(src.value, &src.tools))
	if err == nil && src.RepoURL == "" {
		err = errors.New("its source has no repoURL")
	}
	if err != nil {
		return nil, app.Fail(field, err)
	}
	return src, nil
}

// modifiers are the options of the kustomize block that only change what other options do.
var modifiers = []string{"labelWithoutSelector", "labelIncludeTemplates", "commonAnnotationsEnvsubst", "forceCommonLabels", "forceCommonAnnotations"}

// withoutEmptyTools drops each tool's block that sets nothing, as Argo CD does before it chooses a tool.
// An empty plugin block stays, since it asks for a plugin to be discovered.
func withoutEmptyTools(source map[string]any) map[string]any {
	source = maps.Clone(source)
	for _, tool := range []string{"helm", "kustomize", "directory"} {
		setsSomething := len(nested.Map(source, tool, "valuesObject")) > 0
		nested.Leaves(nested.Map(source, tool), func(field []string, leaf any) {
			setsSomething = setsSomething || leaf != nil && leaf != "" && leaf != false && !slices.Contains(modifiers, field[0])
		})
		if !setsSomething {
			delete(source, tool)
		}
	}
	return source
}

func (src *source) render(ctx context.Context) ([]*rendered.Object, error) {
	switch {
	case src.Chart != "" || strings.HasPrefix(src.RepoURL, "oci://") && src.Helm != nil:
		return src.renderChart(ctx, "")
	case src.Path == "" && src.Ref != "":
		return nil, nil
	}
	if ok, err := src.open(ctx, src.Path); !ok || err != nil {
		return nil, err
	}
	dir, err := tree.Folder(src.tree(), src.Path)
	if errors.Is(err, tree.ErrSubmodule) {
		src.app.Gap(src.field, "the git submodule that holds "+src.Path, "check it in its own repository")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	src.app.Claim(src.tree(), dir)
	if err := src.override(dir); err != nil {
		return nil, err
	}
	return src.renderFolder(ctx, dir)
}

// open finds the source's files. It reports false after a gap.
func (src *source) open(ctx context.Context, wanted string) (ok bool, err error) {
	src.files, ok, err = src.app.Open(ctx, src.field, remote.Source{URL: src.RepoURL, Ref: src.TargetRevision}, wanted)
	return ok, err
}

// tree gives the source's files, for what is read outside a build.
func (src *source) tree() tree.FS { return src.files.In(src.app.FS) }

// build is [unit.Scope.BuildAt] on the source's files.
func (src *source) build(ctx context.Context, at rendered.Locator, key []any, build func(tree.FS) (rendered.Product, error)) ([]*rendered.Object, error) {
	return src.app.BuildAt(ctx, at, append(key, src.files), func(repository tree.FS) (rendered.Product, error) {
		return build(src.files.In(repository))
	})
}

func (src *source) renderFolder(ctx context.Context, dir string) ([]*rendered.Object, error) {
	detect := src.Helm == nil && src.Kustomize == nil && src.Directory == nil
	switch {
	case src.Plugin != nil:
		src.app.Gaps = append(src.app.Gaps, rendered.Gap{
			Position: src.at("plugin"), What: strings.TrimSpace("the output of the plugin "+src.Plugin.Name) + " for " + dir + ": plugins are never run",
			Hint: "run it yourself, and pipe its output to 'remit check -'", Digest: tree.Digest(src.tree(), dir),
			Folders: []string{"."}, // A plugin can read the whole repository.
		})
		return nil, nil
	case src.Helm != nil:
		return src.renderChart(ctx, dir)
	// In a folder that is both, Argo CD takes the kustomization and not the chart.
	case src.Kustomize != nil || detect && kustomize.FileIn(src.tree(), dir) != "":
		return src.renderKustomization(ctx, dir)
	case detect && tree.Is(src.tree(), path.Join(dir, helm.ChartFile), tree.File):
		return src.renderChart(ctx, dir)
	}
	return src.renderDirectory(ctx, dir)
}

// override lays the folder's .argocd-source files on the source.
func (src *source) override(dir string) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + src.app.Unit.Value.Ref().Name + ".yaml"} {
		layer, err := helm.ReadValues(src.tree(), path.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) || err == nil && layer.Data == nil {
			continue
		} else if err != nil {
			return err
		}
		below := src.at
		src.value, src.tools = nested.Merge(src.value, layer.Data), tools{}
		src.at = func(field ...string) rendered.Position {
			if _, depth := nested.Reach(layer.Data, field); depth >= min(2, len(field)) && depth > 0 {
				return layer.Locate(field...)
			}
			return below(field...)
		}
		if err := rendered.Decode(src.value, &src.tools); err != nil {
			return diag.At(layer.Locate(), err)
		}
	}
	return nil
}

// expand fills in Argo CD's build environment. What depends on the commit gets a stand-in, and counts as unknown.
func (src *source) expand(text string) string {
	return os.Expand(text, func(name string) string {
		switch name {
		case "$":
			return "$"
		case "ARGOCD_APP_NAME":
			return src.app.Unit.Value.Ref().Name
		case "ARGOCD_APP_NAMESPACE":
			return src.app.Destination.Namespace
		case "ARGOCD_APP_PROJECT_NAME":
			return src.app.Unit.Value.Text("spec", "project")
		case "ARGOCD_APP_SOURCE_PATH":
			return src.Path
		case "ARGOCD_APP_SOURCE_REPO_URL":
			return remote.Display(src.RepoURL)
		case "ARGOCD_APP_SOURCE_TARGET_REVISION":
			return cmp.Or(src.TargetRevision, "HEAD")
		}
		if !strings.HasPrefix(name, "ARGOCD_APP_REVISION") && !strings.HasPrefix(name, "KUBE_") {
			return ""
		}
		standIn := "unknown-" + strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		src.app.Placeholders = append(src.app.Placeholders, standIn)
		return standIn
	})
}
