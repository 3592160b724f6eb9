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
	var kept []*Node
	seen := map[*Node]bool{neutral: true}
	for _, part := range parts {
		if !seen[part] {
			seen[part] = true
			kept = append(kept, part)
		}
	}
	switch {
	case seen[decisive] || t.opposed(kept):
		return decisive
	case len(kept) == 0:
		return neutral
	case len(kept) == 1:
		return kept[0]
	}
	return t.intern(Node{Kind: kind, Args: kept})
}

// opposed reports whether one of the conditions is the negation of another.
// Those that search are left out, as each may be about a different member.
func (t *nodes) opposed(parts []*Node) bool {
	holds := map[*Node]bool{}
	for _, part := range parts {
		holds[unplaced(part)] = true
	}
	return slices.ContainsFunc(parts, func(part *Node) bool {
		part = unplaced(part)
		return part.Kind == Not && holds[unplaced(part.Args[0])] && !part.varies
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
