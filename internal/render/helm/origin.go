package helm

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// maxTrials bounds how often a chart is rendered again to trace one field.
const maxTrials = 10

// query asks which value set a field of an object.
type query struct {
	ref   bundles.ObjectRef
	field []string
	// found is the field's value, or that of its nearest parent, which lies at depth.
	found any
	depth int
	// named is the path to found, with each list item that has a name given by that name.
	named []string
}

func newQuery(object map[string]any, field []string) query {
	q := query{ref: bundles.Object(object).Ref(), field: field}
	q.found, q.depth = nested.Reach(object, field)
	q.named = slices.Clone(field[:q.depth])
	for i, step := range q.named {
		if nested.List(object, field[:i]...) != nil {
			q.named[i] = cmp.Or(nested.Text(nested.Get(object, field[:i+1]...), "name"), step)
		}
	}
	return q
}

// value is a scalar, a list or a map in one layer of values.
type value struct {
	layer   int
	path    []string
	content any
}

// sharedKeys counts the keys that a value's path and the field's path end with alike.
func (q query) sharedKeys(v value) (shared int) {
	for shared < min(len(v.path), q.depth) && strings.EqualFold(v.path[len(v.path)-1-shared], q.named[q.depth-1-shared]) {
		shared++
	}
	return shared
}

// byResemblance puts first the value whose path ends most like the field's, then one that is named after the object, then that of the later layer.
func (q query) byResemblance(a, b value) int {
	inName := func(v value) (keys int) {
		for _, key := range v.path {
			if strings.Contains(q.ref.Name, key) {
				keys++
			}
		}
		return keys
	}
	return cmp.Or(q.sharedKeys(b)-q.sharedKeys(a), inName(b)-inName(a), b.layer-a.layer)
}

// values lists the values that pass a test, in a stable order.
func (t *tracer) values(test func(value) bool) (found []value) {
	var visit func(v value)
	visit = func(v value) {
		if len(v.path) > 0 && test(v) {
			found = append(found, v)
		}
		for _, key := range slices.Sorted(maps.Keys(nested.Map(v.content))) {
			visit(value{v.layer, append(slices.Clone(v.path), key), nested.Get(v.content, key)})
		}
		for i, item := range nested.List(v.content) {
			visit(value{v.layer, append(slices.Clone(v.path), strconv.Itoa(i)), item})
		}
	}
	for i, layer := range t.layers() {
		visit(value{layer: i, content: layer.data})
	}
	return found
}

func (t *tracer) origin(q query) (value, bool) {
	switch {
	case q.depth == 0:
		return value{}, false
	case q.found != nil && nested.IsScalar(q.found):
		return t.scalarOrigin(q)
	}
	if v, ok := t.copiedFrom(q); ok {
		return v, true
	}
	if v, ok := t.markedOrigin(q); ok {
		return v, true
	}
	// A template that picks single keys out of a map drops the mark, so only the names are left to go by.
	namesakes := t.values(func(v value) bool {
		isSection := q.depth <= 1 || q.named[q.depth-1] == "spec"
		return !isSection && nested.Map(v.content) != nil && q.sharedKeys(v) > 0 && t.layers()[v.layer].locate != nil
	})
	if len(namesakes) == 0 {
		return value{}, false
	}
	return slices.MinFunc(namesakes, q.byResemblance), true
}

// scalarOrigin finds the value that a scalar field is, holds, or is switched on by.
func (t *tracer) scalarOrigin(q query) (value, bool) {
	candidates := t.values(func(v value) bool { return t.likelihood(q, v) > 0 })
	// Of an image's repository and its tag, the tag is the one to change.
	offset := func(v value) int { return strings.LastIndex(fmt.Sprint(q.found), fmt.Sprint(v.content)) }
	slices.SortStableFunc(candidates, func(a, b value) int {
		return cmp.Or(t.likelihood(q, b)-t.likelihood(q, a), q.byResemblance(a, b), offset(b)-offset(a))
	})
	var unproven []value
	for _, v := range candidates[:min(len(candidates), maxTrials)] {
		objects := t.try(fmt.Sprint(v.layer, v.path), func() Release { return t.layers()[v.layer].change(v.path, otherThan(v.content)) })
		object, exists := objects[q.ref]
		if exists && !reflect.DeepEqual(nested.Get(object, q.field[:q.depth]...), q.found) {
			return v, true
		}
		// Helm refused the other value, or the object came of this one as a whole.
		enablesObject := objects != nil && !t.layers()[v.layer].isDefault && t.likelihood(q, v) == givenSwitch
		if !exists && (t.likelihood(q, v) >= sameText || enablesObject) {
			unproven = append(unproven, v)
		}
	}
	if len(unproven) == 0 {
		return value{}, false
	}
	return unproven[0], true
}

