package readset

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// builtin evaluates a built-in. One that is not modelled reads its arguments whole.
func (s *scope) builtin(name string, args []*Node) *Node {
	if allConstant(args) && foldable[name] {
		if v := s.apply(name, args...); v.every(Const) {
			return v
		}
	}
	if v, ok := s.inspection(name, args); ok {
		return v
	}
	if v, ok := s.rearrangement(name, args); ok {
		return v
	}
	for _, arg := range args {
		s.observe(arg, Whole)
	}
	return s.apply(name, args...)
}

func allConstant(args []*Node) bool {
	return !slices.ContainsFunc(args, func(arg *Node) bool { return !arg.every(Const) })
}

// inspection models the built-ins that answer a question about their arguments.
func (s *scope) inspection(name string, args []*Node) (*Node, bool) {
	switch name {
	case "equal", "neq", "gt", "lt", "gte", "lte":
		if !s.asksIfEmpty(name, args) {
			s.compare(args[0], args[1], Whole)
		}
	case "is_array", "is_boolean", "is_null", "is_number", "is_object", "is_set", "is_string", "type_name":
	case ast.Member.Name:
		if found := s.contains(args[1], args[0]); s.symbolic {
			return s.truth(found), true
		}
	case ast.MemberWithKey.Name:
		value, defined := s.project(args[2], args[0])
		s.compare(value, args[1], Whole)
		if s.symbolic && value != nil {
			return s.truth(s.and(defined, s.equality(value, args[1]))), true
		}
	case "object.keys":
		if s.symbolic {
			return s.keySet(args[0]), true
		}
		s.observeKeys(args[0])
	case "count":
		if !s.symbolic && args[0].Kind == Members && args[0].open {
			// Whether a set is empty does not depend on which members are equal,
			// so they are read only when the number is put to another use.
			return s.intern(Node{Kind: Call, Name: name, Args: args}), true
		}
		s.observeKeys(args[0])
	default:
		return nil, false
	}
	return s.apply(name, args...), true
}

// asksIfEmpty recognises count(set) >= 1 and count(set) < 1.
func (s *scope) asksIfEmpty(name string, args []*Node) bool {
	return (name == "gte" || name == "lt") && args[0].Kind == Call && args[1] == s.position(1)
}

// rearrangement models the built-ins whose result holds parts of their arguments.
func (s *scope) rearrangement(name string, args []*Node) (*Node, bool) {
	switch name {
	case "object.get":
		return s.objectGet(args[0], args[1], args[2]), true
	case "object.filter":
		return s.objectFilter(args[0], args[1])
	case "object.remove":
		return s.objectRemove(args[0], args[1])
	case "object.union":
		return s.blend(args...), true
	case "json.filter":
		return s.jsonFilter(args[0], args[1])
	case "or":
		return s.gather(Members, args...), true
	case "union":
		if s.symbolic {
			return s.flatten(args[0]), true
		}
	case "array.concat", "array.reverse":
		return s.gather(Array, args...), true
	case "array.slice":
		s.observe(args[1], Whole)
		s.observe(args[2], Whole)
		return s.gather(Array, args[0]), true
	case "and", "minus":
		if s.symbolic {
			return s.sift(name, args[0], args[1])
		}
		return s.subset(args)
	case "walk":
		return s.walk(args[0]), true
	}
	return nil, false
}

// gather returns a collection of the members of others.
func (s *scope) gather(kind Kind, sources ...*Node) *Node {
	var entries []Entry
	for _, source := range sources {
		_, value, some := s.members(source)
		e := Entry{When: some, Value: value}
		if kind == Array {
			e.Key = s.opaque
		}
		entries = append(entries, e)
	}
	return s.collection(kind, entries)
}

// flatten returns the set of the members of a collection's members.
func (s *scope) flatten(sets *Node) *Node {
	_, set, someSet := s.members(sets)
	var entries []Entry
	for _, alt := range s.alternatives(set) {
		_, member, someMember := s.members(alt.Value)
		entries = append(entries, Entry{When: s.and(someSet, alt.When, someMember), Value: member})
	}
	return s.collection(Members, entries)
}

