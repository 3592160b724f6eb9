package readset

import (
	"encoding/binary"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Kind says which of a [Node]'s fields matter.
type Kind uint8

// The kinds from And onwards occur only in conditions.
const (
	Opaque  Kind = iota // Unknown, but decided by what has been read already.
	Const               // Value.
	Path                // A place in input or data; see [Node.Steps].
	Choice              // The Value of one of the Entries.
	Array               // Some of the Entries, as a list.
	Members             // Some of the Entries, as a set.
	Object              // Some of the Entries, as an object.
	Overlay             // Args[0], with the key of the one entry replaced, or removed if its Value is nil.
	Call                // The function Name of Args.
	pending             // Rules that have not been evaluated yet; Args[0] is their path.
	And                 // All of Args hold.
	Or                  // One of Args holds.
	Not                 // Args[0] does not hold.
	At                  // Args[0], written at Location; inside the helper Name, if there is one.
)

// The names of calls that are no built-in.
const (
	CallDefined = "$defined" // Args[0] exists.
	CallKey     = "$key"     // Some key of Args[0].
	CallElement = "$element" // What Args[0] holds under the key Args[1].
	CallSelects = "$selects" // The key Args[0] picks an entry of the table Args[1].
)

// Node is an abstract value, or a condition that holds when its value is defined
// and not false. Equal nodes are the same pointer, and nil is undefined.
type Node struct {
	Kind     Kind
	Name     string
	Value    ast.Value
	Args     []*Node
	Entries  []Entry
	Location *ast.Location

	id     uint32
	size   int           // For a constant, the length of its text.
	open   bool          // It holds something that has not been read whole yet.
	fixed  bool          // Its open parts are the same wherever it occurs.
	varies bool          // It involves a key that is no constant.
	lazy   bool          // It holds a pending node.
	rules  *ast.TreeNode // For a pending node.
}

// Entry is one alternative of a choice, or one possible member of a collection.
type Entry struct {
	When  *Node // The condition under which it is there.
	Key   *Node // Nil in a choice or a set.
	Value *Node
}

// Parent returns the path that a path extends, or nil for input and data.
func (n *Node) Parent() *Node {
	if len(n.Args) == 0 {
		return nil
	}
	return n.Args[0]
}

// Index returns a path's last key if that is no constant, and otherwise nil.
func (n *Node) Index() *Node {
	if len(n.Args) < 2 {
		return nil
	}
	return n.Args[1]
}

// Steps spells out a path from "input" or "data", with [AnyKey] for a key that
// is no constant.
func (n *Node) Steps() []string {
	var steps []string
	for ; n != nil; n = n.Parent() {
		steps = append(steps, n.Name)
	}
	slices.Reverse(steps)
	return steps
}

// Varies reports whether n involves a key that is no constant, so that it may
// stand for a different member in each place where it is written.
func (n *Node) Varies() bool { return n.varies }

// every reports whether all values that n can take are of one kind.
func (n *Node) every(kind Kind) bool {
	if n.Kind != Choice {
		return n.Kind == kind
	}
	return !slices.ContainsFunc(n.Entries, func(e Entry) bool { return e.Value.Kind != kind })
}

// nodes makes each distinct node once, so that pointers can key memo tables.
type nodes struct {
	// symbolic keeps conditions and computed values. Without it every condition
	// is true and every computed value opaque, which is all that a read set needs.
	symbolic bool
	known    map[nodeKey]*Node

	opaque, yes, no *Node
}

type nodeKey struct {
	kind  Kind
	name  string
	parts string
	at    *ast.Location
}

func newNodes(symbolic bool) *nodes {
	t := &nodes{symbolic: symbolic, known: map[nodeKey]*Node{}}
	t.opaque = t.intern(Node{Kind: Opaque})
	t.yes, t.no = t.constant(ast.Boolean(true)), t.constant(ast.Boolean(false))
	return t
}

func identify(parts ...*Node) string {
	ids := make([]byte, 0, 4*len(parts))
	for _, part := range parts {
		var id uint32
		if part != nil {
			id = part.id
		}
		ids = binary.LittleEndian.AppendUint32(ids, id)
	}
	return string(ids)
}

func (t *nodes) intern(n Node) *Node {
	parts := slices.Clone(n.Args)
	for _, e := range n.Entries {
		parts = append(parts, e.When, e.Key, e.Value)
	}
	key := nodeKey{n.Kind, n.Name, identify(parts...), n.Location}
	if n.Kind == Const {
		key.name = n.Value.String()
		n.size = len(key.name)
	}
	if known, ok := t.known[key]; ok {
		return known
	}
	n.id = uint32(len(t.known) + 1) //nolint:gosec // Memory ends long before four billion nodes.
	for _, part := range parts {
		if part != nil {
			n.open = n.open || part.open
			n.lazy = n.lazy || part.lazy
			n.varies = n.varies || part.varies
		}
	}
	n.fixed = n.fixed || !n.open
	t.known[key] = &n
	return &n
}

func (t *nodes) constant(v ast.Value) *Node {
	return t.intern(Node{Kind: Const, Value: v})
}

func (t *nodes) root(name string) *Node {
	return t.intern(Node{Kind: Path, Name: name, open: true, fixed: true})
}

func (t *nodes) field(parent *Node, name string) *Node {
	return t.intern(Node{Kind: Path, Name: name, Args: []*Node{parent}, fixed: parent.fixed})
}

func (t *nodes) anyField(parent, key *Node) *Node {
	if !t.symbolic {
		key = t.opaque
	}
	return t.intern(Node{Kind: Path, Name: AnyKey, Args: []*Node{parent, key}, varies: true})
}

// derived is the result of a function whose arguments have been read.
func (t *nodes) derived(name string, args ...*Node) *Node {
	if !t.symbolic {
		return t.opaque
	}
	return t.intern(Node{Kind: Call, Name: name, Args: args, varies: name == CallKey})
}

func (t *nodes) collection(kind Kind, entries []Entry) *Node {
	seen := make(map[Entry]bool, len(entries))
	var kept []Entry
	for _, e := range entries {
		if e.Value != nil && !seen[e] {
			seen[e] = true
			kept = append(kept, e)
		}
	}
	return t.intern(Node{Kind: kind, Entries: kept})
}

func (t *nodes) overlay(base, key, value *Node) *Node {
	return t.intern(Node{Kind: Overlay, Args: []*Node{base}, Entries: []Entry{{t.yes, key, value}}})
}

// alternatives lists the values that n can take. None of them is a choice.
func (t *nodes) alternatives(n *Node) []Entry {
	switch {
	case n == nil:
		return nil
	case n.Kind == Choice:
		return n.Entries
	}
	return []Entry{{When: t.yes, Value: n}}
}
