package readset

import "github.com/open-policy-agent/opa/v1/ast"

// body interprets the expressions in order, and reports whether they can all succeed.
func (s *scope) body(body ast.Body) bool {
	for _, expr := range body {
		s.steps++
		s.at, s.via = firstLocation(expr.Location, s.at), nil
		outer := s.env
		alive := s.replace(expr.With) && s.expression(expr)
		s.env = outer
		if !alive {
			return false
		}
	}
	return true
}

func (s *scope) expression(expr *ast.Expr) bool {
	if !expr.Negated {
		return s.statement(expr)
	}
	s.require(s.not(s.branch(func(inner *scope) bool { return inner.statement(expr) })))
	return true
}

// branch runs steps whose variables stay inside, and returns when they succeed.
func (s *scope) branch(steps func(inner *scope) bool) *Node {
	inner := s.nested()
	if !steps(inner) {
		return s.no
	}
	return inner.condition()
}

func (s *scope) block(body ast.Body) *Node {
	return s.branch(func(inner *scope) bool { return inner.body(body) })
}

func (s *scope) statement(expr *ast.Expr) bool {
	switch t := expr.Terms.(type) {
	case *ast.Term:
		return s.holds(s.term(t))
	case []*ast.Term:
		return s.callStatement(expr, t[0], t[1:])
	case *ast.Every:
		return s.every(t)
	case *ast.Not:
		s.require(s.not(s.block(t.Body)))
	case *ast.LogicalAnd:
		s.require(s.and(s.block(t.Lhs), s.block(t.Rhs)))
	case *ast.LogicalOr:
		s.require(s.or(s.block(t.Lhs), s.block(t.Rhs)))
	case *ast.SomeDecl:
	default:
		s.unknown()
	}
	return true
}

func (s *scope) callStatement(expr *ast.Expr, operator *ast.Term, operands []*ast.Term) bool {
	if expr.IsEquality() {
		return s.unify(operands[0], operands[1])
	}
	if arity := s.compiler.GetArity(expr.Operator()); arity >= 0 && len(operands) > arity {
		return s.match(operands[arity], s.call(operator, operands[:arity]))
	}
	result := s.call(operator, operands)
	if result != nil && expr.Operator().Equal(ast.Member.Ref()) && s.env.mocks == nil {
		if collection := s.term(operands[1]); collection.Kind == Const {
			member, _ := s.pick(s.entries(collection))
			s.learn(s.term(operands[0]), member)
		}
	}
	return s.holds(result)
}

// every holds when there is no member for which the body fails.
func (s *scope) every(every *ast.Every) bool {
	domain := s.term(every.Domain)
	if domain == nil {
		return false
	}
	s.require(s.not(s.branch(func(inner *scope) bool {
		key, value := inner.iterate(domain)
		if value == nil || every.Key != nil && !inner.match(every.Key, key) || !inner.match(every.Value, value) {
			return false
		}
		inner.require(s.not(inner.block(every.Body)))
		return true
	})))
	return true
}

// call evaluates a function or a built-in.
func (s *scope) call(operator *ast.Term, operands []*ast.Term) *Node {
	args := make([]*Node, len(operands))
	for i, operand := range operands {
		if args[i] = s.term(operand); args[i] == nil {
			return nil
		}
	}
	ref, ok := operator.Value.(ast.Ref)
	if !ok {
		return s.unknown()
	}
	if m, ok := s.env.mocks.find(ref); ok {
		return s.callMock(m, args)
	}
	return s.callRef(ref, args)
}

func (s *scope) callRef(ref ast.Ref, args []*Node) *Node {
	rules := s.compiler.RuleTree.Find(ref)
	if rules == nil || len(rules.Values) == 0 {
		return s.builtin(ref.String(), args)
	}
	value, defined := s.enter(rules, args)
	s.require(defined)
	return value
}
