package readset

import (
	"maps"
	"slices"
	"strings"
)

// AnyKey stands for every key in a path.
const AnyKey = "*"

// Tree is the part of a document that is read. A nil *Tree reads nothing.
//
// Of a node that is present, the existence, the type and, for a scalar, the
// value are read. Trees share nodes and must not be changed.
type Tree struct {
	// Whole says that everything beneath is read too. Keys and Any are then empty.
	Whole bool
	// Keys holds the children that are read by name; list positions are in
	// decimal. Each already includes Any.
	Keys map[string]*Tree
	// Any says that the keys (or the length) are read, and this much of every child.
	Any *Tree
}

// Child returns what is read beneath one key.
func (t *Tree) Child(key string) *Tree {
	if t == nil || t.Whole {
		return t
	}
	if child, ok := t.Keys[key]; ok {
		return child
	}
	return t.Any
}

// Reads reports whether the value at path can be read. [AnyKey] matches every key.
func (t *Tree) Reads(path ...string) bool {
	if t == nil || t.Whole || len(path) == 0 {
		return t != nil
	}
	if path[0] != AnyKey {
		return t.Child(path[0]).Reads(path[1:]...)
	}
	for _, child := range t.Keys {
		if child.Reads(path[1:]...) {
			return true
		}
	}
	return t.Any.Reads(path[1:]...)
}

// String lists the tree's leaves in order, such as "a.*.b c.**", where ** marks
// a value that is read whole.
func (t *Tree) String() string {
	return strings.Join(t.leaves(nil, nil), " ")
}

func (t *Tree) leaves(path, out []string) []string {
	switch {
	case t == nil:
		return out
	case t.Whole:
		return append(out, strings.Join(append(path, "**"), "."))
	case t.Any == nil && len(t.Keys) == 0:
		return append(out, strings.Join(path, "."))
	}
	out = t.Any.leaves(append(path, AnyKey), out)
	for _, key := range slices.Sorted(maps.Keys(t.Keys)) {
		out = t.Keys[key].leaves(append(path, key), out)
	}
	return out
}

// Union returns the tree that reads what any of the trees reads.
func Union(trees ...*Tree) *Tree {
	var all *Tree
	for _, t := range trees {
		all = union(all, t)
	}
	return all
}

func union(a, b *Tree) *Tree {
	switch {
	case a == nil:
		return b
	case b == nil || a == b || a.Whole:
		return a
	case b.Whole:
		return b
	}
	out := &Tree{Any: union(a.Any, b.Any)}
	for _, keys := range []map[string]*Tree{a.Keys, b.Keys} {
		for key := range keys {
			if out.Keys[key] == nil {
				out.put(key, union(a.Child(key), b.Child(key)))
			}
		}
	}
	return out
}

func (t *Tree) put(key string, child *Tree) {
	if t.Keys == nil {
		t.Keys = map[string]*Tree{}
	}
	t.Keys[key] = child
}

// planter grows trees from reads. It maps each path to its node.
type planter map[*Node]*Tree

func (p planter) add(path *Node, extent Extent) {
	t := p.node(path)
	switch extent {
	case Whole, Compared:
		t.Whole = true
	case Keys:
		t.anyChild()
	case Shallow:
	}
}

func (p planter) node(path *Node) *Tree {
	if t, ok := p[path]; ok {
		return t
	}
	t := &Tree{}
	switch parent := path.Parent(); {
	case parent == nil:
	case path.Index() != nil:
		t = p.node(parent).anyChild()
	default:
		p.node(parent).put(path.Name, t)
	}
	p[path] = t
	return t
}

func (t *Tree) anyChild() *Tree {
	if t.Any == nil {
		t.Any = &Tree{}
	}
	return t.Any
}

// normalised returns a copy in which the rules on [Tree]'s fields hold.
func (t *Tree) normalised() *Tree {
	if t == nil {
		return nil
	}
	if t.Whole {
		return &Tree{Whole: true}
	}
	out := &Tree{Any: t.Any.normalised()}
	for key, child := range t.Keys {
		out.put(key, union(child.normalised(), out.Any))
	}
	return out
}
