package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// unbound reports whether t is a pattern: a variable without a value, or a
// literal that holds one.
func (s *scope) unbound(t *ast.Term) bool {
	if v, ok := t.Value.(ast.Var); ok {
		return s.vars[v] == nil && !ast.RootDocumentNames.Contains(t)
	}
	if t.IsGround() {
		return false
	}
	_, values := parts(t.Value)
	return slices.ContainsFunc(values, s.unbound)
}

// unify interprets a = b. Like every step of a body, it returns false only if
// it can never succeed.
func (s *scope) unify(a, b *ast.Term) bool {
	switch {
	case !s.unbound(b):
		return s.match(a, s.term(b))
	case !s.unbound(a):
		return s.match(b, s.term(a))
	}
	pairs := pairUp(a.Value, b.Value)
	for len(pairs) > 0 {
		i := max(0, slices.IndexFunc(pairs, func(p [2]*ast.Term) bool { return !s.unbound(p[0]) || !s.unbound(p[1]) }))
		if !s.unify(pairs[i][0], pairs[i][1]) {
			return false
		}
		if pairs = slices.Delete(pairs, i, i+1); len(pairs) == 0 {
			return true
		}
	}
	return s.match(a, s.unknown()) && s.match(b, s.opaque)
}

// pairUp matches the parts of two literals of the same shape.
func pairUp(a, b ast.Value) [][2]*ast.Term {
	keysA, valuesA := parts(a)
	keysB, valuesB := parts(b)
	if len(valuesA) != len(valuesB) || !slices.EqualFunc(keysA, keysB, (*ast.Term).Equal) {
		return nil
	}
	pairs := make([][2]*ast.Term, len(valuesA))
	for i := range pairs {
		pairs[i] = [2]*ast.Term{valuesA[i], valuesB[i]}
	}
	return pairs
}

// match unifies a term with a value.
func (s *scope) match(pattern *ast.Term, v *Node) bool {
	if v == nil {
		return false
	}
	if !s.unbound(pattern) {
		other := s.term(pattern)
		if other == nil {
			return false
		}
		s.learn(v, other)
		s.learn(other, v)
		return s.holds(s.builtin(ast.Equal.Name, []*Node{other, v}))
	}
	if name, ok := pattern.Value.(ast.Var); ok {
		s.bind(name, v)
		return true
	}
	s.observeKeys(v)
	keys, values := parts(pattern.Value)
	for i, value := range values {
		key := s.position(i)
		if keys != nil {
			key = s.term(keys[i])
		}
		part, defined := s.project(v, key)
		s.require(defined)
		if !s.match(value, part) {
			return false
		}
	}
	return true
}

// holds requires v to be defined and not false.
func (s *scope) holds(v *Node) bool {
	if v == nil || v == s.no {
		return false
	}
	if v.Kind != Const {
		s.require(v)
	}
	return true
}

// learn notes that from here on path is one of some constants.
func (s *scope) learn(path, constants *Node) {
	if path.Kind != Path || !path.fixed || constants == nil || !constants.every(Const) {
		return
	}
	if s.facts == nil {
		s.facts = map[*Node][]*Node{}
	}
	s.facts[path] = nil
	for _, alt := range s.alternatives(constants) {
		s.facts[path] = append(s.facts[path], alt.Value)
	}
}

// excludes reports whether two bodies can never both succeed.
func (s *scope) excludes(other *scope) bool {
	for path, ours := range s.facts {
		theirs, ok := other.facts[path]
		shared := slices.ContainsFunc(ours, func(a *Node) bool {
			return slices.ContainsFunc(theirs, func(b *Node) bool { return !differ(a, b) })
		})
		if ok && !shared {
			return true
		}
	}
	return false
}
