package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// clusterByPath gives NAME for a folder under clusters/NAME or NAME/flux-system.
func clusterByPath(dir string) string {
	if home := clusterFolder(dir); home != "" {
		return path.Base(home)
	}
	return ""
}

// clusterFolder gives the folder that [clusterByPath] takes a name from.
func clusterFolder(dir string) string {
	parts := strings.Split(dir, "/")
	if i := slices.Index(parts, "clusters"); i >= 0 && i+1 < len(parts) && parts[i+1] != flux.Bootstrap {
		return path.Join(parts[:i+2]...)
	}
	if i := slices.Index(parts, flux.Bootstrap); i > 0 {
		return path.Join(parts[:i]...)
	}
	return ""
}

// clusterOf is [clusterByPath] for a repository in which one such name can stand for several
// clusters. Both clusters/eu/prod and regions/eu/prod/flux-system are then eu-prod.
func (in *inventory) clusterOf(dir string) string {
	home, name := clusterFolder(dir), clusterByPath(dir)
	if home == "" {
		return ""
	}
	var above, below []string
	for child := dir; child != "."; child = path.Dir(child) {
		switch parent := path.Dir(child); {
		case !in.dividers[divider{name, parent}]:
		case tree.Under(parent, home):
			if below == nil {
				below = strings.Split(tree.Rel(child, home), "/")
			}
		default:
			above = slices.Insert(above, 0, path.Base(child))
		}
	}
	if name == "overlays" && below != nil {
		return strings.Join(below, "-")
	}
	return strings.Join(slices.Concat(above, []string{name}, below), "-")
}

// divider is a folder whose sub-folders are different clusters, though their paths give them all one name.
type divider struct{ name, dir string }

// findDividers compares the entries that go by one name, and notes where the paths of different clusters part.
func (r *renderer) findDividers(entries []*entry) {
	byName := map[string][]*entry{}
	for _, e := range entries {
		if name := clusterByPath(e.dir); name != "" {
			byName[name] = append(byName[name], e)
		}
	}
	for name, namesakes := range byName {
		keys := make([]map[unit.Key]bool, len(namesakes))
		for i, a := range namesakes {
			keys[i] = r.definedBy(a)
			for j, b := range namesakes[:i] {
				parent := a.dir
				for !tree.Under(b.dir, parent) {
					parent = path.Dir(parent)
				}
				bothBootstrapped := a.isBootstrapped() && b.isBootstrapped()
				sameHome := clusterFolder(a.dir) == clusterFolder(b.dir)
				if parent != a.dir && parent != b.dir && (bothBootstrapped || sameHome && areAlternatives(keys[i], keys[j])) {
					r.files.dividers[divider{name, parent}] = true
				}
			}
		}
	}
}

func (e *entry) isBootstrapped() bool { return e.trial != nil && e.trial.bootstrapped }

// definedBy gives the named objects of an entry itself, without those that its units apply.
func (r *renderer) definedBy(e *entry) map[unit.Key]bool {
	keys := map[unit.Key]bool{}
	for _, name := range e.files {
		for _, item := range r.files.byName[name].Items {
			keys[unit.KeyOf(item.Object)] = true
		}
	}
	if e.trial != nil {
		for _, key := range e.trial.entryKeys {
			keys[key] = true
		}
	}
	maps.DeleteFunc(keys, func(key unit.Key, _ bool) bool { return key.Name == "" })
	return keys
}

// areAlternatives reports whether two roots are too alike to be parts of one cluster. Parts often repeat a
// Namespace or a source. They do not repeat a workload or a unit, and one is not wholly contained in the other.
func areAlternatives(a, b map[unit.Key]bool) bool {
	shared := 0
	for key := range a {
		if !b[key] {
			continue
		}
		shared++
		isOftenRepeated := slices.Contains([]string{"Namespace", "CustomResourceDefinition", "ConfigMap", "Secret", "ServiceAccount"}, key.Kind) ||
			strings.HasSuffix(key.Kind, "Repository")
		if !isOftenRepeated && (key.Namespace != "" || key.Group == "rbac.authorization.k8s.io") {
			return true
		}
	}
	return shared > 0 && shared == min(len(a), len(b))
}
