package readset

import (
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
)

// outcomes gathers the values that an operation can give, and when it gives one.
type outcomes struct {
	values  []Entry
	defined []*Node
}

// add notes that under the condition when, the result is value if it is defined.
func (o *outcomes) add(s *scope, when, value, defined *Node) {
	if value != nil {
		o.values = append(o.values, Entry{When: when, Value: value})
		o.defined = append(o.defined, s.and(when, defined))
	}
}

func (o *outcomes) result(s *scope) (value, defined *Node) {
	return s.choice(o.values), s.or(o.defined...)
}

// project returns v[key] and the condition under which that exists.
func (s *scope) project(v, key *Node) (value, defined *Node) {
	s.observe(key, Whole)
	var out outcomes
	for _, alt := range s.alternatives(v) {
		for _, k := range s.alternatives(key) {
			s.steps++
			value, defined := s.projectOne(alt.Value, k.Value)
			out.add(s, s.and(alt.When, k.When), value, defined)
		}
	}
	return out.result(s)
}

func (s *scope) projectOne(v, key *Node) (value, defined *Node) {
	switch v.Kind {
	case Path:
		child := s.anyField(v, key)
		if name, ok := keyName(key); ok {
			child = s.field(v, name)
		}
		s.read(child, Shallow)
		return child, s.predicate(CallDefined, child)
	case Const:
		if key.Kind != Const {
			return s.lookUp(v, key)
		}
		if found := ast.NewTerm(v.Value).Get(ast.NewTerm(key.Value)); found != nil {
			return s.constant(found.Value), s.yes
		}
		return nil, s.no
	case Members:
		return key, s.contains(v, key)
	case Array, Object:
		return s.lookUp(v, key)
	case Overlay:
		return s.projectOverlay(v, key)
	case pending:
		return s.projectRules(v, key)
	default:
		element := s.derived(CallElement, v, key)
		return element, s.predicate(CallDefined, element)
	}
}

// keyName gives a constant key as a [Tree] spells it.
func keyName(key *Node) (string, bool) {
	switch k := key.Value.(type) {
	case ast.String:
		return string(k), true
	case ast.Number:
		i, ok := k.Int()
		return strconv.Itoa(i), ok
	}
	return "", false
}

// differ reports whether a and b are known to be different values.
func differ(a, b *Node) bool {
	return a.Kind == Const && b.Kind == Const && a.Value.Compare(b.Value) != 0
}

// lookUp finds the entries of a collection that key can name.
func (s *scope) lookUp(v, key *Node) (value, defined *Node) {
	if _, ok := v.Value.(ast.Set); ok {
		value, _ = s.pick(s.entries(v))
		if s.symbolic {
			value = key
		}
		return value, s.contains(v, key)
	}
	var matches []Entry
	var found []*Node
	for _, e := range s.entries(v) {
		if differ(e.Key, key) {
			continue
		}
		when := e.When
		if key.Kind != Const {
			when = s.and(when, s.predicate(CallSelects, key, v))
		}
		matches = append(matches, Entry{When: when, Value: e.Value})
		found = append(found, s.and(e.When, s.equality(key, e.Key)))
	}
	if v.Kind == Const {
		found = []*Node{s.predicate(ast.Member.Name, key, s.derived(ast.ObjectKeys.Name, v))}
	}
	value = s.choice(matches)
	// A lone value would lose its condition, and with it the fact that a table gave it.
	if _, isTable := v.Value.(ast.Object); isTable && s.symbolic && key.Kind != Const && value != nil && value.Kind == Const && ast.IsScalar(value.Value) {
		value = s.choice(append(matches, Entry{When: s.not(matches[0].When), Value: s.constant(ast.Null{})}))
	}
	return value, s.or(found...)
}

func (s *scope) equality(a, b *Node) *Node {
	if !s.symbolic {
		return s.yes
	}
	return s.apply(ast.Equal.Name, a, b)
}

func (s *scope) projectOverlay(v, key *Node) (value, defined *Node) {
	var out outcomes
	top := v.Entries[0]
	if !differ(top.Key, key) {
		out.add(s, s.yes, top.Value, s.yes)
	}
	if key.Kind != Const || differ(top.Key, key) {
		value, defined := s.project(v.Args[0], key)
		out.add(s, s.yes, value, defined)
	}
	return out.result(s)
}

// contains is the condition that v is one of the collection's values.
func (s *scope) contains(collection, v *Node) *Node {
	if !s.symbolic {
		_, member, _ := s.members(collection)
		s.compare(member, v, Whole)
		return s.yes
	}
	return s.membership(collection, v)
}

// entries lists a collection's entries, whether it is constant or not.
func (s *scope) entries(v *Node) []Entry {
	var entries []Entry
	switch c := v.Value.(type) {
	case nil:
		return v.Entries
	case *ast.Array:
		for i := range c.Len() {
			entries = append(entries, Entry{s.yes, s.position(i), s.constant(c.Elem(i).Value)})
		}
	case ast.Set:
		for _, member := range c.Slice() {
			entries = append(entries, Entry{s.yes, nil, s.constant(member.Value)})
		}
	case ast.Object:
		for _, key := range c.Keys() {
			entries = append(entries, Entry{s.yes, s.constant(key.Value), s.constant(c.Get(key).Value)})
		}
	}
	return entries
}

func (s *scope) position(i int) *Node { return s.constant(ast.Number(strconv.Itoa(i))) }

// pick returns the value of any one entry, and the condition that there is one.
func (s *scope) pick(entries []Entry) (value, some *Node) {
	var out outcomes
	for _, e := range entries {
		out.add(s, e.When, e.Value, s.yes)
	}
	return out.result(s)
}

// members returns any key of v, any value, and the condition that there is one.
func (s *scope) members(v *Node) (key, value, some *Node) {
	var keys, values outcomes
	for _, alt := range s.alternatives(v) {
		key, value, some := s.membersOfOne(alt.Value)
		keys.add(s, alt.When, key, s.yes)
		values.add(s, alt.When, value, some)
	}
	value, some = values.result(s)
	return s.choice(keys.values), value, some
}

func (s *scope) membersOfOne(v *Node) (key, value, some *Node) {
	switch v.Kind {
	case Const, Array, Members, Object:
		entries := s.entries(v)
		keys := make([]Entry, len(entries))
		for i, e := range entries {
			keys[i] = e
			if e.Key != nil {
				keys[i].Value = e.Key
			}
		}
		value, some = s.pick(entries)
		return s.choice(keys), value, some
	case Overlay:
		key, value, some = s.members(v.Args[0])
		if top := v.Entries[0]; top.Value != nil {
			return s.either(key, top.Key), s.either(value, top.Value), s.yes
		}
		return key, value, some
	case pending:
		return s.members(s.force(v))
	default:
		key = s.derived(CallKey, v)
		value, some = s.projectOne(v, key)
		return key, value, some
	}
}

// iterate is members for a body that goes on once with each of them.
func (s *scope) iterate(v *Node) (key, value *Node) {
	v = s.force(v)
	s.searches = true
	for _, alt := range s.alternatives(v) {
		if alt.Value.Kind == Members {
			s.sets = append(s.sets, alt.Value)
		}
	}
	key, value, some := s.members(v)
	s.require(some)
	return key, value
}
