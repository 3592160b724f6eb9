package kustomize

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

var factory = sync.OnceValue(func() *resource.Factory { return provider.NewDefaultDepProvider().GetResourceFactory() })

// vet rewrites every field that kustomize loads from, so that each is a local path known to be in the tree.
func (p *plan) vet(ctx context.Context, n *node) {
	k := &n.k
	yamlFile := func(entry *string) bool { return p.yamlFile(ctx, n, entry) }
	k.Resources = keep(k.Resources, func(entry *string) bool { return p.resource(ctx, n, entry, &n.bases) })
	k.Components = keep(k.Components, func(entry *string) bool { return p.resource(ctx, n, entry, &n.components) })
	k.Crds = keep(k.Crds, yamlFile)
	k.Configurations = keep(k.Configurations, yamlFile)
	k.Replacements = keep(k.Replacements, func(r *types.ReplacementField) bool { return r.Path == "" || yamlFile(&r.Path) })
	for _, patches := range []*[]types.Patch{&k.Patches, &k.PatchesJson6902} {
		*patches = keep(*patches, func(patch *types.Patch) bool {
			return p.inline(n, patch.Patch) && (patch.Path == "" || yamlFile(&patch.Path))
		})
	}
	k.PatchesStrategicMerge = keep(k.PatchesStrategicMerge, func(patch *types.PatchStrategicMerge) bool {
		return p.inline(n, string(*patch)) && (isInline(string(*patch)) || yamlFile((*string)(patch)))
	})
	for _, plugins := range []*[]string{&k.Generators, &k.Transformers, &k.Validators} {
		*plugins = keep(*plugins, func(entry *string) bool { return p.plugin(ctx, n, entry) })
	}
	for i := range k.ConfigMapGenerator {
		p.generator(ctx, n, &k.ConfigMapGenerator[i].KvPairSources, false)
	}
	for i := range k.SecretGenerator {
		p.generator(ctx, n, &k.SecretGenerator[i].KvPairSources, true)
	}
	p.customSchema = p.customSchema || len(k.OpenAPI) > 0
	if schema, ok := k.OpenAPI["path"]; ok && yamlFile(&schema) {
		k.OpenAPI["path"] = schema
	} else {
		delete(k.OpenAPI, "path")
	}
	p.inflate(ctx, n)
}

