package manifests

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

const namespaceNameLabel = "kubernetes.io/metadata.name"

// AsAdmitted gives a manifest as the API server hands it to admission: without its null
// fields, and for a Namespace with the label that holds its name. It does not change o.
func AsAdmitted(o bundles.Object) bundles.Object {
	if o == nil {
		return nil
	}
	value, _ := withoutNulls(map[string]any(o))
	o = nested.Map(value)
	if name := o.Text("metadata", "name"); o["kind"] == "Namespace" && o["apiVersion"] == "v1" && name != "" {
		return nested.With(o, name, "metadata", "labels", namespaceNameLabel)
	}
	return o
}

// IsAsAdmitted reports whether [AsAdmitted] leaves a manifest as it is.
func IsAsAdmitted(o bundles.Object) bool { return reflect.DeepEqual(o, AsAdmitted(o)) }

// withoutNulls copies only the maps and lists that have a null field beneath them.
func withoutNulls(value any) (result any, changed bool) {
	switch v := value.(type) {
	case map[string]any:
		kept := v
		for key, item := range v {
			cleaned, differs := withoutNulls(item)
			if !differs && item != nil {
				continue
			}
			if !changed {
				kept, changed = maps.Clone(v), true
			}
			if item == nil {
				delete(kept, key)
			} else {
				kept[key] = cleaned
			}
		}
		if changed {
			return kept, true
		}
	case []any:
		kept := v
		for i, item := range v {
			if cleaned, differs := withoutNulls(item); differs {
				if !changed {
					kept, changed = slices.Clone(v), true
				}
				kept[i] = cleaned
			}
		}
		if changed {
			return kept, true
		}
	}
	return value, false
}

// Flaw is a mistake in an object that would keep the rules from seeing what it is meant to run.
type Flaw struct {
	Path         []string
	Message, Fix string
	// Absent marks a field that is nowhere in the object, rather than misspelt or misplaced.
	Absent bool
}

func kindFlaw(ref bundles.ObjectRef) *Flaw {
	correction := meant(ref)
	if correction == "" {
		return nil
	}
	flaw := &Flaw{Path: []string{"kind"}, Fix: "did you mean " + correction + "?"}
	flaw.Message = fmt.Sprintf("%s has no kind %q, so the rules for the kind that was meant would not judge this object", ref.APIVersion, ref.Kind)
	if strings.HasPrefix(correction, "apiVersion") {
		flaw.Path = []string{"apiVersion"}
	}
	return flaw
}

// FindFlaw reports a misspelt built-in kind, or a workload whose containers are not where they must be.
// The template is the path at which the object's kind keeps a pod template, or nil.
func FindFlaw(o bundles.Object, template []string) *Flaw {
	ref := o.Ref()
	if flaw := kindFlaw(ref); flaw != nil {
		flaw.Fix = "D" + flaw.Fix[1:]
		return flaw
	}
	if template == nil && (ref.Kind != "Pod" || ref.Group() != "") {
		return nil
	}
	value, path := map[string]any(o), slices.Concat(template, []string{"spec", "containers"})
	field := bundles.FieldName(path)
	if containers := nested.List(value, path...); len(containers) > 0 && !slices.ContainsFunc(containers, nested.IsScalar) {
		return nil
	} else if nested.Get(value, path...) != nil {
		return &Flaw{Path: path, Message: field + " is not a list of containers", Fix: "List at least one container, each starting with a dash."}
	}
	if stray := strayContainers(value, nil); stray != nil {
		return &Flaw{Path: stray, Message: field + " is missing, and " + bundles.FieldName(stray) + " is not read", Fix: "Move the containers to " + field + ", spelt and indented exactly so."}
	}
	// A custom kind may take its template from elsewhere, as a Rollout does with workloadRef.
	isCustom := builtinByGroup()[ref.Group()] == nil
	if isPartial(o) || isCustom && nested.Get(value, slices.Concat(template, []string{"spec"})...) == nil {
		return nil
	}
	return &Flaw{Path: path, Message: field + " is missing", Fix: "List the containers under " + field + ".", Absent: true}
}

// strayContainers gives the path of the first key that is, or is nearly, "containers" and holds something.
func strayContainers(parent map[string]any, path []string) []string {
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		at := append(slices.Clone(path), key)
		if isSlipFor(key, "containers") && !nested.IsScalar(parent[key]) {
			return at
		}
		if found := strayContainers(nested.Map(parent[key]), at); found != nil {
			return found
		}
	}
	return nil
}

// isPartial reports whether a manifest is marked to be merged into an object that something else owns.
func isPartial(o bundles.Object) bool {
	annotation := func(key string) string { return o.Text("metadata", "annotations", key) }
	return strings.EqualFold(annotation("kustomize.toolkit.fluxcd.io/ssa"), "merge") ||
		strings.Contains(annotation("argocd.argoproj.io/sync-options"), "ServerSideApply=true")
}
