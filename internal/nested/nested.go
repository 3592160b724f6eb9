// Package nested reads and changes a value that was decoded from JSON or YAML, by path.
//
// A path is a list of map keys and decimal list positions. A path that does not
// exist gives the zero value, and no function changes the value that it is given.
// Convert a named map type, such as bundles.Object, to map[string]any first.
// The package imports nothing else from Remit, so every layer may use it.
package nested

import (
	"maps"
	"slices"
	"strconv"
)

// Reach follows path as far as it exists in value, and gives what is there and how many steps it took.
func Reach(value any, path []string) (found any, depth int) {
	for _, key := range path {
		var ok bool
		switch parent := value.(type) {
		case map[string]any:
			found, ok = parent[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(parent) {
				found, ok = parent[i], true
			}
		}
		if !ok {
			break
		}
		value, depth = found, depth+1
	}
	return value, depth
}

// Get gives the value at path, or nil.
func Get(value any, path ...string) any {
	if found, depth := Reach(value, path); depth == len(path) {
		return found
	}
	return nil
}

// Map gives the map at path, or nil.
func Map(value any, path ...string) map[string]any {
	m, _ := Get(value, path...).(map[string]any)
	return m
}

// List gives the list at path, or nil.
func List(value any, path ...string) []any {
	list, _ := Get(value, path...).([]any)
	return list
}

// Text gives the string at path, or "".
func Text(value any, path ...string) string {
	s, _ := Get(value, path...).(string)
	return s
}

// IsScalar reports whether value is neither a map nor a list.
func IsScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// Leaves visits every scalar in value, in a stable order. The path is only valid during the call.
func Leaves(value any, visit func(path []string, leaf any)) { leaves(value, nil, visit) }

func leaves(value any, path []string, visit func([]string, any)) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			leaves(v[key], append(path, key), visit)
		}
	case []any:
		for i, item := range v {
			leaves(item, append(path, strconv.Itoa(i)), visit)
		}
	default:
		visit(path, v)
	}
}

// With gives a copy of object that has value at path. Only what lies on the path is copied.
func With(object map[string]any, value any, path ...string) map[string]any {
	return with(object, value, path).(map[string]any)
}

func with(parent, value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	if list, ok := parent.([]any); ok {
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(list) {
			list = slices.Clone(list)
			list[i] = with(list[i], value, path[1:])
			return list
		}
	}
	m := map[string]any{}
	maps.Copy(m, Map(parent))
	m[path[0]] = with(m[path[0]], value, path[1:])
	return m
}

// Merge gives base with over laid on it: maps merge, and anything else replaces.
func Merge(base, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		if below, above := Map(merged[key]), Map(value); below != nil && above != nil {
			value = Merge(below, above)
		}
		merged[key] = value
	}
	return merged
}
