package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// frameKey is all that a helper's analysis depends on.
type frameKey struct {
	rules *ast.TreeNode
	args  string
	env   environment
}

// contexts counts the ways in which one helper has been called.
type contexts struct {
	count int
	kept  map[int][]*Node // The first values seen at each position.
}

// projectRules takes one step into data, where rules and base documents meet.
func (s *scope) projectRules(v, key *Node) (value, defined *Node) {
	name, ok := key.Value.(ast.String)
	if !ok {
		return s.project(s.force(v), key)
	}
	child := v.rules.Child(name)
	if child == nil {
		return s.projectOne(v.Args[0], key)
	}
	next := s.pending(child, s.field(v.Args[0], string(name)))
	if len(child.Values) == 0 {
		return next, s.yes
	}
	return s.document(next)
}

// force evaluates the rules that are pending in v.
func (s *scope) force(v *Node) *Node {
	if v == nil || !v.lazy {
		return v
	}
	switch v.Kind {
	case pending:
		value, _ := s.document(v)
		return value
	case Overlay:
		return s.overlay(s.force(v.Args[0]), v.Entries[0].Key, s.force(v.Entries[0].Value))
	default:
		entries := slices.Clone(v.Entries)
		for i, e := range entries {
			entries[i].Value = s.force(e.Value)
		}
		return s.choice(entries)
	}
}

// document evaluates all rules at and beneath a pending node.
func (s *scope) document(v *Node) (value, defined *Node) {
	own := v.rules.Values
	if len(own) > 0 && len(own[0].Head.Args) > 0 {
		return nil, s.no
	}
	if len(own) > 0 {
		if value, defined = s.enter(v.rules, nil); len(v.rules.Children) == 0 {
			return value, defined
		}
	}
	var entries []Entry
	for _, key := range v.rules.Sorted {
		name, _ := keyName(s.constant(key))
		child, when := s.document(s.pending(v.rules.Children[key], s.field(v.Args[0], name)))
		entries = append(entries, Entry{when, s.constant(key), child})
	}
	beneath := s.collection(Object, entries)
	if len(own) > 0 {
		s.observe(beneath, Compared) // They may conflict with the node's own rules.
		return s.blend(value, beneath), s.yes
	}
	return s.blend(beneath, v.Args[0]), s.yes
}

// enter evaluates the rules of one name, once for each list of arguments.
func (s *scope) enter(rules *ast.TreeNode, args []*Node) (value, defined *Node) {
	env := s.env
	f := s.frames[frameKey{rules, identify(args...), env}]
	if f == nil {
		args, env = s.widen(rules, args)
		key := frameKey{rules, identify(args...), env}
		if f = s.frames[key]; f == nil {
			f = &frame{name: RuleName(rules.Values[0]), value: s.opaque, defined: s.yes}
			s.frames[key] = f
			f.value, f.defined = s.newScope(f, env).define(rules.Values, args)
		}
	}
	s.frame.calls = append(s.frame.calls, frameCall{f, s.at})
	return s.attribute(f.value, f.name), s.placed(f.defined, s.at, f.name)
}

// attribute marks the conditions in a helper's result as coming from that helper.
func (s *scope) attribute(v *Node, helper string) *Node {
	if !s.symbolic || v == nil || len(v.Entries) == 0 {
		return v
	}
	marked := *v
	marked.Entries = slices.Clone(v.Entries)
	for i, e := range marked.Entries {
		marked.Entries[i].When = s.placed(e.When, s.at, helper)
	}
	return s.intern(marked)
}

// widen gives up what keeps changing, once a helper has been called in too many
// ways. An argument that is merely handed down stays precise.
func (s *scope) widen(rules *ast.TreeNode, args []*Node) ([]*Node, environment) {
	c := s.contexts[rules]
	if c == nil {
		c = &contexts{kept: map[int][]*Node{}}
		s.contexts[rules] = c
	}
	c.count++
	all := append(slices.Clone(args), s.env.input, s.env.data)
	for i, v := range all {
		switch {
		case slices.Contains(c.kept[i], v):
		case len(c.kept[i]) < maxKeptValues:
			c.kept[i] = append(c.kept[i], v)
		case c.count > maxContexts:
			s.observe(v, Whole)
			all[i] = s.opaque
			if i == len(all)-1 {
				all[i] = s.blend(s.base.data)
			}
		}
	}
	return all[:len(args)], environment{all[len(args)], all[len(args)+1], s.env.mocks}
}
