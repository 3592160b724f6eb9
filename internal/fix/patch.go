package fix

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// The operations of a patch.
const (
	opAdd     = "add"
	opReplace = "replace"
	opRemove  = "remove"
	opCreate  = "create"
)

// Apply gives the object that a patch makes of another, and the objects that it creates.
// It fails for a patch that is malformed or does not fit the object.
func Apply(object bundles.Object, patch []bundles.PatchOperation) (patched bundles.Object, created []bundles.Object, err error) {
	for _, o := range patch {
		if o.Op == opCreate {
			made := bundles.Object(nested.Map(o.Value))
			if ref := made.Ref(); ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
				return nil, nil, fmt.Errorf("the value of %q needs an apiVersion, a kind and a name", o.Op)
			}
			created = append(created, made)
		} else if object, err = applyOne(object, o); err != nil {
			return nil, nil, err
		}
	}
	return object, created, nil
}

func applyOne(object map[string]any, o bundles.PatchOperation) (map[string]any, error) {
	if !slices.Contains([]string{opAdd, opReplace, opRemove}, o.Op) {
		return nil, fmt.Errorf("%q is not one of the operations add, replace, remove and create", o.Op)
	}
	if len(o.Path) == 0 {
		return nil, fmt.Errorf("the path of %q must be a list of keys and list positions", o.Op)
	}
	reached, depth := nested.Reach(object, o.Path)
	last := len(o.Path) - 1
	list, reachedList := reached.([]any)
	_, inList := nested.Get(object, o.Path[:last]...).([]any)
	switch exists := depth == len(o.Path); {
	case !exists && o.Op != opAdd:
		return nil, fmt.Errorf("there is no %s to %s", bundles.FieldName(o.Path), o.Op)
	case o.Op == opRemove:
		return without(object, o.Path), nil
	case o.Path[last] == "-" && (reached == nil || nested.Map(reached) != nil && depth < last || reachedList && depth == last):
		return nested.With(object, append(slices.Clone(list), o.Value), o.Path[:last]...), nil
	case o.Op == opAdd && inList, !exists && reached != nil && nested.Map(reached) == nil:
		return nil, fmt.Errorf("%s cannot be added: only a mapping takes a new key, and a list takes \"-\"", bundles.FieldName(o.Path))
	}
	return nested.With(object, o.Value, o.Path...), nil
}

// without gives a copy of object that lacks the field or list item at path, which must exist.
func without(object map[string]any, path []string) map[string]any {
	parent, key := path[:len(path)-1], path[len(path)-1]
	if list, isList := nested.Get(object, parent...).([]any); isList {
		i, _ := strconv.Atoi(key) // The path exists, so it is a number.
		return nested.With(object, slices.Delete(slices.Clone(list), i, i+1), parent...)
	}
	fields := maps.Clone(nested.Map(object, parent...))
	delete(fields, key)
	return nested.With(object, fields, parent...)
}
