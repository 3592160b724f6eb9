package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// term evaluates t, binding the variables that its references range over.
func (s *scope) term(t *ast.Term) *Node {
	if known, ok := s.literals[t]; ok {
		return known
	}
	if ast.IsConstant(t.Value) {
		s.literals[t] = s.constant(t.Value)
		return s.literals[t]
	}
	switch v := t.Value.(type) {
	case ast.Var:
		return s.variable(v)
	case ast.Ref:
		return s.ref(v)
	case ast.Call:
		return s.call(v[0], v[1:])
	case *ast.ArrayComprehension:
		return s.comprehension(Array, nil, v.Term, v.Body)
	case *ast.SetComprehension:
		return s.comprehension(Members, nil, v.Term, v.Body)
	case *ast.ObjectComprehension:
		return s.comprehension(Object, v.Key, v.Value, v.Body)
	case *ast.Array, ast.Set, ast.Object:
		return s.composite(v)
	}
	return s.unknown()
}

// unknown stands for syntax that is newer than this package. It reads everything.
func (s *scope) unknown() *Node {
	for _, b := range s.vars {
		s.observe(b.value, Whole)
	}
	s.observe(s.env.input, Whole)
	s.observe(s.env.data, Whole)
	s.read(s.input, Whole)
	s.read(s.data, Whole)
	return s.opaque
}

func (s *scope) variable(v ast.Var) *Node {
	if b, ok := s.vars[v]; ok {
		if b.value.open {
			s.via = b
		}
		return b.value
	}
	switch {
	case v.Equal(ast.InputRootDocument.Value):
		if s.env.input.Kind == Path {
			s.read(s.env.input, Shallow)
		}
		return s.env.input
	case v.Equal(ast.DefaultRootDocument.Value):
		return s.env.data
	}
	return s.unknown()
}

func (s *scope) ref(ref ast.Ref) *Node {
	v := s.term(ref[0])
	for i, step := range ref[1:] {
		if v == nil {
			return nil
		}
		if members := s.pinnedMembers(v, ref[i+1:]); members != nil {
			v = members
			continue
		}
		if s.unbound(step) {
			var key *Node
			if key, v = s.iterate(v); v == nil || !s.match(step, key) {
				return nil
			}
			continue
		}
		via := s.via
		key := s.term(step)
		s.observe(key, Whole)
		s.via = via
		var defined *Node
		v, defined = s.project(v, key)
		s.require(defined)
	}
	return s.force(v)
}

// parts lists the keys and values of a literal. Only an object has keys.
func parts(v ast.Value) (keys, values []*ast.Term) {
	switch c := v.(type) {
	case *ast.Array:
		for i := range c.Len() {
			values = append(values, c.Elem(i))
		}
	case ast.Set:
		values = c.Slice()
	case ast.Object:
		c.Foreach(func(key, value *ast.Term) { keys, values = append(keys, key), append(values, value) })
	}
	return keys, values
}

func (s *scope) composite(literal ast.Value) *Node {
	keys, values := parts(literal)
	kind := Members
	entries := make([]Entry, len(values))
	for i, value := range values {
		e := Entry{When: s.yes, Value: s.term(value)}
		switch literal.(type) {
		case *ast.Array:
			kind, e.Key = Array, s.position(i)
		case ast.Object:
			kind, e.Key = Object, s.term(keys[i])
			s.observe(e.Key, Whole)
		}
		if e.Value == nil || e.Key == nil && kind != Members {
			return nil
		}
		entries[i] = e
	}
	if constant := constantOf(kind, entries); constant != nil {
		return s.constant(constant)
	}
	fixed := !slices.ContainsFunc(entries, func(e Entry) bool { return !e.Value.fixed })
	return s.intern(Node{Kind: kind, Name: literalName, Entries: entries, fixed: fixed})
}

// literalName marks a collection that has exactly its entries, once each.
const literalName = "literal"

// constantOf builds the collection if all its parts are constants, and small.
func constantOf(kind Kind, entries []Entry) ast.Value {
	var values []*ast.Term
	object, size := ast.NewObject(), 0
	for _, e := range entries {
		size += e.Value.size
		if e.Value.Kind != Const || kind == Object && e.Key.Kind != Const || size > maxConstantSize {
			return nil
		}
		values = append(values, ast.NewTerm(e.Value.Value))
		if kind == Object {
			if object.Get(ast.NewTerm(e.Key.Value)) != nil {
				return nil
			}
			size += e.Key.size
			object.Insert(ast.NewTerm(e.Key.Value), ast.NewTerm(e.Value.Value))
		}
	}
	switch kind {
	case Array:
		return ast.NewArray(values...)
	case Members:
		return ast.NewSet(values...)
	default:
		return object
	}
}

func (s *scope) comprehension(kind Kind, key, value *ast.Term, body ast.Body) *Node {
	inner := s.nested()
	alive := inner.body(body)
	if kind == Array {
		// A list shows how many members each set has, and in which order.
		for _, set := range inner.sets {
			s.observe(set, Compared)
		}
	}
	if !alive {
		return s.collection(kind, nil)
	}
	e := Entry{Value: inner.term(value)}
	switch kind {
	case Array:
		e.Key = s.opaque
	case Object:
		if e.Key = inner.term(key); e.Key == nil {
			return s.collection(kind, nil)
		}
		inner.observe(e.Key, Whole)
		inner.observe(e.Value, Compared) // Two values for one key are an error.
	default:
	}
	e.When = inner.condition()
	return s.collection(kind, []Entry{e})
}
