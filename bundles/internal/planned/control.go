package planned

import (
	"errors"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/ir"
	"github.com/open-policy-agent/opa/v1/topdown"
)

func (t *translator) control(s ir.Stmt) statement {
	switch s := s.(type) {
	case *ir.NopStmt:
		return func(*run, frame) int { return 0 }
	case *ir.BreakStmt:
		leave := int(s.Index) + 1
		return func(*run, frame) int { return leave }
	case *ir.ReturnLocalStmt:
		source := t.slot(s.Source)
		return func(r *run, f frame) int { r.returned = f[source]; return leaveAll }
	case *ir.ResultSetAddStmt:
		source := t.slot(s.Value)
		return func(r *run, f frame) int { r.result = f[source]; return 0 }
	case *ir.BlockStmt:
		blocks := t.blocks(s.Blocks)
		return func(r *run, f frame) int {
			for _, b := range blocks {
				if leave := b.run(r, f); leave > 0 {
					return leave
				}
			}
			return 0
		}
	case *ir.NotStmt:
		// Reaching the end of the block leaves it and the one around it.
		return append(t.block(s.Block), func(*run, frame) int { return 2 }).run
	case *ir.ScanStmt:
		return t.scan(s)
	case *ir.CallStmt:
		return t.call(s)
	}
	return nil
}

// scan counts as two blocks: one round, and the whole loop.
func (t *translator) scan(s *ir.ScanStmt) statement {
	source, key, value, body := t.slot(s.Source), t.target(s.Key), t.target(s.Value), t.block(s.Block)
	return func(r *run, f frame) int {
		leave := 0
		round := func(k, v *ast.Term) bool {
			r.step()
			f[key], f[value] = k, v
			leave = body.run(r, f)
			return leave > 0
		}
		if f[source] == nil {
			return 0
		}
		switch items := f[source].Value.(type) {
		case *ast.Array:
			for i := 0; i < items.Len() && leave == 0; i++ {
				round(ast.InternedTerm(i), items.Elem(i))
			}
		case ast.Set:
			for _, member := range items.Slice() {
				if round(member, member) {
					break
				}
			}
		case ast.Object:
			for _, k := range items.Keys() {
				if round(k, items.Get(k)) {
					break
				}
			}
		}
		return max(leave-1, 0)
	}
}

func (t *translator) call(s *ir.CallStmt) statement {
	args, target := make([]operand, len(s.Args)), t.target(s.Result)
	for i, arg := range s.Args {
		args[i] = t.operand(arg)
	}
	if t.sources[s.Func] == nil {
		return callBuiltin(s.Func, args, target)
	}
	fn := t.function(s.Func)
	if fn == nil {
		return nil
	}
	isRule := len(fn.params) == 2 // Input and data.
	return func(r *run, f frame) int {
		if isRule && r.memos[fn.memo].known {
			return set(f, target, r.memos[fn.memo].value)
		}
		free := r.stack
		inner := r.push(fn.locals)
		for i, arg := range args {
			inner[i] = arg.in(f)
		}
		value := r.enter(fn, inner)
		clear(inner)
		r.stack = free
		if isRule {
			r.memos[fn.memo] = memo{value, true}
		}
		return set(f, target, value)
	}
}

func callBuiltin(name string, args []operand, target int) statement {
	declared, builtin := ast.BuiltinMap[name], topdown.GetBuiltin(name)
	// A relation gives many results, and a built-in that needs the interpreter's context is not given it here.
	if builtin == nil || declared.Relation || declared.Nondeterministic || declared.Decl.Result() == nil {
		return nil
	}
	if name == ast.Replace.Name {
		builtin = quickReplace(builtin)
	}
	return func(r *run, f frame) int {
		r.step()
		// A built-in may keep its operands, so they are not put on the stack.
		operands := make([]*ast.Term, len(args))
		for i, arg := range args {
			operands[i] = arg.in(f)
		}
		r.returned = nil
		if err := builtin(r.builtin, operands, r.keep); err != nil {
			if _, halt := errors.AsType[topdown.Halt](err); halt || r.strict {
				panic(giveUp{})
			}
			return 1
		}
		return set(f, target, r.returned)
	}
}

// quickReplace spares short strings the search table of several kilobytes that OPA builds for
// each call. Rules that parse quantities such as 128Mi spend a third of their memory on those.
func quickReplace(usual topdown.BuiltinFunc) topdown.BuiltinFunc {
	return func(bctx topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		var texts [3]string
		for i := range texts {
			text, ok := operands[i].Value.(ast.String)
			if texts[i] = string(text); !ok || len(text) > 256 || i == 1 && text == "" {
				return usual(bctx, operands, iter)
			}
		}
		return iter(ast.StringTerm(strings.ReplaceAll(texts[0], texts[1], texts[2])))
	}
}
