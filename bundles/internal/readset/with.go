package readset

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// environment is all that the with keyword can replace.
type environment struct {
	input, data *Node
	mocks       *mocks
}

// mocks holds the replaced functions by name. Equal tables are the same pointer.
type mocks struct{ byName map[string]mock }

// mock is another function, or else a value that every call gives.
type mock struct {
	function ast.Ref
	value    *Node
}

func (m *mocks) find(function ast.Ref) (mock, bool) {
	if m == nil {
		return mock{}, false
	}
	found, ok := m.byName[function.String()]
	return found, ok
}

// replace applies an expression's with modifiers to the scope.
func (s *scope) replace(modifiers []*ast.With) bool {
	env := s.env
	for _, with := range modifiers {
		target := refOf(with.Target)
		var m mock
		if s.isFunction(target) && s.isFunction(refOf(with.Value)) {
			m.function = refOf(with.Value)
		} else if m.value = s.term(with.Value); m.value == nil {
			return false
		}
		switch {
		case s.isFunction(target):
			env.mocks = s.withMock(env.mocks, target, m)
		case target.HasPrefix(ast.InputRootRef):
			env.input = s.patch(env.input, target[1:], m.value)
		case target.HasPrefix(ast.DefaultRootRef):
			env.data = s.patch(env.data, target[1:], m.value)
		default:
			s.unknown()
		}
	}
	s.env = env
	return true
}

func refOf(t *ast.Term) ast.Ref {
	if ref, ok := t.Value.(ast.Ref); ok {
		return ref
	}
	return ast.Ref{t}
}

func (s *scope) isFunction(ref ast.Ref) bool {
	if v, ok := ref[0].Value.(ast.Var); !ok || s.vars[v] != nil || !ref.IsGround() {
		return false
	}
	return ast.BuiltinMap[ref.String()] != nil || s.compiler.GetArity(ref) > 0
}

func (s *scope) patch(base *Node, path ast.Ref, value *Node) *Node {
	if len(path) == 0 {
		return value
	}
	key := s.constant(path[0].Value)
	if len(path) > 1 {
		child, _ := s.project(base, key)
		value = s.patch(child, path[1:], value)
	}
	return s.overlay(base, key, value)
}

func (s *scope) withMock(outer *mocks, function ast.Ref, m mock) *mocks {
	byName := map[string]mock{}
	if outer != nil {
		maps.Copy(byName, outer.byName)
	}
	byName[function.String()] = m
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		key.WriteString(name + "=" + byName[name].function.String() + ";" + identify(byName[name].value))
	}
	if s.mockSets[key.String()] == nil {
		s.mockSets[key.String()] = &mocks{byName}
	}
	return s.mockSets[key.String()]
}

func (s *scope) callMock(m mock, args []*Node) *Node {
	if m.value != nil {
		return m.value
	}
	// A replacement sees the original functions, so that it can wrap them.
	outer := s.env
	s.env.mocks = nil
	defer func() { s.env = outer }()
	return s.callRef(m.function, args)
}
