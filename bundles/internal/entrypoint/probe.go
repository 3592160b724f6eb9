package entrypoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A probe is generated Rego that reports what one evaluation of a forge rule
// looks at. The Go evaluator learns that from a tracer, which Rego does not
// have, so a probe repeats the rule's expressions in their order and collects
// what it meets on the way. It does not stop at the first result as the
// interpreter may, so it can report more than the tracer, and never less.
type probe struct {
	Program
	// name starts the name of each generated rule.
	name string
	// before and after give the sets to collect before an expression is evaluated, and after it has succeeded.
	before func(ref ast.Ref, bound ast.VarSet) string
	after  func(expr *ast.Expr) string

	// names holds the generated rule for each rule met so far, or "" if it collects nothing.
	names     map[*ast.Rule]string
	rules     []string
	variables int
}

// factProbe collects the paths below input that a rule looks up, where they may lead into input.pr.
func factProbe(program Program) *probe {
	p := &probe{Program: program, name: "_facts", names: map[*ast.Rule]string{}, after: func(*ast.Expr) string { return "" }}
	p.before = func(ref ast.Ref, bound ast.VarSet) string {
		if !ref.HasPrefix(ast.InputRootRef) || len(ref) > 1 && ref[1].IsGround() && !ref[1].Equal(ast.StringTerm("pr")) {
			return ""
		}
		known := ref[1:]
		if i := slices.IndexFunc(known, func(step *ast.Term) bool { return len(step.Vars().Diff(bound)) > 0 }); i >= 0 {
			known = known[:i]
		}
		return "{" + p.term(ast.ArrayTerm(known...)) + "}"
	}
	return p
}

// textProbe collects the strings that a rule has in hand.
func textProbe(program Program) *probe {
	p := &probe{Program: program, name: "_texts", names: map[*ast.Rule]string{}}
	p.before = func(ref ast.Ref, _ ast.VarSet) string {
		return "_strings([" + p.comprehension(p.term(ast.NewTerm(ref))) + "])"
	}
	// A built-in such as object.get, or a pattern, can take a string out of a collection without a reference.
	p.after = func(expr *ast.Expr) string {
		takesApart := slices.ContainsFunc(expr.Operands(), func(operand *ast.Term) bool {
			switch operand.Value.(type) {
			case *ast.Array, ast.Object:
				return !operand.IsGround()
			}
			return false
		})
		if expr.IsEquality() && !takesApart || len(boundBy(expr)) == 0 {
			return ""
		}
		return "_strings([" + p.list(boundBy(expr)) + "])"
	}
	return p
}

// document returns a term for all that is collected in evaluating a reference to rules, or "" for nothing.
func (p *probe) document(ref ast.Ref) string { return p.union(p.calls(ref, nil)) }

// calls returns a term for each rule that the reference can name. Operands are nil unless it is called.
func (p *probe) calls(ref ast.Ref, operands []*ast.Term) (sets []string) {
	if !ref.HasPrefix(ast.DefaultRootRef) {
		return nil
	}
	rules := p.Compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})
	slices.SortStableFunc(rules, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	// The compiler lists else branches too, and they are probed with the rule that they belong to.
	for _, rule := range rules {
		isBranch := slices.ContainsFunc(rules, func(other *ast.Rule) bool { return other.Else == rule })
		arity := len(rule.Head.Args)
		if isBranch || arity > len(operands) {
			continue
		}
		name := p.rule(rule)
		if name != "" && arity > 0 {
			name += "(" + p.term(ast.ArrayTerm(operands[:arity]...)) + ")"
		}
		sets = append(sets, name)
	}
	return sets
}

// rule generates the probe of one rule and its else branches, and returns its name.
func (p *probe) rule(rule *ast.Rule) string {
	if name, done := p.names[rule]; done {
		return name
	}
	var sets, earlierFailed []string
	for branch := rule; branch != nil; branch = branch.Else {
		var bind []string
		if len(branch.Head.Args) > 0 {
			bind = []string{p.term(ast.ArrayTerm(branch.Head.Args...)) + " = __arguments__"}
		}
		collected := p.given(bind, p.body(branch.Body, branch.Head.Args.Vars()))
		sets = append(sets, p.given(earlierFailed, collected))
		whole := bind
		for _, expr := range branch.Body {
			whole = append(whole, p.expr(expr))
		}
		earlierFailed = append(earlierFailed, "[1 | "+strings.Join(whole, "; ")+"] == []")
	}
	p.names[rule] = p.union(sets)
	if p.names[rule] != "" && len(rule.Head.Args) > 0 {
		p.names[rule] = strings.TrimSuffix(p.define("__arguments__", p.names[rule]), "(__arguments__)")
	} else if p.names[rule] != "" && rule.Else != nil {
		p.names[rule] = p.define("", p.names[rule])
	}
	return p.names[rule]
}

