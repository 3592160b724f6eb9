package readset

import (
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Past these limits the analysis reads a value whole and goes on with an opaque
// one. That loses precision, never a read, and bounds the work on any policy.
const (
	maxAlternatives = 256  // Values that one variable can take.
	maxContexts     = 256  // Distinct calls of one helper on behalf of one rule.
	maxKeptValues   = 4    // Values of one argument that stay precise past maxContexts.
	maxCombinations = 64   // Argument lists that one call of a built-in is tried on.
	maxConstantSize = 4096 // Bytes in a constant that the analysis computes.
)

// machine interprets compiled Rego on abstract values.
type machine struct {
	*nodes
	compiler    *ast.Compiler
	input, data *Node
	base        *environment

	frames   map[frameKey]*frame
	contexts map[*ast.TreeNode]*contexts
	mockSets map[string]*mocks
	literals map[*ast.Term]*Node
	leafSets map[*Node][]*Node
	steps    int // Expressions and alternatives visited: the cost, free of any clock.
}

func newMachine(c *ast.Compiler, symbolic bool) *machine {
	m := &machine{
		nodes:    newNodes(symbolic),
		compiler: c,
		frames:   map[frameKey]*frame{},
		mockSets: map[string]*mocks{},
		literals: map[*ast.Term]*Node{},
		leafSets: map[*Node][]*Node{},
	}
	m.input, m.data = m.root("input"), m.root("data")
	m.base = &environment{input: m.input, data: m.data}
	if rules := c.RuleTree.Child(ast.DefaultRootDocument.Value); rules != nil {
		m.base.data = m.pending(rules, m.data)
	}
	return m
}

func (m *machine) pending(rules *ast.TreeNode, path *Node) *Node {
	return m.intern(Node{Kind: pending, Name: rules.Key.String(), Args: []*Node{path}, rules: rules, lazy: true})
}

// start returns the scope in which the document at ref is asked for.
func (m *machine) start(ref ast.Ref) *scope {
	m.contexts = map[*ast.TreeNode]*contexts{}
	s := m.newScope(&frame{}, *m.base)
	if rules := m.compiler.GetRules(ref); len(rules) > 0 {
		s.at = rules[0].Location
	}
	return s
}

// frame is one helper, analysed for one list of arguments.
type frame struct {
	name    string
	value   *Node
	defined *Node
	reads   []Read
	calls   []frameCall
	seen    map[readKey]bool
}

type frameCall struct {
	frame *frame
	at    *ast.Location
}

type readKey struct {
	path   *Node
	extent Extent
	at     *ast.Location
}

// binding is a variable's value and where it came from.
type binding struct {
	value *Node
	name  string // As the author wrote it; empty for the compiler's own.
	at    *ast.Location
	from  *binding
}

// scope is the state of one body while it is interpreted.
type scope struct {
	*machine
	frame *frame
	env   environment
	vars  map[ast.Var]*binding

	at  *ast.Location // The current expression.
	via *binding      // The variable that it last took an open value from.

	needs    []*Node           // What must hold for the body to come this far.
	searches bool              // The body can have several solutions.
	sets     []*Node           // The sets that it goes through.
	facts    map[*Node][]*Node // Fixed paths, and the constants that they must be one of.
}

func (m *machine) newScope(f *frame, env environment) *scope {
	return &scope{machine: m, frame: f, env: env, vars: map[ast.Var]*binding{}}
}

// nested returns the scope of a body inside this one.
func (s *scope) nested() *scope {
	return &scope{machine: s.machine, frame: s.frame, env: s.env, vars: maps.Clone(s.vars), at: s.at}
}

func (s *scope) require(condition *Node) {
	if s.symbolic {
		s.needs = append(s.needs, s.placed(condition, s.at, ""))
	}
}

func (s *scope) condition() *Node { return s.and(s.needs...) }

func (s *scope) bind(v ast.Var, value *Node) {
	b := &binding{value: value, at: s.at, from: s.via}
	written, ok := s.compiler.RewrittenVars[v]
	if !ok {
		written = v
	}
	if !written.IsGenerated() && !written.IsWildcard() {
		b.name = string(written)
	}
	s.vars[v] = b
}

func (s *scope) read(path *Node, extent Extent) {
	key := readKey{path, extent, s.at}
	if s.symbolic || s.frame.seen[key] {
		return
	}
	if s.frame.seen == nil {
		s.frame.seen = map[readKey]bool{}
	}
	s.frame.seen[key] = true
	s.frame.reads = append(s.frame.reads, Read{Path: path, Extent: extent, Location: s.at, via: s.via})
}
