package render

import (
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/flux"
)

// Removal says what becomes of an object of the earlier rendering that the later one lacks.
func (c *Comparison) Removal(o *Object) bundles.Removal {
	root, now := o.Root, c.after.roots[idOf(o.Root)]
	switch {
	case slices.ContainsFunc(c.after.unknown[idOf(root)], func(u *Unknown) bool { return !u.StandIn && u.Failure == nil }) || c.HiddenBy(o) != nil:
		return bundles.RemovalUnknown
	case isKept(o, now == nil):
		return bundles.RemovalLeftBehind
	case root.Definition == nil:
		return bundles.RemovalUnmanaged
	case now == nil:
		return c.removalWithUnit(root)
	case now.Cluster == root.Cluster && prunes(now.Definition.Value):
		return bundles.RemovalPruned
	}
	return bundles.RemovalLeftBehind
}

// removalWithUnit says what becomes of a root's objects when its unit is removed from the repository.
func (c *Comparison) removalWithUnit(root *Root) bundles.Removal {
	switch ofUnit := c.Removal(root.Definition); {
	case ofUnit == bundles.RemovalUnknown:
		return ofUnit
	case ofUnit != bundles.RemovalLeftBehind && cascades(root):
		return bundles.RemovalPruned
	}
	return bundles.RemovalLeftBehind
}

// Recreated reports whether an object of the earlier rendering is deleted although the later one
// still has it. That happens when its unit is renamed: the old unit goes, and takes all that it held.
func (c *Comparison) Recreated(o *Object) bool {
	root := o.Root
	switch {
	case root.Definition == nil || isKept(o, true):
		return false
	case c.after.roots[idOf(root)] == nil:
		return c.removalWithUnit(root) == bundles.RemovalPruned
	}
	return cascades(root) && c.Recreated(root.Definition)
}

const argoSyncOptions = "argocd.argoproj.io/sync-options"

// marked reports whether an object has a value in an annotation or a label.
func marked(o *Object, key, value string) bool {
	return strings.EqualFold(o.Value.Text("metadata", "annotations", key), value) || strings.EqualFold(o.Value.Text("metadata", "labels", key), value)
}

// isKept reports whether an object's own metadata stops its reconciler from deleting it,
// when it is pruned or, with withUnit, when its whole unit is deleted.
func isKept(o *Object, withUnit bool) bool {
	option := "Prune=false"
	if withUnit {
		option = "Delete=false"
	}
	byFlux := marked(o, flux.KustomizeGroup+"/prune", "disabled") || marked(o, flux.KustomizeGroup+"/reconcile", "disabled") || marked(o, flux.KustomizeGroup+"/ssa", "ignore")
	byHelm := marked(o, "helm.sh/resource-policy", "keep")
	byArgo := strings.Contains(o.Value.Text("metadata", "annotations", argoSyncOptions), option)
	switch o.Root.Unit.Kind {
	case "Kustomization":
		return byFlux
	case "HelmRelease":
		return o.Implied || byHelm
	case "Application":
		return o.Implied || byArgo || byHelm && withUnit
	}
	return byFlux || byHelm || byArgo
}

// prunes reports whether a unit deletes by itself what it no longer applies. A suspended one does so once it is resumed.
func prunes(unit bundles.Object) bool {
	spec := unit["spec"]
	switch unit["kind"] {
	case "Kustomization":
		return nested.Get(spec, "prune") == true
	case "Application":
		automated := nested.Map(spec, "syncPolicy", "automated")
		return automated["prune"] == true && automated["enabled"] != false
	case "ApplicationSet":
		return !slices.Contains([]string{"create-only", "create-update"}, nested.Text(spec, "syncPolicy", "applicationsSync"))
	}
	return true
}

// cascades reports whether deleting a root's unit deletes the objects that it applied.
func cascades(root *Root) bool {
	unit := root.Definition.Value
	if nested.Get(unit["spec"], "suspend") == true {
		return false
	}
	switch unit["kind"] {
	case "Kustomization":
		if policy := unit.Text("spec", "deletionPolicy"); policy != "" && policy != "MirrorPrune" {
			return policy != "Orphan"
		}
	case "Application":
		// An ApplicationSet gives its Applications the finalizer, unless it is told not to.
		if set := root.Parent.Definition; root.Parent.Unit.Kind == "ApplicationSet" && nested.Get(set.Value["spec"], "syncPolicy", "preserveResourcesOnDeletion") != true {
			return true
		}
		return slices.ContainsFunc(nested.List(unit["metadata"], "finalizers"), func(finalizer any) bool {
			return strings.HasPrefix(nested.Text(finalizer), "resources-finalizer.argocd.argoproj.io")
		})
	case "ApplicationSet":
		return true
	}
	return prunes(unit)
}
