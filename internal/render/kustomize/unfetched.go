package kustomize

import (
	"context"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/kustomizer"
	"github.com/remit/remit/internal/render/tree"
)

// unfetchedValue stands in for a value that a replacement copies out of a part that was not fetched.
const unfetchedValue = "value-of-an-unfetched-object"

// missesTarget reports whether a build failed because a kustomization names an object that it does not hold.
func missesTarget(err error) bool {
	return slices.ContainsFunc([]string{
		"no matches for", "no resource matches", "nothing selected by", "does not exist; cannot merge or replace",
		"does not match a config with the following GVK", "cannot be mapped to a field in the set of known resources",
	}, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// buildWhatIsThere builds the kustomization in dir. Where a part of it was not fetched, it drops
// what is aimed at the objects of that part, so that the other objects are still built.
func (p *plan) buildWhatIsThere(ctx context.Context, n *node) (objects []map[string]any, err error) {
	for {
		objects, err = p.objects(ctx, n.dir)
		if err == nil || len(p.gaps) == 0 || !missesTarget(err) {
			return objects, err
		}
		failed := p.failedIn(err, n)
		if !p.lacksParts(failed) || !p.dropUnmet(ctx, failed, err.Error()) {
			return nil, err
		}
		p.stage.vetted[path.Join(failed.dir, konfig.DefaultKustomizationFileName())] = failed.marshal()
		// A base is much quicker to build than all that includes it. What is still wrong with it shows again above.
		if failed != n && failed.k.Kind != types.ComponentKind {
			_, _ = p.buildWhatIsThere(ctx, failed)
		}
	}
}

// lacksParts reports whether some of the objects that a kustomization acts on are missing.
// A component acts on those of each kustomization that includes it.
func (p *plan) lacksParts(n *node) bool {
	if p.holdsGap(n) {
		return true
	}
	included := false
	for _, other := range p.nodes {
		if slices.Contains(other.components, n) {
			if included = true; !p.lacksParts(other) {
				return false
			}
		}
	}
	return included
}

func (p *plan) holdsGap(n *node) bool {
	for _, asker := range p.askers {
		if asker == n {
			return true
		}
	}
	return slices.ContainsFunc(slices.Concat(n.bases, n.components), p.holdsGap)
}

// dropUnmet takes out of a kustomization whatever an error says has no target. It reports whether there was any.
func (p *plan) dropUnmet(ctx context.Context, n *node, cause string) bool {
	k, before := &n.k, string(n.marshal())
	names := func(name string) bool { return strings.Contains(cause, name) }
	k.Patches = keep(k.Patches, func(patch *types.Patch) bool {
		rest, changed := p.withoutUnmet(ctx, n, *patch, cause)
		if changed {
			patch.Path, patch.Patch = "", rest
		}
		return !changed || rest != ""
	})
	k.PatchesStrategicMerge = keep(k.PatchesStrategicMerge, func(entry *types.PatchStrategicMerge) bool {
		patch := types.Patch{Path: string(*entry)}
		if isInline(patch.Path) {
			patch = types.Patch{Patch: string(*entry)}
		}
		rest, changed := p.withoutUnmet(ctx, n, patch, cause)
		if changed {
			*entry = types.PatchStrategicMerge(rest)
		}
		return *entry != ""
	})
	lacksBase := func(g types.GeneratorArgs) bool {
		return (g.Behavior == "merge" || g.Behavior == "replace") && names(`Name:"`+g.Name+`"`)
	}
	k.ConfigMapGenerator = keep(k.ConfigMapGenerator, func(g *types.ConfigMapArgs) bool { return !lacksBase(g.GeneratorArgs) })
	k.SecretGenerator = keep(k.SecretGenerator, func(g *types.SecretArgs) bool { return !lacksBase(g.GeneratorArgs) })
	k.Replicas = keep(k.Replicas, func(r *types.Replica) bool { return !names("resource with name " + r.Name + " does not match") })
	k.Vars = keep(k.Vars, func(v *types.Var) bool {
		unmet := names("var '{" + v.Name + " ")
		if unmet {
			p.placeholders = append(p.placeholders, "$("+v.Name+")")
		}
		return !unmet
	})
	p.standInForSources(n, cause)
	return string(n.marshal()) != before
}

// withoutUnmet gives a merge patch without those of its documents that an error says have no target.
func (p *plan) withoutUnmet(ctx context.Context, n *node, patch types.Patch, cause string) (rest string, changed bool) {
	data := []byte(patch.Patch)
	if patch.Path != "" {
		data, _ = tree.Read(p.stage, path.Join(n.dir, patch.Path)) // It was vetted.
	}
	documents, _ := factory().SliceFromBytes(data) // A JSON patch has none.
	var kept []string
	for _, document := range documents {
		id, err := kustomizer.OriginalID(ctx, document)
		if err == nil && patch.Target == nil && strings.Contains(cause, "no matches for Id "+id+";") {
			changed = true
		} else {
			kept = append(kept, document.MustYaml())
		}
	}
	return strings.Join(kept, "---\n"), changed
}

// standInForSources makes each replacement whose source is missing write a placeholder, so that its targets count as unknown.
func (p *plan) standInForSources(n *node, cause string) {
	var all []types.ReplacementField
	changed, value := false, unfetchedValue
	for _, field := range n.k.Replacements {
		for _, replacement := range p.replacements(n, field) {
			if source := replacement.Source; source != nil && strings.Contains(cause, "nothing selected by "+source.ResId.String()) {
				replacement.Source, replacement.SourceValue, changed = nil, &value, true
			}
			all = append(all, types.ReplacementField{Replacement: replacement})
		}
	}
	if changed {
		n.k.Replacements, p.placeholders = all, append(p.placeholders, unfetchedValue)
	}
}

// replacements gives what an entry of replacements holds: one, or a file of one or several.
func (p *plan) replacements(n *node, field types.ReplacementField) []types.Replacement {
	if field.Path == "" {
		return []types.Replacement{field.Replacement}
	}
	// Kustomize has read the file before it came to look for a source.
	data, _ := tree.Read(p.stage, path.Join(n.dir, field.Path))
	var several []types.Replacement
	if yaml.Unmarshal(data, &several) == nil {
		return several
	}
	_ = yaml.Unmarshal(data, &field.Replacement)
	return []types.Replacement{field.Replacement}
}
