package kustomize

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remit/remit/internal/render/rendered"
)

// claimGaps makes n the kustomization of each gap, from the given index on, that none of its children has claimed.
func (p *plan) claimGaps(n *node, first int) {
	for i := first; i < len(p.gaps); i++ {
		p.askers[i] = cmp.Or(p.askers[i], n)
	}
}

// narrowedGaps says of each gap what can affect it. The objects of a remote base are shaped by the
// kustomizations that include it, and neither by their other resources nor by their siblings.
func (p *plan) narrowedGaps() []rendered.Gap {
	gaps := slices.Clone(p.gaps)
	for i := 0; i < len(gaps) && p.err == nil; i++ {
		gap := &gaps[i]
		shapers, namespaces := p.root.shapers(p.askers[i], gap.Namespace)
		if slices.Sort(namespaces); len(slices.Compact(namespaces)) == 1 {
			gap.Namespace = namespaces[0]
		} else {
			gap.Namespace = ""
		}
		if len(shapers) == 0 || slices.ContainsFunc(shapers, (*node).copiesBetweenObjects) {
			continue
		}
		related := map[string]bool{}
		for _, n := range shapers {
			settings := node{k: n.k}
			settings.k.Resources = nil
			gap.Digest += string(settings.marshal())
			for _, name := range n.loaded {
				related[name] = related[name] || !slices.Contains(n.resources, name)
			}
		}
		for n := range maps.Values(p.nodes) {
			for _, name := range append([]string{n.file}, n.loaded...) {
				if name != "" && !related[name] {
					gap.Unrelated = append(gap.Unrelated, p.stage.Origin(name))
				}
			}
		}
	}
	return gaps
}

// shapers gives the kustomizations that the objects of target pass through on their way
// out of n, and for each such way the namespace that an object in the given one ends up in.
func (n *node) shapers(target *node, namespace string) (found []*node, namespaces []string) {
	if n == target {
		namespaces = []string{namespace}
	}
	for _, child := range slices.Concat(n.bases, n.components) {
		inner, theirs := child.shapers(target, namespace)
		found, namespaces = append(found, inner...), append(namespaces, theirs...)
	}
	if len(namespaces) == 0 {
		return nil, nil
	}
	layers := append(n.allComponents(), n)
	for _, layer := range layers {
		if layer.k.Namespace != "" {
			namespaces = []string{layer.k.Namespace}
		}
	}
	return append(found, layers...), namespaces
}

func (n *node) allComponents() (found []*node) {
	for _, component := range n.components {
		found = append(append(found, component.allComponents()...), component)
	}
	return found
}

// copiesBetweenObjects reports whether a kustomization can carry a value from one object into another.
func (n *node) copiesBetweenObjects() bool {
	k := &n.k
	return n.hasPlugin || len(k.Replacements)+len(k.Vars)+len(k.Transformers)+len(k.Generators) > 0
}
