package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

func (t *nodes) and(parts ...*Node) *Node { return t.connect(And, t.yes, t.no, parts) }
func (t *nodes) or(parts ...*Node) *Node  { return t.connect(Or, t.no, t.yes, parts) }

func (t *nodes) connect(kind Kind, neutral, decisive *Node, parts []*Node) *Node {
	if !t.symbolic {
		return t.yes
	}
	kept := t.scratch[:0]
	t.marks++
	for _, part := range parts {
		if part == decisive {
			return decisive
		}
		if part != neutral && part.mark != t.marks {
			part.mark = t.marks
			kept = append(kept, part)
		}
	}
	t.scratch = kept
	switch {
	case len(kept) > 1 && t.opposed(kept):
		return decisive
	case len(kept) == 0:
		return neutral
	case len(kept) == 1:
		return kept[0]
	}
	return t.intern(Node{Kind: kind, Args: slices.Clone(kept)})
}

// opposed reports whether one of the conditions is the negation of another.
// Those that search are left out, as each may be about a different member.
func (t *nodes) opposed(parts []*Node) bool {
	t.marks++
	for _, part := range parts {
		unplaced(part).mark = t.marks
	}
	return slices.ContainsFunc(parts, func(part *Node) bool {
		part = unplaced(part)
		return part.Kind == Not && unplaced(part.Args[0]).mark == t.marks && !part.varies
	})
}

func unplaced(n *Node) *Node {
	for n.Kind == At {
		n = n.Args[0]
	}
	return n
}

func (t *nodes) not(n *Node) *Node {
	switch {
	case !t.symbolic || n == t.no:
		return t.yes
	case n == t.yes:
		return t.no
	}
	return t.intern(Node{Kind: Not, Args: []*Node{n}})
}

// placed records where a condition is written, or which helper it comes from.
func (t *nodes) placed(n *Node, at *ast.Location, helper string) *Node {
	if n.Kind == Const {
		return n
	}
	return t.intern(Node{Kind: At, Name: helper, Args: []*Node{n}, Location: at})
}

// predicate is a condition that the analysis cannot decide.
func (t *nodes) predicate(name string, args ...*Node) *Node {
	if !t.symbolic {
		return t.yes
	}
	return t.derived(name, args...)
}

// truth is the boolean that says whether a condition holds.
func (s *scope) truth(condition *Node) *Node {
	if condition.Kind == Call {
		return condition
	}
	return s.choice([]Entry{{When: condition, Value: s.yes}, {When: s.not(condition), Value: s.no}})
}

// membership is the condition that v is one of a collection's values. It opens
// up a collection that the rule has built, whose entries have conditions.
func (s *scope) membership(collection, v *Node) *Node {
	var found []*Node
	for _, alt := range s.alternatives(collection) {
		switch alt.Value.Kind {
		case Array, Members, Object:
			for _, e := range alt.Value.Entries {
				found = append(found, s.and(alt.When, e.When, s.equality(v, e.Value)))
			}
		default:
			found = append(found, s.and(alt.When, s.apply(ast.Member.Name, v, alt.Value)))
		}
	}
	return s.or(found...)
}

// keySet is object.keys.
func (s *scope) keySet(object *Node) *Node {
	key, _, some := s.members(object)
	return s.collection(Members, []Entry{{When: some, Value: key}})
}

// sift is a & b or a - b: the members of a that b has, or lacks.
func (s *scope) sift(operator string, a, b *Node) (*Node, bool) {
	if operator == ast.Minus.Name && !s.isSet(a) && !s.isSet(b) {
		return nil, false
	}
	_, member, some := s.members(a)
	if member == nil {
		return s.collection(Members, nil), true
	}
	kept := s.membership(b, member)
	if operator == ast.Minus.Name {
		kept = s.not(kept)
	}
	return s.collection(Members, []Entry{{When: s.and(some, s.placed(kept, s.at, "")), Value: member}}), true
}

func (s *scope) isSet(v *Node) bool {
	return slices.ContainsFunc(s.alternatives(v), func(alt Entry) bool {
		_, constant := alt.Value.Value.(ast.Set)
		return constant || alt.Value.Kind == Members
	})
}