// How likely a value is to have set a scalar field, from least to most.
const (
	otherGiven = iota + 1
	defaultSwitch
	givenSwitch
	sameText
	sameKeyAndText
)

// likelihood is zero for a value that is not worth a trial.
func (t *tracer) likelihood(q query, v value) int {
	layers := t.layers()
	overrides := func(later valueLayer) bool { return nested.Get(later.data, v.path...) != nil }
	if v.content == nil || !nested.IsScalar(v.content) || slices.ContainsFunc(layers[v.layer+1:], overrides) {
		return 0
	}
	text, fieldText, layer := fmt.Sprint(v.content), fmt.Sprint(q.found), layers[v.layer]
	isSwitch := text == "true" || text == "false"
	switch {
	case text == fieldText && q.sharedKeys(v) > 0:
		return sameKeyAndText
	case layer.locate == nil:
		return 0
	case !isSwitch && text != "" && strings.Contains(fieldText, text):
		return sameText
	case isSwitch && !layer.isDefault:
		return givenSwitch
	case isSwitch:
		return defaultSwitch
	case !layer.isDefault:
		return otherGiven
	}
	return 0
}

// otherThan gives a different value of the same type.
func otherThan(scalar any) any {
	switch v := scalar.(type) {
	case bool:
		return !v
	case string:
		return cmp.Or(map[string]string{"true": "false", "false": "true"}[v], v+"1")
	}
	number, _ := strconv.ParseFloat(fmt.Sprint(scalar), 64)
	return number + 1
}

// copiedFrom finds the one list or map among the values that equals the field.
func (t *tracer) copiedFrom(q query) (value, bool) {
	if len(nested.Map(q.found))+len(nested.List(q.found)) == 0 {
		return value{}, false
	}
	text := fmt.Sprint(q.found) // Numbers have one type in values and another in objects.
	copies := t.values(func(v value) bool {
		sameSize := len(nested.Map(v.content)) == len(nested.Map(q.found)) && len(nested.List(v.content)) == len(nested.List(q.found))
		return sameSize && fmt.Sprint(v.content) == text
	})
	if len(copies) != 1 {
		return value{}, false
	}
	return copies[0], true
}

// markedOrigin finds the map that a field is copied from, or would be if the map were not empty.
// It puts a mark in every map of the right name, and sees which mark arrives.
func (t *tracer) markedOrigin(q query) (value, bool) {
	for depth := min(q.depth+1, len(q.field)); depth >= max(q.depth-1, 1); depth-- {
		key := q.field[depth-1]
		namesakes := t.values(func(v value) bool {
			return v.path[len(v.path)-1] == key && (v.content == nil || nested.Map(v.content) != nil) && !t.inList(v)
		})
		if len(namesakes) == 0 {
			continue
		}
		mark := func(i int) string { return "remit-mark-" + strconv.Itoa(i) }
		objects := t.try(key, func() Release {
			changed, marks := t.release, Values{}
			for i, v := range namesakes {
				marks.Data = nested.With(marks.Data, "1", append(slices.Clone(v.path), mark(i))...)
			}
			changed.Values = append(slices.Clone(changed.Values), marks)
			return changed
		})
		for i, v := range slices.Backward(namesakes) {
			if nested.Map(objects[q.ref], q.field[:depth]...)[mark(i)] != nil {
				_, deeper := nested.Reach(v.content, q.field[depth:])
				v.path = slices.Concat(v.path, q.field[depth:depth+deeper])
				return v, true
			}
		}
	}
	return value{}, false
}

// inList reports whether a value lies in a list, which later values can only replace whole.
func (t *tracer) inList(v value) bool {
	for depth := range v.path {
		if nested.List(t.layers()[v.layer].data, v.path[:depth]...) != nil {
			return true
		}
	}
	return false
}
