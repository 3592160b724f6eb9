package planned

import (
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/ir"
)

// statement returns how many of the blocks around it to leave: 0 goes on, and 1 is "undefined".
type statement func(*run, frame) int

// leaveAll is more blocks than any function has.
const leaveAll = 1 << 30

type block []statement

// run returns how many further blocks to leave.
func (b block) run(r *run, f frame) int {
	for _, s := range b {
		if leave := s(r, f); leave > 0 {
			return leave - 1
		}
	}
	return 0
}

type function struct {
	params []ir.Local
	locals int
	blocks []block
	memo   int // Its place in a run's memos, if it is a rule and so has one value.
}

// program is a policy on its way from statements to closures.
type program struct {
	strings   []*ast.Term
	sources   map[string]*ir.Func
	functions map[string]*function // Nil for one that cannot be run here.
}

func newProgram(policy *ir.Policy) *program {
	p := &program{sources: map[string]*ir.Func{}, functions: map[string]*function{}}
	for _, s := range policy.Static.Strings {
		p.strings = append(p.strings, ast.StringTerm(s.Value))
	}
	for _, fn := range policy.Funcs.Funcs {
		p.sources[fn.Name] = fn
	}
	return p
}

func (p *program) function(name string) *function {
	fn, done := p.functions[name]
	if !done { // Rego has no recursion.
		if fn = p.translate(p.sources[name]); fn != nil {
			fn.memo = len(p.functions)
		}
		p.functions[name] = fn
	}
	return fn
}

// translator makes one function.
type translator struct {
	*program
	slots       map[ir.Local]int
	unsupported bool
	// own holds the slots that certainly have a collection made in this frame, and the depth of the block that
	// made it. No other may be added to, or a run could change its input or a value that another rule holds.
	own   map[int]int
	depth int
}

func (p *program) translate(source *ir.Func) *function {
	t := &translator{program: p, slots: map[ir.Local]int{}, own: map[int]int{}}
	for _, param := range source.Params {
		t.target(param)
	}
	fn := &function{params: source.Params, blocks: t.blocks(source.Blocks), locals: len(t.slots)}
	if t.unsupported {
		return nil
	}
	return fn
}

// slot numbers the locals without gaps, the parameters first.
func (t *translator) slot(local ir.Local) int {
	if _, ok := t.slots[local]; !ok {
		t.slots[local] = len(t.slots)
	}
	return t.slots[local]
}

// target is the slot of a local that is given a value from elsewhere.
func (t *translator) target(local ir.Local) int {
	delete(t.own, t.slot(local))
	return t.slot(local)
}

// collection is the slot of a local that is added to.
func (t *translator) collection(local ir.Local) int {
	t.unsupported = t.unsupported || t.own[t.slot(local)] == 0
	return t.slot(local)
}

// operand is a constant, or else a slot.
type operand struct {
	constant *ast.Term
	slot     int
}

func (o operand) in(f frame) *ast.Term {
	if o.constant != nil {
		return o.constant
	}
	return f[o.slot]
}

func (t *translator) operand(o ir.Operand) operand {
	switch v := o.Value.(type) {
	case *ir.Local:
		return operand{slot: t.slot(*v)}
	case ir.Local:
		return operand{slot: t.slot(v)}
	case *ir.StringIndex:
		return operand{constant: t.strings[*v]}
	case ir.StringIndex:
		return operand{constant: t.strings[v]}
	case *ir.Bool:
		return operand{constant: ast.InternedTerm(bool(*v))}
	case ir.Bool:
		return operand{constant: ast.InternedTerm(bool(v))}
	}
	t.unsupported = true
	return operand{}
}

func (t *translator) blocks(sources []*ir.Block) []block {
	blocks := make([]block, len(sources))
	for i, source := range sources {
		blocks[i] = t.block(source)
	}
	return blocks
}

func (t *translator) block(source *ir.Block) (b block) {
	t.depth++
	defer func() {
		t.depth--
		maps.DeleteFunc(t.own, func(_, made int) bool { return made > max(t.depth, 1) })
	}()
	for _, s := range source.Stmts {
		made := t.control(s)
		for _, family := range []func(ir.Stmt) statement{t.assignment, t.test, t.collect} {
			if made == nil {
				made = family(s)
			}
		}
		t.unsupported = t.unsupported || made == nil
		b = append(b, made)
	}
	return b
}
