package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A path is read shallowly as soon as a rule reaches it. This file holds the
// reads that go deeper.

// observe reads all that is still open in v.
func (s *scope) observe(v *Node, extent Extent) {
	if s.symbolic {
		return
	}
	for _, leaf := range s.leaves(v) {
		s.steps++
		if leaf.Kind == Call {
			s.observe(leaf.Args[0], Compared)
		} else {
			s.read(leaf, extent)
		}
	}
}

// leaves lists the paths inside v, and the sizes of sets whose reading is put off.
func (m *machine) leaves(v *Node) []*Node {
	switch {
	case v == nil || !v.open || v.Kind == pending:
		return nil
	case v.Kind == Path || v.Kind == Call:
		return []*Node{v}
	}
	all, ok := m.leafSets[v]
	if ok {
		return all
	}
	parts := slices.Clone(v.Args)
	for _, e := range v.Entries {
		parts = append(parts, e.Value)
	}
	seen := map[*Node]bool{}
	for _, part := range parts {
		for _, leaf := range m.leaves(part) {
			if !seen[leaf] {
				seen[leaf] = true
				all = append(all, leaf)
			}
		}
	}
	m.leafSets[v] = all
	return all
}

// observeKeys reads v's keys, or its length.
func (s *scope) observeKeys(v *Node) {
	for _, alt := range s.alternatives(v) {
		switch n := alt.Value; n.Kind {
		case Path:
			s.read(n, Keys)
		case Overlay:
			s.observeKeys(n.Args[0])
		case Members:
			s.observe(n, Compared)
		default:
		}
	}
}

// compare reads what decides whether a equals b.
func (s *scope) compare(a, b *Node, extent Extent) {
	if s.symbolic || a == nil || b == nil {
		return
	}
	if a.every(Const) {
		a, b = b, a
	}
	if !b.every(Const) {
		s.observe(a, extent)
		s.observe(b, extent)
		return
	}
	for _, alt := range s.alternatives(a) {
		for _, other := range s.alternatives(b) {
			s.compareWithConstant(alt.Value, other.Value.Value, extent)
		}
	}
}

func (s *scope) compareWithConstant(v *Node, constant ast.Value, extent Extent) {
	switch {
	case v.Kind == Call && constant.Compare(ast.Number("0")) != 0:
		s.observe(v, extent)
	case ast.IsScalar(constant):
	case !isEmpty(constant):
		s.observe(v, extent)
	case v.Kind != Members:
		s.observeKeys(v)
	}
}

func isEmpty(v ast.Value) bool {
	sized, ok := v.(interface{ Len() int })
	return ok && sized.Len() == 0
}

// choice returns the value that is one of the entries' values. A lone value
// loses its condition, which the caller must require.
func (s *scope) choice(entries []Entry) *Node {
	if len(entries) == 1 && entries[0].Value != nil && entries[0].Value.Kind != Choice {
		s.steps++
		return entries[0].Value
	}
	var values []*Node
	conditions := map[*Node][]*Node{}
	for _, e := range entries {
		for _, alt := range s.alternatives(e.Value) {
			s.steps++
			if conditions[alt.Value] == nil {
				values = append(values, alt.Value)
			}
			conditions[alt.Value] = append(conditions[alt.Value], s.and(e.When, alt.When))
		}
	}
	switch {
	case len(values) == 0:
		return nil
	case len(values) == 1:
		return values[0]
	case len(values) > maxAlternatives:
		for _, v := range values {
			s.observe(s.force(v), Whole)
		}
		return s.opaque
	}
	if !s.symbolic {
		slices.SortFunc(values, func(a, b *Node) int { return int(a.id) - int(b.id) })
	}
	merged := make([]Entry, len(values))
	for i, v := range values {
		merged[i] = Entry{When: s.or(conditions[v]...), Value: v}
	}
	return s.intern(Node{Kind: Choice, Entries: merged})
}

func (s *scope) either(values ...*Node) *Node {
	entries := make([]Entry, len(values))
	for i, v := range values {
		entries[i] = Entry{When: s.yes, Value: v}
	}
	return s.choice(entries)
}

// blend is a value made of parts of the given ones. Reading it reads them, and
// the opaque alternative keeps it from being taken for any one of them.
func (s *scope) blend(values ...*Node) *Node {
	if s.symbolic {
		return s.either(values...)
	}
	return s.either(append(values, s.opaque)...)
}
