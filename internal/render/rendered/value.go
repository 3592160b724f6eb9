package rendered

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Draft is an object as a build gives it. It holds nothing of the unit that
// asked for the build, so it can serve again when that unit has only moved.
type Draft struct {
	Value map[string]any
	// Locate is told how to find the unit's own fields.
	Locate func(unit Locator, path []string) Position
}

// Product is the outcome of a build. A gap without a position belongs to the unit.
type Product struct {
	Drafts []Draft
	Gaps   []Gap
}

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

// Decode fills a struct from a value. Names match by exact case, as they do for the API server.
func Decode(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kubejson.Unmarshal(data, into)
}

// Flatten gives the objects that a document stands for: itself, or the items of a list.
// Like the reconcilers, it takes anything with a list of items for a list.
func Flatten(document map[string]any) []map[string]any {
	items, isList := document["items"].([]any)
	if !isList {
		return []map[string]any{document}
	}
	var objects []map[string]any
	if Text(document, "metadata", "name") != "" {
		objects = append(objects, document)
	}
	for _, item := range items {
		if object := Map(item); object != nil {
			objects = append(objects, Flatten(object)...)
		}
	}
	return objects
}

// Under gives the locator of the field at prefix.
func (l Locator) Under(prefix ...string) Locator {
	return func(path ...string) Position { return l(slices.Concat(prefix, path)...) }
}

// Inside gives the position of a line of the text that is the value at p.
func (p Position) Inside(line int) Position {
	if p.Block {
		p.Line, p.Column = p.Line+line, 0
	}
	return p
}
