package pr

import (
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

// sources holds one cluster's entries by name, to follow an unknown value back to where it comes from.
type sources map[unit.Key]*Entry

func newSources(entries []*Entry) sources {
	s := sources{}
	for _, e := range entries {
		o := e.After
		if o == nil {
			o = e.Before
		}
		if key := unit.KeyOf(o); s[key] == nil || !e.Same {
			s[key] = e
		}
	}
	return s
}

// unresolved lists the unknown values of an object that the change may have altered.
// A placeholder that stays the same can still stand for something new.
func (s sources) unresolved(e *Entry) (paths [][]string) {
	for _, path := range e.Unknown {
		value := at(e.After, path...)
		wasUnknown := e.Same || slices.ContainsFunc(e.UnknownBefore, func(old []string) bool { return slices.Equal(old, path) })
		if !wasUnknown || !reflect.DeepEqual(value, at(e.before(), path...)) || s.feeds(e, nested.Text(value)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func at(o bundles.Object, path ...string) any { return nested.Get(map[string]any(o), path...) }

// feeds reports whether the change touches what the units above an object fill a placeholder from.
func (s sources) feeds(e *Entry, placeholder string) bool {
	var variables []string
	for _, match := range rendered.Variable.FindAllStringSubmatch(placeholder, -1) {
		variables = append(variables, match[1])
	}
	for root := e.source.Root; root != nil; root = root.Parent {
		u := s[unit.Key{Group: root.Unit.Group(), Kind: root.Unit.Kind, Namespace: root.Unit.Namespace, Name: root.Unit.Name}]
		if u == nil || root.Unit.Kind == "" {
			continue
		}
		if u.differs(variables, "spec", "postBuild", "substitute") ||
			s.listChanged(u, variables, "spec", "postBuild", "substituteFrom") || s.listChanged(u, nil, "spec", "valuesFrom") {
			return true
		}
		// A variable that is passed down may have another name above.
		for _, name := range variables {
			for _, match := range rendered.Variable.FindAllStringSubmatch(u.After.Text("spec", "postBuild", "substitute", name), -1) {
				variables = append(variables, match[1])
			}
		}
	}
	return false
}

// listChanged reports whether a unit's list of ConfigMaps and Secrets changed, or the given keys in one of them.
func (s sources) listChanged(u *Entry, keys []string, path ...string) bool {
	return u.differs(nil, path...) || slices.ContainsFunc(nested.List(at(u.After, path...)), func(ref any) bool {
		source := s[unit.Key{Kind: nested.Text(ref, "kind"), Namespace: u.After.Ref().Namespace, Name: nested.Text(ref, "name")}]
		return source != nil && (source.differs(keys, "data") || source.differs(keys, "stringData"))
	})
}

// differs reports whether the change alters some keys of the value at path or, with no keys, any of it.
func (e *Entry) differs(keys []string, path ...string) bool {
	was, is := at(e.before(), path...), at(e.After, path...)
	if len(keys) == 0 {
		return !reflect.DeepEqual(was, is)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return !reflect.DeepEqual(nested.Get(was, key), nested.Get(is, key)) })
}