// subset keeps the members of the left set of a & b or a - b, which may be keys.
func (s *scope) subset(args []*Node) (*Node, bool) {
	_, constantSet := args[0].Value.(ast.Set)
	if !constantSet && args[0].Kind != Members {
		return nil, false
	}
	s.observe(args[0], Whole)
	s.observe(args[1], Whole)
	return s.gather(Members, args[0]), true
}

func (s *scope) walk(v *Node) *Node {
	s.observe(v, Whole)
	s.searches = true
	if !s.symbolic {
		return s.opaque
	}
	// One step of unknown keys stands for every depth.
	key, value, some := s.members(v)
	if value == nil {
		return s.opaque
	}
	s.require(some)
	path := s.collection(Array, []Entry{{s.yes, s.opaque, key}})
	return s.collection(Array, []Entry{{s.yes, s.position(0), path}, {s.yes, s.position(1), value}})
}

func (s *scope) objectGet(object, key, fallback *Node) *Node {
	s.observe(key, Whole)
	var out outcomes
	for _, alt := range s.alternatives(key) {
		steps, known := s.pathOf(alt.Value)
		if !known && !s.symbolic {
			// The key may be a list, which reaches any depth.
			s.observe(object, Whole)
			out.add(s, s.yes, s.opaque, s.yes)
		}
		value, defined := object, s.yes
		for _, step := range steps {
			var found *Node
			value, found = s.project(value, step)
			defined = s.and(defined, found)
		}
		defined = s.placed(defined, s.at, "")
		out.add(s, s.and(alt.When, defined), value, s.yes)
		if value == nil || len(steps) == 0 || object.Kind != Const || alt.Value.Kind != Const {
			out.add(s, s.and(alt.When, s.not(defined)), fallback, s.yes)
		}
	}
	return s.choice(out.values)
}

// pathOf gives the steps of object.get's key, and whether their number is known.
func (s *scope) pathOf(key *Node) (steps []*Node, known bool) {
	_, constantList := key.Value.(*ast.Array)
	if !constantList && (key.Kind != Array || key.Name != literalName) {
		return []*Node{key}, key.Kind == Const
	}
	for _, e := range s.entries(key) {
		steps = append(steps, e.Value)
	}
	return steps, true
}

// constantKeys lists the keys that a constant list, set or object names.
func (s *scope) constantKeys(v *Node) ([]*Node, bool) {
	if v.Kind != Const {
		return nil, false
	}
	var keys []*Node
	for _, e := range s.entries(v) {
		if _, ok := v.Value.(ast.Object); ok {
			e.Value = e.Key
		}
		keys = append(keys, e.Value)
	}
	return keys, true
}

func (s *scope) objectFilter(object, filter *Node) (*Node, bool) {
	keys, ok := s.constantKeys(filter)
	var entries []Entry
	for _, key := range keys {
		value, defined := s.project(object, key)
		entries = append(entries, Entry{defined, key, value})
	}
	return s.collection(Object, entries), ok
}

func (s *scope) objectRemove(object, removed *Node) (*Node, bool) {
	keys, ok := s.constantKeys(removed)
	for _, key := range keys {
		object = s.overlay(object, key, nil)
	}
	return object, ok
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func (s *scope) jsonFilter(object, filter *Node) (*Node, bool) {
	if s.symbolic {
		return object, true
	}
	paths, ok := s.constantKeys(filter)
	if !ok || !object.every(Path) {
		return nil, false
	}
	for _, path := range paths {
		steps, _ := s.pathOf(path)
		if text, ok := path.Value.(ast.String); ok {
			steps = nil
			for step := range strings.SplitSeq(strings.TrimLeft(string(text), "/"), "/") {
				steps = append(steps, s.constant(ast.String(unescapePointer.Replace(step))))
			}
		}
		value := object
		for _, step := range steps {
			value, _ = s.project(value, step)
		}
		s.observe(value, Whole)
	}
	return s.opaque, true
}
