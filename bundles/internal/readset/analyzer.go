package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Analyzer analyses the rules of one compiled policy, and shares the work on
// their helpers. It is not safe for concurrent use.
type Analyzer struct {
	compiler   *ast.Compiler
	reads      *machine
	conditions *machine
	sets       map[string]*Set
	references map[*ast.Rule][]reference
}

// New returns an analyzer for c, which must have compiled without error.
func New(c *ast.Compiler) *Analyzer {
	return &Analyzer{
		compiler:   c,
		reads:      newMachine(c, false),
		conditions: newMachine(c, true),
		sets:       map[string]*Set{},
		references: map[*ast.Rule][]reference{},
	}
}

// Set is what one rule can read.
type Set struct {
	Input *Tree
	Data  *Tree  // Base documents only, never rules.
	Reads []Read // Every read and its place, those nearest to the rule first.
}

// Extent says how much of a value a [Read] takes in.
type Extent uint8

const (
	// Shallow is the value's existence, its type and, for a scalar, the scalar.
	Shallow Extent = iota
	// Keys is an object's keys or a list's length.
	Keys
	// Compared is everything beneath, but only because the engine tells values
	// apart: to order and count a set's members, or to find conflicting results.
	// The rule itself does not look at the contents.
	Compared
	// Whole is everything beneath.
	Whole
)

// Read is one place where a rule, or a helper on its behalf, reads a path.
type Read struct {
	Path     *Node
	Extent   Extent
	Location *ast.Location
	trail    *Trail
	via      *binding
}

// Hop is one step from a rule towards a read: a helper or a variable.
type Hop struct {
	Location *ast.Location
	Name     string
	Holds    *Node // What a variable holds. Nil for a helper.
}

// Trail is a list of hops that shares its start with others. Nil is empty.
type Trail struct {
	before *Trail
	hop    Hop
}

// Hops returns the hops, starting at the rule.
func (t *Trail) Hops() []Hop {
	var hops []Hop
	for ; t != nil; t = t.before {
		hops = append(hops, t.hop)
	}
	slices.Reverse(hops)
	return hops
}

// Chain returns the shortest way from the rule to the read, without the read itself.
func (r Read) Chain() []Hop {
	var variables []Hop
	for b := r.via; b != nil; b = b.from {
		if b.name != "" {
			variables = append(variables, Hop{Location: b.at, Name: b.name, Holds: b.value})
		}
	}
	slices.Reverse(variables)
	return append(r.trail.Hops(), variables...)
}

// Rule returns what the document at ref, such as data.p.violation, depends on.
func (a *Analyzer) Rule(ref ast.Ref) *Set {
	key := ref.String()
	if set, ok := a.sets[key]; ok {
		return set
	}
	m := a.reads
	s := m.start(ref)
	s.observe(s.ref(ref), Whole)

	set := &Set{Reads: collect(s.frame)}
	trees := planter{}
	for _, r := range set.Reads {
		trees.add(r.Path, r.Extent)
	}
	set.Input, set.Data = trees[m.input].normalised(), trees[m.data].normalised()
	a.sets[key] = set
	return set
}

// Condition returns the condition under which the set at ref has a member.
// It explains a rule, and unlike a [Set] it may leave things out.
func (a *Analyzer) Condition(ref ast.Ref) *Node {
	s := a.conditions.start(ref)
	_, _, some := s.members(s.ref(ref))
	return some
}

// collect lists the reads of root and of all it calls, breadth first.
func collect(root *frame) []Read {
	var reads []Read
	trails := map[*frame]*Trail{root: nil}
	for queue := []*frame{root}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		for _, r := range f.reads {
			r.trail = trails[f]
			reads = append(reads, r)
		}
		for _, call := range f.calls {
			if _, seen := trails[call.frame]; seen {
				continue
			}
			trails[call.frame] = nil
			if f != root {
				trails[call.frame] = &Trail{trails[f], Hop{Location: call.at, Name: call.frame.name}}
			}
			queue = append(queue, call.frame)
		}
	}
	return reads
}
