package readset

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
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
	next   *Node         // Another node with the same hash.
	mark   uint64
	text   string // For a constant, its text.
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
	depth := 0
	for step := n; step != nil; step = step.Parent() {
		depth++
	}
	steps := make([]string, depth)
	for ; n != nil; n = n.Parent() {
		depth--
		steps[depth] = n.Name
	}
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
	known    map[uint64]*Node // By hash.
	count    uint32
	// marks numbers the passes over a list of nodes. A node that a pass has met has its number as mark.
	marks   uint64
	scratch []*Node

	opaque, yes, no *Node
}

func newNodes(symbolic bool) *nodes {
	t := &nodes{symbolic: symbolic, known: map[uint64]*Node{}}
	t.opaque = t.intern(Node{Kind: Opaque})
	t.yes, t.no = t.constant(ast.Boolean(true)), t.constant(ast.Boolean(false))
	return t
}

func identify(parts ...*Node) string {
	ids := make([]byte, 0, 4*len(parts))
	for _, part := range parts {
		ids = binary.LittleEndian.AppendUint32(ids, idOf(part))
	}
	return string(ids)
}

func idOf(n *Node) uint32 {
	if n == nil {
		return 0
	}
	return n.id
}

// eachPart visits the nodes that n is made of. Some may be nil.
func (n *Node) eachPart(visit func(*Node)) {
	for _, arg := range n.Args {
		visit(arg)
	}
	for _, e := range n.Entries {
		visit(e.When)
		visit(e.Key)
		visit(e.Value)
	}
}

var hashSeed = maphash.MakeSeed()

func (n *Node) hash() uint64 {
	const prime = 1099511628211
	h := maphash.String(hashSeed, cmp.Or(n.text, n.Name)) + uint64(n.Kind)
	if n.Location != nil {
		h += maphash.Comparable(hashSeed, n.Location)
	}
	n.eachPart(func(part *Node) { h = (h ^ uint64(idOf(part))) * prime })
	return h
}

func (n *Node) equals(other *Node) bool {
	return n.Kind == other.Kind && n.Name == other.Name && n.text == other.text && n.Location == other.Location &&
		slices.Equal(n.Args, other.Args) && slices.Equal(n.Entries, other.Entries)
}

// intern is where the analysis spends its time, so it allocates only for a node that is new.
func (t *nodes) intern(n Node) *Node {
	if n.Kind == Const {
		n.text = n.Value.String()
		n.size = len(n.text)
	}
	hash := n.hash()
	n.next = t.known[hash]
	for known := n.next; known != nil; known = known.next {
		if known.equals(&n) {
			return known
		}
	}
	t.count++
	n.id = t.count
	n.eachPart(func(part *Node) {
		if part != nil {
			n.open = n.open || part.open
			n.lazy = n.lazy || part.lazy
			n.varies = n.varies || part.varies
		}
	})
	n.fixed = n.fixed || !n.open
	fresh := n
	t.known[hash] = &fresh
	return &fresh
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
