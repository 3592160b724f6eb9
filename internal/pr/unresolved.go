package pr

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

// sources holds one cluster's entries by name, to follow an unknown value back to where it comes from.
type sources struct {
	entries map[unit.Key]*Entry
	// regenerated holds the Secrets that a controller makes from an object that the change touches.
	regenerated map[unit.Key]bool
	// clusters holds the sources of every cluster, since a unit can apply its objects to another one.
	clusters map[string]sources
	// following holds the entries whose values are being traced, so that a cycle ends.
	following map[*Entry]bool
}

// newSources indexes a cluster's entries. Those that nothing applies count where
// the cluster has none of that name, since the renderer falls back on them too.
func newSources(entries, unapplied []*Entry, clusters map[string]sources) sources {
	s := sources{entries: map[unit.Key]*Entry{}, regenerated: map[unit.Key]bool{}, clusters: clusters, following: map[*Entry]bool{}}
	for _, e := range slices.Concat(entries, unapplied) {
		key := unit.KeyOf(e.source.Value)
		if other := s.entries[key]; other == nil || !e.Same && other.Cluster == e.Cluster {
			s.entries[key] = e
		}
		if e.Same {
			continue
		}
		for _, name := range slices.Concat(generatedSecrets(e.Before), generatedSecrets(e.After)) {
			s.regenerated[unit.Key{Kind: "Secret", Namespace: key.Namespace, Name: name}] = true
		}
	}
	return s
}

// generatedSecrets gives the names of the Secrets that a controller makes from an object.
func generatedSecrets(o bundles.Object) (names []string) {
	switch o["kind"] {
	case "SealedSecret", "OnePasswordItem":
		return []string{o.Ref().Name}
	case "ExternalSecret":
		return []string{cmp.Or(o.Text("spec", "target", "name"), o.Ref().Name)}
	case "VaultStaticSecret", "VaultDynamicSecret":
		return []string{o.Text("spec", "destination", "name")}
	case "SopsSecret":
		for _, template := range nested.List(o["spec"], "secretTemplates") {
			names = append(names, nested.Text(template, "name"))
		}
	}
	return names
}

// altered reports whether the change may alter a value of an object, although the value is out of sight.
func (s sources) altered(key unit.Key) bool {
	e := s.entries[key]
	return s.regenerated[key] || e != nil && len(e.Unresolved) > 0
}

// unresolved lists the unknown values of an object that the change may have altered.
// A placeholder that stays the same can still stand for something new.
func (s sources) unresolved(e *Entry) (paths [][]string) {
	if len(e.Unknown) == 0 || s.following[e] {
		return nil
	}
	s.following[e] = true
	defer delete(s.following, e)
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
		if root.Definition == nil {
			continue
		}
		home := s.clusters[root.Parent.Cluster]
		u := home.entries[unit.KeyOf(root.Definition.Value)]
		if u == nil {
			continue
		}
		if u.differs(variables, "spec", "postBuild", "substitute") ||
			home.listChanged(u, variables, "spec", "postBuild", "substituteFrom") || home.listChanged(u, nil, "spec", "valuesFrom") {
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
		key := unit.Key{Kind: nested.Text(ref, "kind"), Namespace: u.After.Ref().Namespace, Name: nested.Text(ref, "name")}
		source := s.entries[key]
		if source == nil {
			return s.regenerated[key]
		}
		// A ConfigMap may pass on a variable whose own value is out of sight.
		passesOn := slices.ContainsFunc(s.unresolved(source), func(path []string) bool {
			return len(keys) == 0 || len(path) < 2 || slices.Contains(keys, path[1])
		})
		return s.regenerated[key] || passesOn || source.differs(keys, "data") || source.differs(keys, "stringData")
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