// body collects from the first expression and then, for each of its solutions, from the rest. The rest
// is a function of the variables bound so far, because OPA takes exponential time to compile nested comprehensions.
func (p *probe) body(body ast.Body, bound ast.VarSet) string {
	var plain []string
	later := bound.Copy()
	for i, expr := range body {
		here, after := p.union(p.within(expr, later)), p.after(expr)
		later.Update(boundBy(expr))
		if here == "" && after == "" {
			plain = append(plain, p.expr(expr))
			continue
		}
		if here != "" && len(expr.With) > 0 {
			member := p.variable()
			here = fmt.Sprintf("{%s | %s[_] = %s}", member, here, p.expr(&ast.Expr{Terms: ast.VarTerm(member), With: expr.With}))
		}
		rest := p.union([]string{after, p.body(body[i+1:], later)})
		all := p.union([]string{p.given(plain, here), p.given(append(plain, p.expr(expr)), rest)})
		return p.define(p.list(bound), all)
	}
	return ""
}

// define adds a rule or, with arguments, a function, and returns its head.
func (p *probe) define(arguments, value string) string {
	head := fmt.Sprintf("%s_%d", p.name, len(p.rules))
	if arguments != "" {
		head += "(" + arguments + ")"
	}
	p.rules = append(p.rules, head+" := "+value)
	return head
}

// list writes variables as an array, or gives "" if there are none.
func (p *probe) list(variables ast.VarSet) string {
	var terms []*ast.Term
	for _, name := range variables.Sorted() {
		terms = append(terms, ast.NewTerm(name))
	}
	if len(terms) == 0 {
		return ""
	}
	return p.term(ast.ArrayTerm(terms...))
}

// within collects from the references, calls and nested bodies of one expression.
func (p *probe) within(expr *ast.Expr, bound ast.VarSet) (sets []string) {
	if every, ok := expr.Terms.(*ast.Every); ok {
		each := ast.Equality.Expr(ast.RefTerm(every.Domain, every.Key), every.Value)
		return []string{p.body(append(ast.Body{each}, every.Body...), bound)}
	}
	visitor := ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case ast.Body:
			sets = append(sets, p.body(node, bound))
			return true
		case ast.Ref:
			sets = append(append(sets, p.before(node, bound)), p.calls(node, nil)...)
		}
		return false
	})
	if !expr.IsCall() {
		visitor.Walk(expr.NoWith())
		return sets
	}
	for _, operand := range expr.Operands() {
		visitor.Walk(operand)
	}
	return append(sets, p.calls(expr.Operator(), expr.Operands())...)
}

// boundBy returns the variables that have a value once an expression has succeeded.
func boundBy(expr *ast.Expr) ast.VarSet {
	_, isTerm := expr.Terms.(*ast.Term)
	if expr.Negated || !isTerm && !expr.IsCall() {
		return ast.NewVarSet()
	}
	return expr.Vars(ast.VarVisitorParams{SkipRefCallHead: true, SkipClosures: true, SkipWithTarget: true}).Diff(ast.ReservedVars)
}

// given returns the union of a set over all solutions of some expressions.
func (p *probe) given(exprs []string, set string) string {
	if set == "" || len(exprs) == 0 {
		return set
	}
	member := p.variable()
	return fmt.Sprintf("{%s | %s; %[1]s = %[3]s[_]}", member, strings.Join(exprs, "; "), set)
}

func (p *probe) union(sets []string) string {
	sets = slices.DeleteFunc(sets, func(set string) bool { return set == "" })
	if len(sets) < 2 {
		return strings.Join(sets, "")
	}
	return "union({" + strings.Join(sets, ", ") + "})"
}

// comprehension returns the set of a term's values, which is empty if it is undefined.
func (p *probe) comprehension(term string) string {
	return fmt.Sprintf("{%s | %[1]s = %s}", p.variable(), term)
}

func (p *probe) variable() string {
	p.variables++
	return fmt.Sprintf("__probe%d__", p.variables)
}

func (p *probe) term(t *ast.Term) string { return p.expr(ast.NewExpr(t)) }

// expr prints a compiled expression so that it means the same in the bundle.
func (p *probe) expr(expr *ast.Expr) string {
	expr = expr.Copy()
	ast.WalkTerms(expr, func(t *ast.Term) bool {
		switch value := t.Value.(type) {
		case ast.Var:
			// A wildcard is printed as _, and the compiler may have used it twice.
			if value.IsWildcard() {
				t.Value = ast.Var("__wildcard" + string(value[1:]) + "__")
			}
		case ast.Ref:
			t.Value = p.Move(value)
		}
		return false
	})
	return expr.String()
}
