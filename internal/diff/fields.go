package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// changedImages compares the images of the containers that an object defines at any depth.
func changedImages(before, after bundles.Object) (changed []Value) {
	was, is := images(before), images(after)
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if was[name] != is[name] {
			changed = append(changed, Value{name, was[name], is[name]})
		}
	}
	return changed
}

func images(o map[string]any) map[string]string {
	found := map[string]string{}
	nested.Leaves(o, func(path []string, leaf any) {
		if n := len(path); n >= 3 && path[n-1] == "image" && strings.HasSuffix(strings.ToLower(path[n-3]), "containers") {
			found[nested.Text(nested.Get(o, path[:n-1]...), "name")] = nested.Text(leaf)
		}
	})
	return found
}

// Labels that change with every release of a chart, or that name the unit which applied the object.
var noisyLabels = []string{
	"helm.sh/chart", "chart", "app.kubernetes.io/version",
	"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
}

// isNoise reports whether a path leads to such a label or to a checksum, in the object's own metadata or in a
// template's. A selector is never noise, and nor is a volume claim template, which cannot change.
func isNoise(path []string) bool {
	n := len(path)
	if n < 3 || path[n-3] != "metadata" || n > 3 && !strings.HasSuffix(strings.ToLower(path[n-4]), "template") {
		return false
	}
	return path[n-2] == "labels" && slices.Contains(noisyLabels, path[n-1]) || path[n-2] == "annotations" && strings.Contains(strings.ToLower(path[n-1]), "checksum")
}

// foldNoise records the noisy values that changed, and returns after with those values as they were before.
func (o *Object) foldNoise(before, after map[string]any) map[string]any {
	folded := after
	nested.Leaves(after, func(path []string, leaf any) {
		if !isNoise(path) {
			return
		}
		was, existed := nested.Get(before, path...).(string)
		if is, isText := leaf.(string); existed && isText && was != is {
			o.Noise = append(o.Noise, Value{bundles.FieldName(path), was, is})
			o.Restarts = o.Restarts || len(path) > 3 && after["kind"] != "CronJob"
			folded = nested.With(folded, was, path...)
		}
	})
	return folded
}
