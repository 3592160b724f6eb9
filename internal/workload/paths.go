package workload

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// At returns the value at path, or nil. List positions are decimal.
func At(o bundles.Object, path ...string) any { return nested.Get(map[string]any(o), path...) }

// Items returns the items of the list at path. One that is no map is nil.
func Items(o bundles.Object, path ...string) []bundles.Object {
	list, _ := At(o, path...).([]any)
	items := make([]bundles.Object, len(list))
	for i, item := range list {
		items[i], _ = item.(map[string]any)
	}
	return items
}

func named(items []bundles.Object, name string) bundles.Object {
	for _, item := range items {
		if item.Text("name") == name {
			return item
		}
	}
	return nil
}

// ByName rewrites a path so that it survives reordering: a list position
// becomes [NAME], or [] for an item without a name.
func ByName(o bundles.Object, path []string) []string {
	result := slices.Clone(path)
	var value any = map[string]any(o)
	for i, step := range path {
		_, inList := value.([]any)
		if value = nested.Get(value, step); inList {
			name, _ := nested.Get(value, "name").(string)
			result[i] = "[" + name + "]"
		}
	}
	return result
}

// InPod returns the part of path that lies within the object's pod template, or within a Pod.
func (k Kinds) InPod(o bundles.Object, path []string) (rest []string, ok bool) {
	template, prefix := k.pod(o)
	if template == nil || !nested.Within(path, prefix) {
		return nil, false
	}
	return path[len(prefix):], true
}

// Lift moves a path from an object into the workload that made it. It stops
// short at a list item that the workload lacks, such as an injected container.
func (k Kinds) Lift(object, workload bundles.Object, path []string) []string {
	rest, ok := k.InPod(object, path)
	identity := len(rest) == 2 && rest[0] == "metadata" && (rest[1] == "name" || rest[1] == "namespace")
	if !ok || identity {
		return path
	}
	made, _ := k.pod(object)
	_, prefix := k.pod(workload)
	lifted := slices.Clone(prefix)
	for i, step := range rest {
		if name := (bundles.Object{"item": At(made, rest[:i+1]...)}).Text("item", "name"); name != "" && isList(At(made, rest[:i]...)) {
			position := slices.IndexFunc(Items(workload, lifted...), func(item bundles.Object) bool { return item.Text("name") == name })
			if position < 0 {
				break
			}
			step = strconv.Itoa(position)
		}
		lifted = append(lifted, step)
	}
	return lifted
}

func isList(value any) bool {
	_, ok := value.([]any)
	return ok
}

// Retains reports whether have holds all that want does. Maps and lists of maps
// may have grown, as they do between a template and its Pod; all else is equal.
func Retains(have, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		for key, value := range want {
			if !Retains(nested.Get(have, key), value) {
				return false
			}
		}
		return true
	case []any:
		if _, ofMaps := nested.Get(want, "0").(map[string]any); ofMaps {
			list, _ := have.([]any)
			return !slices.ContainsFunc(want, func(w any) bool {
				return !slices.ContainsFunc(list, func(h any) bool { return Retains(h, w) })
			})
		}
	}
	return reflect.DeepEqual(have, want)
}