// keep lets vet change each item, and drops those that it refuses.
func keep[T any](items []T, vet func(*T) bool) (kept []T) {
	for _, item := range items {
		if vet(&item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// find gives the path in the stage that an entry names, fetching it if the policy
// allows, and respells the entry so that kustomize cannot take it for a URL.
func (p *plan) find(ctx context.Context, n *node, entry *string, folders bool) (name string, kind tree.Kind) {
	name, err := path.Join(n.dir, *entry), ctx.Err()
	switch {
	case err != nil:
	case remote.IsURL(*entry):
		name, err = p.fetch(ctx, *entry, folders, p.atEntry(n, *entry))
	case path.IsAbs(*entry):
		err = tree.ErrOutside
	}
	if err == nil {
		name, kind, err = tree.Resolve(p.stage, name)
	}
	switch {
	case err != nil:
	case kind == tree.Submodule:
		err = tree.ErrSubmodule
	case kind == tree.Missing:
		err = fmt.Errorf("%s: %w", *entry, fs.ErrNotExist)
	case kind == tree.Dir && !folders:
		err = fmt.Errorf("%s is a folder, not a file", *entry)
	}
	if err != nil {
		p.refuse(p.atEntry(n, *entry), *entry, err)
		return "", tree.Missing
	}
	n.loaded = append(n.loaded, name)
	*entry = relative(n.dir, name)
	return name, kind
}

func relative(dir, name string) string {
	rel, _ := filepath.Rel(dir, name) // Both are clean, and relative to the top.
	return "./" + filepath.ToSlash(rel)
}

func (p *plan) refuse(at rendered.Position, entry string, err error) {
	gap, unfetched := remote.GapFor(err)
	switch {
	case unfetched:
		gap.Position, gap.What, gap.Digest, gap.Source = at, "the remote base "+remote.Display(entry), entry, remote.Display(entry)
		p.gaps = append(p.gaps, gap)
	case errors.Is(err, tree.ErrSubmodule):
		gap := rendered.SubmoduleGap(entry)
		gap.Position = at
		p.gaps = append(p.gaps, gap)
	case errors.Is(err, tree.ErrOutside):
		p.fail(at, fmt.Errorf("%s %w", entry, tree.ErrOutside))
	default:
		p.fail(at, err)
	}
}

func (p *plan) fetch(ctx context.Context, entry string, folders bool, by rendered.Position) (string, error) {
	if folders && !remote.IsFile(entry) {
		fsys, source, dir, err := p.Fetcher.Base(ctx, entry)
		if err == nil {
			dir, _, err = tree.Resolve(fsys, dir)
		}
		if err != nil {
			return "", err
		}
		// A tag is a release of the listed publisher, as a chart's version is.
		if !fsys.Pinned && !fsys.Tagged {
			p.follows = append(p.follows, source.Followed(by))
		}
		return path.Join(p.stage.mount(fsys, by), dir), nil
	}
	data, err := p.Fetcher.File(ctx, entry)
	if err != nil {
		return "", err
	}
	return p.stage.mountFile(data, by), nil
}

func (p *plan) resource(ctx context.Context, n *node, entry *string, children *[]*node) bool {
	written := *entry
	name, kind := p.find(ctx, n, entry, true)
	if kind == tree.File {
		n.resources = append(n.resources, name)
		p.readYAML(name)
	}
	if kind == tree.Dir {
		if child := p.include(ctx, n, written, name); child != nil {
			*children = append(*children, child)
		}
	}
	return kind != tree.Missing
}

func (p *plan) yamlFile(ctx context.Context, n *node, entry *string) bool {
	name, kind := p.find(ctx, n, entry, false)
	if kind == tree.File {
		p.readYAML(name)
	}
	return kind == tree.File
}

func (p *plan) readYAML(name string) []byte {
	p.yamlFiles = append(p.yamlFiles, name)
	data, err := p.stage.ReadFile(name)
	if err == nil {
		err = checkCost(data)
	}
	if err != nil {
		p.failIn(name, err)
	}
	return data
}

// checkCost refuses too many values, and aliases that multiply or contain themselves. Kustomize reads both without limit.
func checkCost(data []byte) error {
	if !bytes.ContainsRune(data, '&') || !bytes.ContainsRune(data, '*') {
		return yamldoc.CheckSize(data)
	}
	_, err := yamldoc.Parse(data)
	return err
}

func (p *plan) inline(n *node, text string) bool {
	err := checkCost([]byte(text))
	if err != nil {
		p.fail(p.atEntry(n, text), fmt.Errorf("inline YAML: %w", err))
	}
	return err == nil
}

// isInline decides as kustomize does whether an entry is YAML or a path.
func isInline(entry string) bool {
	_, err := factory().SliceFromBytes([]byte(entry))
	return err == nil && !remote.IsURL(entry)
}

func (p *plan) generator(ctx context.Context, n *node, sources *types.KvPairSources, secret bool) {
	texts := slices.Clone(sources.LiteralSources)
	file := func(entry *string) bool {
		name, kind := p.find(ctx, n, entry, false)
		if kind != tree.File {
			return false
		}
		data, err := p.stage.ReadFile(name)
		if err != nil {
			p.failIn(name, err)
		}
		texts = append(texts, string(data))
		return true
	}
	sources.EnvSources = keep(sources.EnvSources, file)
	sources.FileSources = keep(sources.FileSources, func(entry *string) bool {
		key, name, named := strings.Cut(*entry, "=")
		if !named {
			key, name = path.Base(*entry), *entry
		}
		ok := file(&name)
		*entry = key + "=" + name
		return ok
	})
	if !secret {
		return
	}
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		_, value, _ := strings.Cut(line, "=")
		p.secrets.Add(line)
		p.secrets.Add(value)
	}
}

// plugin vets an entry of generators, transformers or validators. A folder is built first, since its
// patches could put together a URL that none of its files holds.
func (p *plan) plugin(ctx context.Context, n *node, entry *string) bool {
	written := *entry
	if !p.inline(n, written) {
		return false
	}
	data, err := []byte(written), error(nil)
	if !isInline(written) {
		switch name, kind := p.find(ctx, n, entry, true); {
		case kind == tree.File:
			data = p.readYAML(name)
		case kind == tree.Dir && p.include(ctx, n, written, name) != nil && p.err == nil:
			data, err = p.buildConfig(ctx, name)
		default:
			return false
		}
	}
	if err == nil && p.err == nil {
		err = p.pluginConfig(n, data)
	}
	if plugin, isPlugin := errors.AsType[pluginError](err); isPlugin {
		// A plugin can read any file beside it, and a transformer every object of the kustomization.
		n.hasPlugin = true
		p.gaps = append(p.gaps, rendered.Gap{
			Position: p.atEntry(n, written), What: "the effect of the kustomize plugin " + plugin.kind + ": plugins are never run",
			Hint: "use a built-in generator or transformer, or commit the plugin's output", Digest: string(data), Folders: []string{p.stage.Origin(n.dir)},
		})
		return false
	}
	if err != nil {
		p.fail(p.atEntry(n, written), err)
	}
	return err == nil
}

func (p *plan) buildConfig(ctx context.Context, dir string) ([]byte, error) {
	built, err := p.run(ctx, dir)
	if err != nil {
		return nil, p.explain(err)
	}
	return built.AsYaml()
}

// pluginError says that a configuration is for a plugin that is not built in.
type pluginError struct{ kind string }

func (e pluginError) Error() string { return e.kind + " is a kustomize plugin" }

// The fields from which built-in plugins load. They match names in any case.
var loadingFields = []string{"path", "paths", "files", "envs", "env", "targetFilePath"}

func (p *plan) pluginConfig(n *node, data []byte) error {
	configs, err := factory().SliceFromBytes(data)
	for _, config := range configs {
		if config.GetApiVersion() != "builtin" {
			return pluginError{config.GetKind()}
		}
		fields, mapErr := config.Map()
		err = errors.Join(err, mapErr)
		nested.Leaves(fields, func(path []string, leaf any) {
			text, _ := leaf.(string)
			p.inline(n, text)
			loads := slices.ContainsFunc(path, func(key string) bool {
				return slices.ContainsFunc(loadingFields, func(field string) bool { return strings.EqualFold(field, key) })
			})
			_, afterKey, _ := strings.Cut(text, "=")
			if loads && (remote.IsURL(text) || remote.IsURL(afterKey)) {
				err = diag.WithHint(fmt.Errorf("%s loads from a URL, which is never fetched", config.GetKind()), "commit the file beside it")
			}
			if file, kind, _ := tree.Resolve(p.stage, n.dir+"/"+text); loads && kind == tree.File {
				p.readYAML(file)
			}
		})
	}
	return err
}
